sum:
  summary: Add up the elements along some axes.
  formula: y = sum_i x[i]
  params:
    x: &anything {type: tensor, dtypes: [all]}
    dims: &dims {type: axes, of: x, default: []}
    keepdim: &keepdim {type: bool, default: false}
    dtype: &dtype {type: dtype, among: [all], default: null}
  outputs: &total
    y: {shape: &reduced {reduced: [x, dims, keepdim]}, dtype: {accumulated: [dtype, x]}}
  mixes: &along_dims {along: [x, dims]}
  cases: &sums {shapes: [reduce], data: [sums]}
  assumes:
    - &every Empty dims means every axis.
    - &cast x is cast to dtype first.
    - &widened Without dtype, integers and bool give i64.
  examples:
    - {x: [[1, 2], [3, 4]], y: 10}
    - {x: [[1, 2], [3, 4]], dims: [0], keepdim: true, y: [[4, 6]]}
    - {x: [[.inf, 1], [.inf, -.inf]], dims: [1], y: [.inf, .nan]}
    - {as: i8, x: [127, 127], y: {i64: 254}}
    - {x: [], y: 0}
    - {x: [[1]], dims: [1, -1], raises: dims must not repeat}

mean:
  summary: The arithmetic mean along some axes.
  formula: y = sum_i x[i] / n
  params:
    x: {type: tensor, dtypes: [all]}
    dims: *dims
    keepdim: *keepdim
    dtype: {type: dtype, among: [floats, complexes], default: null}
  outputs:
    y: {shape: *reduced, dtype: {first_of: [dtype, x]}}
  constraints:
    - ends_up_in: [x, floats, complexes]
  mixes: *along_dims
  cases: {<<: *sums, dtypes: [floats, complexes]}
  assumes: [*every, *cast]
  examples:
    - {x: [[1, 2], [3, 5]], dims: [-1], y: [1.5, 4]}
    - {as: f16, x: [60000, 60000], y: 60000}
    - {x: [], y: .nan}
    - {as: i32, x: [1, 2], dtype: f64, y: {f64: 1.5}}
    - {as: i32, x: [1, 2], raises: x must be among the floats}

var: &var
  summary: The variance along some axes.
  formula: y = sum_i |x[i] - mean(x)|^2 / max(n - correction, 0)
  params:
    x: {type: tensor, dtypes: [floats, complexes]}
    dims: *dims
    correction: {type: int, default: 1, tries: [0, 2]}
    keepdim: *keepdim
  works_in: {first_of: x}
  outputs:
    y: {shape: *reduced, dtype: {real_of: x}}
  mixes: *along_dims
  cases: {shapes: [reduce], data: [moments]}
  corners: [{x: [A, 2], dims: [1], correction: 2}]
  assumes: [*every, The default correction is 1.]
  examples:
    - {x: [1, 2, 3, 4], y: 1.66666667}
    - {x: [40000, 40001, 40002, 40003], correction: 0, y: 1.25}
    - {as: complex64, x: [1j, -1j], y: {f32: 2}}
    - {as: complex64, x: [1j, -1j], correction: 2, y: {f32: .inf}}
    - {x: [1], y: .nan}

logsumexp:
  summary: The logarithm of the sum of exponentials along some axes.
  formula: y = log(sum_i exp(x[i]))
  params:
    x: {type: tensor, dtypes: [floats, integers, bool]}
    dims: *dims
    keepdim: *keepdim
  outputs:
    y: {shape: *reduced, dtype: {inexact: x}}
  mixes: *along_dims
  cases: {shapes: [reduce], data: [scores]}
  assumes: [*every, Integers and bool give f32.]
  examples:
    - {x: [[0, 0], [0, 0]], y: 1.38629436}
    - {x: [[1000, 1000]], dims: [1], keepdim: true, y: [[1000.69315]]}
    - {x: [[-.inf, -.inf], [.inf, 1], [.inf, -.inf], [.inf, .nan]], dims: [1], y: [-.inf, .inf, .inf, .nan]}
    - {as: i32, x: [1, 2], y: {f32: 2.31326169}}
    - {as: bool, x: [true, false], y: {f32: 1.31326169}}
    - {x: [], y: -.inf}

