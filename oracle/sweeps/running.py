"""Run a sweep's blocks, and keep what is done in a file, so that a killed run can go on."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import msgspec

from opgold.oracle.atomic import write_whole
from opgold.oracle.backends.environment import Secrets, public_name
from opgold.oracle.backends.sources import Sources, merged
from opgold.oracle.cases.shards import Shard
from opgold.oracle.running.jobs import Listeners
from opgold.oracle.running.scheduling import share_out
from opgold.oracle.running.settings import Settings, once_each
from opgold.oracle.sweeps.blocks import Sweep, probe, sweep_blocks
from opgold.oracle.sweeps.findings import Findings
from opgold.spec.errors import UsageError


class State(msgspec.Struct):
    sweep: str
    backend: str
    done: list[int] = []
    findings: Findings = Findings()
    sources: Sources = {}


def _identity(sweep: Sweep, shard: Shard) -> str:
    backend = public_name(sweep.backend) + Secrets(sweep.backend).seal(sweep.op)
    described = repr((replace(sweep, backend=backend, timeout=0), shard, version("opgold")))
    return sha256(described.encode()).hexdigest()[:12]


def _read(path: Path) -> State | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=State) if path.exists() else None
    except (OSError, msgspec.DecodeError) as error:
        raise UsageError(f"cannot resume from {path}: {error}; name another file with --state") from None


def _resumed(path: Path, fresh: State, settings: Settings, *, is_edited: bool = False) -> State:
    if not (kept := _read(path)):
        return fresh
    if kept.sweep != fresh.sweep:
        raise UsageError(f"{path} is the state of another sweep; name another file with --state")
    if is_edited or kept.backend != fresh.backend:
        settings.notify(f"the backend has changed since {path} was written, so the sweep starts again")
        return fresh
    settings.notify(f"resuming from {path}, with {len(kept.done)} blocks done")
    return kept


def _first_state(sweep: Sweep, identity: str, path: Path, settings: Settings) -> State:
    kept, found = _read(path), list[tuple[str, bool]]()
    listeners: Listeners = {"notify": settings.notify, "probe": found.append}
    share_out(partial(probe, sweep, kept.sources if kept else {}), [0], 1, settings.scheduler, listeners)
    ((results, is_unchanged),) = found
    return _resumed(path, State(identity, results), settings, is_edited=not is_unchanged)


def run_sweep(sweep: Sweep, settings: Settings, path: Path | None, finish: Callable[[Findings], None]) -> Findings:
    """The state file goes only once `finish` has put the findings somewhere."""
    settings.notify = once_each(settings.notify)
    blocks = range(settings.shard.index - 1, sweep.blocks, settings.shard.count)
    state = State(_identity(sweep, settings.shard), "")
    path = (path or Path(f"sweep-{sweep.op}-{sweep.dtype}-{state.sweep}.json")) if len(blocks) > 1 else None
    if path:
        state = _first_state(sweep, state.sweep, path, settings)
        settings.progress(len(state.done) / len(blocks))

    def record(result: tuple[int, Findings, Sources]) -> None:
        state.done.append(result[0])
        state.findings += result[1]
        state.sources = merged(state.sources, result[2])
        if path:
            write_whole(path, msgspec.json.encode(state))
        settings.progress(1 / len(blocks))

    if left := sorted(set(blocks) - set(state.done)):
        jobs = settings.jobs or min(os.cpu_count() or 1, 8)
        listeners: Listeners = {"notify": settings.notify, "block": record}
        share_out(partial(sweep_blocks, sweep), left, jobs, settings.scheduler, listeners)
    finish(state.findings)
    if path:
        path.unlink(missing_ok=True)
    return state.findings
