"""Scalar maths that both devices compile. It is branch-free where it can be, so that loops vectorise."""
