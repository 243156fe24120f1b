"""Pack the tensors of some cases into one safetensors file.

The library does not say where it put a tensor, and does not promise the same bytes twice, so the header is made here.
"""

import re
import zlib
from hashlib import sha256

import msgspec

from opgold.oracle.goldens.manifest import DataFile, Entry
from opgold.oracle.goldens.recording import Record, Tensor
from opgold.spec.dtypes import DTYPES

# The rest are stored as bytes, since safetensors or its loaders lack them.
_NATIVE = ("bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64")
_SUFFIX = "-" + "0" * 12 + ".safetensors"


def _stem(entry: Entry) -> str:
    """Safe on every file system. Names that it merges are told apart by the hash that follows."""
    return re.sub(r"[^a-z0-9_]", "-", f"{entry.op[:80]}-{entry.dtype}".lower())


def _described(tensor: Tensor, start: int) -> dict[str, object]:
    dtype, shape = (tensor.dtype.upper(), tensor.shape) if tensor.dtype in _NATIVE else ("U8", (len(tensor.data),))
    return {"dtype": dtype, "shape": shape, "data_offsets": (start, start + len(tensor.data))}


def pack(records: list[Record]) -> tuple[list[bytes], DataFile, list[Entry]]:
    """The file's parts, its hashes, and the entries that point into it. Equal tensors are stored once."""
    names: dict[Tensor, str] = {}
    for number, each in enumerate(records):
        for tensor, label in zip(each.tensors, each.labels, strict=True):
            names.setdefault(tensor, f"{number}.{label}")
    starts, end = {}, 0
    # The format allows no padding, so the widest go first and all are aligned.
    for tensor in sorted(names, key=lambda tensor: -DTYPES[tensor.dtype].dtype.itemsize):
        starts[tensor], end = end, end + len(tensor.data)
    header = msgspec.json.encode({names[tensor]: _described(tensor, start) for tensor, start in starts.items()})
    header += b" " * (-(8 + len(header)) % 16)
    parts = [len(header).to_bytes(8, "little") + header, *(tensor.data for tensor in starts)]

    digest, checksum, base = sha256(), 0, len(parts[0])
    for part in parts:
        digest.update(part)
        checksum = zlib.crc32(part, checksum)
    name = f"{_stem(records[0].entry)}-{digest.hexdigest()[:12]}.safetensors"
    entries = [each.entry.placed(name, [base + starts[t] for t in each.tensors].__getitem__) for each in records]
    return parts, DataFile(base + end, digest.hexdigest(), checksum), entries


def most_bytes(each: Record, limit: int) -> int:
    """The most that a case can add to its file and to the manifest, in a set of at most `limit` bytes."""
    entry = each.entry.placed(_stem(each.entry) + _SUFFIX, lambda _: limit)
    pairs = zip(each.tensors, each.labels, strict=True)
    header = {f"{limit}.{label}": _described(tensor, limit) for tensor, label in pairs}
    return len(msgspec.json.encode([entry, header])) + sum(len(tensor.data) for tensor in each.tensors)


def most_overhead(each: Record, limit: int) -> int:
    """The most that a file of such cases costs besides: its line in the manifest, its length field and padding."""
    return len(msgspec.json.encode({_stem(each.entry) + _SUFFIX: DataFile(limit, "0" * 64, 2**32)})) + 32
