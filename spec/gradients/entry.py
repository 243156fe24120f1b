"""Derive the entry of `NAME_backward` from that of `NAME`."""

from msgspec.structs import replace

from opgold.spec.composite import BackwardOp
from opgold.spec.dtypes import Kind, dtype_of
from opgold.spec.gradients.mapping import gradients
from opgold.spec.gradients.signature import GRAD, GRADIENTS, SAVED, SUFFIX, differentiable_params
from opgold.spec.gradients.table import is_real_float, rule_of
from opgold.spec.schema import Op, Param
from opgold.spec.vocabulary import expand

# Half zeros: kinks, ties, and zeros inside products.
_FOR_EVERY_OP = ("sparse",)


def _real(param: Param) -> Param:
    def real(names: list[str]) -> list[str]:
        return [name for name in names if dtype_of(name).kind is not Kind.COMPLEX]

    return replace(param, dtypes=real(param.dtypes), among=real(param.among) if param.type == "dtype" else param.among)


def _saved(name: str) -> Param:
    dtypes = expand(["indices" if name == "indices" else "floats"])
    return Param(type="tensor", dtypes=dtypes, default=None, promoted=False)


def backward_entry(op: Op) -> BackwardOp:
    rule = rule_of(op)
    takes_list = rule.takes_list if rule else len(op.returns) > 1 or op.returns[0].endswith("[]")
    grad = Param(type="tensors" if takes_list else "tensor", dtypes=expand(["floats"]), promoted=False, data="normal")
    params = {GRAD: grad} | {name: _real(param) for name, param in op.params.items()}
    params |= {name: replace(params[name], data=maker) for name, maker in (rule.makers if rule else {}).items()}
    params |= {SAVED + name: _saved(name) for name in (rule.saves if rule else ())}
    data = list(dict.fromkeys([*op.cases.data, *(rule.data if rule else ()), *_FOR_EVERY_OP]))
    return BackwardOp(
        name=op.name + SUFFIX,
        family=op.family,
        aliases=[alias + SUFFIX for alias in op.aliases],
        summary=f"The gradients of {op.name}, given the gradient of its result.",
        formula=rule.text if rule else "through the core ops that it is made of",
        params=params | {GRADIENTS: Param(type="text", default=None)},
        returns=[f"grad_{name}" for name in differentiable_params(op)],
        cases=replace(op.cases, dtypes=list(filter(is_real_float, op.cases.dtypes)), data=data),
        templates=op.templates,
        corners=[*op.corners, *(rule.corners if rule else ())],
        examples=[],
        data_constraints=op.data_constraints,
        assumes=op.assumes,
        judge={"ties_add_up": []} if rule and rule.ties else None,
        of=op,
        gradients=gradients,
    )
