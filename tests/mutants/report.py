"""The page of a mutation score."""

import re
from collections import Counter
from hashlib import sha256

from .equivalents import why_equivalent
from .faults import BACKWARD_KINDS
from .witnesses import MOST_WORK

# How many conjunctions the standard cases of 2fd1e07 catch, by the name of the draw, which the page gives.
CAUGHT_AT_2FD1E07 = {"4a03726f": 295}

CONJUNCTIONS = """\
## Faults that need several conditions at once

Of {count:,} wrong kernels across {ops} core ops, **the standard cases catch {caught}**. {earlier}

A tiled kernel chooses its code path from several things at once. So each of these mutants is right unless two or three
conditions all hold, such as "axis -1 of x is over 256, and bias is given, and other has a stride of 0". It then damages
the reference's outputs in a plain way, such as leaving the last row 0. It is caught when a case fails the damaged
outputs and does not fail the undamaged ones.

- Ops are drawn uniformly, in their main dtype or, one time in five where they have them, in f16 or bf16.
  Seed {seed} draws both the mutants and the cases, and this draw is named `{draw}`.
  The cases were tuned on the draws of seeds 7, 8, 9 and 1801, so only another seed gives a fair score.
- Conditions come from the op's signature, with thresholds of their own. They share no table with the planner.
- None is equivalent to a right kernel. A mutant is kept only if a separate search finds a valid call that catches it,
  in which the reference computes at most {most_work:,} elements. That search starts from the op's templates, so a fault
  that needs a shape outside them, or a larger call, is never drawn.
"""

SINGLE_FAULTS = """\
## Faults that need one condition

Of {count:,} wrong kernels across {ops} ops, **the standard cases catch {caught}**.

Seed {seed} draws both the mutants and the cases. Each mutant is `cpu` with one change to what it reads, writes or is
told, listed from the op's signature alone. As many are drawn of each kind. So these are faults at a kernel's edges:
`tests/faults` has faults in a kernel's source, written one by one.
The cases were improved against this same list of changes, though before this draw, so this is no score on unseen kinds.

A mutant is caught when a case fails that `cpu` passes. {refusals} of them fail only by refusing a valid call, as when
one ignores a parameter that another needs.
"""

BACKWARD = """\
## Faults in backward kernels

Of {count:,} wrong kernels across {ops} backward ops, **the standard cases catch {caught}**.

Seed {seed} draws the ops, the mutants and the cases. The cases and the list of equivalent mutants were tuned on
seeds 1 and 2, so only another seed gives a fair score. The mutants are made as in the section above, from the
reference in place of `cpu`. Two further kinds damage a single gradient and leave the others right: one misapplies
the chain rule, and one loses a part of the incoming gradient. {refusals} of the mutants fail only by refusing a
valid call.

Many gradients do not depend on an input's values, need no rounding, or are left open at a NaN. Those equivalences are
found by running the reference on small calls, of every template and every value of an attribute.
"""

OPINFO = """\
On the {shared} whose op and dtype PyTorch's OpInfo also has, the standard cases catch {ours}, and its samples with
`assert_close` catch {theirs}. OpInfo gives its reference inputs, each also as a copy that is not contiguous.
The mutant's result is compared with `cpu`'s, at the default tolerances, and a refusal counts too. PyTorch's other tests
are not counted.
"""


def _share(caught):
    caught = list(map(bool, caught))
    return f"{sum(caught):,} ({sum(caught) / len(caught):.1%})" if caught else "none"


def _row(kind, scores):
    shared = [each for each in scores if each.by_opinfo is not None]
    both = _share(each.by_cases for each in shared), _share(each.by_opinfo for each in shared)
    return kind, f"{len(scores):,}", _share(each.by_cases for each in scores), f"{len(shared):,}", *both


def _table(heading, rows):
    return ["", f"| {' | '.join(heading)} |", "|---" * len(heading) + "|", *(f"| {' | '.join(row)} |" for row in rows)]


def single_fault_section(scores, dropped, seed, opening=SINGLE_FAULTS):
    _, _, caught, shared, ours, theirs = total = _row("all", scores)
    introduction = opening.format(
        count=len(scores), ops=len({each.mutant.op for each in scores}), caught=caught, seed=seed,
        refusals=sum(each.by_cases == "refusal" for each in scores),
    )  # fmt: skip
    heading = ["Kind", "Mutants", "Caught"]
    if any(each.by_opinfo is not None for each in scores):
        introduction += "\n" + OPINFO.format(shared=shared, ours=ours, theirs=theirs)
        heading += ["Also in OpInfo", "Caught by opgold", "By OpInfo"]
    by_kind = {kind: [each for each in scores if each.mutant.kind == kind] for kind in BACKWARD_KINDS}
    kinds = [_row(kind, own) for kind, own in by_kind.items() if own]
    survivors = [each.mutant for each in scores if not each.by_cases]
    reasons = Counter(map(why_equivalent, dropped)).most_common()
    lines = [
        introduction.rstrip(),
        *_table(heading, [row[: len(heading)] for row in [*kinds, total]]),
        "\n### Not caught",
        *_table(["Op", "Dtype", "Fault"], [(f"`{each.op}`", each.dtype, each.fault) for each in survivors]),
        f"\n### Equivalent\n\n{len(dropped)} more were drawn, which no valid call with operands of their dtype "
        "can tell from a right kernel. The reasons rest on each op's definition.",
        *_table(["Reason", "Mutants"], [(reason, str(count)) for reason, count in reasons]),
    ]
    return "\n".join(lines) + "\n"


def _groups_of(mutant):
    topics = {f"With a condition on {condition.topic}" for condition in mutant.conditions}
    return {f"Of {len(mutant.conditions)} conditions", *topics}


def conjunction_section(scores, seed):
    """`scores` pairs each mutant with whether it is caught."""
    draw = sha256(repr([seed, *sorted(str(mutant) for mutant, _ in scores)]).encode()).hexdigest()[:8]
    earlier = "Those of 2fd1e07 have not been measured on this draw."
    if (count := CAUGHT_AT_2FD1E07.get(draw)) is not None:
        earlier = f"Those of 2fd1e07 catch {count:,} ({count / len(scores):.1%})."
    introduction = CONJUNCTIONS.format(
        count=len(scores), ops=len({mutant.op for mutant, _ in scores}), caught=_share(caught for _, caught in scores),
        earlier=earlier, seed=seed, draw=draw, most_work=MOST_WORK,
    )  # fmt: skip
    names = sorted({name for mutant, _ in scores for name in _groups_of(mutant)})
    groups = {name: [caught for mutant, caught in scores if name in _groups_of(mutant)] for name in names}
    survivors = [(f"`{each.op}`", each.dtype, each.switch, each.damage) for each, caught in scores if not caught]
    lines = [
        introduction.rstrip(),
        *_table(["Group", "Mutants", "Caught"], [(name, f"{len(own):,}", _share(own)) for name, own in groups.items()]),
        "\n### Not caught",
        *_table(["Op", "Dtype", "Wrong where", "Damage"], survivors),
    ]
    return "\n".join(lines) + "\n"


def page(sections, earlier=""):
    """It keeps those sections of an earlier page that were not measured again."""
    by_title = {section.partition("\n")[0]: section for section in [*re.split(r"\n(?=## )", earlier)[1:], *sections]}
    opening = (
        "# Mutation score\n\n`make mutants` writes this page, and `make backward-mutants` only its last section.\n"
    )
    return "\n".join([opening, *by_title.values()])
