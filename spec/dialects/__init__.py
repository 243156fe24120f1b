"""Other systems' ops, as mappings onto core ops.

An entry without `maps` has a function in its dialect's module, of its own name or of the one in `function`. That takes
a `Core`, then the parameters that it needs, and returns a value or a list of them.
"""
