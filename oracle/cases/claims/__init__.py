"""What a user says that a kernel supports."""
