"""Make a failure small, and say what it shows."""
