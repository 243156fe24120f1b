"""Measure the mutation score."""

import argparse
import warnings
from pathlib import Path

from .report import page
from .score import drawn, ops, scores

parser = argparse.ArgumentParser("mutants", description=__doc__)
parser.add_argument("page", type=Path, help="Write the report here.")
parser.add_argument("--count", type=int, default=1200)
parser.add_argument("--seed", type=int, default=11)
options = parser.parse_args()

warnings.simplefilter("ignore")
kept, dropped = drawn(ops(), options.count, options.seed)
text = page(list(scores(kept, options.seed)), dropped, options.seed)
options.page.write_text(text, encoding="utf-8")
print(text)
