"""For the tests of the judges in C and Rust: forged answers, and a comparison of their verdicts with Python's."""

import json
import os
import random
import subprocess
from collections import Counter

import numpy as np

from opgold.oracle.reports.model import fingerprint
from opgold.spec.dtypes import DTYPES

C_FLAGS = "-std=c99 -Wall -Wextra -Wconversion -pedantic -Werror -fsanitize=address,undefined -fno-sanitize-recover=all"


def run(*command, cwd=None, **environment):
    words = list(map(str, command))
    environment = {**os.environ, **environment}
    return subprocess.run(
        words, cwd=cwd, env=environment, capture_output=True, text=True, errors="replace", timeout=600
    )


def assert_same_verdicts(printed, report, cases):
    """The programs count every verdict, and name each case that fails, is unjudged or is deferred."""
    *lines, last = printed.splitlines()
    counts = {status: int(count) for count, status in map(str.split, last.split(","))}
    named = {status: {line.split()[1] for line in lines if line.startswith(f"{status} ")} for status in counts}
    assert named["deferred"] <= {case["case"] for case in cases if case["judge"] == "verify"}
    results = {(result.op, result.dtype): result for result in report.results}
    deferred = Counter()
    for case in cases:
        case_id, result = case["case"], results[case["op"], case["dtype"]]
        failed, passed = case_id in result.failures, fingerprint(case_id.rpartition("/")[0]) in result.passed
        if case_id in named["deferred"]:
            deferred["fail" if failed else "pass" if passed else "unjudged"] += 1
        else:
            assert (case_id in named["fail"]) == failed, case_id
            assert not (passed and case_id in named["unjudged"]), case_id
    assert {status: counts[status] + deferred[status] for status in report.summary} == report.summary


def forged_output(draws, y, data):
    """Right, or with one number at or just past an edge of what is allowed."""
    real = DTYPES[y["dtype"]].real
    value, lo, hi = (
        np.frombuffer(data[y[key] :][: y["bytes"]], f"u{real.dtype.itemsize}") for key in ("value", "lo", "hi")
    )
    bits = draws.choice([value, value, lo, hi, np.zeros_like(value)]).copy()
    flagged = np.flatnonzero(np.frombuffer(data[y["flags"] :][: bits.size], "u1")) if y["flags"] is not None else []
    if bits.size and draws.random() < 0.7:
        at = draws.choice(flagged) if len(flagged) else draws.randrange(bits.size)
        width = 8 * bits.itemsize
        specials = np.array([np.nan, np.inf, -np.inf, -0.0, 0.0] * real.inexact).astype(real).view(bits.dtype)
        neighbours = [int(end[at]) + step for end in (lo, hi) for step in (-1, 1)]
        bits[at] = int(draws.choice([*specials, *neighbours, int(value[at]) ^ 1 << width - 1])) % 2**width
    return {key: y[key] for key in ("dtype", "shape", "bytes")}, bits.tobytes()


def forged_answer(draws, case, data):
    pairs = [forged_output(draws, y, data) for y in case["outputs"]]
    outputs, body = [output for output, _ in pairs], b"".join(part for _, part in pairs)
    oddities = [({"error": "no"}, b""), ({"error": "", "kind": "crash"}, b""), ({"unsupported": "no"}, b"")]
    if pairs:
        y, rest = outputs[0], outputs[1:]
        twin = next(
            (
                name
                for name, dtype in DTYPES.items()
                if name != y["dtype"] and dtype.dtype.itemsize == DTYPES[y["dtype"]].dtype.itemsize
            ),
            y["dtype"],
        )
        oddities += [
            ({"outputs": [{**y, **change}, *rest]}, body) for change in ({"shape": [1, *y["shape"]]}, {"dtype": twin})
        ]
        oddities += [({"outputs": []}, b""), ({"outputs": outputs * 2}, body * 2), ({"outputs": outputs}, body[:-1])]
    return draws.choice(oddities) if draws.random() < (0.1 if pairs else 0.7) else ({"outputs": outputs}, body)


def forge(folder, outputs):
    """Write an answer to nearly every case of a set."""
    manifest, draws = json.loads((folder / "manifest.json").read_bytes()), random.Random(0)
    files = {name: memoryview((folder / name).read_bytes()) for name in manifest["files"]}
    for number, case in enumerate(manifest["cases"]):
        with np.errstate(all="ignore"):
            reply, body = forged_answer(draws, case, files[case["file"]])
        line = json.dumps({"format": 1, "set": manifest["id"], "case": case["case"], **reply})
        if number % 97:
            (outputs / f"{number:06}.out").write_bytes(line.encode() + b"\n" + body)
