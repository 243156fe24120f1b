"""Any library that follows the Python array API standard, as a backend.

An op is a function of the library and of NumPy arrays. It makes a call only where the standard says what the result is,
and that is the op's meaning. Any other case is unsupported, so that a failure is never a difference of convention.
"""

from functools import partial
from types import ModuleType

from opgold.oracle.backends.array_api import create, elementwise, index, linalg, order, reduction, shape, signal
from opgold.oracle.backends.array_api.library import Library
from opgold.oracle.backends.functions import FunctionBackend
from opgold.oracle.backends.interface import Functions
from opgold.spec.call import Call
from opgold.spec.dtypes import dtype_of
from opgold.spec.registry import all_names

_FAMILIES = create, elementwise, index, linalg, order, reduction, shape, signal


class ArrayApiBackend(FunctionBackend):
    def __init__(self, namespace: ModuleType) -> None:
        self._library = library = Library(namespace)
        members = (each for module in _FAMILIES for each in vars(module).items())
        self._functions = {name: partial(f, library) for name, f in members if name in all_names() and callable(f)}
        super().__init__(self._functions)

    def _defined(self) -> Functions:
        return {}  # These functions are not the user's.

    def run(self, call: Call) -> object:
        if call.in_place or call.op.name not in self._functions:
            raise NotImplementedError(f"the array API standard has no function for {call.name}")
        for _, x in call.tensors():
            self._library.dtype(dtype_of(x.dtype))
        return super().run(call)
