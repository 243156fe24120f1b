"""The page of scores."""

from collections import defaultdict

from .score import OPGOLD

INTRODUCTION = """\
# Verdicts at model sizes

Each rule below judged the same {correct:,} correct results and {faulty:,} faulty ones, which `make verdicts` drew with
seed {seed}. A *false alarm* is a correct result that a rule fails. A fault is *caught* when a rule fails it, so one
that opgold calls `unjudged` is not caught. A fault counts if it changes the output at all, even by less than rounding
does, so no sound rule can catch them all. All results were made on a CPU: **tensor cores are emulated**.

{overall}

`assert_close` is `torch.testing.assert_close` with its default tolerances, against the float64 result rounded to the
dtype. "Twice plain PyTorch" allows twice the largest error of a plain PyTorch kernel in the same dtype, so it passes
that kernel by definition. opgold uses the `standard` profile, and "intervals alone" adds `noise: false`.

## The mix

The {trials:,} trials cross the problems and dtypes of the tables below with these kinds of data: {data}.
The number after a problem is the length of its longest sum, or its count of keys, tokens or hidden units.
A trial is left out if the true result or plain PyTorch overflows the dtype.

Each trial has every correct style that fits its problem: {styles}.
Emulated kernels compute in f32, and round 16-bit data between stages unless they are called unrounded. A tensor core
adds a block of products at a time, and truncates each to the given bits below the largest. ONNX Runtime runs in f32,
and its result is rounded once.

Each trial also has every fault that fits, made by one change to the NumPy style. In attention and the transformer
block, a wrong scale is that of the scores. Elsewhere it is that of the output. Three faults damage the output and fit
any problem: stale elements, a few wrong elements and a bias. A trial has just one of these, so that they do not crowd
out the rest.
"""


def _grouped(scores, key):
    groups = defaultdict(list)
    for score in scores:
        groups[key(score)].append(score)
    return groups


def _count(scores, rule, verdict):
    return sum(score.verdicts[rule] == verdict for score in scores)


def _share(scores, rule, verdict):
    count = _count(scores, rule, verdict)
    return f"{count:,} ({count / len(scores):.1%})" if count else "0"


def _table(header, rows):
    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _breakdown(heading, scores, key, columns):
    rows = [
        [name, f"{len(group):,}", *(_share(group, rule, verdict) for rule, verdict in columns)]
        for name, group in _grouped(scores, key).items()
    ]
    titles = [rule if verdict == "fail" else f"Unjudged by {rule}" for rule, verdict in columns]
    return _table([heading, "Results", *titles], rows)


def _problem(score):
    return f"{score.label.problem} {score.label.length:,}"


def _false_alarms(correct, rules):
    alarms = [
        f"- {score.label}: {score.name} ({'; '.join(failing)})"
        for score in correct
        if (failing := [rule for rule in rules if rule.startswith(OPGOLD) and score.verdicts[rule] == "fail"])
    ]
    return "\n".join(alarms) or "None."


def page(scores, seed):
    correct, faulty = ([score for score in scores if score.faulty == which] for which in (False, True))
    rules = list(scores[0].verdicts)
    overall = [
        [rule, _share(correct, rule, "fail"), _share(correct, rule, "unjudged"), _share(faulty, rule, "fail")]
        for rule in rules
    ]
    introduction = INTRODUCTION.format(
        correct=len(correct),
        faulty=len(faulty),
        seed=seed,
        overall=_table(["Rule", "False alarms", "Correct but unjudged", "Faults caught"], overall),
        trials=len({score.label for score in scores}),
        data=", ".join(_grouped(scores, lambda score: score.label.data)),
        styles="; ".join(_grouped(correct, lambda score: score.name)),
    )
    failed = [(rule, "fail") for rule in rules]
    refused = [*failed, (OPGOLD, "unjudged")]
    views = {"Dtype": lambda score: score.label.dtype, "Problem": _problem, "Data": lambda score: score.label.data}
    sections = [
        introduction.rstrip(),
        "## Faults caught",
        _breakdown("Fault", faulty, lambda score: score.name, failed),
        *(_breakdown(heading, faulty, key, failed) for heading, key in views.items()),
        "## False alarms, and correct results that were not judged",
        *(_breakdown(heading, correct, key, refused) for heading, key in views.items()),
        "## Every false alarm of opgold",
        _false_alarms(correct, rules),
    ]
    return "\n\n".join(sections) + "\n"
