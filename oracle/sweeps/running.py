"""Run a sweep's blocks, and keep what is done in a file, so that a killed run can go on."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import msgspec

from opgold.oracle.atomic import write_whole
from opgold.oracle.lanes import shared_out
from opgold.oracle.runner import Settings, once_each
from opgold.oracle.sweeps.blocks import Sweep, lane, probe
from opgold.oracle.sweeps.findings import Findings
from opgold.spec.errors import UsageError


class State(msgspec.Struct):
    sweep: str
    backend: str
    done: list[int] = []
    findings: Findings = Findings()


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:12]


def _backend_digest(sweep: Sweep, settings: Settings) -> str:
    found: list[str] = []
    shared_out(partial(probe, sweep), [0], 1, settings.scheduler, {"notify": settings.notify, "probe": found.append})
    with suppress(OSError):  # Most backends are not a file.
        found.append(_digest(Path(sweep.backend).read_bytes()))
    return " ".join(found)


def _resumed(path: Path, fresh: State, settings: Settings) -> State:
    if not path.exists():
        return fresh
    try:
        kept = msgspec.json.decode(path.read_bytes(), type=State)
    except (OSError, msgspec.DecodeError) as error:
        raise UsageError(f"cannot resume from {path}: {error}; delete it to start again") from None
    if kept.sweep != fresh.sweep:
        raise UsageError(f"{path} is the state of another sweep; name another file with --state")
    if kept.backend != fresh.backend:
        settings.notify(f"the backend has changed since {path} was written, so the sweep starts again")
        return fresh
    settings.notify(f"resuming from {path}, with {len(kept.done)} blocks done")
    return kept


def run_sweep(sweep: Sweep, settings: Settings, path: Path | None, finish: Callable[[Findings], None]) -> Findings:
    """The state file goes only once `finish` has put the findings somewhere."""
    settings.notify = once_each(settings.notify)
    blocks = range(settings.shard.index - 1, sweep.blocks, settings.shard.count)
    state = State(_digest(repr((replace(sweep, timeout=0), settings.shard, version("opgold"))).encode()), "")
    path = (path or Path(f"sweep-{sweep.op}-{sweep.dtype}-{state.sweep}.json")) if len(blocks) > 1 else None
    if path:
        state.backend = _backend_digest(sweep, settings)
        state = _resumed(path, state, settings)
        settings.progress(len(state.done) / len(blocks))

    def record(result: tuple[int, Findings]) -> None:
        state.done.append(result[0])
        state.findings += result[1]
        if path:
            write_whole(path, msgspec.json.encode(state))
        settings.progress(1 / len(blocks))

    if left := sorted(set(blocks) - set(state.done)):
        jobs = settings.jobs or min(os.cpu_count() or 1, 8)
        shared_out(partial(lane, sweep), left, jobs, settings.scheduler, {"notify": settings.notify, "block": record})
    finish(state.findings)
    if path:
        path.unlink(missing_ok=True)
    return state.findings
