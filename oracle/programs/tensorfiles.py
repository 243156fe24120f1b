"""Named tensors in safetensors and `.npy` files. Neither can name every dtype, so a reader says which it expects."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from opgold.oracle.atomic import replacing, write_whole
from opgold.oracle.backends.arrays import to_numpy, unpacked
from opgold.spec.call import Meta
from opgold.spec.dtypes import DTYPES, F4E2M1, Array, dtype_of
from opgold.spec.errors import UsageError

SUFFIXES = SAFETENSORS, NPY = ".safetensors", ".npy"
LONGEST_FILE_NAME = 255
_AS_BYTES = ("complex128", *(name for name, dtype in DTYPES.items() if dtype.bits < 8))
_SPELLINGS = {"C64": "complex64", "F4": "f4e2m1"}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    from safetensors import SafetensorError

    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror or error}") from None
    except (ValueError, EOFError, SafetensorError) as error:
        raise UsageError(f"cannot read {path}: {error}") from None


def file_name(tensor: str, suffix: str) -> str:
    """Percent-encoded, so that it names neither a folder nor a hidden file."""
    encoded = quote(tensor, safe="")
    return (f"%2E{encoded[1:]}" if encoded.startswith(".") else encoded) + suffix


def file_beside(owner: Path, name: str) -> Path:
    """The file that a model or program names. A file from a stranger must not make us read any other of the user's."""
    spelled = PureWindowsPath(name)  # It knows both separators.
    if spelled.anchor or ".." in spelled.parts or "\0" in name:
        raise UsageError(f"{name!r:.200} is not a path inside the folder of {owner.name}")
    target = Path(os.path.realpath(owner.parent / name))
    # In a download cache, a model and its weights are both links into one other folder.
    if not (target.is_relative_to(os.path.realpath(owner.parent)) or target.parent == owner.resolve().parent):
        raise UsageError(f"{name!r:.200} is a link that leads out of the folder of {owner.name}")
    if not os.path.isfile(target):
        raise UsageError(f"there is no file {name!r:.200} in the folder of {owner.name}")
    return owner.parent / name


def _is_numpys_own(dtype: np.dtype[Any]) -> bool:
    return dtype.isbuiltin == 1


def as_declared(array: Array, wanted: Meta) -> Array:
    """Undo what the format did to a dtype that it lacks. Any other array is left for the caller to refuse."""
    dtype = dtype_of(wanted.dtype)
    if array.dtype.type is np.void and array.itemsize == wanted.dtype.itemsize and not _is_numpys_own(wanted.dtype):
        return array.view(wanted.dtype)
    has_byte_axis = array.ndim == len(wanted.shape) + 1 and array.shape[-1] == wanted.dtype.itemsize
    if dtype.name in _AS_BYTES and array.dtype == np.uint8 and has_byte_axis:
        return np.ascontiguousarray(array).view(wanted.dtype)[..., 0]
    return array


def from_safetensors(content: bytes) -> dict[str, Array]:
    from safetensors import deserialize  # Its NumPy loader has no bf16 or fp8.

    found = {}
    for name, tensor in deserialize(content):
        if (dtype := DTYPES.get(_SPELLINGS.get(tensor["dtype"], tensor["dtype"].lower().replace("_", "")))) is None:
            raise ValueError(f"{name} has the dtype {tensor['dtype']}, which opgold lacks")
        raw = np.frombuffer(tensor["data"], np.uint8)
        found[name] = (unpacked(raw, dtype) if dtype.bits < 8 else raw.view(dtype)).reshape(tensor["shape"])
    return found


def read_tensors(path: Path) -> dict[str, Array]:
    """A safetensors file, a `.npy` file that is named after its tensor, or a folder of either."""
    with reading(path):
        if path.is_dir():
            return merged({file: read_tensors(file) for file in files_read(path)})
        if path.suffix.lower() == NPY:
            # A map checks the header against the file's size, and cannot hold pickled objects.
            return {unquote(path.stem): to_numpy(np.lib.format.open_memmap(path, "r").copy())}
        if path.suffix.lower() != SAFETENSORS and path.exists():
            raise ValueError(f"it is not a folder, and its name ends in neither {SAFETENSORS} nor {NPY}")
        return from_safetensors(path.read_bytes())


