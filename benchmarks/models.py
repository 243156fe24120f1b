"""Run Hugging Face models under `opgold.watch`, with and without planted errors, and write reports/models.md."""

import argparse
import random
import re
import sys
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import opgold
from opgold.oracle.programs.importers.aten.watching import computes

MODELS = {
    "distilgpt2": "distilbert/distilgpt2",
    "SmolLM2-135M": "HuggingFaceTB/SmolLM2-135M",
    "ResNet-50": "microsoft/resnet-50",
}
DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}
TEXT = "A tolerance is a guess at how far a correct kernel can be from the truth, and a guess can be wrong both ways. "
TOKENS, PLANTED, SEED = 32, 10, 1
PAGE = f"""\
# Models under `watch`

`make models` writes this page. Each model runs once on PyTorch {torch.__version__}, on one CPU thread, with its
published weights: on {TOKENS} tokens of text, or on one random image of 224 × 224. Times are CPU seconds, and
that of the plain forward pass is the best of three. "Distinct" is with `distinct=True`.

In f32 the model runs again, with the results of {PLANTED} calls scaled by 1.01. They are drawn at random from
the calls that give floats. A planted error counts as found if that very call fails, and no other call may.

| Model | Dtype | Pass | Fail | Unsupported | Unjudged | Found | Forward | Every call | Ratio | Distinct | Ratio |
|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|
"""


class Planting(TorchDispatchMode):
    """Beneath `watch`, it stands for a backend that gets some calls wrong. It numbers the calls as `watch` does."""

    def __init__(self, wrong: Collection[int] = ()) -> None:
        super().__init__()
        self.wrong, self.count, self.candidates = wrong, 0, list[int]()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if computes(func):
            y = tree_leaves(result)[0]
            if y.is_floating_point() and (y.isfinite() & (y != 0)).any():
                self.candidates.append(self.count)
            if self.count in self.wrong:
                y.mul_(1.01)
            self.count += 1
        return result


def forward_of(repository: str, dtype: torch.dtype) -> Callable[[], Any]:
    if "resnet" in repository:
        model = transformers.AutoModelForImageClassification.from_pretrained(repository, dtype=dtype)
        batch = {"pixel_values": torch.randn(1, 3, 224, 224, generator=torch.Generator().manual_seed(SEED)).to(dtype)}
    else:
        model = transformers.AutoModelForCausalLM.from_pretrained(repository, dtype=dtype)
        tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
        batch = tokenizer(TEXT * TOKENS, return_tensors="pt", truncation=True, max_length=TOKENS)
    return lambda: model(**batch)


def seconds(forward: Callable[[], Any]) -> float:
    start = time.process_time()
    forward()
    return time.process_time() - start


def watched(forward: Callable[[], Any], distinct: bool = False) -> tuple[opgold.Report, float]:
    with opgold.watch(distinct=distinct) as seen:
        spent = seconds(forward)
    return seen.report, spent


def found_errors(forward: Callable[[], Any]) -> tuple[set[int], set[int]]:
    """The calls that were spoiled, and those that failed."""
    with Planting() as counting:
        forward()
    wrong = set(random.Random(SEED).sample(counting.candidates, PLANTED))
    with Planting(wrong):
        report, _ = watched(forward)
    return wrong, {int(re.findall(r"\d+", case)[0]) for case in report.new_failures}


@torch.no_grad()
def measured(name: str, dtype: str) -> tuple[str, bool]:
    forward = forward_of(MODELS[name], DTYPES[dtype])
    plain = min(seconds(forward) for _ in range(3))
    report, every = watched(forward)
    print(report, file=sys.stderr)
    wrong, failed = found_errors(forward) if dtype == "f32" else (set(), set())
    times = (f"{spent:.1f} | {spent / plain:.0f}" for spent in (every, watched(forward, distinct=True)[1]))
    found = f"{len(wrong & failed)} of {len(wrong)}" if wrong else ""
    cells = [name, dtype, *map(str, report.summary.values()), found, f"{plain:.2f}", *times]
    return f"| {' | '.join(cells)} |\n", report.ok and not report.summary["unsupported"] and wrong == failed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    page = parser.parse_args().page
    torch.set_num_threads(1)
    rows, outcomes = zip(*(measured(name, dtype) for name in MODELS for dtype in DTYPES), strict=True)
    page.write_text(PAGE + "".join(rows), encoding="utf-8")
    sys.exit(0 if all(outcomes) else "a call failed or was unsupported, or a planted error was missed")
