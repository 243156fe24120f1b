"""`opgold ops` and `opgold show`."""

import json
from typing import Annotated

import typer

from opgold._checks import with_backward
from opgold._commands import _options as options
from opgold._commands import app
from opgold._show import entry_text
from opgold.oracle.backends.loading import implementers
from opgold.spec.registry import all_names, find_op


@app.command()
def ops(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False, grad: options.Grad = False
) -> None:
    """List every op, with the backends that implement it."""
    names = {name: find_op(name) for name in with_backward(all_names())} if grad else all_names()
    if as_json:
        rows = [{"name": name, "family": op.family, "backends": implementers(name)} for name, op in names.items()]
        print(json.dumps(rows, indent=1))
        return
    width = max(map(len, names))
    for name, op in names.items():
        print(f"{name:<{width}}  {op.family:<12} {' '.join(implementers(name))}")


@app.command()
def show(name: str) -> None:
    """Show an op's signature, meaning, assumptions and examples."""
    print(entry_text(name))
