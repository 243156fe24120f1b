"""A sweep's findings as text and as JSON."""

from collections.abc import Iterator
from importlib.metadata import version

import msgspec

from opgold.oracle.backends.environment import public_name
from opgold.oracle.cases.shards import Shard
from opgold.oracle.judging.verdict import STATUSES
from opgold.oracle.reports.text import inputs_text, labelled, printable
from opgold.oracle.sweeps.blocks import Sweep
from opgold.oracle.sweeps.findings import BINS, Findings, Worst

FORMAT = 1


def _input(sweep: Sweep, x: str, bits: int) -> str:
    return f"x = {x} (0x{bits:0{2 * sweep.dtype.dtype.itemsize}x})"


def _worst(sweep: Sweep, worst: Worst | None) -> str:
    if worst is None:
        return ""
    return f"{worst.ulps:,.4f} ULP at {_input(sweep, worst.x, worst.bits)}: got {worst.got}, true {worst.true}"


def _rows(sweep: Sweep, found: Findings) -> Iterator[tuple[str, str]]:
    if failure := found.first_failure:
        yield "first", f"{failure.kind} at {_input(sweep, failure.x, failure.bits)}: {failure.detail}"
    yield "worst", _worst(sweep, found.worst)
    yield "subnormal", _worst(sweep, found.worst_subnormal)
    for position, name in enumerate(name for name in BINS if name in found.histogram):
        share = found.histogram[name] / sum(found.histogram.values())
        yield "" if position else "errors", f"{found.histogram[name]:>13,} {share:>9.4%}  {name}"
    if settled := found.close_calls.get("settled"):
        left = found.close_calls.get("unsettled")
        yield "near ties", f"{settled:,} settled with mpmath" + (f", and {left:,} left to float64" if left else "")
    yield from (("not run", f"{count:,}: {reason}") for reason, count in found.unsupported.items())


def as_text(sweep: Sweep, found: Findings) -> str:
    status = next((each for each in ("fail", "pass", "unjudged") if each in found.verdicts), "unsupported")
    attrs = f" with {inputs_text(sweep.attrs)}" * bool(sweep.attrs)
    tried = sum(found.verdicts.values())
    extent = f"all {tried:,}" if tried == sweep.inputs else f"{tried:,} of the {sweep.inputs:,}"
    counts = ", ".join(f"{found.verdicts[each]:,} {each}" for each in STATUSES if each in found.verdicts)
    backend = public_name(sweep.backend)
    title = f"{status.upper()} {sweep.op} {sweep.dtype}{attrs} on {backend} under the {sweep.profiles.name} profile"
    return "\n".join([printable(title), *labelled([("inputs", f"{extent}: {counts}"), *_rows(sweep, found)])])


def as_json(sweep: Sweep, shard: Shard, found: Findings) -> bytes:
    fields = msgspec.to_builtins(found)
    verdicts = fields.pop("verdicts")
    document = {
        "format": FORMAT,
        "opgold": version("opgold"),
        "op": sweep.op,
        "dtype": sweep.dtype.name,
        "attrs": sweep.attrs,
        "backend": public_name(sweep.backend),
        "profile": sweep.profiles.name,
        "shard": str(shard),
        "summary": {status: verdicts.get(status, 0) for status in STATUSES},
        **fields,
        "histogram": {name: found.histogram.get(name, 0) for name in BINS},
    }
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"
