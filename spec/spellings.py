"""What PyTorch and NumPy call an op's parameters. An op's own names always come first."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from opgold.spec.call import is_tensor
from opgold.spec.composite import MadeOp
from opgold.spec.errors import ArgumentError
from opgold.spec.registry import find_op
from opgold.spec.schema import Op

# In every op that has the parameter.
COMMON = {
    "input": "x", "a": "x", "x1": "x", "b": "other", "x2": "other", "arrays": "tensors", "keepdims": "keepdim",
    "size": "shape", "scale": "q_scale", "scale_factor": "scale_factors", "ddof": "correction",
    "unbiased": "correction", "k": "diagonal",
}  # fmt: skip
# The ops, and further spellings for them.
BY_OP = {
    "scaled_dot_product_attention scaled_dot_product_attention_varlen attention attention_varlen": {"query": "x"},
    "group_query_attention group_query_attention_varlen attention_over_cache": {"query": "x"},
    "paged_attention sparse_attention": {"query": "x", "sm_scale": "q_scale"},
    "paged_mla_attention sparse_mla_attention": {"q_nope": "x", "sm_scale": "scale"},
    "write_paged_cache": {"key": "x"},
    "filter_logits sample_logits": {"logits": "x"},
    "filter_probs sample_probs": {"probs": "x"},
    "adamw_step sgd_step": {"param": "x"},
    "arange": {"stop": "end"},
    "linspace": {"stop": "end", "num": "steps"},
    "eye": {"N": "n", "M": "m"},
    "full": {"fill_value": "value"},
    "pow": {"x2": "exponent"},
    "clamp": {"a_min": "min", "a_max": "max"},
    "complex": {"real": "x"},
    "cast": {"dtype": "target"},
    "where": {"condition": "x", "y": "other"},
    "interpolate upsample_nearest1d upsample_nearest2d upsample_nearest3d upsample_linear1d": {"size": "sizes"},
    "upsample_bilinear2d upsample_trilinear3d upsample_bicubic2d": {"size": "sizes"},
    "take take_along_dim": {"indices": "index"},
    "take_along_dim": {"arr": "x"},
    "index_put": {"values": "value"},
    "index_add index_copy": {"index": "indices", "source": "src"},
    "index_fill": {"index": "indices"},
    "scatter": {"value": "src"},
    "unique": {"ar": "x"},
    "broadcast_to pad": {"array": "x"},
    "one_hot": {"tensor": "x"},
    "cholesky qr lu svd eigh eig tile": {"A": "x"},
    "eigh": {"UPLO": "uplo"},
    "solve_triangular": {"A": "x", "B": "other"},
    "quantile nanquantile": {"method": "interpolation"},
    "searchsorted": {"sorted_sequence": "x", "input": "values", "v": "values"},
    "histogram": {"weights": "weight"},
    "mm bmm": {"mat2": "other"},
    "outer": {"vec2": "other"},
    "dot": {"tensor": "other"},
    "einsum": {"subscripts": "equation", "operands": "tensors"},
    "quantize dequantize quantize_dequantize": {"axis": "quant_axis"},
    "normal_": {"std": "stddev"},
    "norm": {"ord": "p"},
    "flip fliplr flipud rot90 tril triu": {"m": "x"},
    "diag": {"v": "x"},
    "roll": {"shift": "shifts"},
    "chunk": {"chunks": "num_chunks"},
    "split_by_size": {"split_size": "chunk_size"},
    "split_with_sizes": {"split_sizes": "sizes"},
    "repeat": {"repeats": "sizes"},
    "tile": {"reps": "dims"},
    "diagonal": {"axis1": "dim1", "axis2": "dim2"},
    "rfft": {"n": "n_fft"},
    # These three keep the names that burn 0.14 had.
    "burn.int_slice burn.int_slice_assign": {"slices": "indices"},
    "burn.int_mask_where": {"value": "source"},
}
_INCOMING = ("grad_output", "grad_out")
_ONE_AXIS = ("dim", "axis")
_AXIS_WORDS = (*_ONE_AXIS, "dims", "axes")
# Where opgold has a list, these are a plain number if they can be.
_SINGULAR = (*_ONE_AXIS, "shift", "scale_factor")


def _of_axes(op: Op) -> dict[str, str]:
    own = [name for name in _AXIS_WORDS if name in op.params]
    if len(own) != 1 or op.name == "tile":  # Its dims are counts.
        return {}
    return dict.fromkeys(_AXIS_WORDS if op.params[own[0]].type in ("axes", "ints") else _ONE_AXIS, own[0])


@cache
def _spellings(name: str) -> dict[str, str]:
    op = find_op(name)
    found = COMMON | _of_axes(op)
    for names, further in BY_OP.items():
        found |= further if name in names.split() else {}
    return {word: own for word, own in found.items() if own in op.params and word not in op.params}


def spellings(op: Op) -> Mapping[str, str]:
    """Each other name, with the parameter that it stands for."""
    if op.forward:
        return {**spellings(op.forward), **dict.fromkeys(_INCOMING, "grad")}
    return {} if isinstance(op, MadeOp) else _spellings(op.name)


def own_name(op: Op, word: str) -> str:
    return spellings(op).get(word, word)


def words_by_parameter(op: Op, given: Mapping[str, Any]) -> dict[str, str]:
    """How the caller spelled each parameter."""
    words: dict[str, str] = {}
    for word in given:
        if (first := words.setdefault(own_name(op, word), word)) != word:
            raise ArgumentError(op.name, word, f"is given twice, since {first} means the same")
    return words


def own_value(op: Op, word: str, value: Any) -> Any:
    """What a value that comes under this name is to the op. It is refused where NumPy would read it in another way."""
    if word not in spellings(op):
        return value
    name = own_name(op, word)
    param = op.params[name]
    if word == "unbiased" and value is not None:
        if not isinstance(value, bool | np.bool_):
            raise ArgumentError(op.name, word, f"must be true or false, but is {value!r}")
        return int(value)
    if word in ("axis", "axes") and name in _AXIS_WORDS:
        if value is None and param.default not in (None, []):
            raise ArgumentError(op.name, word, "cannot be None, since the op does not work on every axis at once")
        if isinstance(value, list | tuple) and not value and param.default == []:
            raise ArgumentError(op.name, word, "is empty, which means no axis in NumPy; give None for all")
    return value


def respelled(op: Op, given: Mapping[str, Any]) -> dict[str, Any]:
    """Arguments under the op's own names. An unknown name is left as it is."""
    return {name: own_value(op, word, given[word]) for name, word in words_by_parameter(op, given).items()}


def _beyond_the_word(op: Op, word: str, value: Any) -> str | None:
    """Describes a value that neither library takes under this name."""
    if word == "scale" and is_tensor(value):
        return "a tensor"
    if word == "unbiased" and value not in (0, 1):
        return str(value)
    return "several axes" if op.name in ("argmax", "argmin") and word in _ONE_AXIS and len(value) > 1 else None


def spelled_value(op: Op, word: str, value: Any) -> Any:
    """The op's value as a function with a parameter of this name expects it. NotImplementedError if there is none."""
    if word not in spellings(op):
        return value
    name = own_name(op, word)
    if kind := _beyond_the_word(op, word, value):
        raise NotImplementedError(f"{op.name}() has `{word}`, which cannot be {kind}; name it `{name}` to cover these")
    if word == "unbiased":
        return bool(value)
    if value is None or op.params[name].type not in ("axes", "ints", "floats"):
        return value
    if not value and op.params[name].default == []:
        return None
    return value[0] if len(value) == 1 and word in _SINGULAR else value
