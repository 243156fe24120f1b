from typing import Any

from opgold.oracle.backends.torch_ops import Tensor, dtype_or_none, torch
from opgold.spec.dtypes import DType


def _generator(x: Tensor, seed: int | None) -> Any:
    return None if seed is None else torch.Generator(x.device).manual_seed(seed)


def rand_like(x: Tensor, seed: int | None, dtype: DType | None) -> Tensor:
    return torch.rand_like(x, generator=_generator(x, seed), dtype=dtype_or_none(dtype))


def randn_like(x: Tensor, seed: int | None, dtype: DType | None) -> Tensor:
    return torch.randn_like(x, generator=_generator(x, seed), dtype=dtype_or_none(dtype))


def randint_like(x: Tensor, low: int, high: int, seed: int | None, dtype: DType | None) -> Tensor:
    return torch.randint_like(x, low, high, generator=_generator(x, seed), dtype=dtype_or_none(dtype))


def uniform_(x: Tensor, low: float, high: float, seed: int | None) -> Tensor:
    return x.uniform_(low, high, generator=_generator(x, seed))


def normal_(x: Tensor, mean: Tensor, stddev: Tensor, seed: int | None) -> Tensor:
    if not (torch.is_tensor(mean) or torch.is_tensor(stddev)):
        return x.normal_(mean, stddev, generator=_generator(x, seed))
    spread = (each.expand_as(x) if torch.is_tensor(each) else each for each in (mean, stddev))
    return torch.normal(*spread, generator=_generator(x, seed), out=x)


def exponential_(x: Tensor, lambd: float, seed: int | None) -> Tensor:
    return x.exponential_(lambd, generator=_generator(x, seed))


def random_(x: Tensor, low: int, high: int | None, seed: int | None) -> Tensor:
    return x.random_(low, high, generator=_generator(x, seed))


def bernoulli(x: Tensor, seed: int | None) -> Tensor:
    return x.bernoulli(generator=_generator(x, seed))


def bernoulli_(x: Tensor, seed: int | None) -> Tensor:
    return torch.bernoulli(x, generator=_generator(x, seed), out=x)


def poisson(x: Tensor, seed: int | None) -> Tensor:
    return torch.poisson(x, _generator(x, seed))


def multinomial(x: Tensor, num_samples: int, replacement: bool, seed: int | None) -> Tensor:
    return x.multinomial(num_samples, replacement, generator=_generator(x, seed))
