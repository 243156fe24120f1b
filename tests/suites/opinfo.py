"""PyTorch's OpInfo: its samples, each also in place where both sides can, and its error inputs."""

from functools import partial

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

from opgold.oracle.backends.arrays import torch_dtype
from opgold.spec.dtypes import DTYPES
from opgold.spec.registry import find_op

from .opinfo_calls import CALLS
from .replay import Refusal, replayed, translated, unless

TITLE = f"PyTorch {torch.__version__.partition('+')[0]} OpInfo"
MOST_ELEMENTS = 1 << 17
# These belong to the handle, or to autograd, and change no value.
PLACEMENT = ("device", "layout", "memory_format", "requires_grad")


def _translation_of(info):
    if info.variant_test_name in ("decomposed", "without_cudnn", "triton_optimized", "tensor_overload"):
        return None
    return CALLS.get(info.full_name) or CALLS.get(info.name)


def shared():
    return [info for info in op_db if _translation_of(info)]


def unshared():
    return [info.full_name for info in op_db if not _translation_of(info)]


def translation_of_sample(info, sample, in_place=False, most_elements=MOST_ELEMENTS):
    keywords = {key: value for key, value in sample.kwargs.items() if key not in PLACEMENT}
    unless("out" in keywords, "no parameter `out`")
    leaves = tree_leaves([sample.input, sample.args, keywords])
    tensors = list(filter(torch.is_tensor, leaves))
    unless(any(x.layout != torch.strided or x.device.type != "cpu" for x in tensors), "a sparse or meta tensor")
    unless(any(each is torch.complex32 for each in [*leaves, *(x.dtype for x in tensors)]), "no dtype complex32")
    unless(any(x.numel() > most_elements for x in tensors), f"over {most_elements:,} elements, to save time")
    unless(in_place and not torch.is_tensor(sample.input), "a number has no in-place method")
    translation = translated(_translation_of(info), (sample.input, *sample.args), keywords)
    return translation._replace(op=find_op(translation.op).in_place) if in_place else translation


def _widened(value):
    if torch.is_tensor(value):
        return value.to(_widened(value.dtype), copy=True)
    return torch.complex128 if value.is_complex else torch.float64 if value.is_floating_point else value


def _answer(function, sample, widen=False):
    kinds, copy = ((torch.Tensor, torch.dtype), _widened) if widen else (torch.Tensor, torch.clone)
    first, rest, keywords = tree_map_only(kinds, copy, (sample.input, sample.args, sample.kwargs))
    try:
        result = function(first, *rest, **keywords)
    except Exception as error:
        unless("not implemented for" in str(error), "PyTorch has no kernel for the dtype")
        return Refusal(str(error).partition("\n")[0])
    return result if isinstance(result, tuple | list) else [result]


def _has_in_place(info):
    name = info.name.rpartition(".")[2]
    try:
        return bool(info.inplace_variant and find_op(name).in_place)
    except ValueError:
        return False


def _samples(info, dtype):
    """The reference inputs hold the samples, and add special values, mixed dtypes and layouts."""
    torch.manual_seed(0)
    return info.reference_inputs("cpu", dtype, set_seed=False)


def _thinned(samples, most):
    numbered = list(enumerate(samples))
    return numbered[:: -(-len(numbered) // most) or 1] if most else numbered


def outcomes(dtypes, only=(), most=None, backend=None):
    """`most` thins the samples of each entry and dtype."""
    for info in shared():
        if only and info.name.rpartition(".")[2] not in only:
            continue
        replay = partial(replayed, "OpInfo", info.name.removeprefix("nn.functional."), backend=backend)
        variants = {"": info.op} | ({" in place": info.inplace_variant} if _has_in_place(info) else {})
        for name in dtypes:
            if (dtype := torch_dtype(DTYPES[name])) not in info.supported_dtypes("cpu"):
                continue
            for number, sample in _thinned(_samples(info, dtype), most):
                for words, function in variants.items():
                    torch.manual_seed(number)
                    translate = partial(translation_of_sample, info, sample, bool(words))
                    answer = partial(_answer, function, sample)
                    yield replay(f"{name} sample {number}{words}", translate, answer, finer=partial(answer, widen=True))
        for number, error in enumerate(info.error_inputs("cpu", set_seed=False) if info.error_inputs_func else ()):
            refusal = partial(Refusal, str(error.error_regex))
            yield replay(f"error input {number}", partial(translation_of_sample, info, error.sample_input), refusal)
