"""The noise that primitives, sums and matrix products pass on and add. docs/judging.md states each estimate."""
