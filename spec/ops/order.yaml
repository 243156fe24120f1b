topk:
  summary: The k largest or smallest elements along one axis, and where they are.
  formula: values = sort(x)[:k], with x[indices] = values
  params:
    x: &reals {type: tensor, dtypes: [reals]}
    k: {type: int, at_least: 0}
    dim: &last_axis {type: axis, of: x, default: -1}
    largest: {type: bool, default: true}
    sorted: {type: bool, inert: Sorted order is also one of the unsorted ones., default: true}
  outputs:
    values: {shape: &first_k {shortened: [x, dim, k]}, dtype: {first_of: x}}
    indices: {shape: *first_k, dtype: &positions {fixed: i64}}
  mixes: &along_dim {along: [x, dim]}
  judge: {selection: [x, dim, largest, sorted]}
  cases:
    shapes:
      - {x: [A, N+2], k: 3}
      - {x: [A, N], k: N}
      - {x: [K+N, A], k: K, dim: 0}
      - {x: [N], k: 1}
      - {x: [A, K+N, B, C], k: K, dim: -3}
      - {x: [A, N], k: 0}
      - {x: [], k: 1}
    data: [rankings]
  assumes:
    - &nan_last NaN ranks above +inf, and the two zeros tie.
    - Among equal values any distinct indices are right. Unsorted results may come in any order.
  examples:
    - {x: [1, 5, 3, 4], k: 2, values: [5, 4], indices: [1, 3]}
    - {x: [1, .nan, .inf], k: 2, values: [.nan, .inf], indices: [1, 2]}
    - {as: i8, x: [[3, 1], [-128, 2]], k: 1, dim: 0, largest: false, values: [[-128, 1]], indices: [[1, 0]]}
    - {x: [1], k: 2, raises: k must be at most}

sort:
  summary: Sort along one axis, and say where each element came from.
  formula: values[i] <= values[i + 1], with x[indices] = values
  params: &sorting
    x: &ordered {type: tensor, dtypes: [reals, bool]}
    dim: *last_axis
    descending: &off {type: bool, default: false}
    stable: {type: bool, default: false, inert: The stable order is also one of the unstable ones.}
  outputs:
    values: {shape: &whole {same_as: x}, dtype: {first_of: x}}
    indices: &permutation {shape: *whole, dtype: *positions}
  mixes: *along_dim
  judge: {sorting: [x, dim, stable]}
  cases: &sorts
    shapes:
      - {x: [A, N]}
      - {x: [N, A], dim: 0, stable: true}
      - {x: [N], descending: true, stable: true}
      - {x: [A, N, B, C], dim: -3}
      - {x: []}
    data: &orders [ties, bits, ramp, constant, specials, nan, zeros]
  assumes: &sort_order
    - *nan_last
    - A stable sort keeps equal elements in their order, also when descending. Otherwise they may come in any order.
  examples:
    - {x: [3, .nan, -.inf, 1], values: [-.inf, 1, 3, .nan], indices: [2, 3, 0, 1]}
    - {x: [1, 2, 1, 2], descending: true, stable: true, values: [2, 2, 1, 1], indices: [1, 3, 0, 2]}

argsort:
  summary: The indices that sort along one axis.
  formula: x[indices[i]] <= x[indices[i + 1]]
  params: *sorting
  works_in: {first_of: x}
  outputs:
    indices: *permutation
  mixes: *along_dim
  judge: {sorting: [x, dim, stable]}
  cases: *sorts
  assumes: *sort_order
  examples:
    - {x: [[3, 1], [2, 4]], dim: 0, indices: [[1, 0], [0, 1]]}
    - {x: [0.0, -0.0], stable: true, indices: [0, 1]}

