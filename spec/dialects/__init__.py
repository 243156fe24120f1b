"""Other systems' ops, as mappings onto core ops.

An entry without `maps` has a function of its name in its dialect's module. That takes a `Core`, then the parameters
that it needs, and returns a value or a list of them.
"""
