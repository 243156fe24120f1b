reshape:
  summary: Read the same elements, in row-major order, in another shape.
  formula: y.flat[i] = x.flat[i]
  params:
    x: &x {type: tensor, dtypes: [all]}
    shape: {type: shape}
  outputs:
    y: {shape: {reshaped_to: [x, shape]}, dtype: {first_of: x}}
  view: if_possible
  mixes: {in_order: x}
  cases:
    shapes:
      - {x: [A, N], shape: [N, A]}
      - {x: [A, B, N], shape: [-1, N]}
      - {x: [A, 2*N], shape: [A, 2, 1, -1]}
      - {x: [A, B, C, N], shape: [A*B*C*N]}
      - {x: [1, 1], shape: []}
      - {x: [], shape: [1, -1]}
    data: [movement]
  assumes: [One extent may be -1 and takes what is left. An extent of 0 means an empty axis.]
  examples:
    - {x: [[1, 2, 3], [4, 5, 6]], shape: [-1, 2], y: [[1, 2], [3, 4], [5, 6]]}
    - {x: [1, 2, 3], shape: [2, -1], raises: shape must hold 3 elements}

reshape_as:
  summary: Reshape to the shape of another tensor.
  formula: y = reshape(x, other.shape)
  params: &x_and_other
    x: *x
    other: {type: tensor, dtypes: [all], promoted: false}
  outputs:
    y: {shape: {reshaped_to: [x, other]}, dtype: {first_of: x}}
  view: if_possible
  mixes: {in_order: x}
  cases:
    shapes: [{x: [A, N], other: [N, A]}, {x: [A, B, N], other: [A*B, N]}, {x: [], other: [1]}]
    data: [movement]
  examples:
    - {x: [1, 2], other: [[0], [0]], y: [[1], [2]]}

flatten:
  summary: Merge a run of axes into one.
  formula: y = x with the axes from start_dim to end_dim, both included, merged
  params:
    x: *x
    start_dim: {type: axis, of: x, default: 0}
    end_dim: {type: axis, of: x, default: -1}
  outputs:
    y: {shape: {axes_merged: [x, start_dim, end_dim]}, dtype: {first_of: x}}
  view: if_possible
  mixes: {in_order: x}
  cases:
    shapes:
      - {x: [A, N]}
      - {x: [A, B, N], start_dim: 1}
      - {x: [A, B, C, N], start_dim: -3, end_dim: 2}
      - {x: [A, N], end_dim: 0}
      - {x: []}
    data: [movement]
  assumes: [A tensor of rank 0 becomes a vector of one element.]
  examples:
    - {x: [[[1, 2]], [[3, 4]]], start_dim: 1, y: [[1, 2], [3, 4]]}
    - {x: [[1]], start_dim: 1, end_dim: 0, raises: start_dim must not come after end_dim}

unflatten:
  summary: Split one axis into several.
  formula: y = x with the axis dim reshaped to sizes
  params:
    x: *x
    dim: &dim {type: axis, of: x}
    sizes: {type: ints}
  outputs:
    y: {shape: {axis_unflattened: [x, dim, sizes]}, dtype: {first_of: x}}
  view: always
  mixes: {in_order: x}
  cases:
    shapes:
      - {x: [A*N], dim: 0, sizes: [A, N]}
      - {x: [2*A, N], dim: -2, sizes: [-1, 2]}
      - {x: [A, a*b*c, N], dim: 1, sizes: [a, b, c]}
      - {x: [6, 6, N], dim: 0, sizes: [3, -1]}
    data: [movement]
  assumes: [One size may be -1 and takes what is left.]
  examples:
    - {x: [1, 2, 3, 4], dim: 0, sizes: [2, -1], y: [[1, 2], [3, 4]]}

squeeze:
  summary: Drop axes of length 1.
  formula: y = x without those of the axes in dim that have length 1
  params:
    x: *x
    dim: {type: axes, of: x, default: []}
  outputs:
    y: {shape: {unit_axes_dropped: [x, dim]}, dtype: {first_of: x}}
  view: always
  aliases: [squeeze_]
  mixes: {in_order: x}
  cases:
    shapes:
      - {x: [A, 1, N]}
      - {x: [1, N, 1], dim: [-1]}
      - {x: [1, A, 1, N, 1], dim: [2, 0, 1]}
      - {x: [], dim: [0]}
    data: [movement]
  assumes:
    - An empty dim means every axis. A listed axis of another length stays.
    - squeeze_ changes only a handle's shape, which a buffer cannot show. As an op it returns the reshaped view.
  examples:
    - {x: [[[1], [2]]], y: [1, 2]}
    - {x: [[[1], [2]]], dim: [0, 1], y: [[1], [2]]}

unsqueeze:
  summary: Insert an axis of length 1.
  formula: y = x with a new axis at position dim
  params:
    x: *x
    dim: {type: axis, of: x, new_axes: 1}
  outputs:
    y: {shape: {unit_axis_added: [x, dim]}, dtype: {first_of: x}}
  view: always
  aliases: [unsqueeze_]
  mixes: {in_order: x}
  cases:
    shapes: [{x: [A, N], dim: 1}, {x: [N], dim: -1}, {x: [A, B, N], dim: 0}, {x: [], dim: 0}]
    data: [movement]
  assumes: ["unsqueeze_ changes only a handle's shape, which a buffer cannot show. As an op it returns the reshaped view."]
  examples:
    - {x: [1, 2], dim: -1, y: [[1], [2]]}

