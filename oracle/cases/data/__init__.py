"""What the tensors of a case hold, and how they lie in memory."""
