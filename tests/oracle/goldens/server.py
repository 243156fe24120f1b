"""An `exec:` process for any op, written from docs/backends.md. The reference does the maths."""

import json
import sys

import numpy as np

import opgold
from opgold.spec.dtypes import dtype_of
from opgold.spec.registry import find_op


def attribute(value, kind, tensors):
    if isinstance(value, list):
        return [attribute(item, kind, tensors) for item in value]
    if isinstance(value, dict) and kind == "index":
        return slice(value["start"], value["stop"], value["step"])
    if isinstance(value, dict) and kind != "value":
        return complex(float(value["re"]), float(value["im"]))
    if isinstance(value, str) and kind == "index":
        return tensors.pop(0) if value == "tensor" else Ellipsis
    if isinstance(value, str) and kind not in ("text", "enum", "dtype", "value"):
        return int(value) if value[-1].isdigit() else float(value)
    return value


def answer(request, tensors):
    params = find_op(request["op"]).params
    given = {name: each if params[name].type == "tensors" else each[0] for name, each in tensors.items()}
    given |= {name: attribute(value, params[name].type, tensors.get(name)) for name, value in request["attrs"].items()}
    try:
        result = opgold.evaluate(request["op"], **given)
    except opgold.OpError as error:
        return {"error": str(error)}, []
    outputs = [np.asarray(y) for y in (result if isinstance(result, tuple | list) else [result])]
    return {
        "outputs": [{"dtype": dtype_of(y.dtype).name, "shape": y.shape, "bytes": y.nbytes} for y in outputs]
    }, outputs


for line in sys.stdin.buffer:
    request, tensors = json.loads(line), {}
    for x in request["inputs"]:
        dtype, buffer = dtype_of(x["dtype"]).dtype, bytearray(sys.stdin.buffer.read(x["bytes"]))
        strides = [stride * dtype.itemsize for stride in x["strides"]]
        tensors.setdefault(x["name"], []).append(
            np.ndarray(x["shape"], dtype, buffer, x["offset"] * dtype.itemsize, strides)
        )
    reply, outputs = answer(request, tensors)
    sys.stdout.buffer.write(json.dumps(reply).encode() + b"\n" + b"".join(y.tobytes() for y in outputs))
    sys.stdout.buffer.flush()