atleast_1d:
  summary: Make a tensor of rank 0 a vector.
  formula: "[] becomes [1]; other shapes stay"
  params: &only_x {x: *x}
  outputs:
    y: {shape: {raised_to_rank: [x, 1]}, dtype: {first_of: x}}
  view: always
  mixes: {in_order: x}
  cases: &any_rank
    shapes: [{x: [N]}, {x: [A, N]}, {x: [A, B, C, N]}, {x: []}]
    data: [movement]
  examples:
    - {x: 5, y: [5]}

atleast_2d:
  summary: Add leading axes up to rank 2.
  formula: "[] becomes [1, 1] and [n] becomes [1, n]; other shapes stay"
  params: *only_x
  outputs:
    y: {shape: {raised_to_rank: [x, 2]}, dtype: {first_of: x}}
  view: always
  mixes: {in_order: x}
  cases: *any_rank
  examples:
    - {x: [1, 2], y: [[1, 2]]}

atleast_3d:
  summary: Add axes up to rank 3, the last of them at the end.
  formula: "[] becomes [1, 1, 1], [n] becomes [1, n, 1] and [m, n] becomes [m, n, 1]; other shapes stay"
  params: *only_x
  outputs:
    y: {shape: {raised_to_rank: [x, 3]}, dtype: {first_of: x}}
  view: always
  mixes: {in_order: x}
  cases: *any_rank
  examples:
    - {x: [1, 2], y: [[[1], [2]]]}

clone:
  summary: Copy a tensor into new memory.
  formula: y = x
  params: *only_x
  outputs: &like_x
    y: {shape: {same_as: x}, dtype: {first_of: x}}
  mixes: {nothing: []}
  cases: *any_rank
  examples:
    - {x: [-0.0, .nan, 1], y: [-0.0, .nan, 1]}

detach:
  summary: The same tensor, but no gradient goes back to it.
  formula: y = x
  params:
    x: *x
    through: {type: tensor, dtypes: [all], promoted: false, default: null, inert: It changes only gradients.}
  outputs: *like_x
  constraints:
    - same_shape: [x, through]
    - same_dtype: [x, through]
  view: always
  mixes: {nothing: []}
  cases:
    shapes: [{x: [A, N]}, {x: [N], through: [N]}, {x: []}]
    data: [movement]
  assumes:
    - If through is given, it gets the gradient of y, as in a straight-through estimator.
  examples:
    - {x: [-0.0, .nan, 1], y: [-0.0, .nan, 1]}
    - {x: [1, 2], through: [3, 4], y: [1, 2]}

