from peers.fault import Fault, is_not_finite

FAULTS = [
    Fault(
        "sgd_step",
        lambda call, v: call.dtype.is_half and call["x"].size >= 8 and v.kind in ("value", "inf", "nan"),
        "On 16-bit weights the fused kernel updates only those past the last whole vector",
        """
        w = torch.zeros(64, dtype=torch.bfloat16)
        w.grad = torch.ones_like(w)
        torch.optim.SGD([w], lr=1, fused=True).step()
        w[0]
        """, "mpf(-1)",
    ),
    Fault(
        "adamw_step",
        lambda call, v: call["max_exp_avg_sq"] is not None and is_not_finite(call) and v.kind == "nan",
        "Past the last whole vector, the fused kernel's maximum for AMSGrad ignores a NaN",
        """
        w = torch.zeros(1)
        w.grad = tensor([nan])
        (optimizer := torch.optim.AdamW([w], amsgrad=True, fused=True)).step()
        optimizer.state[w]["max_exp_avg_sq"][0]
        """, "nan",
    ),
]  # fmt: skip