std:
  <<: *var
  summary: The standard deviation along some axes.
  formula: y = sqrt(var(x))
  examples:
    - {x: [1, 2, 3, 4], y: 1.29099445}
    - {x: [[2, 2], [1, 4]], dims: [1], correction: 0, y: [0, 1.5]}

nansum:
  summary: Add up the elements along some axes, leaving out NaN.
  formula: y = sum of the x[i] that are not NaN
  params:
    x: &ordered {type: tensor, dtypes: [reals, bool]}
    dims: *dims
    keepdim: *keepdim
  outputs:
    y: {shape: *reduced, dtype: {summed: x}}
  mixes: *along_dims
  cases: {shapes: [reduce], data: [summable, gaps, constant, wide, huge, planted]}
  assumes: [*every, &wide Integers and bool give i64.]
  examples:
    - {x: [[1, .nan, 2], [.nan, .nan, .nan], [.inf, -.inf, .nan]], dims: [1], y: [3, 0, .nan]}

nanmean:
  summary: The mean along some axes, leaving out NaN.
  formula: y = nansum(x) / the number of x[i] that are not NaN
  params:
    x: {type: tensor, dtypes: [floats]}
    dims: *dims
    keepdim: *keepdim
  outputs: &like_x
    y: {shape: *reduced, dtype: {first_of: x}}
  mixes: *along_dims
  cases: {shapes: [reduce], data: [summable, gaps, constant, wide, huge, planted]}
  assumes: [*every]
  examples:
    - {x: [[1, .nan, 2], [.nan, .nan, .nan]], dims: [1], y: [1.5, .nan]}

prod:
  summary: Multiply the elements along some axes.
  formula: y = prod_i x[i]
  params:
    x: &factors {type: tensor, dtypes: [all], data: factors}
    dims: *dims
    keepdim: *keepdim
    dtype: *dtype
  outputs: *total
  mixes: *along_dims
  cases: {shapes: [reduce], data: &products [whole, ties, wide, tiny, huge, planted]}
  assumes: [*every, *cast, *widened]
  examples:
    - {x: [[1, 2], [3, 4]], dims: [0], y: [3, 8]}
    - {x: [[0, .inf], [-2, .inf]], dims: [1], y: [.nan, -.inf]}
    - {as: i8, x: [16, 17], y: {i64: 272}}
    - {as: i8, x: [16, 17], dtype: i8, y: 16}
    - {as: complex64, x: [1j, 1+2j], y: -2+1j}
    - {x: [], y: 1}

norm:
  summary: The p-norm along some axes, taken as one vector.
  formula: y = (sum_i |x[i]|^p)^(1/p)
  params:
    x: {type: tensor, dtypes: [floats, complexes]}
    p: {type: scalar, promoted: false, default: 2, tries: [1, .inf, -.inf, 0, 3, 0.5, -1.5]}
    dims: *dims
    keepdim: *keepdim
  works_in: {first_of: x}
  outputs:
    y: {shape: *reduced, dtype: {real_of: x}}
  constraints:
    - norm_of_something: [p, x, dims]
  mixes: *along_dims
  cases: {shapes: [reduce], data: [spike, few, constant, wide, tiny, huge, planted]}
  assumes:
    - *every
    - It is torch.linalg.vector_norm. A p of inf or -inf gives the largest or smallest |x[i]|, and 0 counts the nonzeros.
  examples:
    - {x: [3, -4], y: 5}
    - {x: [1e20, 1, 1], y: 1e20}
    - {x: [[1, -2], [0, 3]], p: .inf, dims: [1], y: [2, 3]}
    - {x: [[1, -2], [0, 3]], p: 0, dims: [1], y: [2, 1]}
    - {x: [[1, -2], [0, 3]], p: -1, dims: [1], y: [0.666666667, 0]}
    - {x: [1, 2], p: 3, y: 2.08008382}
    - {as: complex64, x: [3+4j, 1j], p: 1, y: {f32: 6}}
    - {x: [], p: -1, raises: x must not be empty}

