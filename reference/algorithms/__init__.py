"""Computations on balls that several families share. What one family alone uses is in its folder under ops/."""
