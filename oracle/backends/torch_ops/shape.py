from opgold.oracle.backends.torch_ops import F, Tensor, method, number, torch
from opgold.spec.dtypes import Shape

reshape_as, expand_as, clone, fliplr, flipud = map(method, ("reshape_as", "expand_as", "clone", "fliplr", "flipud"))


def reshape(x: Tensor, shape: Shape) -> Tensor:
    return x.reshape(shape)


def flatten(x: Tensor, start_dim: int, end_dim: int) -> Tensor:
    return x.flatten(start_dim, end_dim)


def unflatten(x: Tensor, dim: int, sizes: Shape) -> Tensor:
    return x.unflatten(dim, sizes)


def squeeze(x: Tensor, dim: Shape) -> Tensor:
    return x.squeeze(dim) if dim else x.squeeze()


def unsqueeze(x: Tensor, dim: int) -> Tensor:
    return x.unsqueeze(dim)


def atleast_1d(x: Tensor) -> Tensor:
    return torch.atleast_1d(x)


def atleast_2d(x: Tensor) -> Tensor:
    return torch.atleast_2d(x)


def atleast_3d(x: Tensor) -> Tensor:
    return torch.atleast_3d(x)


def detach(x: Tensor) -> Tensor:
    return x.detach()


def contiguous(x: Tensor, force_copy: bool) -> Tensor:
    return x.clone(memory_format=torch.contiguous_format) if force_copy else x.contiguous()


def expand(x: Tensor, shape: Shape) -> Tensor:
    return x.expand(shape)


def broadcast_to(x: Tensor, shape: Shape) -> Tensor:
    return x.broadcast_to(shape)


def transpose(x: Tensor, dim0: int, dim1: int) -> Tensor:
    return x.transpose(dim0, dim1)


def permute(x: Tensor, dims: Shape) -> Tensor:
    return x.permute(dims)


def flip(x: Tensor, dims: Shape) -> Tensor:
    return x.flip(dims)


def rot90(x: Tensor, k: int, dims: Shape) -> Tensor:
    return x.rot90(k, dims)


def roll(x: Tensor, shifts: Shape, dims: Shape) -> Tensor:
    return x.roll(shifts, dims)


def select(x: Tensor, dim: int, index: int) -> Tensor:
    return x.select(dim, index)


def narrow(x: Tensor, dim: int, start: int, length: int) -> Tensor:
    return x.narrow(dim, start, length)


def slice_dim(x: Tensor, dim: int, start: int | None, end: int | None, step: int) -> Tensor:
    return torch.ops.aten.slice(x, dim, start, end, step)


def slice(x: Tensor, dim: Shape, start: Shape, end: Shape, step: Shape) -> Tensor:
    for cut in zip(dim, start, end, step, strict=True):
        x = slice_dim(x, *cut)
    return x


def chunk(x: Tensor, num_chunks: int, dim: int) -> Tensor:
    return x.chunk(num_chunks, dim)


def split_by_size(x: Tensor, chunk_size: int, dim: int) -> Tensor:
    return x.split(chunk_size, dim)


def split_with_sizes(x: Tensor, sizes: Shape, dim: int) -> Tensor:
    return x.split_with_sizes(sizes, dim)


def concat(tensors: list[Tensor], dim: int) -> Tensor:
    return torch.cat(tensors, dim)


def stack(tensors: list[Tensor], dim: int) -> Tensor:
    return torch.stack(tensors, dim)


def repeat(x: Tensor, sizes: Shape) -> Tensor:
    return x.repeat(sizes)


def tile(x: Tensor, dims: Shape) -> Tensor:
    return x.tile(dims)


def repeat_interleave(x: Tensor, repeats: Tensor, dim: int | None, output_size: int | None) -> Tensor:
    return x.repeat_interleave(repeats, dim, output_size=output_size)


def pad(x: Tensor, pad: Shape, mode: str, value: Tensor) -> Tensor:
    if mode != "constant" and not (pad and x.ndim - len(pad) // 2 in (1, 2)):
        raise NotImplementedError(f"PyTorch needs one or two leading axes that are not padded for {mode}")
    if mode != "constant" and not x.numel():
        raise NotImplementedError(f"PyTorch refuses most empty tensors for {mode}")
    return torch.constant_pad_nd(x, pad, number(value)) if mode == "constant" else F.pad(x, pad, mode)


def constant_pad(x: Tensor, pad: Shape, value: Tensor) -> Tensor:
    return torch.constant_pad_nd(x, pad, number(value))


def _padding(mode: str) -> Tensor:
    in_any_mode = pad
    return lambda x, pad: in_any_mode(x, pad, mode, None)


reflect_pad, replicate_pad, circular_pad = map(_padding, ("reflect", "replicate", "circular"))


def diagonal(x: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    return x.diagonal(offset, dim1, dim2)


def diag_embed(x: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    return x.diag_embed(offset, dim1, dim2)


def _by_diagonal(name: str) -> Tensor:
    return lambda x, diagonal: getattr(x, name)(diagonal)


diag, tril, tril_, triu, triu_ = map(_by_diagonal, ("diag", "tril", "tril_", "triu", "triu_"))


def ndim(x: Tensor) -> Tensor:
    return torch.tensor(x.dim())


def numel(x: Tensor) -> Tensor:
    return torch.tensor(x.numel())


def shape_host_all(x: Tensor) -> Tensor:
    return torch.tensor(x.size(), dtype=torch.int64)


def shape_dim(x: Tensor, dim: int | None) -> Tensor:
    return torch.tensor(x.size(dim), dtype=torch.int64)


def shape_range(x: Tensor, start: int | None, end: int | None) -> Tensor:
    return torch.tensor(x.size()[start:end], dtype=torch.int64)
