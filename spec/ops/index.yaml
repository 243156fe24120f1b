gather:
  summary: Pick elements along one axis.
  formula: y[i][j] = x[index[i][j]][j] for dim 0
  params:
    x: &x {type: tensor, dtypes: [all]}
    dim: &dim {type: axis, of: x}
    index: &index {type: tensor, dtypes: [indices], promoted: false, indexes: x, along: dim}
  outputs:
    y: {shape: {same_as: index}, dtype: {first_of: x}}
  constraints:
    - fits_within: [index, x, dim]
  mixes: {across: [dim, x, index]}
  cases:
    shapes:
      - {x: [A, N], dim: -1, index: [A, B]}
      - {x: [N, A], dim: 0, index: [B, A]}
      - {x: [A], dim: 0, index: [N]}
      - {x: [A+2, N, B+1], dim: 1, index: [A, C, B]}
      - {x: [A, B, C, N], dim: 2, index: [A, B, D, N]}
      - {x: [], dim: 0, index: []}
    data: [movement]
  assumes: [&range A negative index is an error. The index may be shorter than x on the other axes.]
  examples:
    - {x: [[1, 2], [3, 4]], dim: 1, index: [[0, 0], [1, 0]], y: [[1, 1], [4, 3]]}
    - {x: [1, 2], dim: 0, index: [2], raises: "index must be in [0, 2)"}

take_along_dim:
  summary: Pick elements along one axis, broadcasting the index with x on the others.
  formula: y[i][j] = x[i][index[i][j]] for dim 1
  params:
    x: *x
    index: &wrapping {type: tensor, dtypes: [indices], promoted: false, indexes: x, along: dim, wraps: true}
    dim: {type: axis, of: x, default: null}
  outputs:
    y: {shape: {taken_along: [x, index, dim]}, dtype: {first_of: x}}
  cases:
    shapes:
      - {x: [A, N], index: [A, B], dim: -1}
      - {x: [B, A], index: [N, 1], dim: 0}
      - {x: [1, B, N], index: [A, C, N], dim: 1}
      - {x: [A, B], index: [2, N]}
      - {x: [], index: []}
    data: [movement]
  assumes: [&wraps A negative index counts from the end., "Without dim, both tensors are flattened."]
  examples:
    - {x: [[1, 2], [3, 4]], index: [[1, -2]], dim: 1, y: [[2, 1], [4, 3]]}
    - {x: [[1, 2], [3, 4]], index: [[3], [0]], y: [4, 1]}

take:
  summary: Pick elements of the flattened tensor.
  formula: y[i] = x.flat[index[i]]
  params:
    x: *x
    index: &flat {type: tensor, dtypes: [indices], promoted: false, indexes: x, flat: true, wraps: true}
  outputs:
    y: {shape: {same_as: index}, dtype: {first_of: x}}
  cases:
    shapes: [{x: [A, N], index: [N]}, {x: [B], index: [A, N]}, {x: [A, B, N], index: [C, 2]}, {x: [], index: []}]
    data: [movement]
  assumes: [*wraps]
  examples:
    - {x: [1, 2, 3, 4, 5], index: [-1, -3, 0], y: [5, 3, 1]}
    - {x: [[1, 2]], index: [-3], raises: "index must be in [-2, 2)"}

index_select:
  summary: Pick whole slices along one axis.
  formula: y[..., j, ...] = x[..., index[j], ...]
  params: {x: *x, dim: *dim, index: *index}
  outputs:
    y: {shape: {slices_at: [x, dim, index]}, dtype: {first_of: x}}
  cases:
    shapes:
      - {x: [B, N], dim: 0, index: [A]}
      - {x: [A, N], dim: -1, index: [N]}
      - {x: [A, B, C], dim: 1, index: [N]}
      - {x: [A, B, N], dim: 1, index: []}
      - {x: [], dim: 0, index: [1]}
    data: [movement]
  assumes: [&no_wrap A negative index is an error.]
  examples:
    - {x: [[1, 2], [3, 4]], dim: 0, index: [1, 1, 0], y: [[3, 4], [3, 4], [1, 2]]}
    - {x: [1, 2], dim: 0, index: [[0]], raises: index must have rank 0 or 1}

