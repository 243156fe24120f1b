"""burn's `Tensor` over the dialect, as far as its backend tests need it."""

import re
from math import prod

import numpy as np

import opgold
from opgold.spec.dtypes import dtype_of
from opgold.spec.registry import names_in

from .burn_autodiff import Step, gradients
from .rust import Name, Range, Struct, UntranslatedError
from .tally import Tensor

OPS = {name.removeprefix("burn."): op for name, op in names_in("burn").items()}
TRAITS = ("FloatTensorOps", "IntTensorOps", "BoolTensorOps", "ActivationOps", "ModuleOps")
DTYPES = {"TestTensor": "f32", "TestTensorInt": "i32", "TestTensorBool": "bool"}
KINDS = {"f": "float", "V": "float", "i": "int", "u": "int", "b": "bool"}
OPERATORS = {"+": "add", "-": "sub", "*": "mul", "/": "div", "%": "remainder"}
RENAMED = {
    "t": "transpose", "float": "into_float", "int": "into_int", "select_assign": "select_add", "scatter": "scatter_add",
    "bool_not": "not", "bool_and": "and", "bool_or": "or", "bool_xor": "xor",
}  # fmt: skip
FOR_BOOLS = {"select_add": "select_or", "scatter_add": "scatter_or"}
# The fields of a struct of options, in the order in which `new` takes them.
OPTIONS = {
    "ConvOptions": "stride padding dilation groups",
    "ConvTransposeOptions": "stride padding padding_out dilation groups",
    "DeformConvOptions": "stride padding dilation weight_groups offset_groups",
    "UnfoldOptions": "stride padding dilation",
    "InterpolateOptions": "mode",
    "GridSampleOptions": "mode",
}
TOLERANCES = {"default": (5e-3, 1e-5), "balanced": (5e-3, 1e-5), "permissive": (1e-2, 1e-2), "strict": (0, 1e-36)}
MOST_ELEMENTS = 200_000
AUTODIFF = r"conv.*|deform_conv2d|.*pool\dd|nearest_interpolate|gelu|relu|(log_)?sigmoid"


def files(root):
    tests = root / "crates/burn-backend-tests/tests"
    forward = (file for folder in ("ops", "module", "activation") for file in tests.glob(f"tensor/*/{folder}/*.rs"))
    return sorted([*forward, *(file for file in tests.glob("autodiff/*.rs") if re.fullmatch(AUTODIFF, file.stem))])


def trait_methods(root):
    """The name of each method, by trait."""
    source = "".join(file.read_text("utf-8") for file in (root / "crates/burn-backend/src/backend/ops").rglob("*.rs"))
    bodies = {trait: re.search(rf"^pub trait {trait}<.*?^}}", source, re.S | re.M)[0] for trait in TRAITS}
    return {trait: re.findall(r"^    fn (\w+)", body, re.M) for trait, body in bodies.items()}


def _plain(value):
    if isinstance(value, Name):
        return value.last.lower()
    if isinstance(value, Tensor):
        return value.array
    return list(map(_plain, value)) if isinstance(value, list | Range) else value


def _slices(given):
    def one(item):
        return item if isinstance(item, Range) else Range(item, item + 1 or None)

    return list(map(one, given if type(given) is tuple or isinstance(given, list) else [given]))


