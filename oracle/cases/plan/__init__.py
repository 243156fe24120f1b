"""Choose the cases of an op, from its spec entry. docs/adding-an-op.md describes the factors."""
