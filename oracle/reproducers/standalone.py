"""What a saved reproduce.py runs. It is copied there with all that it uses, so it keeps to NumPy and plain data."""

import faulthandler
import importlib
import inspect
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from opgold.oracle.judging.noise import ExpectedNoise, Limits, measured, shares_of_limits
from opgold.oracle.judging.truncation import described, direction
from opgold.oracle.judging.verdict import allowed_elements, comparable, components
from opgold.reference.arithmetic.interval import Interval
from opgold.spec.dtypes import Array

MENDED, FAULTY, CANNOT_RUN, CANNOT_TELL = range(4)
# The child process adds this to its verdict, so that a backend that exits by itself cannot give one.
VERDICT = 100

Described = dict[str, Any]
Caller = Callable[[Mapping[str, Any], dict[str, Any]], Any]


def functions_of(source: str) -> Mapping[str, Any]:
    """Of a Python file, a module, or `module:attribute`."""
    if source.lower().endswith(".py"):
        path = Path(source).resolve()
        sys.path.insert(0, str(path.parent))
        module: Any = type(sys)(path.stem if path.stem not in sys.modules else f"{path.stem}_backend")
        module.__file__, sys.modules[module.__name__] = str(path), module
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
        return vars(module)
    sys.path.insert(0, "")
    name, _, attributes = source.partition(":")
    module = importlib.import_module(name)
    for attribute in filter(None, attributes.split(".")):
        module = getattr(module, attribute)
    return module if isinstance(module, Mapping) else dict(inspect.getmembers(module))


def numpy_dtype(name: str) -> np.dtype[Any]:
    return np.dtype(getattr(np if hasattr(np, name) else importlib.import_module("ml_dtypes"), name))


def as_numpy(value: Any) -> Array:
    if type(value).__module__.partition(".")[0] != "torch":
        return np.asarray(value if hasattr(value, "__array__") or np.isscalar(value) else np.from_dlpack(value))
    import torch

    tensor = value.detach().cpu().resolve_conj().resolve_neg()
    if not tensor.is_floating_point():
        return np.asarray(tensor.numpy())
    bits = tensor.view(getattr(torch, f"int{8 * tensor.itemsize}")).numpy()  # PyTorch will not hand over bf16.
    return np.asarray(bits.view(numpy_dtype(str(tensor.dtype).removeprefix("torch."))))


def view_in(memory: Any, tensor: Described) -> Any:
    """`memory` is a NumPy or PyTorch array of bytes."""
    shape, strides, offset = tensor["shape"], tensor["strides"], tensor["offset"]
    if isinstance(memory, np.ndarray):
        size = (dtype := numpy_dtype(tensor["dtype"])).itemsize
        return np.ndarray(shape, dtype, memory, offset * size, [stride * size for stride in strides])
    return memory.view(getattr(sys.modules["torch"], tensor["dtype"])).as_strided(shape, strides, offset)


def bytes_in(library: str, stored: Array) -> Any:
    own = np.frombuffer(bytearray(stored.tobytes()), np.uint8)
    if library == "numpy":
        return own
    import torch

    device = library.partition(":")[2] or "cpu"
    return torch.empty(len(own), dtype=torch.uint8, device=device).copy_(torch.from_numpy(own))


def changed_inputs(case: Described, memories: dict[str, Any], stored: Mapping[str, Array]) -> Iterator[str]:
    for name, memory in memories.items():
        before, after = bytes_in("numpy", stored[name]), as_numpy(memory).copy()
        if name in case["written"]:
            view_in(after, case["inputs"][name])[...] = view_in(before, case["inputs"][name])
        if after.tobytes() != before.tobytes():
            yield f"it changed its input {name}, or the memory between its elements"


def outputs_in(case: Described, result: Any, inputs: dict[str, Any]) -> list[Array]:
    """An output that belongs in an input is read from there, whether or not it is returned too."""
    targets = {place: y["into"] for place, y in enumerate(case["outputs"]) if "into" in y}
    count = len(case["outputs"])
    outputs = [y for y in (result if isinstance(result, tuple | list) else [result]) if y is not None]
    if len(outputs) == count or 0 < count == len(targets):
        outputs = [y for place, y in enumerate(outputs[:count]) if place not in targets]
    for place, name in targets.items():
        outputs.insert(place, inputs[name])
    return list(map(as_numpy, outputs))


def misfits(case: Described, outputs: list[Array]) -> Iterator[str]:
    if len(outputs) != len(case["outputs"]):
        yield f"got {len(outputs)} outputs, expected {len(case['outputs'])}"
    for got, y in zip(outputs, case["outputs"], strict=False):
        if (got.dtype.name, got.shape) != (y["dtype"], y["shape"]):
            yield f"{y['name']} is {got.dtype}{list(got.shape)}, expected {y['dtype']}{list(y['shape'])}"


