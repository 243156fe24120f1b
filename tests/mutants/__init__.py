"""A mutation score: the share of mechanically made wrong kernels that the standard cases catch."""
