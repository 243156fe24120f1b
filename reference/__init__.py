"""What an op returns, and which results rounding can explain. NumPy, SciPy and mpmath only."""
