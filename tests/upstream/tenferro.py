"""The functions of tenferro's CPU backend over a dialect, as far as its tests need them."""

import re
from typing import NamedTuple

import numpy as np

import opgold
from opgold.spec.dtypes import dtype_of
from opgold.spec.registry import names_in

from .rust import Name, Struct, UntranslatedError
from .tally import Tensor

DTYPES = {"c32": "complex64", "c64": "complex128", "Complex32": "complex64", "Complex64": "complex128"}
VARIANTS = {"mul": "Multiply", "div": "Divide", "neg": "Negate", "cast": "Convert", "extract_diagonal": "ExtractDiag"}
UNKNOWN = object()  # What an op outside the dialect gives. The test goes on to its other results.
CLOSE = 1e-6  # The tests' helpers are in another file, and their data may be f32.


class Elements(NamedTuple):
    of: Tensor
    values: np.ndarray


def files(root):
    return sorted(root.glob("**/src/tests/cpu_tests/*.rs"))


def _plain(value):
    if isinstance(value, Name):
        return DTYPES.get(value.last.lower(), value.last.lower())
    return value.array if isinstance(value, Tensor) else list(map(_plain, value)) if isinstance(value, list) else value


def _as_stored(values, dtype):
    return (np.array(np.array(values, object) % 2**64, np.uint64) if dtype.kind == "i" else np.array(values)).astype(
        dtype
    )


class Tenferro:
    def __init__(self, tally, dialect):
        self.tally, self.dialect = tally, dialect

    def call(self, name, arguments):
        name = name.removesuffix("_read")
        name = VARIANTS.get(name, name.title().replace("_", "")) if self.dialect == "exec" else name
        if (full := f"{self.dialect}.{name}") not in names_in(self.dialect) or any(x is UNKNOWN for x in arguments):
            return UNKNOWN
        fields = {key: value for each in arguments if isinstance(each, Struct) for key, value in each.items()}
        fields |= {"out_of_range": "clamp"} if name == "Scatter" else {}  # As it does since the dialect's version.
        positional = [_plain(each) for each in arguments if not isinstance(each, Struct)]
        try:
            return Tensor(np.asarray(opgold.evaluate(full, *positional, **fields)), frozenset([name]))
        except opgold.OpError as error:
            return error  # It is a difference only if the test goes on to use the result.

    def function(self, path, arguments, written):
        if any(each is UNKNOWN for each in arguments):
            return UNKNOWN
        if path.last in ("from_vec_col_major", "zeros"):
            shape, data = (*arguments, [0.0] * int(np.prod(arguments[0])))[:2]
            named = re.search(r"<(?:\w+::)?(\w+)>", written)
            element = DTYPES.get(named[1], named[1]) if named else getattr(data, "element", None)
            array = np.array(data, dtype_of(element).dtype if element else None)
            return Tensor(array.reshape(shape, order="F"))
        if path.last in ("from_typed", "from_tensor", "from_view") or path.startswith(("TensorView::", "Tensor::F")):
            is_single = re.search("f32|Complex32", written) and not arguments[0].ops
            x = arguments[0].array
            return Tensor(x.astype("complex64" if x.dtype.kind == "c" else "f4")) if is_single else arguments[0]
        if path.startswith("Complex"):
            return complex(*arguments)
        if path in ("CpuBackend::new", "strided_kernel::ExecContext::serial"):
            return Struct()
        if re.fullmatch(r"get_[fic](32|64)", path):
            return self.method(arguments[0], "get", arguments[1:])
        if re.fullmatch(r"assert_[fc](32|64)_close", path):
            return self.assert_eq(*arguments, tolerance=CLOSE)
        return self.call(path.last, arguments)

    def operator(self, _, sign, __):
        raise UntranslatedError(f"the operator {sign}")

    def assert_eq(self, first, second, tolerance=0):
        if isinstance(first, Elements) and first.of.ops and isinstance(second, int | float | complex | list):
            got, wanted = first.values, _as_stored(second, first.values.dtype)
            is_close = np.allclose(got, wanted, tolerance, 0, equal_nan=True) if tolerance else (got == wanted).all()
            self.tally.compared(first.of, got.shape == wanted.shape and bool(is_close), f"got {got}, expected {wanted}")

    def method(self, owner, name, arguments):
        if isinstance(owner, opgold.OpError) and name in ("unwrap", "expect"):
            raise owner
        if owner is UNKNOWN:
            return UNKNOWN
        if name == "with_backend_session":
            return arguments[0](Struct())
        if isinstance(owner, Struct) and name not in ("clone", "unwrap"):
            return self.call(name, arguments)
        if not isinstance(owner, Tensor) or name in ("clone", "unwrap", "expect"):
            raise NotImplementedError
        if name in ("as_view", "shape", "dtype"):
            return owner
        if name == "as_slice":
            return Elements(owner, owner.array.ravel("F"))
        if name == "get":
            return Elements(owner, owner.array[tuple(arguments[0])])
        return self.call(name, [owner, *arguments])
