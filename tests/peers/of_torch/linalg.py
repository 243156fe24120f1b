from peers.fault import Fault

FAULTS = [
    Fault(
        "eig",
        lambda _, v: v.kind == "error" and "failed to converge" in v.detail,
        "Its iteration does not converge on some matrices whose rows are all the same",
        "torch.linalg.eig(ones(20, 20).double()).eigenvalues.abs().max()",
        only_with=("AVX2", RuntimeError),
    ),
]  # fmt: skip
