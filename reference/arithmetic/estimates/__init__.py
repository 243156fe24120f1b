"""The noise that primitives, sums and matrix products pass on and add. docs/error-model.md states each."""
