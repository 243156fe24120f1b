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
FUNCTIONS = {name: value for module in _FAMILIES for name, value in vars(module).items() if name in all_names()}


class ArrayApiBackend(FunctionBackend):
    def __init__(self, namespace: ModuleType) -> None:
        self._library = library = Library(namespace)
        super().__init__({name: partial(function, library) for name, function in FUNCTIONS.items()})

    def _defined(self) -> Functions:
        return {}  # These functions are not the user's.

    def run(self, call: Call) -> object:
        if call.in_place or call.op.name not in FUNCTIONS:
            raise NotImplementedError(f"the array API standard has no function for {call.name}")
        for name, x in call.tensors():
            if name != "index":
                self._library.dtype(dtype_of(x.dtype))
        return super().run(call)
