from opgold.oracle.backends.jax_ops import Array, jnp


def rfft(x: Array, n_fft: int | None, normalized: bool) -> Array:
    if x.dtype not in ("float32", "float64"):
        raise NotImplementedError("JAX transforms only f32 and f64")
    return jnp.fft.rfft(x, n_fft, norm="ortho" if normalized else None)
