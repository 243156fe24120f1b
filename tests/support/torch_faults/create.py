import mpmath

from torch_faults import Example, Fault

FAULTS = [
    Fault(
        "arange",
        lambda call, v: call.dtype.is_half and v.kind == "value",
        "f16 from -0.3 to 5 in steps of 0.1: element 1", "-0.200073", "-0.2, which rounds to -0.199951",
        "Each vector counts on from a first element that was rounded to 16 bits",
        Example("arange", [-0.3, 5, 0.1, "f16"], -0.2000732421875, lambda: mpmath.mpf(-0.3) + 0.1, element=1),
    ),
    Fault(
        "linspace",
        lambda call, v: call.dtype.is_half and v.kind == "value",
        "f16 from 1 to 2 in 37 steps: element 15", "1.416016", "1.416667, which rounds to 1.416992",
        "The ends, the step and its multiples are rounded to 16 bits",
        Example("linspace", [1, 2, 37, "f16"], 1.416015625, lambda: 1 + mpmath.mpf(15) / 36, element=15),
    ),
]  # fmt: skip
