"""Kernels for the backward ops whose rules are slow, in the file of their family.

A kernel returns the gradients that the call wants, or NotImplemented to leave the call to the op's rule.
"""
