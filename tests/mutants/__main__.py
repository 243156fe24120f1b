"""Measure the mutation score."""

import argparse
import pickle
import warnings
from pathlib import Path

from .conjunctions import conjunction_scores, drawn_conjunctions
from .report import BACKWARD, conjunction_section, page, single_fault_section
from .score import backward_ops, drawn, ops, scores

parser = argparse.ArgumentParser("mutants", description=__doc__)
parser.add_argument("page", type=Path, help="Write the report here. Its other sections are kept.")
parser.add_argument("--only", choices=["conjunctions", "single-faults", "backward"], action="append")
parser.add_argument("--count", type=int, help="By default 500 conjunctions, 1,200 single faults and 400 backward ones.")
parser.add_argument(
    "--seed", type=int, help="By default 2701 for conjunctions, 11 for single faults and 3 for backward ones."
)
parser.add_argument("--no-opinfo", action="store_true", help="Leave out the slow comparison with PyTorch's samples.")
parser.add_argument(
    "--draw",
    type=Path,
    help="Keep the conjunctions in this file, or take them from it if it exists, whatever --count says. "
    "Two versions of opgold then meet the same ones, even if their templates differ.",
)
options = parser.parse_args()


def _count_and_seed(count, seed):
    return options.count or count, seed if options.seed is None else options.seed


def _conjunctions(count, seed):
    if options.draw and options.draw.exists():
        mutants = pickle.loads(options.draw.read_bytes())
    else:
        mutants = list(drawn_conjunctions([op for op in ops() if not op.dialect], count, seed))
        if options.draw:
            options.draw.write_bytes(pickle.dumps(mutants))
    return conjunction_section(conjunction_scores(mutants, seed), seed)


def _single_faults(count, seed):
    kept, dropped = drawn(ops(), count, seed)
    return single_fault_section(list(scores(kept, seed, not options.no_opinfo)), dropped, seed)


def _backward(count, seed):
    kept, dropped = drawn(backward_ops(count // MUTANTS_FOR_AN_OP, seed), count, seed)
    return single_fault_section(list(scores(kept, seed, with_opinfo=False)), dropped, seed, BACKWARD)


MUTANTS_FOR_AN_OP = 8
SECTIONS = {
    "conjunctions": (_conjunctions, 500, 2701),
    "single-faults": (_single_faults, 1200, 11),
    "backward": (_backward, 400, 3),
}

warnings.simplefilter("ignore")
chosen = [SECTIONS[name] for name in options.only or SECTIONS]
sections = [section(*_count_and_seed(count, seed)) for section, count, seed in chosen]
earlier = options.page.read_text(encoding="utf-8") if options.page.exists() else ""
options.page.write_text(text := page(sections, earlier), encoding="utf-8")
print(text)
