"""Run a whole graph on ONNX Runtime, and bring back every tensor that it still has after optimising."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx

from opgold.oracle.backends.onnxruntime_ops import array_of, runtime, value_of
from opgold.oracle.programs.diverging import Shown
from opgold.oracle.programs.importers.onnx.files import external_tensors, read_into, read_model
from opgold.oracle.programs.machines import BackendError
from opgold.oracle.running.processes import ERROR, SILENCE, Process, Tell
from opgold.spec.dtypes import Array
from opgold.spec.errors import UsageError

_SILENT = 4
_IN_F32 = "InsertedPrecisionFreeCast_"


def _session(path: Path, level: str, saved: Path | None = None) -> Any:
    options = runtime.SessionOptions()
    options.graph_optimization_level = getattr(runtime.GraphOptimizationLevel, level)
    options.log_severity_level = _SILENT
    if saved:
        options.optimized_model_filepath = str(saved)
        options.add_session_config_entry(
            "session.optimized_model_external_initializers_file_name", f"{saved.name}.data"
        )
    try:
        return runtime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    except Exception as error:  # Its exceptions have no common base.
        raise NotImplementedError(f"ONNX Runtime cannot load the model: {error}") from None


def _sources(graph: onnx.GraphProto, slots: Collection[str]) -> dict[str, str]:
    """For each slot that is left, the tensor that later nodes read. Without f16 kernels, that one is in f32."""
    found = {}
    for node in graph.node:
        is_cast = node.op_type == "Cast" and node.name.startswith(_IN_F32)
        for name in node.output:
            if name in slots:
                found[name] = node.input[0] if is_cast else name
            elif name.removeprefix(_IN_F32) in slots and not is_cast:
                found[name.removeprefix(_IN_F32)] = name
    return found


def runtimes_tensors(
    path: Path, folder: Path, inputs: Mapping[str, Array], slots: Collection[str], optimize: bool
) -> Shown:
    """A tensor that is made an output can no longer be fused away, so the graph is transformed first."""
    model, copy, transformed = read_model(path), folder / "model.onnx", folder / "transformed.onnx"
    for tensor in list(external_tensors(model)):
        read_into(tensor, path)
    onnx.save_model(model, copy, save_as_external_data=True, location="weights")
    # The last level changes layouts, and renames every tensor that it touches. It follows below.
    _session(copy, "ORT_ENABLE_EXTENDED" if optimize else "ORT_DISABLE_ALL", transformed)
    model = read_model(transformed)
    outputs, sources = [each.name for each in model.graph.output], _sources(model.graph, slots)
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, sorted({*sources.values()} - {*outputs})))
    onnx.save_model(model, transformed)
    session = _session(transformed, "ORT_ENABLE_ALL" if optimize else "ORT_DISABLE_ALL")
    dense = {each.name: np.array(inputs[each.name], order="C") for each in session.get_inputs()}
    try:
        values = session.run_with_ort_values(None, {name: value_of(x) for name, x in dense.items()})
    except Exception as error:
        raise BackendError(f"ONNX Runtime raised {error}") from None
    arrays = {each.name: array_of(value) for each, value in zip(session.get_outputs(), values, strict=True)}
    unrounded = {slot: arrays[name] for slot, name in sources.items() if name != slot}
    with np.errstate(over="ignore"):
        tensors = {slot: y.astype(np.float16) for slot, y in unrounded.items()}
    return Shown(tensors | {name: y for name, y in arrays.items() if name in sources or name in outputs}, unrounded)


def _job(arguments: tuple[Any, ...], _: Iterator[None], tell: Tell) -> None:
    tell("tensors", runtimes_tensors(*arguments))


def run_graph(
    path: Path, inputs: Mapping[str, Array], slots: Collection[str], *, optimize: bool, timeout: float | None
) -> Shown:
    """The outputs, and those of the slots that the runtime computes. It runs in a process of its own."""
    if not find_spec("onnxruntime"):
        raise UsageError("onnxruntime is not installed; opgold's `peers` extra has it")
    with TemporaryDirectory() as folder:
        process = Process(partial(_job, (path, Path(folder), dict(inputs), set(slots), optimize)), is_quiet=True)
        try:
            topic, content = process.receive(timeout)
        except EOFError:
            raise BackendError(f"ONNX Runtime {process.cause_of_death()}") from None
        finally:
            process.kill()
    if topic == SILENCE:
        raise BackendError(f"ONNX Runtime gave no answer within {timeout:g} seconds")
    if topic == ERROR:
        raise content
    return content
