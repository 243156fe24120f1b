"""The page of a mutation score."""

from collections import Counter

from .equivalents import why_equivalent
from .faults import KINDS

INTRODUCTION = """\
# Mutation score

Of {count:,} wrong kernels across {ops} ops, **the standard cases catch {caught}**. On the {shared:,} whose op and dtype
PyTorch's OpInfo also has, they catch {ours}, and its samples with `assert_close` catch {theirs}.

`make mutants` writes this page, here with seed {seed}, which draws both the mutants and the cases. Each mutant is
`cpu` with one change to what it reads, writes or is told, listed from the op's signature alone. As many are drawn of
each kind. So these are faults at a kernel's edges: `tests/faults` has faults in a kernel's source, written one by one.
The cases were improved against this same list of changes, though before this draw, so this is no score on unseen kinds.

- A mutant is caught when a case fails that `cpu` passes. {refusals} of them fail only by refusing a valid call, as when
  one ignores a parameter that another needs. That counts on both sides.
- OpInfo gives its reference inputs, each also as a copy that is not contiguous. The mutant's result is compared with
  `cpu`'s, at the default tolerances. PyTorch's other tests are not counted.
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


def page(scores, dropped, seed):
    _, _, caught, _, ours, theirs = total = _row("all", scores)
    introduction = INTRODUCTION.format(
        count=len(scores), ops=len({each.mutant.op for each in scores}), caught=caught, ours=ours, theirs=theirs,
        shared=sum(each.by_opinfo is not None for each in scores), seed=seed,
        refusals=sum(each.by_cases == "refusal" for each in scores),
    )  # fmt: skip
    kinds = [_row(kind, [each for each in scores if each.mutant.kind == kind]) for kind in KINDS]
    survivors = [each.mutant for each in scores if not each.by_cases]
    reasons = Counter(map(why_equivalent, dropped)).most_common()
    lines = [
        introduction.rstrip(),
        *_table(["Kind", "Mutants", "Caught", "Also in OpInfo", "Caught by opgold", "By OpInfo"], [*kinds, total]),
        "\n## Not caught",
        *_table(["Op", "Dtype", "Fault"], [(f"`{each.op}`", each.dtype, each.fault) for each in survivors]),
        f"\n## Equivalent\n\n{len(dropped)} more were drawn, which no valid call with operands of their dtype "
        "can tell from a right kernel. The reasons are argued, and rest on each op's definition.",
        *_table(["Reason", "Mutants"], [(reason, str(count)) for reason, count in reasons]),
    ]
    return "\n".join(lines) + "\n"
