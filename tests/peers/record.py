"""Explain a run's failures by the record, and make a baseline of them."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

import opgold
from opgold.oracle.backends.array_api import FUNCTIONS
from opgold.oracle.backends.loading import ARRAY_API, implementers, namespace_of
from opgold.oracle.cases.case import case_from_id
from opgold.oracle.cases.plan.planner import checked_dtypes
from opgold.oracle.cases.shards import shard_of
from opgold.oracle.judging.profiles import load_profile
from opgold.oracle.running.runner import run_checks
from opgold.oracle.running.settings import Settings
from opgold.spec.registry import all_names
from small_cases import main_dtype

from . import of_candle, of_jax, of_mlx, of_numpy, of_onnxruntime, of_rstsr, of_torch

RECORDS = {record.PACKAGE: record for record in (of_numpy, of_torch, of_jax, of_onnxruntime)}
# These are no built-in backends, and only `make libraries` installs them.
LIBRARIES = {"mlx": of_mlx, "candle": of_candle, "rstsr": of_rstsr}


def backend_of(peer):
    return LIBRARIES[peer].BACKEND if peer in LIBRARIES else peer


def ops_of(peer):
    names = [name for name, op in all_names().items() if name == op.name]
    if peer not in LIBRARIES:
        return [name for name in names if peer in implementers(name)]
    functions = FUNCTIONS if backend_of(peer).startswith(ARRAY_API) else namespace_of(backend_of(peer))
    return [name for name in names if callable(functions.get(name))]


@np.errstate(all="ignore")
def cause_of(peer, case_id, verdict):
    case = case_from_id(case_id)
    bound = case.bound()
    is_invalid = isinstance(bound, opgold.OpError)
    faults = [each for each in (RECORDS | LIBRARIES)[peer].FAULTS if each.of_invalid_calls == is_invalid]
    verdict = replace(verdict, kind="value") if verdict.kind == "imprecise" else verdict  # The same fault, but smaller.
    own = (fault for fault in faults if case.recipe.op.name in fault.ops.split())
    return next((fault.cause for fault in own if fault.explains(bound, verdict)), None)


def explained(peer, *reports):
    """A baseline's entries, and the first unexplained failure of each op, dtype and kind."""
    dtypes, unexplained = defaultdict(dict), {}
    for result in (result for report in reports for result in report.results):
        for case, verdict in result.failures.items():
            if cause := cause_of(peer, case, verdict):
                dtypes[result.op, verdict.kind, cause][result.dtype] = None
            else:
                unexplained.setdefault(
                    (result.op, result.dtype, verdict.kind), f"{case} {verdict.where} {verdict.detail}"
                )
    entries = [{"op": op, "kind": kind, "dtypes": list(own), "reason": why} for (op, kind, why), own in dtypes.items()]
    return entries, list(unexplained.values())


def checked(peer, names, dtypes, depth="quick", seed=0, shard="1/1", jobs=None):
    """None among `dtypes` stands for each op's main one."""
    pairs = dict.fromkeys((name, dtype or main_dtype(name)) for name in names for dtype in dtypes)
    selection = [(name, dtype) for name, dtype in pairs if dtype in checked_dtypes(name)]
    settings = Settings(load_profile("standard"), depth, seed, 60, jobs, shard_of(shard))
    return run_checks([backend_of(peer)], selection, settings)