def _with_lengths(shape, old, copied):
    """In a reshape 0 copies an axis and -1 is inferred. In an expand, -1 copies."""
    start = len(shape) - len(old) if copied == -1 else 0
    shape = [old[axis - start] if n == copied and 0 <= axis - start < len(old) else n for axis, n in enumerate(shape)]
    return [prod(old) // -prod(shape) if n == -1 else n for n in shape]


class Burn:
    def __init__(self, tally):
        self.tally, self.steps = tally, {}

    def call(self, name, *positional, **keywords):
        """burn's `Tensor` counts negative axes from the end before the backend sees them."""
        if name not in OPS:
            raise UntranslatedError(name)
        params = OPS[name].params
        if positional and isinstance(positional[-1], Struct):
            positional, keywords = positional[:-1], {**positional[-1], **keywords}
        given = dict(zip([key for key in params if key not in keywords], positional, strict=False)) | keywords
        arguments = {key: _plain(value) for key, value in given.items()}
        for key, value in arguments.items():
            if of := params[key].of:
                arguments[key] = (
                    np.array(value, int) % np.ndim(arguments[of][0] if of == "tensors" else arguments[of])
                ).tolist()
        if prod(arguments.get("shape", ())) > MOST_ELEMENTS:
            raise UntranslatedError("a large tensor")
        result = opgold.evaluate(f"burn.{name}", **arguments)
        inputs = [x for value in given.values() for x in (value if isinstance(value, list) else [value])]
        ops = frozenset([name]).union(*(x.ops for x in inputs if isinstance(x, Tensor)))
        outputs = [Tensor(y, ops) for y in (result if isinstance(result, tuple) else [result])]
        self.steps[outputs[0]] = Step(name, given, arguments)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _created(self, dtype, name, arguments):
        kind, first = KINDS[dtype.dtype.kind], arguments[0]
        if name.startswith("from") and (isinstance(first, Tensor | list)):
            array = first.array if isinstance(first, Tensor) else np.array(first)
            return Tensor(array.astype(dtype.dtype), getattr(first, "ops", frozenset()))
        if name == "cat":
            return self.call(f"{KINDS[first[0].array.dtype.kind]}_cat", *arguments)
        if name in ("zeros", "ones", "full", "empty", "arange", "arange_step"):
            given = [list(each[:2]) if isinstance(each, Range) else each for each in arguments[:-1]]
            return self.call(f"{kind}_{name}", *given, dtype=dtype)
        raise UntranslatedError(name)

    def function(self, path, arguments, _):
        owner, _, name = path.rpartition("::")
        owner = Name(owner).last
        if owner in DTYPES or path == "Tensor::cat":
            if len(arguments) > 1 and isinstance(arguments[-1], tuple):  # A device with a dtype.
                return self._created(dtype_of(_plain(arguments[-1][1])), name, arguments)
            return self._created(dtype_of(DTYPES.get(owner, "f32")), name, arguments)
        if owner == "TensorData" and name in ("from", "new"):
            return Tensor(np.array(arguments[0]).reshape(*arguments[1:]) if name == "new" else np.array(arguments[0]))
        if owner == "Tolerance":
            given = {"relative": (*arguments, 0), "absolute": (0, *arguments)}.get(name, arguments)
            return Struct(zip(("relative", "absolute"), TOLERANCES.get(name, given), strict=True))
        if owner in OPTIONS:
            return Struct(zip(OPTIONS[owner].split(), arguments, strict=False))
        if owner == "Shape" or path == "Slice::new":
            return Range(*arguments) if owner == "Slice" else arguments[0]
        if name == "default" or path in ("AutodiffDevice::new", "TestBackend::sync"):
            return Struct()
        if name == "prelu":
            x, alpha = arguments
            shape = [-1 if axis == min(1, x.array.ndim - 1) else 1 for axis in range(x.array.ndim)]
            arguments = [x, Tensor(alpha.array.reshape(shape))]
        return self.call(name, *arguments)

    def operator(self, left, sign, right):
        if sign not in OPERATORS or not isinstance(left, Tensor):
            raise UntranslatedError(f"the operator {sign}")
        return self.method(left, OPERATORS[sign] + "_scalar" * (not isinstance(right, Tensor)), [right])

    def _assert(self, first, second, tolerance):
        result, expected = (first, second) if len(first.ops) >= len(second.ops) else (second, first)
        if expected.ops or not result.ops:  # It compares two computed tensors, or two that were written down.
            return
        got, wanted = result.array, expected.array.astype(result.array.dtype)
        agrees = got.shape == wanted.shape or got.size == wanted.size == 0
        if agrees and got.size:
            a, b = got.astype(float), wanted.astype(float)
            with np.errstate(invalid="ignore"):
                limit = np.maximum(tolerance["absolute"], tolerance["relative"] * np.maximum(abs(a), abs(b)))
                agrees = bool(((got == wanted) | (abs(a - b) < limit) | np.isnan(a) & np.isnan(b)).all())
        self.tally.compared(result, agrees, f"got {got.tolist()!s:.150}, expected {wanted.tolist()!s:.150}")

    def assert_eq(self, first, second):
        if isinstance(first, Tensor) and isinstance(second, Tensor):
            self._assert(first, second, {"absolute": 0, "relative": 0})

    def _op_method(self, x, name, arguments):
        kind, name = KINDS[x.array.dtype.kind], RENAMED.get(name, name)
        name = FOR_BOOLS.get(name, name) if kind == "bool" else name
        full = name if name.startswith("bitwise") else f"{kind}_{name}"
        if name in ("reshape", "expand"):
            arguments = [_with_lengths(arguments[0], x.array.shape, 0 if name == "reshape" else -1)]
        elif name in ("slice", "slice_assign"):
            arguments = [_slices(arguments[0]), *arguments[1:]]
        elif name.startswith(("scatter_", "select_")) and name != "scatter_nd":
            if _plain(arguments.pop()) != "add":
                raise UntranslatedError("an update other than Add")
        elif name in ("topk", "argtopk"):
            arguments = arguments[::-1]
        elif "sort" in name:
            full, arguments = full.replace("_descending", ""), [*arguments, "descending" in name]
        elif name == "cast" and dtype_of(_plain(arguments[0])).inexact != (kind == "float"):
            full = f"{kind}_into_{'int' if kind == 'float' else 'float'}"
        elif name == "into_int":
            arguments = [DTYPES["TestTensorInt"]]
        if full not in OPS:
            raise NotImplementedError
        receiver = next(key for key, param in OPS[full].params.items() if param.takes_tensors)
        return self.call(full, *arguments, **{receiver: x})

    def method(self, owner, name, arguments):
        if isinstance(owner, Struct) and name.startswith(("with_", "set_")):
            field = re.sub("with_|set_(single_precision_)?", "", name)
            return owner if "precision" in field else Struct(owner, **{field: arguments[0]})
        if name == "num_elements" and isinstance(owner, list):
            return prod(owner)
        if not isinstance(owner, Tensor):
            raise NotImplementedError
        if name in ("into_data", "to_data", "require_grad", "convert", "device"):
            return owner
        if name in ("shape", "dims"):
            return list(owner.array.shape)
        if name == "assert_eq":
            return self.assert_eq(owner, arguments[0])
        if name == "assert_approx_eq":
            return self._assert(owner, *arguments)
        if name == "backward":
            return gradients(owner, self.steps, self.call)
        if name == "grad":
            return arguments[0][owner]
        return self._op_method(owner, name, arguments)
