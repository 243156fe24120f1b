"""Write the text of reproduce.py: the case, the call, and the excerpts of opgold that make and judge it."""

import cmath
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from pprint import pformat
from textwrap import indent
from typing import Any

from opgold.oracle.backends.functions import FunctionBackend
from opgold.oracle.backends.loading import BUILT_IN, ENTRY_POINT, namespace_of
from opgold.oracle.backends.peers import PEERS, PeerBackend
from opgold.oracle.reproducers import standalone
from opgold.oracle.reproducers.excerpt import Excerpt
from opgold.spec.call import Call
from opgold.spec.dtypes import DType
from opgold.spec.gradients.signature import GRAD, wanted_inputs
from opgold.spec.vocabulary import vocabulary

FIRST_LINE = "# A bug report, written by `opgold replay --save`.\n"
_SCRIPT = '''\
"""Run this file with Python. It exits with 1 while the fault in CASE is there, and with 0 once that is mended.

It exits with 2 if it cannot load the backend, and with 3 if it cannot tell.{usage}
"""

{imports}

CASE = {case}


def call(backend, inputs):
{body}


# The rest is plumbing: it lays out the inputs, makes the call, and compares the result with expected.npz.


{definitions}


if __name__ == "__main__":
    sys.exit({main}(CASE, call, __file__))
'''
_FORWARD = """\
    def forward(inputs):
{forward}

    def floats(*leaves):
        results = forward(inputs | dict(zip({wanted}, leaves)))
        return [y for y in (results if isinstance(results, (tuple, list)) else [results]) if "float" in str(y.dtype)]

"""
_BY_AUTOGRAD = {
    "torch": _FORWARD
    + """\
    import torch

    leaves = [inputs[name].detach().requires_grad_() for name in {wanted}]
    return torch.autograd.grad(floats(*leaves), leaves, {grads}, allow_unused=True, materialize_grads=True)""",
    "jax": _FORWARD
    + """\
    import jax

    with jax.enable_x64(True):
        return jax.vjp(floats, *(inputs[name] for name in {wanted}))[1]({grads})""",
}
_DELEGATING_SCRIPT = '''\
"""This case needs opgold to run. inputs.npz has its inputs, laid out as CASE says."""

import subprocess
import sys

CASE = {case}

sys.exit(subprocess.run([sys.executable, "-m", "opgold", *CASE["replay"]]).returncode)
'''


def _excerpt() -> Excerpt:
    promotion = f"SimpleNamespace(promotion={vocabulary().promotion})"
    stand_ins = {vocabulary.__module__: f"from types import SimpleNamespace\ndef vocabulary(): return {promotion}"}
    return Excerpt(["CASE", "call", "backend", "inputs"], stand_ins)


def _literal(value: Any, names: Mapping[int, str], excerpt: Excerpt) -> str:
    """`names` has the name of each tensor, by its id."""
    if id(value) in names:
        return f"inputs[{names[id(value)]!r}]"
    if isinstance(value, list | tuple):
        items = ", ".join(_literal(item, names, excerpt) for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, DType):
        return f"{excerpt.take(DType.__module__, 'DTYPES')}[{value.name!r}]"
    if isinstance(value, complex) or (isinstance(value, float) and not cmath.isfinite(value)):
        return f"{type(value).__name__}({repr(value)!r})"
    return repr(value)


def _key_of(function: Callable[..., Any], namespace: Mapping[str, Any], call: Call) -> str:
    """One function may serve several ops, of which a mend may change only this one."""
    keys = [key for key, value in namespace.items() if value is function]
    return next((key for key in keys if call.name.endswith(key)), keys[0])


def _source_of(backend: str) -> str:
    """As `standalone.functions_of` takes it."""
    if backend.lower().endswith(".py"):
        return str(Path(backend).absolute())
    return next((point.value for point in entry_points(group=ENTRY_POINT, name=backend)), backend)


def _body(callee: str, positional: list[str], keywords: Mapping[str, str], context: str = "") -> str:
    arguments = ", ".join([*positional, *(f"{key}={value}" for key, value in keywords.items())])
    return f"    with {context}():\n    " * bool(context) + f"    return {callee}({arguments})"


def _differentiated(body: str, call: Call, names: Mapping[int, str], excerpt: Excerpt, library: str) -> str:
    """The body of a forward call, made into that of its backward call."""
    return _BY_AUTOGRAD[library].format(
        forward=indent(body, "    "),
        wanted=[names[id(each.tensor)] for each in wanted_inputs(call)],
        grads=_literal(call.operands(GRAD), names, excerpt),
    )


def standalone_script(case: dict[str, Any], backend: str, call: Call, names: Mapping[int, str]) -> str:
    """For a peer, or a backend of Python functions. It raises NotImplementedError if that lacks the call."""
    excerpt, context = _excerpt(), ""
    main = excerpt.take(standalone.__name__, "main")
    namespace = {} if backend in BUILT_IN else namespace_of(backend)
    loaded = PeerBackend(backend) if backend in BUILT_IN else FunctionBackend(namespace)
    backward = call if loaded.goes_through_autograd(call) else None
    if backward and backward.forward:
        call = backward.forward.on({name: backward[name] for name, _ in backward.forward.tensors()})
    function, positional, keywords = loaded.arranged(call)
    if backend in BUILT_IN:
        package = PEERS[backend.partition(":")[0]]
        module = import_module(f"{package}.{call.op.family}")
        callee, source = excerpt.take(module.__name__, _key_of(function, vars(module), call)), ""
        context = excerpt.take(package, "running") if hasattr(import_module(package), "running") else ""
    else:
        callee, source = f"backend[{_key_of(function, namespace, call)!r}]", _source_of(backend)
    body = _body(
        callee,
        [_literal(value, names, excerpt) for value in positional],
        {key: _literal(value, names, excerpt) for key, value in keywords.items()},
        context,
    )
    if backward:
        body = _differentiated(body, backward, names, excerpt, "jax" if backend == "jax" else "torch")
    return FIRST_LINE + _SCRIPT.format(
        usage=" To try another backend, give its path." * bool(source),
        imports=excerpt.imports(),
        case=_formatted(case | {"backend": source, "arrays": loaded.traits.arrays}),
        body=body,
        definitions=excerpt.definitions(),
        main=main,
    )


def delegating_script(case: dict[str, Any]) -> str:
    return FIRST_LINE + _DELEGATING_SCRIPT.format(case=_formatted(case))


def _formatted(case: dict[str, Any]) -> str:
    lines = (f"{key!r}: {pformat(value, width=100, compact=True, sort_dicts=False)}," for key, value in case.items())
    return "{\n" + "".join(f"    {line}\n".replace("\n ", "\n         ") for line in lines) + "}"