embedding:
  summary: Look rows up in a table, with an optional bias and activation.
  formula: y[..., :] = activation(weight[x[...]] + bias)
  params:
    x: {type: tensor, dtypes: [indices], promoted: false, indexes: weight}
    weight: *x
    bias: {type: tensor, dtypes: [all], default: null, data: normal}
    activation: {type: enum, among: [activations], default: null}
  outputs:
    y: {shape: {rows_looked_up: [x, weight, bias]}, dtype: {first_of: weight}}
  constraints:
    - same_dtype: [weight, bias]
    - only_for: [activation, floats]
  cases:
    shapes:
      - {x: [A], weight: [B, N]}
      - {x: [A, B], weight: [N, C], bias: [C]}
      - {x: [N], weight: [A, B]}
      - {x: [], weight: [A, N], bias: [N]}
    data: [wide, specials]
    dtypes: [all]
  assumes: [The receiver holds the indices. The weight has a row for each., *no_wrap]
  examples:
    - {x: [[1], [0]], weight: [[1, 2], [3, 4]], y: [[[3, 4]], [[1, 2]]]}
    - {x: [0], weight: [[1, 2]], bias: [-3, 1], activation: relu, y: [[0, 3]]}

index:
  summary: Select elements as square brackets do.
  formula: y = x[indices]
  params:
    x: *x
    indices: &entries {type: index, dtypes: [indices, bool], promoted: false, data: index_entries}
  outputs:
    y: {shape: {selected_by: [x, indices]}, dtype: {first_of: x}}
  data_constraints: [{entries_fit: [x, indices]}]
  view: if_possible
  mixes: {by_brackets: [x, indices]}
  cases:
    shapes:
      - {x: [A, N], indices: [":", &n {shape: [N], dtype: i64}]}
      - {x: [N, A], indices: [&mask {shape: [N], dtype: bool}]}
      - {x: [A+1, B, N], indices: [-1, new, "...", "1:N+5:2"]}
      - {x: [A, N, B], indices: [&column {shape: [C, 1], dtype: i64}, ":", &row {shape: [2], dtype: i32}]}
      - {x: [N, A, B], indices: ["...", *column, *row]}
      - {x: [2, A, N], indices: [1, ":", *n]}
      - {x: [A, B, N], indices: [":", &plane {shape: [B, N], dtype: bool}]}
      - {x: [A, N], indices: [*column, *mask]}
      - {x: [A, N], indices: [{shape: [], dtype: i64}, true, "-N-1:-1"]}
      - {x: [], indices: ["...", false]}
    data: [movement]
  assumes:
    - An entry is an integer, a slice, None for a new axis, an ellipsis, a bool, an integer tensor or a bool mask.
    - *wraps
    - Index tensors broadcast, and a mask stands for its true positions. Their axes stay in place if they are
      neighbours, and otherwise come first.
    - As in PyTorch and not NumPy, steps are positive, and an integer or an integer tensor of rank 0 drops its axis
      before that rule applies.
  examples:
    - {x: [[1, 2, 3], [4, 5, 6]], indices: [[1, 0], [-1, 0]], y: [6, 1]}
    - {x: [[[1, 2], [3, 4]]], indices: [0, ":", [1, 1, 0]], y: [[2, 2, 1], [4, 4, 3]]}
    - {x: [[1, 2], [3, 4]], indices: [{bool: [false, true]}, null, "1:"], y: [[[4]]]}
    - {x: [1, 2], indices: [0, 0], raises: indices must cover at most 1 axes}

