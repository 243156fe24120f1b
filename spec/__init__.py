"""What an op is: its signature, dtypes, constraints and outputs."""
