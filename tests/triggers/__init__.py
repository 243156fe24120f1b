"""Score the causes and patterns that opgold prints for wrong kernels whose triggers are known."""
