"""Balls: arrays of values with error radii, and how each primitive passes them on under a model of a kernel."""