contiguous:
  summary: Lay a tensor out in row-major order, copying it only if it is not.
  formula: y = x
  params:
    x: *x
    force_copy: {type: bool, default: false, inert: It decides only whether the result may share the memory of x.}
  outputs: *like_x
  mixes: {nothing: []}
  view: if_possible
  cases: *any_rank
  assumes: [The values are judged. The strides of a backend's result are not.]
  examples:
    - {x: [[1, 2], [3, 4]], y: [[1, 2], [3, 4]]}

expand:
  summary: Repeat axes of length 1, and add leading axes, without copying.
  formula: y[..., i, j] = x[i or 0, j or 0]
  params:
    x: *x
    shape: {type: shape}
    bidirectional: {type: bool, default: false, inert: It decides only which shapes are accepted.}
  outputs:
    y: {shape: {expanded_to: [x, shape, bidirectional]}, dtype: {first_of: x}}
  view: always
  mixes: {repeats: x}
  cases:
    shapes:
      - &rows {x: [1, N], shape: [A, N]}
      - &columns {x: [A, 1], shape: [-1, N]}
      - &leading {x: [B, 1, N], shape: [A, B, C, -1]}
      - &point {x: [], shape: [N]}
      - {x: [A, 1, N], shape: [B, 1], bidirectional: true}
    data: [movement]
  assumes:
    - &keeps An extent of -1 keeps that of x.
    - With bidirectional, an extent of 1 does so too and shape may have fewer axes, as in ONNX's Expand.
  examples:
    - {x: [[1], [2]], shape: [-1, 3], y: [[1, 1, 1], [2, 2, 2]]}
    - {x: [1, 2], shape: [2, 1], bidirectional: true, y: [[1, 2], [1, 2]]}
    - {x: [1, 2], shape: [2, 1], raises: shape must be one that x can expand to}

broadcast_to:
  summary: Broadcast to a shape without copying.
  formula: y = expand(x, shape)
  params:
    x: *x
    shape: {type: shape}
  outputs:
    y: {shape: {expanded_to: [x, shape]}, dtype: {first_of: x}}
  view: always
  mixes: {repeats: x}
  cases: {shapes: [*rows, *columns, *leading, *point], data: [movement]}
  assumes: [*keeps]
  examples:
    - {x: [1, 2], shape: [2, 2], y: [[1, 2], [1, 2]]}

expand_as:
  summary: Broadcast to the shape of another tensor without copying.
  formula: y = expand(x, other.shape)
  params: *x_and_other
  outputs:
    y: {shape: {expanded_to: [x, other]}, dtype: {first_of: x}}
  view: always
  mixes: {repeats: x}
  cases:
    shapes: [{x: [N], other: [A, N]}, {x: [A, 1], other: [B, A, N]}, {x: [], other: []}]
    data: [movement]
  examples:
    - {x: [7], other: [0, 0], y: [7, 7]}

transpose:
  summary: Swap two axes.
  formula: y[..., j, ..., i, ...] = x[..., i, ..., j, ...]
  params:
    x: *x
    dim0: {type: axis, of: x}
    dim1: {type: axis, of: x}
  outputs:
    y: {shape: {swapped: [x, dim0, dim1]}, dtype: {first_of: x}}
  view: always
  mixes: {swaps_axes: [x, dim0, dim1]}
  cases:
    shapes:
      - {x: [A, N], dim0: 0, dim1: 1}
      - {x: [A, B, N], dim0: -1, dim1: -2}
      - {x: [A, B, N], dim0: 0, dim1: 2}
      - {x: [A, B, C, N], dim0: 1, dim1: 2}
      - {x: [A, A], dim0: 1, dim1: 0}
      - {x: [A, N], dim0: 1, dim1: -1}
      - {x: [], dim0: 0, dim1: -1}
    data: [movement]
  examples:
    - {x: [[1, 2, 3]], dim0: 0, dim1: 1, y: [[1], [2], [3]]}

permute:
  summary: Reorder the axes.
  formula: axis j of y is axis dims[j] of x
  params:
    x: *x
    dims: &listed {type: axes, of: x, as_listed: true}
  outputs:
    y: {shape: {axes_permuted: [x, dims]}, dtype: {first_of: x}}
  view: always
  mixes: {reorders_axes: [x, dims]}
  cases:
    shapes:
      - {x: [A, N], dims: [1, 0]}
      - {x: [A, B, N], dims: [-1, 0, 1]}
      - {x: [A, B, C, N], dims: [0, 2, 3, 1]}
      - {x: [A, B, C, N], dims: [0, 2, 1, 3]}
      - {x: [A, B, C, D, 2, E], dims: [5, 3, 0, 4, 1, 2]}
      - {x: [], dims: []}
    data: [movement]
  examples:
    - {x: [[[1, 2], [3, 4]]], dims: [2, 0, 1], y: [[[1, 3]], [[2, 4]]]}
    - {x: [[1, 2]], dims: [0], raises: dims must list each of the 2 axes}

flip:
  summary: Reverse the order of elements along some axes.
  formula: y[i] = x[n - 1 - i] along each axis in dims
  params:
    x: *x
    dims: *listed
  outputs: *like_x
  cases:
    shapes:
      - {x: [A, N], dims: [-1]}
      - {x: [N, A], dims: [0]}
      - {x: [A, B, N], dims: [2, 0]}
      - {x: [A, B, C, N], dims: [1, 2]}
      - {x: [N], dims: []}
      - {x: [], dims: [0]}
    data: [movement]
  assumes: ["An empty dims reverses nothing, as in PyTorch and NumPy."]
  examples:
    - {x: [[1, 2], [3, 4]], dims: [0, 1], y: [[4, 3], [2, 1]]}

fliplr:
  summary: Reverse the second axis.
  formula: y = flip(x, [1])
  params: *only_x
  outputs: *like_x
  constraints: [{rank_from: [x, 2]}]
  cases: &matrices {shapes: [{x: [A, N]}, {x: [N, A]}, {x: [A, B, N]}], data: [movement]}
  examples:
    - {x: [[1, 2], [3, 4]], y: [[2, 1], [4, 3]]}
    - {x: [1, 2], raises: x must have rank 2 or more}

flipud:
  summary: Reverse the first axis.
  formula: y = flip(x, [0])
  params: *only_x
  outputs: *like_x
  constraints: [{rank_from: [x, 1]}]
  cases: {shapes: [{x: [A, N]}, {x: [N]}, {x: [N, A, B]}], data: [movement]}
  examples:
    - {x: [[1, 2], [3, 4]], y: [[3, 4], [1, 2]]}

rot90:
  summary: Turn by quarter turns, from the first of two axes toward the second.
  formula: y[n - 1 - j, i] = x[i, j] for k = 1
  params:
    x: *x
    k: {type: int, default: 1, tries: [0, 2, 3, -1, 6]}
    dims: {type: axes, of: x, as_listed: true, default: [0, 1]}
  outputs:
    y: {shape: {quarter_turned: [x, k, dims]}, dtype: {first_of: x}}
  cases:
    shapes: [{x: [A, N]}, {x: [A, B, N], dims: [-1, 0]}, {x: [A, N, B, C], dims: [1, 2], k: -3}]
    data: [movement]
  examples:
    - {x: [[1, 2], [3, 4]], y: [[2, 4], [1, 3]]}
    - {x: [[1, 2]], k: -1, y: [[1], [2]]}

roll:
  summary: Shift elements along axes, bringing those that leave at one end back at the other.
  formula: y[(i + shift) mod n] = x[i]
  params:
    x: *x
    shifts: {type: ints}
    dims: {type: ints, default: []}
  outputs: *like_x
  constraints: [{one_shift_per_axis: [x, shifts, dims]}]
  cases:
    shapes:
      - {x: [A, N], shifts: [s], dims: [-1]}
      - {x: [N, A], shifts: [-N-s], dims: [0]}
      - {x: [A, N], shifts: [N+1]}
      - {x: [A, B, N], shifts: [N//2, -1], dims: [2, 0]}
      - {x: [A, N], shifts: [1, 4294967297], dims: [1, -1]}
      - {x: [], shifts: [3]}
    data: [movement]
  assumes: ["Without dims, the flattened tensor is rolled. The shifts of a repeated axis add up."]
  examples:
    - {x: [[1, 2], [3, 4]], shifts: [1], y: [[4, 1], [2, 3]]}
    - {x: [[1, 2, 3]], shifts: [-4], dims: [1], y: [[2, 3, 1]]}
    - {x: [[1]], shifts: [1, 1], dims: [0], raises: shifts must have length 1}

select:
  summary: Take one position of an axis, and drop the axis.
  formula: y = x[..., index, ...]
  params:
    x: *x
    dim: *dim
    index: {type: int}
  outputs:
    y: {shape: {one_position_of: [x, dim, index]}, dtype: {first_of: x}}
  view: always
  mixes: {drops_axis: [x, dim]}
  cases:
    shapes:
      - {x: [A, N], dim: 0, index: A//2}
      - {x: [N, A], dim: -1, index: -1}
      - {x: [A, N, B], dim: 1, index: -N}
      - {x: [N], dim: 0, index: N-1}
    data: [movement]
  assumes: [A negative index counts from the end.]
  examples:
    - {x: [[1, 2], [3, 4]], dim: 1, index: -1, y: [2, 4]}
    - {x: [1, 2], dim: 0, index: 2, raises: "index must be in [-2, 2)"}

narrow:
  summary: Take a run of positions of one axis.
  formula: "y = x[..., start : start + length, ...]"
  params:
    x: *x
    dim: *dim
    start: {type: int}
    length: {type: int, at_least: 0}
  outputs:
    y: {shape: {run_of_positions: [x, dim, start, length]}, dtype: {first_of: x}}
  view: always
  mixes: {rearranges: [x, dim]}
  cases:
    shapes:
      - {x: [A, N+3], dim: -1, start: 1, length: N}
      - {x: [N+2, A], dim: 0, start: -N-1, length: N}
      - {x: [A, B+1, N], dim: 1, start: 1, length: B}
      - {x: [N], dim: 0, start: N, length: 0}
    data: [movement]
  assumes: [A negative start counts from the end. A run that passes the end is an error.]
  examples:
    - {x: [1, 2, 3, 4], dim: 0, start: -3, length: 2, y: [2, 3]}
    - {x: [1, 2], dim: 0, start: 1, length: 2, raises: length must be at most 1}

slice:
  summary: Take evenly spaced positions of one axis or of several.
  formula: "y = x[..., start[k] : end[k] : step[k], ...] on each axis dim[k]"
  params:
    x: *x
    dim: {type: axes, of: x, as_listed: true, default: [0]}
    start: {type: ints, default: null}
    end: {type: ints, default: null}
    step: {type: ints, default: null, at_least: 1}
  outputs:
    y: {shape: {axes_sliced: [x, dim, start, end, step]}, dtype: {first_of: x}}
  view: always
  aliases: [slice_dims]
  mixes: {rearranges: [x, dim]}
  cases:
    shapes:
      - {x: [A+1, N+2], dim: [1, 0], start: [1, -A], end: [-1, 9223372036854775807], step: [1, 1]}
      - {x: [N, A], start: [1], step: [s+1]}
      - {x: [A, B, N], dim: [0, -1], end: [A+5, N//2+1], step: [2, 3]}
      - {x: [A, N], dim: [1], start: [-N-4], end: [-1]}
      - {x: [N], start: [3], end: [1]}
      - {x: [], dim: []}
    data: [movement]
  assumes:
    - &clamped "As in Python, a negative bound counts from the end and bounds are clamped. Steps are positive, as in PyTorch."
    - For one axis, each list may be a plain number.
  examples:
    - {x: [[1, 2, 3], [4, 5, 6]], dim: [1, 0], start: [0, -1], end: [9, 9], step: [2, 1], y: [[4, 6]]}
    - {x: [1, 2, 3], dim: 0, start: 1, y: [2, 3]}
    - {x: [1, 2, 3], start: [0, 1], raises: start must have length 1}

slice_dim:
  summary: Take evenly spaced positions of one axis.
  formula: "y = x[..., start : end : step, ...]"
  params:
    x: *x
    dim: &first_axis {type: axis, of: x, default: 0}
    start: &bound {type: int, default: null}
    end: *bound
    step: {type: int, default: 1, at_least: 1, tries: [2, 7]}
  outputs:
    y: {shape: {axes_sliced: [x, dim, start, end, step]}, dtype: {first_of: x}}
  view: always
  mixes: {rearranges: [x, dim]}
  cases:
    shapes:
      - {x: [A, N+2], dim: -1, start: 1, end: -1}
      - {x: [N, A], start: -N-4, end: 9223372036854775807, step: s+1}
      - {x: [A, N, B], dim: 1, end: N//2+1}
      - {x: [N], start: 3, end: 1}
    data: [movement]
  assumes: [*clamped]
  examples:
    - {x: [1, 2, 3, 4, 5], start: -4, end: 100, step: 2, y: [2, 4]}

chunk:
  summary: Cut an axis into at most so many parts of equal length; the last may be shorter.
  formula: parts = split_by_size(x, ceil(n / num_chunks), dim)
  params:
    x: *x
    num_chunks: {type: int, at_least: 1}
    dim: *first_axis
  outputs:
    parts: {shape: {cut_into_chunks: [x, num_chunks, dim]}, dtype: {first_of: x}}
  view: always
  mixes: {rearranges: [x, dim]}
  cases:
    shapes:
      - {x: [A, N], num_chunks: 3, dim: -1}
      - {x: [N, A], num_chunks: s}
      - {x: [A, 6, N], num_chunks: 4, dim: 1}
      - {x: [2, N], num_chunks: 5}
    data: [movement]
  assumes: ["As in PyTorch, there may be fewer parts than asked for. An empty axis gives num_chunks empty parts."]
  examples:
    - {x: [1, 2, 3, 4, 5], num_chunks: 4, parts: [[1, 2], [3, 4], [5]]}

split_by_size:
  summary: Cut an axis into parts of one length; the last may be shorter.
  formula: "parts[k] = x[..., k * chunk_size : (k + 1) * chunk_size, ...]"
  params:
    x: *x
    chunk_size: {type: int, at_least: 0}
    dim: *first_axis
  outputs:
    parts: {shape: {cut_by_size: [x, chunk_size, dim]}, dtype: {first_of: x}}
  view: always
  mixes: {rearranges: [x, dim]}
  cases:
    shapes:
      - {x: [A, N], chunk_size: N//3+1, dim: -1}
      - {x: [2*N, A], chunk_size: N}
      - {x: [A, 7, N], chunk_size: s, dim: 1}
      - {x: [N], chunk_size: N+5}
    data: [movement]
  assumes: [An empty axis gives one empty part.]
  examples:
    - {x: [1, 2, 3], chunk_size: 2, parts: [[1, 2], [3]]}
    - {x: [1], chunk_size: 0, raises: chunk_size must be positive}

split_with_sizes:
  summary: Cut an axis into parts of the given lengths.
  formula: concat(parts, dim) = x, where parts[k] has length sizes[k]
  params:
    x: *x
    sizes: {type: ints, at_least: 0}
    dim: *first_axis
  outputs:
    parts: {shape: {cut_with_sizes: [x, sizes, dim]}, dtype: {first_of: x}}
  view: always
  mixes: {rearranges: [x, dim]}
  cases:
    shapes:
      - {x: [A, N+3], sizes: [1, N, 2], dim: -1}
      - {x: [N+B, A], sizes: [N, 0, B]}
      - {x: [3, a+b, N], sizes: [a, b], dim: 1}
      - {x: [A, a+b+c], sizes: [a, b, c], dim: -1}
      - {x: [N], sizes: [N]}
    data: [movement]
  examples:
    - {x: [1, 2, 3], sizes: [1, 2], parts: [[1], [2, 3]]}
    - {x: [1, 2, 3], sizes: [1, 1], raises: sizes must add up to 3}

concat:
  summary: Join tensors along an existing axis.
  formula: y = [tensors[0], tensors[1], ...] along dim
  params:
    tensors: {type: tensors, dtypes: [all]}
    dim: {type: axis, of: tensors, default: 0}
  outputs:
    y: {shape: {joined: [tensors, dim]}, dtype: {promote: tensors}}
  mixes: {rearranges: [tensors, dim]}
  cases:
    shapes:
      - {tensors: [[A, N], [B, N]]}
      - {tensors: [[A, N], [A, B], [A, C]], dim: -1}
      - {tensors: [[N], [A]]}
      - {tensors: [[A, B, C, N], [A, D, C, N]], dim: 1}
      - {tensors: [[A, N], [0, N], [A, N]]}
      - {tensors: [[A, N]], dim: 1}
      - {tensors: [[N], [1], [A], [2], [B], [3], [C], [N], [1]]}
    data: [movement]
  examples:
    - {tensors: [[[1, 2]], [[3]]], dim: 1, y: [[1, 2, 3]]}
    - {tensors: [{i8: [1]}, {f16: [2.5]}], y: {f16: [1, 2.5]}}
    - {tensors: [[[1, 2]], [[3]]], raises: tensors must agree in shape off axis 0}

stack:
  summary: Join tensors of one shape along a new axis.
  formula: select(y, dim, k) = tensors[k]
  params:
    tensors: {type: tensors, dtypes: [all]}
    dim: {type: axis, of: tensors, new_axes: 1, default: 0}
  outputs:
    y: {shape: {stacked_along: [tensors, dim]}, dtype: {promote: tensors}}
  mixes: {adds_axis: [tensors, dim]}
  cases:
    shapes:
      - {tensors: [[A, N], [A, N]]}
      - {tensors: [[N], [N], [N]], dim: -1}
      - {tensors: [[A, B, N], [A, B, N]], dim: 2}
      - {tensors: [[A, N]], dim: 1}
      - {tensors: [[], [], [], [], [], [], [], [], []]}
    data: [movement]
  examples:
    - {tensors: [[1, 2], [3, 4]], dim: 1, y: [[1, 3], [2, 4]]}
    - {tensors: [[1, 2], [3]], raises: tensors must have one shape}

repeat:
  summary: Lay copies of the whole tensor side by side.
  formula: y[i, j] = x[i mod m, j mod n]
  params:
    x: *x
    sizes: {type: ints, at_least: 0}
  outputs:
    y: {shape: {tiled_by: [x, sizes]}, dtype: {first_of: x}}
  constraints: [{covers_every_axis: [sizes, x]}]
  cases:
    shapes:
      - {x: [A, N], sizes: [1, 2]}
      - {x: [N], sizes: [A, s]}
      - {x: [A, 1, N], sizes: [2, 3, 1]}
      - {x: [A, N], sizes: [0, 2]}
      - {x: [], sizes: [N]}
    data: [movement]
  assumes: [Further sizes add leading axes.]
  examples:
    - {x: [1, 2], sizes: [2, 2], y: [[1, 2, 1, 2], [1, 2, 1, 2]]}
    - {x: [[1]], sizes: [2], raises: sizes must have an entry for each of the 2 axes}

tile:
  summary: Lay copies of the whole tensor side by side. The counts align with the last axes.
  formula: y = repeat(x, dims), with leading counts of 1 where dims is short
  params:
    x: *x
    dims: {type: ints, at_least: 0}
  outputs:
    y: {shape: {tiled_by: [x, dims]}, dtype: {first_of: x}}
  cases:
    shapes:
      - {x: [A, N], dims: [2]}
      - {x: [N], dims: [A, s]}
      - {x: [A, B, N], dims: [3, 1]}
      - {x: [A, N], dims: [0, 2]}
      - {x: [], dims: []}
    data: [movement]
  examples:
    - {x: [[1, 2], [3, 4]], dims: [2], y: [[1, 2, 1, 2], [3, 4, 3, 4]]}

repeat_interleave:
  summary: Repeat each position of an axis where it stands.
  formula: y = [x[0] repeats[0] times, x[1] repeats[1] times, ...] along dim
  params:
    x: *x
    repeats: {type: scalar_or_tensor, dtypes: [indices], promoted: false, data: repeat_counts, tries: [0, 1, 3]}
    dim: {type: axis, of: x, default: null}
    output_size: {type: int, default: null, at_least: 0, inert: It only states the length that the repeats give.}
  outputs:
    y: {shape: {positions_repeated: [x, repeats, dim, output_size]}, dtype: {first_of: x}}
  data_constraints: [{repeats_add_up: [x, repeats, dim, output_size]}]
  mixes: {rearranges: [x, dim]}
  cases:
    shapes:
      - {x: [A, N], repeats: [N], dim: -1}
      - {x: [A, N], repeats: 2, dim: 0}
      - {x: [A, N], repeats: [A*N]}
      - {x: [A, B, N], repeats: [B], dim: 1, output_size: 2*B}
      - {x: [N, A], repeats: [1], dim: 0}
      - {x: [], repeats: []}
    data: [movement]
  assumes: ["Without dim, the tensor is flattened first. One count serves for every position."]
  examples:
    - {x: [[1, 2], [3, 4]], repeats: 2, y: [1, 1, 2, 2, 3, 3, 4, 4]}
    - {x: [[1, 2, 3]], repeats: [2, 0, 1], dim: 1, y: [[1, 1, 3]]}
    - {x: [1, 2], repeats: [1, -1], raises: repeats must not be negative}
    - {x: [1, 2], repeats: [1, 2], output_size: 4, raises: output_size must be 3}

pad:
  summary: Extend or crop both ends of the last axes.
  formula: y[i] = x[i - before] inside x; outside, the value, the mirror image, the edge or the other end
  params:
    x: *x
    pad: &pad {type: ints}
    mode: {type: enum, among: [constant, reflect, replicate, circular], default: constant}
    value: &value {type: scalar_or_tensor, dtypes: [all], default: 0}
  outputs:
    y: {shape: {ends_padded: [x, pad]}, dtype: {first_of: x}}
  constraints:
    - only_with: [mode, constant, value]
    - storable: value
    - pads_by_mode: [x, pad, mode]
  cases:
    shapes:
      - &last {x: [A, N+2], pad: [2, 1]}
      - &image {x: [A, B+2, N+3], pad: [0, 3, 2, 1]}
      - &widest {x: [A, B, N], pad: [N-1, N-1]}
      - &cropped {x: [A, B+3, N+3], pad: [-1, 2, 1, -2]}
      - &volume {x: [A, 2, B+1, C+1, N+1], pad: [1, 0, 0, 1, 1, 1]}
      - &every_axis {x: [N+1, A+1], pad: [1, 1, 1, 0]}
      - &held {x: [N], pad: [A, 3], value: []}
      - {x: [], pad: []}
    data: [movement]
  assumes:
    - &pairs As in PyTorch, pad holds pairs (before, after), the last axis first, and a negative amount crops.
    - &mirror reflect leaves the edge out of the mirror image, so it adds fewer elements than the axis has.
    - &wraps circular crops first, and wraps around at most once.
    - Every mode works on any axes, where PyTorch has limits by rank.
  examples:
    - {x: [[1, 2]], pad: [1, 0, 0, 1], value: 9, y: [[9, 1, 2], [9, 9, 9]]}
    - {x: [1, 2, 3], pad: [2, -1], mode: reflect, y: [3, 2, 1, 2]}
    - {x: [1], pad: [1], raises: pad must hold a pair}

constant_pad:
  summary: Extend both ends of the last axes with a value.
  formula: y = pad(x, pad, constant, value)
  params: {x: *x, pad: *pad, value: *value}
  outputs: &padded
    y: {shape: {ends_padded: [x, pad]}, dtype: {first_of: x}}
  constraints: [{storable: value}]
  cases:
    shapes: [*last, *image, *cropped, *every_axis, *held, {x: [N], pad: [1, 1], value: -.inf}]
    data: [movement]
  assumes: [*pairs]
  examples:
    - {x: [1, 2, 3], pad: [-1, 2], y: [2, 3, 0, 0]}

reflect_pad:
  summary: Extend both ends of the last axes with their mirror images.
  formula: y = pad(x, pad, reflect)
  params: &x_and_pad {x: *x, pad: *pad}
  outputs: *padded
  constraints: [{pads_by_reflecting: [x, pad]}]
  cases: {shapes: [*last, *image, *widest, *cropped, *volume, *every_axis], data: [movement]}
  assumes: [*pairs, *mirror]
  examples:
    - {x: [1, 2, 3], pad: [2, 1], y: [3, 2, 1, 2, 3, 2]}
    - {x: [1, 2], pad: [2, 0], raises: pad must add at most 1}

replicate_pad:
  summary: Extend both ends of the last axes with copies of the edge.
  formula: y = pad(x, pad, replicate)
  params: *x_and_pad
  outputs: *padded
  constraints: [{pads_by_replicating: [x, pad]}]
  cases: {shapes: [*last, *image, {x: [A, B], pad: [N, 9]}, *cropped, *volume, *every_axis], data: [movement]}
  assumes: [*pairs]
  examples:
    - {x: [1, 2], pad: [3, 1], y: [1, 1, 1, 1, 2, 2]}

circular_pad:
  summary: Extend each end of the last axes with the other end.
  formula: y = pad(x, pad, circular)
  params: *x_and_pad
  outputs: *padded
  constraints: [{pads_by_wrapping: [x, pad]}]
  cases: {shapes: [*last, *image, {x: [A, B, N], pad: [N, N]}, *cropped, *volume, *every_axis], data: [movement]}
  assumes: [*pairs, *wraps]
  examples:
    - {x: [1, 2, 3], pad: [2, 1], y: [2, 3, 1, 2, 3, 1]}
    - {x: [1, 2, 3], pad: [-1, 1], y: [2, 3, 2]}

diagonal:
  summary: Take a diagonal of two axes. They go, and the diagonal becomes the last axis.
  formula: y[..., i] = x[..., i, i + offset]
  params:
    x: *x
    offset: &offset {type: int, default: 0, tries: [1, -2]}
    dim1: *first_axis
    dim2: {type: axis, of: x, default: 1}
  outputs:
    y: {shape: {diagonal_taken: [x, offset, dim1, dim2]}, dtype: {first_of: x}}
  view: always
  cases:
    shapes:
      - {x: [A, N]}
      - {x: [N, A, B], offset: -1}
      - {x: [A, B, N], dim1: -1, dim2: 1, offset: 1}
      - {x: [A, N, B, C], dim1: 1, dim2: 3}
      - {x: [A, N], offset: N+1}
    data: [movement]
  examples:
    - {x: [[1, 2, 3], [4, 5, 6]], offset: 1, y: [2, 6]}
    - {x: [[1, 2], [3, 4]], offset: 1, dim1: 1, dim2: 0, y: [3]}
    - {x: [[1]], dim1: 1, raises: dim2 must differ from dim1}

diag_embed:
  summary: Lay the last axis along a diagonal of new square matrices of zeros.
  formula: y[..., i, i + offset] = x[..., i]
  params:
    x: *x
    offset: *offset
    dim1: {type: axis, of: x, new_axes: 1, default: -2}
    dim2: {type: axis, of: x, new_axes: 1, default: -1}
  outputs:
    y: {shape: {diagonal_embedded: [x, offset, dim1, dim2]}, dtype: {first_of: x}}
  cases:
    shapes:
      - {x: [N, 3]}
      - {x: [N//16+A], offset: -1}
      - {x: [A, N, 2], dim1: 2, dim2: 0, offset: 1}
      - {x: [N, 2], dim1: 0}
    data: [movement]
  examples:
    - {x: [1, 2], offset: 1, y: [[0, 1, 0], [0, 0, 2], [0, 0, 0]]}

diag:
  summary: Make a diagonal matrix of a vector, or take a diagonal of a matrix.
  formula: y = diag_embed(x, diagonal) for a vector, and diagonal(x, diagonal) for a matrix
  params: &x_and_diagonal {x: *x, diagonal: *offset}
  outputs:
    y: {shape: {diagonal_either_way: [x, diagonal]}, dtype: {first_of: x}}
  cases:
    shapes: [{x: [A, N]}, {x: [N//16+A]}, {x: [N, A], diagonal: -1}, {x: [A], diagonal: 2}]
    data: [movement]
  examples:
    - {x: [5], diagonal: -1, y: [[0, 0], [5, 0]]}
    - {x: [[1, 2], [3, 4]], y: [1, 4]}
    - {x: [[[1]]], raises: x must be a vector or a matrix}

tril:
  summary: Keep the lower triangle of the last two axes, and zero the rest.
  formula: y[..., i, j] = x[..., i, j] if j - i <= diagonal, else 0
  params: *x_and_diagonal
  outputs: *like_x
  constraints: [{rank_from: [x, 2]}]
  in_place: tril_
  cases: &triangles
    shapes:
      - {x: [A, N], diagonal: N//2}
      - {x: [N, A], diagonal: -(N//2)}
      - {x: [A, B, N]}
      - {x: [A, B, N, C], diagonal: -1}
      - {x: [A, N], diagonal: 4294967296}
      - {x: [A, N], diagonal: -4294967296}
    data: [movement]
  examples:
    - {x: [[1, .nan, 3], [4, 5, 6]], y: [[1, 0, 0], [4, 5, 0]]}

triu:
  summary: Keep the upper triangle of the last two axes, and zero the rest.
  formula: y[..., i, j] = x[..., i, j] if j - i >= diagonal, else 0
  params: *x_and_diagonal
  outputs: *like_x
  constraints: [{rank_from: [x, 2]}]
  in_place: triu_
  cases: *triangles
  examples:
    - {x: [[1, 2, 3], [4, 5, 6]], diagonal: 1, y: [[0, 2, 3], [0, 0, 6]]}

ndim:
  summary: The number of axes, as a tensor of rank 0.
  formula: y = len(x.shape)
  params: *only_x
  outputs: &count
    y: {shape: {without_axes: []}, dtype: {fixed: i64}}
  works_in: {first_of: x}
  aliases: [ndim_host]
  cases: &queried
    shapes: [{x: [A, 2]}, {x: [A, 0, B]}, {x: [A]}, {x: [2, A, 3, 1, 2]}, {x: []}]
    data: [specials]
  assumes: [&host The _host names differ only in where the result is placed.]
  examples:
    - {x: [[1, 2, 3]], y: 2}

numel:
  summary: The number of elements, as a tensor of rank 0.
  formula: y = product of x.shape
  params:
    x: {type: tensor, dtypes: [all], inert: Only its size is read.}
  outputs: *count
  works_in: {first_of: x}
  aliases: [numel_host]
  cases: *queried
  assumes: [*host]
  examples:
    - {x: [[1, 2, 3], [4, 5, 6]], y: 6}

shape_host_all:
  summary: The shape, as a vector.
  formula: y = x.shape
  params: *only_x
  outputs:
    y: {shape: {extents_listed: x}, dtype: {fixed: i64}}
  works_in: {first_of: x}
  cases: *queried
  examples:
    - {x: [[1, 2, 3]], y: [1, 3]}

shape_dim:
  summary: The length of one axis as a tensor of rank 0, or without dim the whole shape.
  formula: y = x.shape[dim]
  params:
    x: *x
    dim: {type: axis, of: x, default: null, tries: [0, 1, -1]}
  outputs:
    y: {shape: {extent_or_extents: [x, dim]}, dtype: {fixed: i64}}
  works_in: {first_of: x}
  aliases: [shape_host, shape_host_dim]
  cases: *queried
  assumes: [*host]
  examples:
    - {x: [[1, 2, 3]], dim: -1, y: 3}
    - {x: [[1, 2, 3]], y: [1, 3]}
    - {x: 1, dim: 0, raises: x must have rank 1 or more}

shape_range:
  summary: A run of the shape, as a vector.
  formula: "y = x.shape[start : end]"
  params:
    x: *x
    start: {type: int, default: null, tries: [1, -2, -9]}
    end: {type: int, default: null, tries: [1, -1, 9]}
  outputs:
    y: {shape: {extents_listed: [x, start, end]}, dtype: {fixed: i64}}
  works_in: {first_of: x}
  aliases: [shape_host_range]
  cases: *queried
  assumes: ["As in ONNX's Shape, a negative bound counts from the end and bounds are clamped.", *host]
  examples:
    - {x: [[[1, 2, 3], [4, 5, 6]]], start: -2, end: 9, y: [2, 3]}