kthvalue:
  summary: The k-th smallest element along one axis, and where it is.
  formula: values = sort(x)[k - 1], with x[indices] = values
  params:
    x: *reals
    k: {type: int, at_least: 1}
    dim: *last_axis
    keepdim: *off
  outputs: &picked
    values: {shape: &without_dim {reduced: [x, dim, keepdim]}, dtype: {first_of: x}}
    indices: {shape: *without_dim, dtype: *positions}
  constraints:
    - within_axis: [x, dim, k]
  mixes: *along_dim
  judge: &pointing {pointing: [x, dim]}
  cases:
    shapes:
      - {x: [A, N], k: (N+2)//3}
      - {x: [N, A], k: N, dim: 0}
      - {x: [A, N, B], k: 1, dim: 1}
      - {x: [], k: 1}
    data: &ranks [ramp, bits, ties, specials, nan, infs, zeros]
  assumes: [*nan_last, &any_tie Among equal values any index is right.]
  examples:
    - {x: [[4, 1, 3], [.nan, 7, .inf]], k: 2, values: [3, .inf], indices: [2, 2]}
    - {x: [1, 2], k: 3, raises: k must be at most}

median: &median
  summary: The middle element along one axis, and where it is.
  formula: values = sort(x)[(n - 1) // 2], with x[indices] = values
  params:
    x: *reals
    dim: &any_axis {type: axis, of: x, default: null}
    keepdim: *off
  outputs: *picked
  constraints:
    - &something {not_empty_along: [x, dim]}
  mixes: *along_dim
  judge: *pointing
  cases: &medians
    shapes:
      - {x: [A, N], dim: -1}
      - {x: [N, A], dim: 0}
      - {x: [A, N]}
      - {x: [A, N, B], dim: 1}
      - {x: [], dim: 0}
    data: *ranks
  assumes:
    - &lower Of two middle elements the lower is taken.
    - A row with NaN gives NaN.
    - &flat Without dim, all elements are one row, in row-major order.
    - *any_tie
  examples:
    - {x: [[4, 1, 3, 2], [1, .nan, 2, 3]], dim: 1, values: [2, .nan], indices: [3, 1]}
    - {x: [[5, 1], [9, 7]], values: 5, indices: 0}

nanmedian:
  <<: *median
  summary: The middle element along one axis, leaving out NaN, and where it is.
  formula: values = the median of the x[i] that are not NaN
  cases: {<<: *medians, data: [gaps, bits, ramp, ties, specials, infs]}
  corners: [{x: {shape: [1], data: inf}}]
  assumes: [*lower, &all_nan A row of nothing but NaN gives NaN., *flat, *any_tie]
  examples:
    - {x: [[3, .nan, 1, 2], [.nan, .nan, .nan, .nan]], dim: 1, values: [2, .nan], indices: [3, 0]}

quantile: &quantile
  summary: The q-th quantiles along one axis.
  formula: y = sort(x) at the rank q * (n - 1), interpolated between its neighbours
  params:
    x: {type: tensor, dtypes: [floats]}
    q: {type: scalar_or_tensor, dtypes: [floats], promoted: false, data: quantile_levels, tries: [0, 0.5, 0.3, 1]}
    dim: *any_axis
    keepdim: *off
    interpolation: {type: enum, among: [linear, lower, higher, nearest, midpoint], default: linear}
  outputs:
    y: {shape: {for_each_level: [q, x, dim, keepdim]}, dtype: {first_of: x}}
  constraints: [*something]
  data_constraints:
    - quantile_levels: q
  mixes: {across: [dim, x]}
  cases: &quantiles
    shapes:
      - {x: [A, N], q: [K], dim: -1}
      - {x: [N, A], q: 0.75, dim: 0}
      - {x: [A, N], q: []}
      - {x: [A, N, B], q: [3], dim: 1}
      - {x: [], q: [2]}
    data: [ramp, wide, ties, huge, nan, infs]
    work: {elements: []}
  assumes:
    - &levels A vector q gives the result a new first axis.
    - &rank The rank is rounded to the compute type, as in PyTorch. nearest takes a tie to the even rank.
    - A row with NaN gives NaN.
    - *flat
  examples:
    - {x: [4, 1, 2, 8], q: [0, 0.5, 0.75], y: [1, 3, 5]}
    - {x: [4, 1, 2, 8], q: 0.5, interpolation: nearest, y: 4}
    - {x: [4, 1, 2, 8], q: 0.25, interpolation: midpoint, y: 1.5}
    - {x: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10], q: 0.1, interpolation: higher, y: 1}
    - {x: [[1, .nan], [1, 2]], q: 0.5, dim: 1, interpolation: lower, y: [.nan, 1]}
    - {x: [1], q: 1.5, raises: "q must be in [0, 1]"}

nanquantile:
  <<: *quantile
  summary: The q-th quantiles along one axis, leaving out NaN.
  formula: y = the quantile of the x[i] that are not NaN
  cases: {<<: *quantiles, data: [gaps, wide, ties, infs]}
  assumes: [*levels, *rank, *all_nan, *flat]
  examples:
    - {x: [[1, .nan, 2], [.nan, .nan, .nan]], q: 0.5, dim: 1, y: [1.5, .nan]}

searchsorted:
  summary: Where values would go in sorted rows.
  formula: y = how many elements of the row are below the value, or with right, not above it
  params:
    x: {type: tensor, dtypes: [reals], data: boundaries}
    values: *reals
    out_int32: *off
    right: *off
    side: {type: bool, default: null}
    sorter: {type: tensor, dtypes: [i64], promoted: false, default: null, data: sorter}
  works_in: {promote: [x, values]}
  outputs:
    y: {shape: {searched: [x, values, sorter]}, dtype: &narrow_if_asked {index_width: out_int32}}
  constraints:
    - one_side: [right, side]
  data_constraints:
    - sorted_rows: [x, sorter]
  cases:
    shapes:
      - {x: [A, N], values: [A, B]}
      - {x: [N], values: [A, B], sorter: [N]}
      - {x: [A], values: [N], side: false}
      - {x: [A, B, N], values: [A, B, C], sorter: [A, B, N], right: true}
      - {x: [N], values: []}
    data: &searches [ties, ramp, bits, specials, nan, zeros]
  assumes:
    - A side of true means the right one. When given it takes the place of right, which must not contradict it.
    - Rows that are not sorted are refused. With sorter, it is x[sorter] that must be sorted.
    - *nan_last
  examples:
    - {x: [1, 2, 2, 5], values: [0, 2, 3, .nan], y: {i64: [0, 1, 3, 4]}}
    - {x: [[5, 2, 1]], values: [[2]], right: true, sorter: {i64: [[2, 1, 0]]}, out_int32: true, y: {i32: [[2]]}}
    - {x: [2, 1], values: [1], raises: x must be sorted}

bucketize:
  summary: The bucket of each element, among sorted boundaries.
  formula: boundaries[y - 1] < x <= boundaries[y], or with right, boundaries[y - 1] <= x < boundaries[y]
  params:
    x: *reals
    boundaries: {type: tensor, dtypes: [reals], data: boundaries}
    out_int32: *off
    right: *off
  works_in: {promote: [x, boundaries]}
  outputs:
    y: {shape: *whole, dtype: *narrow_if_asked}
  constraints:
    - of_rank: [1, boundaries]
  data_constraints:
    - sorted_rows: boundaries
  cases:
    shapes: [{x: [A, B], boundaries: [N]}, {x: [N], boundaries: [A]}, {x: [], boundaries: [N]}]
    data: *searches
  assumes: [Boundaries that are not sorted are refused., *nan_last]
  examples:
    - {x: [[0, 1], [3, 9]], boundaries: [1, 3, 5], y: {i64: [[0, 0], [1, 3]]}}
    - {x: [[0, 1], [3, 9]], boundaries: [1, 3, 5], right: true, y: {i64: [[0, 1], [2, 3]]}}

bincount:
  summary: How often each whole number occurs, or the sum of its weights.
  formula: y[b] = the sum of weights[i] where x[i] = b
  params:
    x: {type: tensor, dtypes: [integers], promoted: false, data: bin_numbers}
    weights: {type: tensor, dtypes: [reals], default: null}
    minlength: {type: int, at_least: 0, default: 0, tries: [3, 300]}
  outputs:
    y: {shape: {counted: [x, weights]}, dtype: {count_or_weight: weights}}
  data_constraints:
    - bin_numbers: [x, minlength]
  cases:
    shapes:
      - {x: [N]}
      - {x: [N], weights: {shape: [N], dtype: f32, data: whole}}
      - {x: [N], weights: {shape: [N], dtype: f64}}
      - {x: [N], weights: {shape: [N], dtype: f32, data: infs}}
      - {x: [N], weights: [N]}
    data: [collisions, ramp]
  assumes:
    - The length is the largest element plus one, or minlength if that is more.
    - Counts are i64. As in PyTorch, f32 weights give f32 and all others f64.
  examples:
    - {as: i32, x: [1, 3, 1], y: {i64: [0, 2, 0, 1]}}
    - {as: i32, x: [0, 0], weights: {f32: [0.5, 2]}, minlength: 2, y: {f32: [2.5, 0]}}
    - {as: i32, x: [-1], raises: x must not be negative}

histogram:
  summary: Count the elements in bins of equal width.
  formula: hist[b] = the sum of weight[i] where bin_edges[b] <= x[i] < bin_edges[b + 1]
  params:
    x: {type: tensor, dtypes: [f32, f64]}
    bins: {type: int, at_least: 1, default: 100, tries: [1]}
    range: {type: tensor, dtypes: [reals], default: null, data: histogram_range}
    weight: {type: tensor, dtypes: [f32, f64], default: null, data: positive}
    density: *off
  outputs:
    hist: {shape: {binned: [x, bins, range, weight]}, dtype: {first_of: x}}
    bin_edges: {shape: {one_more: bins}, dtype: {first_of: x}}
  constraints:
    - same_dtype: [x, weight]
  data_constraints:
    - histogram_range: [x, range]
  cases:
    shapes:
      - {x: [N], bins: 16, range: [2]}
      - {x: [A, N], bins: K}
      - {x: [A, N], bins: 7, range: [2], weight: [A, N]}
      - {x: [N], bins: 4, weight: {shape: [N], data: whole}}
      - {x: []}
    data: [halves, ramp, constant, wide, offset, nan, infs]
  corners: [{x: [N], bins: 4, weight: {shape: [N], data: nan}}, {x: [N], bins: 4, weight: {shape: [N], data: inf}}]
  assumes:
    - range holds the first and last edge, and elements outside it are left out. The last bin includes its right edge.
    - Without range, it is that of x, which must be finite, or 0 to 1 if x is empty. Equal ends move 0.5 apart each.
    - density divides by the total and by each bin's width.
    - An element within rounding of an edge may fall on either side, unless the edges are exact.
  examples:
    - {x: [0, 1, 1, 4, 5], bins: 4, range: [0, 4], hist: [1, 2, 0, 1], bin_edges: [0, 1, 2, 3, 4]}
    - {x: [0, 1, 4], bins: 2, weight: [1, 2, 1], density: true, hist: [0.375, 0.125], bin_edges: [0, 2, 4]}
    - {x: [3], bins: 1, hist: [1], bin_edges: [2.5, 3.5]}
    - {x: [1, .inf], raises: x must be finite}

unique:
  summary: The distinct elements, or the distinct slices along one axis.
  formula: values[inverse] = x, and counts[j] is how often inverse is j
  params:
    x: *ordered
    sorted: {type: bool, default: true, inert: Sorted order is also one of the unsorted ones.}
    return_inverse: *off
    return_counts: *off
    dim: *any_axis
  outputs: &distinct
    values: {shape: {distinct_values: [x, dim]}, dtype: {first_of: x}}
    inverse: {shape: {distinct_inverse: [x, dim, return_inverse]}, dtype: *positions}
    counts: {shape: {distinct_counts: return_counts}, dtype: *positions}
  judge: {distinct: [x, dim, sorted]}
  cases: &uniques
    shapes:
      - {x: [N], return_inverse: true, return_counts: true}
      - {x: [N, A], dim: 0, return_inverse: true, return_counts: true}
      - {x: [A, N]}
      - {x: [2, N, 1], dim: -2, return_counts: true}
      - {x: [A, N], return_inverse: true}
      - {x: [], return_inverse: true}
    data: [runs, ties, bits, constant, specials, nan, zeros]
  assumes:
    - &asked inverse and counts are returned only when asked for.
    - &nan_differs NaN differs from everything, itself included, and the two zeros are equal.
    - Sorted, NaN comes last and slices are in lexicographic order. Unsorted results may come in any order.
  examples:
    - {x: [3, 1, 3, 2], return_inverse: true, return_counts: true, values: [1, 2, 3], inverse: [2, 0, 2, 1], counts: [1, 1, 2]}
    - {x: [[2, 1, 2], [0, 5, 0]], dim: 1, values: [[1, 2], [5, 0]]}
    - {x: [.nan, 1, .nan], values: [1, .nan, .nan]}

unique_consecutive:
  summary: One element, or one slice along an axis, for each run of equal ones.
  formula: values[inverse] = x, where inverse never falls
  params:
    x: *ordered
    return_inverse: *off
    return_counts: *off
    dim: *any_axis
  outputs: *distinct
  cases: *uniques
  assumes: [*asked, *nan_differs]
  examples:
    - {x: [1, 1, 2, 1], return_inverse: true, return_counts: true, values: [1, 2, 1], inverse: [0, 0, 1, 2], counts: [2, 1, 1]}
    - {x: [[1, 2], [1, 2], [1, 3]], dim: 0, values: [[1, 2], [1, 3]]}