def wrong_values(name: str, whole: Array, slab: Described) -> Iterator[str]:
    """A slab is a region of an output, with its intervals and what the further tests need."""
    got = np.asarray(whole[tuple(slice(*ends) for ends in slab["region"])])
    parts, interval = components(got), Interval(slab["value"], slab["lo"], slab["hi"], slab["flags"])
    if (wrong := ~allowed_elements(parts, interval)).any():
        index = tuple(np.argwhere(wrong)[0])
        found, value, lo, hi = (comparable(array)[index] for array in (parts, *interval[:3]))
        place = [int(i + ends[0]) for i, ends in zip(index, slab["region"], strict=False)]
        yield f"{name}{place}: got {found!s}, expected {value!s}, allowed [{lo!s}, {hi!s}]; {wrong.sum()} are wrong"
    if "marks" in slab and (side := direction(got, interval.value, slab["marks"])):
        yield f"{described(name, side)}, not to the nearest"
    if "centre" in slab:
        noise = ExpectedNoise(slab["centre"], slab["scale"], Limits(*slab["limits"]))
        dtype: Any = SimpleNamespace(unit=slab["rounding"][0], smallest=slab["rounding"][1])
        if (share := max(shares_of_limits(measured(parts, noise, dtype), noise.limits))) > 1:
            yield f"{name} has {share:.3g} times the most error that rounding noise explains"


def wrong_outputs(case: Described, outputs: list[Array], expected: Mapping[str, Array]) -> Iterator[str]:
    slabs: dict[tuple[int, int], Described] = {}
    for key in expected:
        if key.count("/") == 2:
            output, number, field = key.split("/")
            slabs.setdefault((int(output), int(number)), {})[field] = expected[key]
    for (place, _), slab in slabs.items():
        yield from wrong_values(case["outputs"][place]["name"], outputs[place], slab)


def ask_opgold(words: list[str]) -> int:
    if not find_spec("opgold"):
        print("Only opgold can judge this answer, and it is not installed here.")
        return CANNOT_TELL
    return subprocess.run([sys.executable, "-m", "opgold", *words], check=False).returncode


def among_several(case: Described, outputs: list[Array], expected: Mapping[str, Array]) -> int:
    """For an op with several right answers. The script knows one of them, and the wrong one that was reported."""
    for answer, verdict, text in (("reported", FAULTY, f"FAIL: {case['fault']}"), ("right", MENDED, "PASS")):
        known = [expected[key].tobytes() for key in expected if key.startswith(answer)]
        if known == [y.tobytes() for y in outputs]:
            print(text)
            return verdict
    print("The answer is not the one that was reported, and this op has several right ones.", flush=True)
    return ask_opgold(case["replay"])


def within(seconds: float, run: Callable[[], Any]) -> Any:
    faulthandler.dump_traceback_later(seconds, exit=True)
    try:
        return run()
    finally:
        faulthandler.cancel_dump_traceback_later()


def tried(case: Described, call: Caller, folder: Path) -> int:
    try:
        stored, expected = np.load(folder / "inputs.npz"), np.load(folder / "expected.npz")
        backend = functions_of(case["backend"]) if case["backend"] else {}
        memories = {name: bytes_in(case["arrays"], stored[name]) for name in stored}
        inputs = {name: view_in(memories[x.get("within", name)], x) for name, x in case["inputs"].items()}
    except Exception:
        traceback.print_exc()
        return CANNOT_RUN
    try:
        result = within(case["timeout"], lambda: call(backend, inputs))
        outputs = [] if case["refusal"] == "required" else outputs_in(case, result, inputs)
    except NotImplementedError as error:
        print(f"UNSUPPORTED: {error}")
        return CANNOT_TELL
    except Exception:
        traceback.print_exc()
        fault = next(changed_inputs(case, memories, stored), None) if case["refusal"] else "it raised an exception"
    else:
        fault = "it accepted an invalid call" if case["refusal"] == "required" else None
        fault = fault or next(misfits(case, outputs), None) or next(changed_inputs(case, memories, stored), None)
        if not fault and "right/0" in expected:
            return among_several(case, outputs, expected)
        fault = fault or next(wrong_outputs(case, outputs, expected), None)
    print(f"FAIL: {fault}" if fault else "PASS")
    return FAULTY if fault else MENDED


def main(case: Described, call: Caller, script: str) -> int:
    """The backend runs in a child process, so that a crash or a hang is a verdict too."""
    words = sys.argv[1:]
    if words[:1] == ["--child"]:
        faulthandler.enable()
        sys.dont_write_bytecode = True  # It could hide an edit that is made within the same second.
        replay = [*case["replay"][:-1], words[1]] if words[1:] else case["replay"]
        with np.errstate(all="ignore"):
            own = {"backend": words[1] if words[1:] else case["backend"], "replay": replay}
            return VERDICT + tried(case | own, call, Path(script).parent)
    status = subprocess.run([sys.executable, script, "--child", *words], check=False).returncode
    if not MENDED <= status - VERDICT <= CANNOT_TELL:
        print(f"FAIL: the process ended with status {status}")
        return FAULTY
    return status - VERDICT
