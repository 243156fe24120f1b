from .fault import Fault, got, is_empty, when

TITLE, PACKAGE = "MLX", "mlx"
BACKEND = "examples/backends/mlx_backend.py"
PRELUDE = """\
import subprocess, sys
import mlx.core as mx
import mlx.nn as nn
mx.set_default_device(mx.cpu)
"""

FAULTS = [
    Fault(
        "log_softmax", when("crash timeout", also=lambda call: call["x"].shape[call["dim"]] == 1),
        "Where the axis has one element it crashes, and now and then hangs",
        """
        call = "import mlx.core as mx, mlx.nn as nn; mx.eval(nn.log_softmax(mx.zeros((1, 1))))"
        subprocess.run([sys.executable, "-c", call], check=True, capture_output=True)
        """,
    ),
    Fault(
        "erf", when("value"), "It is accurate to about 1e-7 in absolute terms, so a small result has few right digits",
        "mx.erf(mx.array(2.0**-20))", "erf(2**-20)",
    ),
    Fault("erf", when("zero-sign"), "Zero gets the wrong sign", "mx.erf(mx.array(0.0))", "0.0"),
    Fault(
        "exp", lambda _, v: got(v) == "inf", "It overflows early, from half the largest number",
        "mx.exp(mx.array(88.5))", "exp(88.5)",
    ),
    Fault(
        "sin cos", lambda _, v: v.kind == "value" and abs(float(got(v))) < 1e-3,
        "Beside a zero, the reduced argument has too few digits, and the result is hundreds of ULP off",
        "mx.sin(mx.array(505.7964172363281))", "sin(505.7964172363281)",
    ),
    Fault("sin", when("zero-sign"), "The sign of a zero is lost", "mx.sin(mx.array(-0.0))", "-0.0"),
    Fault(
        "leaky_relu", when("value inf", also=lambda call: call["negative_slope"] > 1),
        "It takes max(slope·x, x), which is right only for a slope of at most 1",
        "nn.leaky_relu(mx.array(1.0), 3.0)", "1", convention=True,
    ),
    Fault(
        "selu", when("value inf"), "Its two constants have only five and six digits, as its manual says",
        "nn.selu(mx.array(1.0))", "mpf('1.0507009873554805')", convention=True,
    ),
    Fault(
        "logsumexp log_softmax argmax argmin kron", when("error", also=is_empty), "It refuses an empty array",
        "mx.logsumexp(mx.zeros((0, 3)), axis=1)", convention=True,
    ),
]  # fmt: skip
