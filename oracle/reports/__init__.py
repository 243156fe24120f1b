"""Reports in each format, their merging and comparison, and baselines."""