def files_read(path: Path) -> list[Path]:
    """Those that `read_tensors` opens."""
    with reading(path):
        return sorted(filter(_holds_tensors, path.iterdir())) if path.is_dir() else [path]


def files_written(path: Path, names: Iterable[str]) -> list[Path]:
    """Those that `write_tensors` replaces."""
    return [path] if path.suffix.lower() in SUFFIXES else [path / file_name(name, NPY) for name in names]


def _holds_tensors(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and path.is_file()


def merged(sources: Mapping[Any, Mapping[str, Array]]) -> dict[str, Array]:
    origins: dict[str, Any] = {}
    for source, tensors in sources.items():
        for name in tensors:
            if origins.setdefault(name, source) != source:
                raise UsageError(f"the tensor {name} is in both {origins[name]} and {source}")
    return {name: sources[source][name] for name, source in origins.items()}


def _as_stored(array: Array) -> tuple[str, Array]:
    """The library's name for a dtype, and the memory for it to read, which it does whatever the strides."""
    dense, dtype = np.asarray(array, order="C"), dtype_of(array.dtype)
    if dtype is F4E2M1 and dense.ndim and dense.shape[-1] % 2 == 0:
        codes = dense.view(np.uint8)
        return "float4_e2m1fn_x2", codes[..., ::2] & 15 | codes[..., 1::2] << 4
    return ("uint8", dense[..., None].view(np.uint8)) if dtype.name in _AS_BYTES else (dense.dtype.name, dense)


def to_safetensors(tensors: Mapping[str, Array]) -> bytes:
    from safetensors import TensorSpec, serialize

    stored = {name: _as_stored(array) for name, array in tensors.items()}
    specs = {
        name: TensorSpec(dtype=dtype, shape=x.shape, data_ptr=x.ctypes.data, data_len=x.nbytes)
        for name, (dtype, x) in stored.items()
    }
    return bytes(serialize(specs))


def write_safetensors(path: Path, tensors: Mapping[str, Array]) -> None:
    write_whole(path, to_safetensors(tensors))


def check_destination(path: Path, tensors: Mapping[str, Any]) -> None:
    """A tensor may be a Meta, or None if nothing is known of it yet."""
    suffix = path.suffix.lower()
    if not path.parent.is_dir():
        raise UsageError(f"cannot write {path}: there is no folder {path.parent}")
    if suffix == NPY and len(tensors) != 1:
        raise UsageError(f"cannot write {len(tensors)} tensors to {path}: name a folder or a {SAFETENSORS} file")
    for name, tensor in tensors.items():
        if suffix != SAFETENSORS and tensor is not None and not _is_numpys_own(tensor.dtype):
            raise UsageError(
                f"{NPY} would lose the dtype of {name}, {dtype_of(tensor.dtype)}: name a {SAFETENSORS} file"
            )


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the folder {path}: {error.strerror}") from None


def dump_tensors(folder: Path, tensors: Mapping[str, Array]) -> None:
    """Each into a new file that is named after it. Where no file can have that name, a numbered one holds it."""
    make_folder(folder)
    for name, array in tensors.items():
        path = folder / file_name(name, NPY if _is_numpys_own(array.dtype) else SAFETENSORS)
        numbered = (folder / f"tensor {number}{SAFETENSORS}" for number in count())
        while len(path.name) > LONGEST_FILE_NAME or path.exists():  # A file system may ignore letter case.
            path = next(numbered)
        write_tensors(path, {name: array})


def write_tensors(path: Path, tensors: Mapping[str, Array]) -> None:
    """To one file, or else to a folder of `.npy` files."""
    check_destination(path, tensors)
    if path.suffix.lower() == SAFETENSORS:
        write_safetensors(path, tensors)
        return
    if path.suffix.lower() != NPY:
        make_folder(path)
    for target, array in zip(files_written(path, tensors), tensors.values(), strict=True):
        with replacing(target) as file:
            np.save(file, array, allow_pickle=False)
