"""Read an ONNX file and its tensors, only ever as data."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import numpy_helper

from opgold.oracle.programs.tensorfiles import file_beside
from opgold.spec.dtypes import DTYPES, Array
from opgold.spec.errors import UsageError

MOST_BYTES = 2**31  # Protobuf's own limit. A larger model has external weights.
_DTYPES = {dtype.dtype for dtype in DTYPES.values()}


def read_model(path: Path) -> onnx.ModelProto:
    """Without its external weights."""
    try:
        if path.stat().st_size >= MOST_BYTES:
            raise UsageError(f"cannot read {path}: an ONNX file holds less than {MOST_BYTES:,} bytes")
        return parsed_model(path.read_bytes(), path)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def parsed_model(content: bytes, path: Path) -> onnx.ModelProto:
    try:
        model = onnx.ModelProto.FromString(content)
    except DecodeError:
        raise UsageError(f"cannot read {path}: it is not an ONNX model, or it is cut short") from None
    if not (model.graph.output and model.opset_import):
        raise UsageError(f"cannot read {path}: it holds no ONNX graph with outputs and an opset")
    return model


def dtype_of_code(code: int | str) -> np.dtype[Any]:
    """The first opsets spell it out."""
    codes = dict(onnx.TensorProto.DataType.items())
    number = codes.get(code, 0) if isinstance(code, str) else code
    known = number in onnx.helper.get_all_tensor_dtypes()
    if not known or (dtype := onnx.helper.tensor_dtype_to_np_dtype(number)) not in _DTYPES:
        name = next((name for name, each in codes.items() if each == number), code)
        raise UsageError(f"opgold lacks the dtype {name}")
    return dtype


def nodes_in(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """With those of their subgraphs."""
    for node in nodes:
        yield node
        yield from nodes_in(inner for attribute in node.attribute for inner in attribute.g.node)


def external_tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    nodes = nodes_in(node for holder in (model.graph, *model.functions) for node in holder.node)
    attributes = [attribute for node in nodes for attribute in node.attribute]
    graphs = [model.graph, *(attribute.g for attribute in attributes)]
    sparse = [each for graph in graphs for each in graph.sparse_initializer] + [a.sparse_tensor for a in attributes]
    tensors = [each for graph in graphs for each in graph.initializer] + [attribute.t for attribute in attributes]
    tensors += [part for each in sparse for part in (each.values, each.indices)]
    return (tensor for tensor in tensors if tensor.data_location == tensor.EXTERNAL)


def _where(tensor: onnx.TensorProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data}


def file_of(tensor: onnx.TensorProto, path: Path) -> Path:
    try:
        return file_beside(path, _where(tensor).get("location", ""))
    except UsageError as error:
        raise UsageError(f"the weights of {tensor.name} cannot be read: {error}") from None


def read_into(tensor: onnx.TensorProto, path: Path) -> None:
    """Make an external tensor of the model at `path` hold its own data."""
    file, where = file_of(tensor, path), _where(tensor)
    size, offset, length = file.stat().st_size, where.get("offset", "0"), where.get("length", "0")
    if not (offset.isdecimal() and length.isdecimal() and int(offset) + int(length) <= size):
        found = f"{length:.30} bytes from byte {offset:.30} of {file.name}, which has {size}"
        raise UsageError(f"the weights of {tensor.name} cannot be read: they are said to be {found}")
    try:
        with file.open("rb") as stream:
            stream.seek(int(offset))
            tensor.raw_data = stream.read(int(length) if "length" in where else -1)
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}") from None
    tensor.data_location = tensor.DEFAULT
    del tensor.external_data[:]


def array_of(tensor: onnx.TensorProto | onnx.SparseTensorProto, path: Path) -> Array:
    if isinstance(tensor, onnx.SparseTensorProto):
        values, indices = array_of(tensor.values, path), array_of(tensor.indices, path)
        dense = np.zeros(tuple(tensor.dims), values.dtype)
        dense.flat[indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), dense.shape)] = values
        return dense
    if tensor.data_location == tensor.EXTERNAL:
        tensor = onnx.TensorProto.FromString(tensor.SerializeToString())  # The model would keep a second copy.
        read_into(tensor, path)
    try:
        dtype_of_code(tensor.data_type)
        return numpy_helper.to_array(tensor)
    except ValueError as error:
        raise UsageError(f"the tensor {tensor.name} cannot be read: {error}") from None
