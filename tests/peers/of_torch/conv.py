from subprocess import CalledProcessError

import numpy as np
from ml_dtypes import bfloat16

from peers.fault import Example, Fault, got, is_not_finite

FORWARD = "conv conv1d conv2d conv3d"
TRANSPOSED = "conv_transpose conv_transpose1d conv_transpose2d conv_transpose3d"

FAULTS = [
    Fault(
        f"{FORWARD} {TRANSPOSED}",
        lambda call, v: call.dtype.is_half and got(v) == "nan" and is_not_finite(call),
        "A NaN or an infinity reaches results whose windows do not hold it. It depends on the processor",
        "F.conv1d(tensor([[1, 1, 1, nan]]).bfloat16(), ones(1, 1, 3).bfloat16(), padding=1)[0, 1]", "3",
        only_with=("AVX512", np.nan),
        example=Example(
            "conv1d", [np.array([[1, 1, 1, np.nan]], bfloat16), np.ones((1, 1, 3), bfloat16)], np.nan, {"padding": 1},
            element=1,
        ),
    ),
    Fault(
        TRANSPOSED,
        lambda call, v: call.dtype.is_half and v.kind in ("value", "inf", "nan"),
        "Each tap's product is stored in 16 bits, and they are added in 16 bits",
        "F.conv_transpose1d(tensor([[1, 1, 2048]]).half(), ones(1, 1, 3).half())[0, 2]", "2050",
        example=Example("conv_transpose1d", [np.float16([[1, 1, 2048]]), np.ones((1, 1, 3), "f2")], 2048, element=2),
    ),
    Fault(
        TRANSPOSED,
        lambda call, v: call.dtype == "f32" and (v.kind == "crash" or call["weight"].shape[0] >= 4096),
        "Thousands of input channels with padding and a stride corrupt the heap. A later call may be the one to crash",
        """
        call = "import torch; torch.set_num_threads(1); "
        call += "torch.conv_transpose1d(torch.ones(2, 4096, 3), torch.ones(4096, 1, 4), None, 2, 1, 1)"
        subprocess.run([sys.executable, "-c", call], check=True, capture_output=True)
        """,
        only_with=("AVX512", CalledProcessError),
    ),
    Fault(
        f"{FORWARD} {TRANSPOSED}",
        lambda call, v: call.dtype.dtype.kind == "c" and v.kind in ("value", "inf", "nan"),
        "Three real convolutions stand for four, and the imaginary part is lost in their difference",
        "F.conv1d(tensor([[1 + 2**-30 * 1j]]), tensor([[[1 + 0j]]]))[0, 0]", "mpc(1, 2**-30)",
        example=Example("conv1d", [np.complex64([[1 + 2**-30 * 1j]]), np.complex64([[[1]]])], 1),
    ),
]  # fmt: skip
