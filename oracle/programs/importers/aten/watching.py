"""Judge each ATen call that PyTorch makes, on the tensors that it was given."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from opgold.oracle.backends.loading import describe_exception
from opgold.oracle.cases.data.draws import Draws
from opgold.oracle.cases.listing import Listed
from opgold.oracle.judging.criteria import criteria_for
from opgold.oracle.judging.judge import judge
from opgold.oracle.judging.profiles import Profiles
from opgold.oracle.judging.several_answers import needs_judge
from opgold.oracle.judging.sharpness import Sharpness
from opgold.oracle.judging.verdict import Verdict, failure, with_worst_ulp
from opgold.oracle.programs.fused import core_calls
from opgold.oracle.programs.importers.aten.observed import Observed, Part
from opgold.oracle.programs.importers.aten.table import UnsupportedError, arguments_of, functional_name
from opgold.oracle.programs.importers.aten.tracer import COMPOSITE, RefusalError
from opgold.oracle.programs.importers.source import users_line
from opgold.oracle.reports.model import Result
from opgold.oracle.reports.report import Report
from opgold.spec.call import Call
from opgold.spec.dtypes import DTYPES
from opgold.spec.errors import OpError, UsageError
from opgold.spec.gradients.signature import SUFFIX

# With views, these allocate, or read and change only metadata.
_COMPUTE_NOTHING = (
    "empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided", "_unsafe_view",
    "unsafe_split", "unsafe_split_with_sizes", "resize", "resize_as", "set", "_local_scalar_dense", "lift_fresh_copy",
    "_pin_memory", "record_stream", "_efficientzerotensor",
)  # fmt: skip
_GRAVEST_FIRST = ("fail", "unjudged", "pass")


@cache
def computes(func: Any) -> bool:
    name, schema = functional_name(func), func._schema
    if func.namespace in ("prim", "profiler") or func.is_view or torch.Tag.inplace_view in func.tags:
        return False
    gives_data = schema.is_mutable or any("Tensor" in str(each.type) for each in schema.returns)
    return func.namespace != "aten" or name in ("equal", "allclose") or (gives_data and name not in _COMPUTE_NOTHING)


def _is_made_of_others(func: Any, tensors: Sequence[torch.Tensor]) -> bool:
    """Such as `linear`. Autograd takes these apart, but they arrive whole under `inference_mode`."""
    if func.namespace == "prim" or not func.has_kernel_for_dispatch_key(COMPOSITE):
        return False
    if any(x.is_nested or x.layout != torch.strided for x in tensors):
        return False
    keys = {torch._C._dispatch_key_for_device(x.device.type) for x in tensors}
    return not any(torch._C._dispatch_has_kernel_for_dispatch_key(func.name(), key) for key in keys)


def _short(dtype: Any) -> str:
    name = str(dtype).removeprefix("torch.")
    return next((own.name for own in DTYPES.values() if own.dtype.name == name), name)


def _described(x: torch.Tensor) -> str:
    return f"{_short(x.dtype)}{'[nested]' if x.is_nested else list(x.shape)}"


def _signature(func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
    def outline(x: torch.Tensor) -> Any:
        return _described(x), x.device, x.layout == torch.strided and not x.is_nested and x.stride()

    return repr((func, tree_map_only(torch.Tensor, outline, (args, kwargs))))


class Watcher(TorchDispatchMode):
    def __init__(self, profiles: Profiles, sample: float, seed: int, distinct: bool) -> None:
        super().__init__()
        self._profiles, self._sample, self._seed, self._distinct = profiles, sample, seed, distinct
        self._draws, self._passed = Draws("watch", seed), set[str]()
        self._results: dict[tuple[str, str, str], Result] = {}
        self._count, self._left_out = 0, Counter[str]()
        self.listed = Listed()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # It would import the compiler, which takes seconds.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        if _is_made_of_others(func, tensors):
            with self:
                return func._op_dk(COMPOSITE, *args, **kwargs)
        if any(type(x).__torch_dispatch__ is not torch._C._disabled_torch_dispatch_impl for x in tensors):
            return NotImplemented  # A subclass turns it into calls on plain tensors, which come back here.
        is_outline = any(x.is_meta for x in tensors) or str(kwargs.get("device")) == "meta"
        if is_outline or not computes(func) or not self._is_chosen(signature := _signature(func, args, kwargs)):
            return func(*args, **kwargs)
        outs = [kwargs[each.name] for each in func._schema.arguments if each.is_out]
        read = [x for x in tensors if not any(x is out for out in outs) or sum(x is y for y in tensors) > 1]
        try:
            observed: Observed | str = Observed(read)
        except (UnsupportedError, UsageError) as error:
            observed = str(error)
        result = func(*args, **kwargs)
        with _disable_current_modes():
            verdict, parts = self._judged(func, args, kwargs, observed, result)
            self._record(func, arguments_of(func, args, kwargs), result, verdict, parts)
        if verdict.status == "pass" and self._distinct:
            self._passed.add(signature)
        return result

    def _is_chosen(self, signature: str) -> bool:
        self._count += 1
        if signature in self._passed:
            self._left_out["repeat one that passed"] += 1
        elif self._draws.uniform(0, 1, ()) >= self._sample:
            self._left_out["are outside the sample"] += 1
        else:
            return True
        return False

    def _profiles_for(self, name: str, call: Call) -> Profiles:
        """A gradient's zero may have either sign, whatever PyTorch's decomposition of the call makes of it."""
        if SUFFIX not in name:
            return self._profiles
        return Profiles(self._profiles.name, replace(self._profiles.of(call.op), signed_zero=False))

    def _judged(
        self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any], observed: Observed | str, result: Any
    ) -> tuple[Verdict, list[Part]]:
        name = str(func).removesuffix(".default")
        if isinstance(observed, str):
            return Verdict("unsupported", detail=f"{name}: {observed}"), []
        try:
            observed.trace(func, args, kwargs)
            parts = list(observed.parts(func.overloadpacket.__name__, result))
            verdicts = [
                judge(criteria_for(call, self._profiles_for(name, call), None, Sharpness(call, own=True)), got).verdict
                for call, got in parts
            ]
        except RefusalError as error:
            return Verdict("unsupported", detail=f"{name}: {error.reason}"), []
        except OpError as error:
            rule = error.rule.partition("\n")[0]
            return Verdict("unsupported", detail=f"{name}: {error.argument} {rule}"), []
        except Exception as error:  # One of PyTorch's decompositions may raise anything, and the model must go on.
            return Verdict("unsupported", detail=f"{name}: {describe_exception(error)}"), []
        if not verdicts:
            return Verdict("unsupported", detail=f"{name}: it gives nothing to judge"), []
        if (changed := observed.changed_input()) is not None:
            verdicts.append(failure("overwrite", f"changed its input, {_described(changed)}"))
        return with_worst_ulp(min(verdicts, key=lambda each: _GRAVEST_FIRST.index(each.status)), verdicts), parts

    def _record(self, func: Any, arguments: dict[str, Any], result: Any, verdict: Verdict, parts: list[Part]) -> None:
        given = {name: x for name, x in arguments.items() if isinstance(x, torch.Tensor)}
        tensors = [x for x in tree_leaves((arguments, result)) if isinstance(x, torch.Tensor)]
        device = next((x.device.type for x in tensors if x.device.type != "cpu"), "cpu")
        if parts:
            call = parts[0].call
            op, dtype = call.name, call.dtype.name
            for own in core_calls(call) if call.op.is_composite else [call]:
                self.listed.add(own)
        else:
            op, dtype = str(func.overloadpacket), _short(tensors[0].dtype) if tensors else "f32"
        key = "torch" + f":{device}" * (device != "cpu"), op, dtype
        row = self._results.setdefault(key, Result(*key))
        shown = ", ".join(f"{name}: {_described(x)}" for name, x in given.items())
        case = f"call {self._count - 1}, {str(func).removesuffix('.default')}({shown})"
        if verdict.status in ("fail", "unjudged"):
            case += users_line().replace("\n ", "").partition(", in ")[0]
        outputs = [y for part in parts for y in part.call.outputs]
        row.count(case, verdict, outputs, has_several_answers=any(needs_judge(part.call) for part in parts))
        if verdict.status == "fail":
            row.failures[case] = verdict
        elif verdict.status == "unsupported":
            row.unsupported[verdict.detail] += 1

    def report(self) -> Report:
        settings: dict[str, Any] = {"opgold": version("opgold"), "profile": self._profiles.name, "cases": "watched"}
        settings |= {"sample": self._sample, "seed": self._seed} if self._sample < 1 else {}
        notes = [f"{n} of {self._count} calls {why}, and were not judged." for why, n in self._left_out.items()]
        return Report(settings, list(self._results.values()), notes=notes)
