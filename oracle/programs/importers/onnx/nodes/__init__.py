"""How each ONNX operator is said in opgold's ops. Any other is inlined, if the standard defines it by a function."""

from opgold.oracle.programs.importers.onnx.builder import Translation
from opgold.oracle.programs.importers.onnx.nodes import (
    attention,
    control,
    elementwise,
    images,
    layers,
    movement,
    quantized,
    recurrent,
    reductions,
    runtime,
    windows,
)

_FAMILIES = (
    attention,
    control,
    elementwise,
    images,
    layers,
    movement,
    quantized,
    recurrent,
    reductions,
    runtime,
    windows,
)
NODES: dict[str, Translation] = {kind: each for family in _FAMILIES for kind, each in family.NODES.items()}
# These never read a length as a number, so they also take a tensor whose shape depends on the data.
ANY_LENGTH = {*elementwise.NODES, *movement.ANY_LENGTH, *reductions.ANY_LENGTH, "MatMul", "Gemm"} - {"PRelu"}
