"""One function for each op, named after it, in the file of its family.

A function takes the device, then the parameters that it needs. Tensors arrive promoted, and axes count from the front.
It may also name `call`. A result of another dtype than the output's is cast afterwards.
"""