index_put:
  summary: Write or add values where square brackets point.
  formula: y = x, then y[indices] = value, or += with accumulate
  params:
    x: *x
    indices: *entries
    value: &value {type: scalar_or_tensor, dtypes: [all]}
    accumulate: &accumulate {type: bool, default: false}
  outputs: &like_x
    y: {shape: {same_as: x}, dtype: {first_of: x}}
  constraints: [{value_or_values: [x, value]}, {fills_selection: [x, indices, value]}]
  data_constraints: [{entries_fit: [x, indices, value]}]
  judge: {any_writer_by_entries: []}
  in_place: index_put_
  cases:
    shapes:
      - {x: [A, N], indices: [":", *n], value: [A, N]}
      - {x: [B, A], indices: [*n], value: [N, A], accumulate: true}
      - {x: [N, A], indices: [*mask], value: [A]}
      - {x: [N], indices: [{shape: [N], dtype: bool, data: every_other}], value: [(N+1)//2]}
      - {x: [A+1, B, 2*N], indices: [-1, new, "...", "1::2"], value: [1, 1, B, N]}
      - {x: [A, N, B], indices: [*column, ":", *row], value: [C, 1, N]}
      - {x: [A, B, N], indices: [":", *plane], value: 5}
      - {x: [], indices: [true], value: []}
    data: &updates [whole, bits, few, collisions, specials]
    work: {selected_elements: [x, indices]}
  assumes:
    - The indices are those of the op index, and the value broadcasts to what they select.
    - &any_writer Where several values are written to one element, any one of them may stay.
    - With accumulate, all of them are added, in any order.
  examples:
    - {x: [[1, 2], [3, 4]], indices: [":", -1], value: 9, y: [[1, 9], [3, 9]]}
    - {x: [1, 2], indices: [[0, 0, -1]], value: [10, 20, 30], accumulate: true, y: [31, 32]}
    - {x: [1, 2], indices: [{bool: [true, false]}], value: [3, 4], raises: "value must broadcast to [1]"}

put:
  summary: Write or add values at positions of the flattened tensor.
  formula: y = x, then y.flat[index[i]] = source.flat[i], or += with accumulate
  params: {x: *x, index: *flat, source: *x, accumulate: *accumulate}
  outputs: *like_x
  constraints: [{same_dtype: [x, source]}, {as_many_as: [source, index]}]
  judge: {any_writer_by_position: []}
  in_place: put_
  cases:
    shapes:
      - {x: [A, N], index: &apart {shape: [N], data: distinct_positions}, source: [N]}
      - {x: [A, B], index: [N], source: [N], accumulate: true}
      - {x: [A, B, N], index: [C, N], source: [N, C]}
      - {x: [], index: [], source: []}
    data: *updates
  corners: [{x: [40001], index: {shape: [40001], data: distinct_positions}, source: [40001], accumulate: true}]
  assumes: [*wraps, *any_writer]
  examples:
    - {x: [[1, 2], [3, 4]], index: [-1, 1], source: [7, 8], y: [[1, 8], [3, 7]]}
    - {x: [1, 2], index: [0, 0], source: [7, 8], accumulate: true, y: [16, 2]}

scatter:
  summary: Write elements into the positions that an index names along one axis.
  formula: y = x, then y[index[i][j]][j] = src[i][j] for dim 0
  params: {x: *x, dim: *dim, index: *index, src: *value}
  outputs: *like_x
  constraints:
    - value_or_values: [x, src]
    - fits_within: [index, x, dim]
    - within_source: [index, src]
  judge: {any_writer_by_element: []}
  in_place: scatter_
  cases:
    shapes:
      - {x: [A, N+1], dim: -1, index: {shape: [A, N], data: distinct_positions}, src: [A, N]}
      - {x: [N, A], dim: 0, index: [N, A], src: [N, A]}
      - {x: [A+1, B, C+2], dim: 1, index: [A, N, C], src: [A+2, N+1, C+1]}
      - {x: [A, N], dim: 1, index: [A, B], src: 5}
      - {x: [], dim: 0, index: [], src: []}
    data: [movement]
  assumes: [*range, *any_writer, A number or a tensor of rank 0 is written at every position.]
  examples:
    - {x: [[0, 0, 0], [0, 0, 0]], dim: 1, index: [[2], [0]], src: [[1, 2], [3, 4]], y: [[0, 0, 1], [3, 0, 0]]}
    - {x: [0, 0], dim: 0, index: [1, 1], src: [5, 6], y: [0, 5]}

scatter_add:
  summary: Add elements into the positions that an index names along one axis.
  formula: y = x, then y[index[i][j]][j] += src[i][j] for dim 0
  params:
    x: {type: tensor, dtypes: [all]}
    dim: {type: axis, of: x}
    index: *index
    src: {type: tensor, dtypes: [all]}
    deterministic: &deterministic {type: bool, default: false, repeatable: true, inert: It fixes no order of addition.}
  outputs:
    y: {shape: {same_as: x}, dtype: {first_of: x}}
  constraints:
    - same_dtype: [x, src]
    - fits_within: [index, x, dim]
    - fits_within: [index, src]
  mixes: {across: [dim, src, index]}
  in_place: scatter_add_
  cases:
    shapes:
      - {x: [A, N//16+B], dim: -1, index: [A, N], src: [A, N]}
      - {x: [N//8+B, A], dim: 0, index: [N, A], src: [N, A]}
      - {x: [N], dim: 0, index: [N], src: [N]}
      - {x: [A+1, B, C+2], dim: 1, index: [A, N, C], src: [A+2, N+1, C+1]}
      - {x: [A, B, C, N], dim: 2, index: [A, B, D, N], src: [A, B, D, N]}
      - {x: [], dim: 0, index: [], src: []}
    data: &addends [few, collisions, whole, constant, positive, wide, planted]
  assumes:
    - *range
    - &same_bits deterministic asks for the same bits on every run. It allows the same results, since it fixes no order.
  examples:
    - {x: [7, 8, 9], dim: 0, index: [1, 1, 0, 1, 2], src: [5, 4, 3, 2, 1], y: [10, 19, 10]}
    - {as: i32, x: [[0, 0], [0, 0]], dim: 0, index: [[1]], src: [[5, 6]], y: [[0, 0], [5, 0]]}

scatter_reduce:
  summary: Combine elements into the positions that an index names along one axis.
  formula: y[p] = reduce(x[p] if include_self, and each element of src that index sends to p)
  params:
    x: *x
    dim: *dim
    index: *index
    src: *x
    reduce: {type: enum, among: [sum, prod, mean, amax, amin]}
    include_self: {type: bool, default: true}
    deterministic: *deterministic
  outputs: *like_x
  constraints:
    - same_dtype: [x, src]
    - fits_within: [index, x, dim]
    - fits_within: [index, src]
    - reducible_by: reduce
  in_place: scatter_reduce_
  cases:
    shapes:
      - {x: [A, N], dim: -1, index: [A, N], src: [A, N]}
      - {x: [B, A], dim: 0, index: [N, A], src: [N, A], reduce: sum}
      - {x: [A+1, N, C+2], dim: 1, index: [A, N, C], src: [A+2, N+1, C+1], include_self: false}
      - {x: [A], dim: 0, index: [N], src: [N], reduce: amax}
      - {x: [], dim: 0, index: [], src: []}
    data: [ties, collisions, few, negative, positive, planted]
  assumes:
    - *range
    - A position that nothing is sent to keeps its element of x, whatever include_self is.
    - The mean of integers is the floor of their wrapped sum over their count. A NaN wins amax and amin.
    - *same_bits
  examples:
    - {x: [1, 2, 3], dim: 0, index: [0, 0, 1], src: [4, 5, 6], reduce: prod, y: [20, 12, 3]}
    - {x: [9, 9, 9], dim: 0, index: [0, 0, 1], src: [-4, -5, 6], reduce: amax, include_self: false, y: [-4, 6, 9]}
    - {as: i32, x: [0, 7], dim: 0, index: [0], src: [-3], reduce: mean, y: [-2, 7]}

index_add:
  summary: Add whole slices into the positions that a vector names along one axis.
  formula: y = x, then y[..., indices[j], ...] += src[..., j, ...]
  params: &slices_from {x: *x, dim: *dim, indices: *index, src: *x}
  outputs: *like_x
  constraints: &a_slice_each [{same_dtype: [x, src]}, {one_slice_each: [x, dim, indices, src]}]
  mixes: {across: [dim, src]}
  in_place: index_add_
  cases:
    shapes:
      - {x: [N//16+B, A], dim: 0, indices: [N], src: [N, A]}
      - &wide {x: [A, N], dim: -1, indices: [N], src: [A, N]}
      - &middle {x: [A, B, N], dim: 1, indices: [C], src: [A, C, N]}
      - &one {x: [], dim: 0, indices: [], src: []}
    data: *addends
    work: {elements: []}
  assumes: [*no_wrap]
  examples:
    - {x: [7, 8, 9], dim: 0, indices: [1, 1, 0, 1, 2], src: [5, 4, 3, 2, 1], y: [10, 19, 10]}
    - {x: [[1, 2]], dim: 0, indices: [0], src: [1, 2], raises: "src must have shape [1, 2]"}

index_copy:
  summary: Write whole slices into the positions that a vector names along one axis.
  formula: y = x, then y[..., indices[j], ...] = src[..., j, ...]
  params: *slices_from
  outputs: *like_x
  constraints: *a_slice_each
  judge: {any_writer_by_slice: []}
  in_place: index_copy_
  cases:
    shapes: [{x: [N+2, A], dim: 0, indices: *apart, src: [N, A]}, *wide, *middle, *one]
    data: [movement]
  assumes: [*no_wrap, *any_writer]
  examples:
    - {x: [[0, 0, 0]], dim: 1, indices: [2, 0], src: [[1, 2]], y: [[2, 0, 1]]}

index_fill:
  summary: Fill the slices that a vector names along one axis with one value.
  formula: y = x, then y[..., indices[j], ...] = value
  params: {x: *x, dim: *dim, indices: *wrapping, value: *value}
  outputs: *like_x
  constraints: [{storable: value}, {at_most_a_vector: indices}]
  in_place: index_fill_
  cases:
    shapes:
      - {x: [A, N], dim: -1, indices: [N//2+1], value: 5}
      - {x: [A+2, N], dim: 0, indices: [2], value: []}
      - {x: [A, N, B], dim: 1, indices: [], value: -.inf}
      - {x: [], dim: 0, indices: [1], value: 1}
    data: [movement]
    work: {slices_written: [x, dim, indices]}
  corners: [{x: [163850], dim: 0, indices: [81925], value: 5}]
  assumes: [*wraps]
  examples:
    - {x: [[1, 2, 3], [4, 5, 6]], dim: 1, indices: [-1, 0], value: 0, y: [[0, 2, 0], [0, 5, 0]]}

fill_diagonal:
  summary: Fill the main diagonal with one value.
  formula: y = x, then y[i, i, ...] = fill_value
  params:
    x: *x
    fill_value: {type: scalar}
    wrap: {type: bool, default: false}
  outputs: *like_x
  constraints: [{storable: fill_value}, {matrix_or_cube: x}]
  in_place: fill_diagonal_
  cases:
    shapes: [{x: [N, A], fill_value: 5}, {x: [A, N]}, {x: [3, 3, 3], fill_value: 1}]
    data: [movement]
  assumes: ["With wrap, the diagonal of a tall matrix starts again after skipping one row, as in NumPy."]
  examples:
    - {x: [[0, 0], [0, 0], [0, 0], [0, 0]], fill_value: 1, wrap: true, y: [[1, 0], [0, 1], [0, 0], [1, 0]]}
    - {x: [[[0, 0]]], fill_value: 1, raises: x must be a matrix or have equal extents}

masked_fill:
  summary: Replace the elements where a mask is true with one value.
  formula: y = value where mask, else x
  params:
    x: *x
    mask: &mask_param {type: tensor, dtypes: [bool], promoted: false}
    value: *value
  outputs: &broadcast
    y: {shape: {broadcast: [x, mask]}, dtype: {first_of: x}}
  constraints: [{storable: value}]
  mixes: {nothing: []}
  in_place: masked_fill_
  cases:
    shapes:
      - {x: [A, N], mask: [A, N], value: 5}
      - {x: [A, N], mask: [N], value: []}
      - {x: [A, B, N], mask: {shape: [B, N], data: mask}, value: -.inf}
      - {x: [N], mask: [A, 1], value: 0}
      - {x: [], mask: [], value: 1}
    data: [movement]
  assumes: [&both x and the mask broadcast together.]
  examples:
    - {x: [[1, .nan], [3, 4]], mask: [false, true], value: -.inf, y: [[1, -.inf], [3, -.inf]]}

masked_scatter:
  summary: Replace the elements where a mask is true with successive elements of another tensor.
  formula: y = x, then y[mask] = source.flat[0], source.flat[1], ... in row-major order
  params: {x: *x, mask: *mask_param, source: *x}
  outputs: *broadcast
  constraints: [{same_dtype: [x, source]}]
  data_constraints: [{enough_for_mask: [mask, source]}]
  in_place: masked_scatter_
  cases:
    shapes:
      - {x: [A, N], mask: [A, N], source: [N, A]}
      - {x: [A, N], mask: [N], source: [A, N]}
      - {x: [N], mask: {shape: [N], data: every_other}, source: [(N+1)//2]}
      - {x: [N], mask: [A, 1], source: [A*N+3]}
      - {x: [], mask: [], source: [1]}
    data: [movement]
  assumes: [*both, The source may have elements to spare.]
  examples:
    - {x: [[0, 0], [0, 0]], mask: [false, true], source: [1, 2, 3], y: [[0, 1], [0, 2]]}
    - {x: [0, 0], mask: [true, true], source: [1], raises: source must have at least 2 elements}

masked_select:
  summary: List the elements where a mask is true.
  formula: y = x[mask], in row-major order
  params: {x: *x, mask: *mask_param}
  outputs:
    y: {shape: {as_many_as_masked: [x, mask]}, dtype: {first_of: x}}
  data_constraints: [{room_for_masked: [x, mask]}]
  cases:
    shapes:
      - {x: [A, N], mask: [A, N]}
      - {x: [A, N], mask: [N]}
      - {x: [A, B, N], mask: {shape: [B, N], data: mask}}
      - {x: [N], mask: [A, 1]}
      - {x: [], mask: []}
    data: [movement]
  assumes: [*both]
  examples:
    - {x: [[1, 2], [3, 4]], mask: [false, true], y: [2, 4]}

nonzero:
  summary: List the positions of the elements that are not zero.
  formula: y[k] = the coordinates of the k-th nonzero element, in row-major order
  params:
    x: {type: tensor, dtypes: [all], data: some_zeros}
  outputs:
    y: {shape: {coordinates_of: x}, dtype: {fixed: i64}}
  works_in: {first_of: x}
  cases:
    shapes: [{x: [A, N]}, {x: [N]}, {x: [A, B, C, N]}, {x: []}]
    data: [few, specials, collisions, zeros]
  assumes: [NaN and subnormals are not zero; -0 is.]
  examples:
    - {x: [[0, .nan], [-3, -0.0]], y: [[0, 1], [1, 0]]}

one_hot:
  summary: Turn each class number into a row of zeros with a single one.
  formula: y[..., c] = 1 if x[...] = c, else 0
  params:
    x: {type: tensor, dtypes: [indices], data: class_numbers}
    num_classes: {type: int, default: -1, at_least: -1}
  outputs:
    y: {shape: {one_per_class: [x, num_classes]}, dtype: {fixed: i64}}
  data_constraints: [{classes_in_range: [x, num_classes]}]
  cases:
    shapes: [{x: [A], num_classes: N}, {x: [N]}, {x: [A, N], num_classes: B}, {x: [], num_classes: N}]
  assumes: [A num_classes of -1 means one more than the largest element.]
  examples:
    - {x: [2, 0], y: [[0, 0, 1], [1, 0, 0]]}
    - {x: [2], num_classes: 2, raises: "x must be in [0, 2)"}
