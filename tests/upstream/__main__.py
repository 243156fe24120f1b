"""Replay burn's and tenferro's own tests through the dialects, and fail on a difference."""

import argparse
import sys
from pathlib import Path

from . import burn, tenferro
from .tally import Tally

# The methods of burn's traits that are not in the dialect, by the end of their names.
COMPUTE_NOTHING = {
    ("_from_data", "_into_data", "_device"): "They store or move a tensor. `opgold.burn` has them as functions",
    ("_detach", "_require_grad"): "They mark a tensor for autodiff",
    ("has_ctc_loss_backward",): "It reports a capability",
}
# Tests whose call a dialect refuses on purpose.
REFUSED = {
    ("tenferro", "test_mul_rank0_real_scalar_broadcasts_over_complex_tensor"): "it calls the backend, which `exec` "
    "follows. The dialect follows `Tensor`, where a real meets a complex number only if both have rank 0",
}
INTRODUCTION = """\
# burn's and tenferro's own tests

`make upstream BURN=DIR TENFERRO=DIR` writes this page from checkouts of the two projects. It does not compile them.
A small interpreter runs each test, and evaluates the ops on opgold's reference, through their
[dialect](../docs/dialects.md).

A *result* is a tensor that a test computes and then compares with values that it has written down, within its own
tolerance. A test is followed up to its first step outside the dialect, such as a random input or a method that only
burn's `Tensor` has. Tests that expect a panic are left out.

| Dialect | Tests read | Tests with a result | Results | Agree | Ops in them |
|---|--:|--:|--:|--:|--:|"""


def row(dialect, tally):
    ops = set().union(*(result.ops for result in tally.agreeing))
    counts = tally.read, tally.replayed, len(tally.results), len(tally.agreeing), len(ops)
    return f"| `{dialect}` | {' | '.join(f'{count:,}' for count in counts)} |"


def trait_lines(methods):
    yield from ("## burn's traits", "", "| Trait | Methods | In the dialect |", "|---|--:|--:|")
    yield from (f"| `{trait}` | {len(own)} | {len(burn.OPS.keys() & own)} |" for trait, own in methods.items())
    yield from ("", "| The other methods | Why they are no ops |", "|---|---|")
    for endings, reason in COMPUTE_NOTHING.items():
        names = (f"`{name}`" for own in methods.values() for name in own if name.endswith(endings))
        yield f"| {', '.join(names)} | {reason} |"


parser = argparse.ArgumentParser("upstream", description=__doc__)
parser.add_argument("page", type=Path, help="Write the report here.")
parser.add_argument("--burn", type=Path, required=True, help="A checkout of burn 0.21.0.")
parser.add_argument("--tenferro", type=Path, required=True, help="A checkout of tenferro, or its crate tenferro-cpu.")
options = parser.parse_args()
for project, root in ((burn, options.burn), (tenferro, options.tenferro)):
    if not project.files(root):
        parser.error(f"{root} holds none of {project.__name__.rpartition('.')[2]}'s tests")

tallies = {name: Tally() for name in ("burn", "exec", "tenferro")}
tallies["burn"].replay(burn.files(options.burn), burn.Burn(tallies["burn"]))
for name in ("exec", "tenferro"):
    tallies[name].replay(tenferro.files(options.tenferro), tenferro.Tenferro(tallies[name], name))

methods, excused = burn.trait_methods(options.burn), sum(COMPUTE_NOTHING, ())
differences = {(name, test): detail for name, tally in tallies.items() for test, detail in tally.differences.items()}
faults = [f"{': '.join(key)}: {detail}" for key, detail in differences.items() if key not in REFUSED]
missing = (name for own in methods.values() for name in own if name not in burn.OPS and not name.endswith(excused))
faults += [f"burn.{name} is not in the dialect" for name in missing]
rows = [row(*each) for each in tallies.items()]
print(*rows, sep="\n")
if faults:
    sys.exit("\n".join(faults))
read = ", ".join(f"`{file.name}`" for file in tenferro.files(options.tenferro))
scope = "" if any(options.tenferro.rglob("Cargo.toml")) else ", which were excerpts and not a whole checkout"
notes = [f"`{name}` refuses `{test}`: {why}." for (name, test), why in REFUSED.items() if (name, test) in differences]
lines = [INTRODUCTION, *rows, "", f"tenferro's tests came from {read}{scope}.", *notes, "", *trait_lines(methods), ""]
options.page.write_text("\n".join(lines), encoding="utf-8")
