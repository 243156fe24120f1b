"""One function for each op, named after it, in the file of its family.

A function names the parameters that it needs. Tensors and scalars arrive as balls, already promoted, and axes count
from the front. The result is rounded to the output's dtype afterwards.
"""