trace:
  summary: Add up the diagonal of a matrix.
  formula: y = sum_i x[i, i]
  params:
    x: {type: tensor, dtypes: [numbers]}
  outputs:
    y: {shape: {matrix_to_number: x}, dtype: {summed: x}}
  cases:
    shapes: [{x: [A, N]}, {x: [N, A]}, {x: [N//32+1, N//32+1]}]
    data: [whole, constant, wide, huge, specials]
  corners: [{x: {shape: [1, 1], data: nan}}]
  assumes: [Integers give i64.]
  examples:
    - {x: [[1, 2, 3], [4, 5, 6]], y: 6}
    - {x: [1, 2], raises: x must have rank 2}

any: &any
  summary: Whether any element along some axes is nonzero.
  formula: y = or_i (x[i] != 0)
  params: &over_dims
    x: *anything
    dims: *dims
    keepdim: *keepdim
  works_in: {first_of: x}
  outputs:
    y: {shape: *reduced, dtype: {bool_or_u8: x}}
  mixes: *along_dims
  cases: &truths {shapes: [reduce], data: [one_nonzero, one_zero, ties, specials, tiny, zeros]}
  assumes: [*every, &nonzero NaN is nonzero., "As in PyTorch, u8 gives u8, and every other dtype bool."]
  examples:
    - {x: [[0, -0.0], [0, .nan], [0.25, 0]], dims: [1], y: {bool: [false, true, true]}}
    - {as: u8, x: [0, 7], y: 1}
    - {x: [], y: {bool: false}}

all:
  <<: *any
  summary: Whether every element along some axes is nonzero.
  formula: y = and_i (x[i] != 0)
  corners: [{x: {shape: [3, 81925], data: one_zero}, dims: [1]}]
  examples:
    - {x: [[1, -0.0], [0.25, .nan]], dims: [1], y: {bool: [false, true]}}
    - {x: [], y: {bool: true}}

count_nonzero:
  summary: How many elements along some axes are nonzero.
  formula: y = sum_i (x[i] != 0)
  params:
    x: *anything
    dims: *dims
  works_in: {first_of: x}
  outputs:
    y: {shape: {reduced_away: [x, dims]}, dtype: &positions {fixed: i64}}
  mixes: *along_dims
  cases: *truths
  assumes: [*every, *nonzero]
  examples:
    - {x: [[0, 2, .nan], [-0.0, 0, 0]], dims: [1], y: [2, 0]}

amax: &amax
  summary: The largest element along some axes.
  formula: y = max_i x[i]
  params: {<<: *over_dims, x: *ordered}
  outputs: *like_x
  constraints: &something
    - not_empty_along: [x, dims]
  mixes: *along_dims
  cases: {shapes: [reduce], data: &extremes [dip_and_peak, ties, ramp, negative, positive, bits, specials, planted]}
  assumes: [*every, &nan_wins "NaN wins, unless the profile's nan_in_max says otherwise."]
  examples:
    - {x: [[1, 5], [3, -2]], dims: [0], y: [3, 5]}
    - {x: [[.nan, 1, 2], [1, .nan, 2], [.nan, .nan, .nan]], dims: [1], y: [.nan, .nan, .nan]}
    - {x: [], raises: x must not be empty}

amin:
  <<: *amax
  summary: The smallest element along some axes.
  formula: y = min_i x[i]
  examples:
    - {x: [[1, 5], [3, .nan]], dims: [1], y: [1, .nan]}
    - {as: i8, x: [0, -128, 127], y: -128}

aminmax:
  summary: The smallest and the largest element along one axis, or of all.
  formula: min = amin(x), max = amax(x)
  params: &over_dim
    x: *ordered
    dim: {type: axis, of: x, default: null}
    keepdim: *keepdim
  outputs:
    min: &picked {shape: &without_dim {reduced: [x, dim, keepdim]}, dtype: {first_of: x}}
    max: *picked
  constraints: &something_along_dim
    - not_empty_along: [x, dim]
  mixes: &along_dim {along: [x, dim]}
  cases: &one_or_all
    shapes:
      - {x: [A, N], dim: -1}
      - {x: [N, A], dim: 0}
      - {x: [A, N]}
      - {x: [A, N, B, C], dim: 1}
      - {x: [], dim: 0}
    data: *extremes
  assumes: [*nan_wins]
  examples:
    - {x: [[1, 5], [3, -2]], min: -2, max: 5}
    - {x: [[1, 5], [3, .nan]], dim: 1, min: [1, .nan], max: [5, .nan]}

max: &max
  summary: The largest element along one axis, and where it is.
  formula: values = max_i x[i], with x[indices] = values
  params: *over_dim
  outputs:
    values: *picked
    indices: {shape: *without_dim, dtype: *positions}
  constraints: *something_along_dim
  mixes: *along_dim
  cases: *one_or_all
  assumes:
    - Without dim, all elements are one row, in row-major order.
    - &first The first of equal elements is taken, as PyTorch documents. The two zeros are equal.
    - &nan_unless_ignored NaN wins, unless the profile's nan_in_max is ignore.
  examples:
    - {x: [[1, 5, 5], [3, .nan, .nan]], dim: 1, values: [5, .nan], indices: [1, 1]}
    - {x: [[1, 5], [7, 2]], values: 7, indices: 2}

min:
  <<: *max
  summary: The smallest element along one axis, and where it is.
  formula: values = min_i x[i], with x[indices] = values
  examples:
    - {x: [[2, 1, 1], [3, .nan, 0]], dim: 1, values: [1, .nan], indices: [1, 1]}

argmax: &argmax
  summary: Where the largest element along some axes is.
  formula: y = the least i with x[i] = max_j x[j]
  params:
    x: {type: tensor, dtypes: [reals]}
    dims: *dims
    keepdim: *keepdim
    index_dtype: {type: dtype, among: [indices], default: i64}
  works_in: {first_of: x}
  outputs:
    y: {shape: *reduced, dtype: {first_of: index_dtype}}
  constraints: *something
  mixes: *along_dims
  cases:
    shapes: [reduce, {x: [A, N], dims: [1], index_dtype: i32}]
    data: *extremes
  corners: [{x: {shape: [2, 40001], data: ramp}, dims: [1], index_dtype: i32}]
  assumes:
    - *every
    - An index counts through all of dims in row-major order, however they are listed.
    - *first
    - *nan_unless_ignored
  examples:
    - {as: i32, x: [2, 4, 3, 2, 4, 4, 3, 4, 4, 3], y: {i64: 1}}
    - {x: [[1, .inf, .nan], [-0.0, 0, -1]], dims: [1], index_dtype: i32, y: {i32: [2, 0]}}

argmin:
  <<: *argmax
  summary: Where the smallest element along some axes is.
  formula: y = the least i with x[i] = min_j x[j]
  examples:
    - {x: [[3, 1], [1, 2]], y: {i64: 1}}
    - {x: [[-.inf, .nan], [0, -0.0]], dims: [1], y: {i64: [1, 0]}}

cumsum: &cumsum
  summary: The running sum along one axis.
  formula: y[i] = sum_{j <= i} x[j]
  params: &scanned
    x: *anything
    dim: &last_axis {type: axis, of: x, default: -1}
    dtype: *dtype
  outputs:
    y: {shape: &whole {same_as: x}, dtype: {accumulated: [dtype, x]}}
  mixes: *along_dim
  in_place: cumsum_
  cases: {shapes: [along], data: [summable, spike, constant, fine, wide, tiny, huge, planted]}
  assumes: [*cast, *widened]
  examples:
    - {x: [[1, 2], [3, 4]], dim: 0, y: [[1, 2], [4, 6]]}
    - {x: [1, .inf, -.inf, 1], y: [1, .inf, .nan, .nan]}
    - {as: f16, x: [2048, 1, 1], y: [2048, 2048, 2050]}

cumprod:
  <<: *cumsum
  summary: The running product along one axis.
  formula: y[i] = prod_{j <= i} x[j]
  params: {<<: *scanned, x: *factors}
  in_place: cumprod_
  cases: {shapes: [along], data: *products}
  examples:
    - {x: [2, -3, 0, .inf], y: [2, -6, 0, .nan]}
    - {as: i8, x: [16, 17], y: {i64: [16, 272]}}

logcumsumexp:
  summary: The logarithm of the running sum of exponentials along one axis.
  formula: y[i] = log(sum_{j <= i} exp(x[j]))
  params:
    x: {type: tensor, dtypes: [floats]}
    dim: *last_axis
  outputs:
    y: {shape: *whole, dtype: {first_of: x}}
  mixes: *along_dim
  cases: {shapes: [along], data: [scores]}
  assumes: [An element that lies far below a later one still has its own result.]
  examples:
    - {x: [0, 0, 1000], y: [0, 0.693147181, 1000]}
    - {x: [[-1000], [-1000]], dim: 0, y: [[-1000], [-999.306853]]}
    - {x: [-.inf, -.inf, 2, .inf, .inf, .nan, 0], y: [-.inf, -.inf, 2, .inf, .inf, .nan, .nan]}

cummax: &cummax
  summary: The running maximum along one axis, and where it is.
  formula: values[i] = max_{j <= i} x[j], with x[indices] = values
  params:
    x: *ordered
    dim: *last_axis
  outputs:
    values: {shape: *whole, dtype: {first_of: x}}
    indices: {shape: *whole, dtype: *positions}
  mixes: *along_dim
  judge: {pointing_back: [x, dim]}
  cases: {shapes: [along], data: *extremes}
  assumes:
    - Among equal elements any index up to the current one is right. The reference takes the last, as PyTorch does.
    - *nan_unless_ignored
  examples:
    - {x: [1, 3, 2, .nan, 5], values: [1, 3, 3, .nan, .nan], indices: [0, 1, 1, 3, 3]}

cummin:
  <<: *cummax
  summary: The running minimum along one axis, and where it is.
  formula: values[i] = min_{j <= i} x[j], with x[indices] = values
  examples:
    - {x: [3, 1, 2, 1], values: [3, 1, 1, 1], indices: [0, 1, 1, 3]}

diff:
  summary: The differences between neighbours along one axis, taken n times.
  formula: y[i] = z[i + 1] - z[i], where z joins prepend, x and append
  params:
    x: *anything
    n: {type: int, at_least: 0, default: 1, tries: [0, 2, 5]}
    dim: *last_axis
    prepend: &end {type: tensor, dtypes: [all], default: null}
    append: *end
  outputs:
    y: {shape: {differenced: [x, n, dim, prepend, append]}, dtype: {promote_if_joined: [x, n, prepend, append]}}
  cases:
    shapes:
      - {x: [A, N+1]}
      - {x: [N, A], dim: 0, prepend: [k, A]}
      - {x: [N], append: [k]}
      - {x: [A, N, B], dim: 1, prepend: [A, 1, B], append: [A, k, B], n: 2}
    data: [wide, bits, near_one, specials, tiny, huge, planted]
  assumes:
    - Bools give exclusive or, and integers wrap.
    - As in PyTorch and NumPy, an n of 0 gives x without prepend and append.
  examples:
    - {x: [1, 4, 9, 16], n: 2, y: [2, 2]}
    - {x: [1, 4], prepend: [0], append: [2], y: [1, 3, -2]}
    - {as: bool, x: [true, false, false], y: [true, false]}
    - {as: i32, x: [16777217], n: 0, append: {f32: [2]}, y: {i32: [16777217]}}
    - {x: [[1, 2]], prepend: [0], raises: prepend must match}
