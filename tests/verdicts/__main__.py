"""Score opgold's verdicts at model sizes, beside two rules in common use."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path

from .data import KINDS
from .problems import BY_NAME
from .report import page
from .score import PROFILES, scores
from .trials import CACHE, DTYPE_NAMES, labels

parser = argparse.ArgumentParser("verdicts", description=__doc__)
parser.add_argument("page", type=Path, help="Write the report here.")
parser.add_argument("--seed", type=int, required=True)
parser.add_argument(
    "--cache", type=Path, default=CACHE, help="Results are kept here by seed. Empty it after changing a kernel."
)
parser.add_argument("--problem", nargs="+", action="extend", choices=BY_NAME)
parser.add_argument("--data", nargs="+", action="extend", choices=KINDS)
parser.add_argument("--dtype", nargs="+", action="extend", choices=DTYPE_NAMES)
parser.add_argument("--one-in", type=int, default=1, metavar="N", help="Take a fixed sample of one trial in N.")
parser.add_argument("--jobs", type=int, default=1)
options = parser.parse_args()

scored = partial(scores, seed=options.seed, cache=options.cache, profiles=PROFILES)
chosen = labels(options.problem, options.data, options.dtype, options.one_in)
with ProcessPoolExecutor(options.jobs) as pool:
    results = list(chain.from_iterable(pool.map(scored, chosen)))
if not results:
    parser.error("these options leave no trial")
options.page.write_text(text := page(results, options.seed), encoding="utf-8")
print(text)
