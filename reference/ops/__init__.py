"""One function for each op, named after it, in the file of its family.

A family with helpers of its own is a folder, with its ops in `__init__.py`.

A function names the parameters that it needs. Tensors and scalars arrive as balls, already promoted, and axes count
from the front. The result is rounded to the output's dtype afterwards.
"""
