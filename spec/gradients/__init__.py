"""Backward ops: their entries, which are derived from the forward ones, and the rules that give their gradients."""
