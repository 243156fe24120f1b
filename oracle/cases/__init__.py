"""Cases drawn from the spec."""
