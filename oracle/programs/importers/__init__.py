"""Make programs of what other libraries describe."""
