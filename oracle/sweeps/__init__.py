"""Try every input of a unary op."""
