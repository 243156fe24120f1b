"""Backward calls that are given the forward inputs. Each becomes the backward op of its forward call's translation.

The others read a saved result, and PyTorch's decompositions say what they compute from it.
"""

from functools import partial
from typing import Any

from opgold.oracle.programs.importers.aten.calls import attention, layers
from opgold.oracle.programs.importers.aten.table import Graph, same, translates
from opgold.oracle.programs.tracing import Symbol
from opgold.spec.gradients.signature import GRAD, GRADIENTS, SUFFIX
from opgold.spec.registry import find_op

Maybe = Symbol | None


def _gradients(g: Graph, y: Symbol, grad: Symbol, **is_wanted: bool) -> list[Maybe]:
    """`y` is the result of one core op, and the keywords are that op's tensors, in its order."""
    assert y.origin
    wanted = [name for name in is_wanted if is_wanted[name]]
    op = find_op(y.origin.name + SUFFIX)
    incoming = [grad] if op.params[GRAD].type == "tensors" else grad
    found = g.call(op.name, **y.origin.given, **{GRAD: incoming, GRADIENTS: ",".join(wanted)})
    left = iter(found if isinstance(found, list) else [found])
    return [next(left) if name in wanted else None for name in is_wanted]


def _of_x(g: Graph, y: Any, grad: Symbol) -> Any:
    return y if y is NotImplemented else _gradients(g, y, grad, x=True)[0]


def _alike(name: str, g: Graph, grad: Symbol, *arguments: Any, **keywords: Any) -> Symbol:
    return _of_x(g, same(name, g, *arguments, **keywords), grad)


for _name in ("gelu", "silu", "mish", "softplus", "glu", "hardswish", "avg_pool2d", "avg_pool3d"):
    translates(_name + SUFFIX)(partial(_alike, _name))


def _loss(name: str, place: int, g: Graph, grad: Symbol, *arguments: Any) -> Symbol:
    return _of_x(g, layers.loss(name, place, g, *arguments), grad)


for _name, _place in {"mse_loss": 2, "smooth_l1_loss": 2, "huber_loss": 2, "binary_cross_entropy": 3}.items():
    translates(_name + SUFFIX)(partial(_loss, _name, _place))


@translates("convolution_backward")
def convolution(g: Graph, grad: Symbol, x: Symbol, weight: Symbol, _bias_sizes: Any, *rest: Any) -> Any:
    *settings, (of_x, of_weight, of_bias) = rest
    y = layers.convolution(g, x, weight, g.blank(grad.shape[1:2], grad.dtype) if of_bias else None, *settings)
    return _gradients(g, y, grad, x=of_x, weight=of_weight, bias=of_bias)


def _adaptive_average(axes: int, g: Graph, grad: Symbol, x: Symbol) -> Symbol:
    return _of_x(g, g.call(f"adaptive_avg_pool{axes}d", x, grad.shape[-axes:]), grad)


def _to_indices(axes: int, g: Graph, grad: Symbol, x: Symbol, *rest: Any) -> Symbol:
    """Of a pooling whose last argument says where each maximum was."""
    planes, indices, grads = (g.flatten(each, -axes) for each in (g.blank(x.shape, grad.dtype), rest[-1], grad))
    return g.reshape(g.scatter_add(planes, -1, indices, grads), x.shape)


for _n in (2, 3):
    translates(f"_adaptive_avg_pool{_n}d_backward")(partial(_adaptive_average, _n))
    translates(f"adaptive_max_pool{_n}d_backward max_pool{_n}d_with_indices_backward")(partial(_to_indices, _n))


def _resampled(forward: Any, g: Graph, grad: Symbol, sizes: list[int], shape: list[int], *rest: Any) -> Symbol:
    return _of_x(g, forward(g, g.blank(shape, grad.dtype), sizes, *rest), grad)


for _name, _forward in layers.UPSAMPLINGS.items():
    translates(_name + SUFFIX)(partial(_resampled, _forward))


@translates("grid_sampler_2d_backward grid_sampler_3d_backward")
def grid_sampler(g: Graph, grad: Symbol, *arguments: Any) -> Any:
    return _gradients(g, layers.grid_sampler(g, *arguments[:-1]), grad, x=arguments[-1][0], grid=True)


@translates("embedding_dense_backward")
def embedding(g: Graph, grad: Symbol, indices: Symbol, rows: int, padding: int, by_frequency: bool) -> Any:
    if by_frequency:
        return NotImplemented
    grad = g.masked_fill(grad, g.unsqueeze(g.eq(indices, padding), -1), 0) if padding >= 0 else grad
    return _gradients(g, g.embedding(indices, g.blank([rows, grad.shape[-1]], grad.dtype)), grad, weight=True)[0]


def _attention(g: Graph, grad: Symbol, *arguments: Any, scale: float | None, of_mask: bool = False) -> list[Maybe]:
    y = attention.attention(g, *arguments, scale=scale)
    return _gradients(g, y, grad, x=True, key=True, value=True, attn_mask=of_mask)


@translates("_scaled_dot_product_flash_attention_for_cpu_backward")
def flash_on_cpu(g: Graph, grad: Symbol, *arguments: Any, attn_mask: Maybe, scale: float | None) -> Any:
    return _attention(g, grad, *arguments[:3], attn_mask, *arguments[5:], scale=scale)[:3]


@translates("_scaled_dot_product_flash_attention_backward.default")
def flash(g: Graph, grad: Symbol, *arguments: Any, scale: float | None) -> Any:
    x, key, value, dropout, is_causal = *arguments[:3], *arguments[9:11]
    attention.require_square_if_causal(x, key, is_causal)
    return _attention(g, grad, x, key, value, None, dropout, is_causal, scale=scale)[:3]


@translates("_scaled_dot_product_efficient_attention_backward")
def efficient(g: Graph, grad: Symbol, *arguments: Any, scale: float | None) -> Any:
    dropout, wanted, is_causal = arguments[8:]
    return _attention(
        g, grad, *arguments[:4], dropout, is_causal, scale=scale, of_mask=bool(wanted[3] and arguments[3])
    )


@translates("_scaled_dot_product_cudnn_attention_backward")
def cudnn(g: Graph, grad: Symbol, *arguments: Any, scale: float | None) -> Any:
    return _attention(g, grad, *arguments[:3], arguments[7], *arguments[12:], scale=scale)[:3]
