from peers.fault import Fault, has_subnormal

FAULTS = [
    Fault(
        "eig",
        lambda _, v: v.kind == "error" and "failed to converge" in v.detail,
        "Its iteration does not converge on some matrices whose rows are all the same",
        "torch.linalg.eig(ones(20, 20).double()).eigenvalues.abs().max()",
        only_with=("AVX2", RuntimeError),
    ),
    Fault(
        "qr",
        lambda call, v: call["x"].dtype.kind == "c" and v.detail == "q is not finite" and has_subnormal(call),
        "A complex column that is subnormal, or that a reflection leaves so, gives NaN",
        "torch.linalg.qr(tensor([[2**-140 * 1j], [0]])).Q[0, 0].abs()", "1",
    ),
]  # fmt: skip
