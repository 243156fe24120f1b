"""Score the causes and patterns that opgold prints, and write the report."""

import argparse
import warnings
from pathlib import Path

from .score import pattern_scores, two_fault_scores

parser = argparse.ArgumentParser("triggers", description=__doc__)
parser.add_argument("page", type=Path, help="Write the report here.")
parser.add_argument("--seed", type=int, required=True, help="Of the kernels, and of their cases.")
parser.add_argument("--count", type=int, default=120, help="Kernels with one fault.")
parser.add_argument("--pairs", type=int, default=20, help="Kernels with two faults.")
parser.add_argument("--depth", default="quick")
options = parser.parse_args()

METHOD = """\
# Causes and patterns, on kernels whose triggers are known

`make triggers` writes this page. The kernels are drawn from the [mutants](mutants.md), on 43 ops, and each is checked
at {depth} depth with seed {seed}. The code was tuned on the kernels of other seeds, but on the same kinds of fault.

## One fault

Two thirds of the draws are wrong where one, two or three conditions on sizes, layouts, attributes and values meet.
The rest lose a tail, ignore a stride or a parameter, lose a NaN, or stop at some size. A kernel counts if some of its
cases fail and some pass, which {count} of {drawn} draws did.

The test reads each printed pattern with a parser of its own. It then hunts for a call that the kernel gets wrong
outside the pattern, among up to 180 calls that owe nothing to opgold's cases. A pattern is false if there is one. A
hunt that finds none is evidence, not proof.

| | Kernels | Share |
|---|--:|--:|
| With a false pattern | {false} | {false_share:.1%} |
| With a pattern, and no false one | {true} | {true_share:.1%} |
| With no pattern | {none} | {none_share:.1%} |
| Whose failures are all in one group | {single} | {single_share:.1%} |

A true pattern may still leave out a condition. Of the {conjunctions} patterns of kernels that have a list of
conditions, {complete} have them all.
{refuted}
## Two faults

Each kernel has two faults, with one or two conditions each. They may do the same damage. A kernel counts if each
fault fails some case alone, which {pairs} of {pairs_drawn} draws did. Both faults are shown if each has a group of
its own, with an example that triggers it.

Both are shown for {both} of {pairs}.
{hidden}"""


def _listed(heading, lines):
    return "".join([f"\n{heading}\n\n", *(f"- {line}\n" for line in lines)]) if lines else ""


warnings.simplefilter("ignore")
singles, drawn = pattern_scores(options.count, seed=options.seed, depth=options.depth)
pairs, pairs_drawn = two_fault_scores(options.pairs, seed=options.seed, depth=options.depth)
counts = {
    "false": sum(bool(each.refuted_by) for each in singles),
    "true": sum(bool(each.printed and not each.refuted_by) for each in singles),
    "none": sum(not each.printed for each in singles),
    "single": sum(each.groups == 1 for each in singles),
}
refuted = [
    f"{each.wrong}. It got `{'`, `'.join(each.printed)}`, but fails `{each.refuted_by[0]}`."
    for each in singles
    if each.refuted_by
]
text = METHOD.format(
    **vars(options),
    **counts,
    **{f"{name}_share": count / len(singles) for name, count in counts.items()},
    drawn=drawn,
    conjunctions=sum(each.is_complete is not None for each in singles),
    complete=sum(bool(each.is_complete) for each in singles),
    refuted=_listed("The false patterns:", refuted),
    pairs_drawn=pairs_drawn,
    both=sum(each.both for each in pairs),
    hidden=_listed("Those with a fault that is not shown:", [f"{each.wrong}." for each in pairs if not each.both]),
)
options.page.write_text(text, encoding="utf-8")
print(text)
