# The methods of IntTensorOps that burn has had since 0.14, and those that 0.21 has dropped or renamed.
# A device chooses its integer type, so each op takes any one.

int_empty:
  summary: A tensor whose elements are not set.
  formula: y has the shape
  params: &creating
    shape: &shape {type: shape, at_least: 0}
    dtype: &dtype {type: dtype, among: [integers], default: i64}
  works_in: &own_dtype {first_of: dtype}
  constraints: &shaped [{not_empty: shape}]
  maps: {empty: [shape, dtype]}
  judge: {any_contents: []}
  unchecked_values: Its elements may be anything.
  cases: &created
    shapes: [{shape: [N]}, {shape: [A, N]}, {shape: [A, B, C, N]}]
    dtypes: &checked [i64, i32]
  assumes: [&typed "There is no device parameter."]
  examples:
    - {shape: [2], y: [0, 0]}

int_zeros:
  summary: A tensor of zeros.
  formula: y = 0
  params: *creating
  works_in: *own_dtype
  constraints: *shaped
  maps: {zeros: [shape, dtype]}
  cases: *created
  assumes: [*typed]
  examples:
    - {shape: [1, 2], y: [[0, 0]]}
    - {shape: [], raises: shape must not be empty}

int_ones:
  summary: A tensor of ones.
  formula: y = 1
  params: *creating
  works_in: *own_dtype
  constraints: *shaped
  maps: {ones: [shape, dtype]}
  cases: *created
  assumes: [*typed]
  examples:
    - {shape: [2], y: [1, 1]}

int_full:
  summary: A tensor of one value.
  formula: y = fill_value
  params: {shape: *shape, fill_value: &element {type: scalar, tries: [3, -7, 0, 16777217, 9007199254740993]}, dtype: *dtype}
  works_in: *own_dtype
  constraints: [{not_empty: shape}, {is_element: fill_value}]
  maps: {full: [shape, fill_value, dtype]}
  cases: *created
  assumes: [*typed]
  examples:
    - {shape: [2], fill_value: 9007199254740993, y: [9007199254740993, 9007199254740993]}

int_random:
  summary: Random integers.
  formula: y is drawn from the distribution
  params:
    shape: *shape
    distribution: {type: enum, among: [default, uniform, bernoulli, normal], default: default}
    low: {type: float, default: 0}
    high: {type: float, default: 255}
    probability: {type: float, default: 0.5, at_least: 0}
    mean: {type: float, default: 0}
    std: {type: float, default: 1, at_least: 0}
    seed: {type: int, default: null, at_least: 0, tries: [7], repeatable: true, inert: Generators differ by backend.}
    dtype: *dtype
  works_in: *own_dtype
  constraints:
    - not_empty: shape
    - only_with: [distribution, uniform, low, high]
    - only_with: [distribution, bernoulli, probability]
    - only_with: [distribution, normal, mean, std]
    - is_burn_distribution: []
  judge: {burn_distribution: []}
  cases:
    shapes:
      - {shape: [N]}
      - {shape: [A, N], distribution: uniform, low: -3.7, high: 9.9}
      - {shape: [A, N], distribution: bernoulli, probability: 0.25}
      - {shape: [N], distribution: normal, mean: 2.5, std: 10}
      - {shape: [2000], distribution: uniform, low: 1, high: 4}
      - {shape: [2000], distribution: bernoulli, probability: 0.9}
      - {shape: [2000], distribution: normal, mean: -30, std: 4}
    dtypes: *checked
  corners:
    - {shape: [2000], distribution: uniform, low: -1e9, high: 1e9}
    - {shape: [2000], distribution: uniform, low: 1e17, high: 2e17}
  assumes:
    - *typed
    - The fields of burn's Distribution are parameters here. default is uniform from 0 up to 255.
    - uniform truncates both bounds and excludes high. normal truncates each draw toward zero.
  examples:
    - {shape: [2], distribution: uniform, low: 4.5, high: 5.5, y: [4, 4]}
    - {shape: [2], distribution: uniform, low: 4.1, high: 4.9, raises: high must be above low}

int_arange:
  summary: The integers of a range.
  formula: y = start, start + 1, ... below end
  params: {range: &range {type: value}, dtype: *dtype}
  works_in: *own_dtype
  constraints: &ranged [{is_range: range}]
  cases:
    shapes: [{range: [0, N]}, {range: [-A, N]}, {range: [16777215, 16777215+N]}, {range: [A+1, 1]},
             {range: [9007199254740991, 9007199254740991+N]}]
    dtypes: *checked
  assumes: [*typed, &pair "A range is a pair [start, end] or a Python range, and excludes its end."]
  examples:
    - {range: [2, 5], y: [2, 3, 4]}

int_arange_step:
  summary: Every so many integers of a range.
  formula: y = start, start + step, ... below end
  params: {range: *range, step: {type: int, at_least: 1, tries: [1, 2, 7]}, dtype: *dtype}
  works_in: *own_dtype
  constraints: *ranged
  cases:
    shapes: [{range: [0, N]}, {range: [-A, 3*N], step: 3}, {range: [16777215, 16777215+N]}, {range: [A+1, 1]},
             {range: [9007199254740991, 9007199254740991+N]}]
    dtypes: *checked
  assumes: [*typed, *pair]
  examples:
    - {range: [-3, 3], step: 2, y: [-3, -1, 1]}
    - {range: [0, 3], step: 0, raises: step must be at least 1}

int_cartesian_grid:
  summary: The coordinates of every position in a shape.
  formula: y[i0, i1, ..., k] = ik
  params: *creating
  works_in: *own_dtype
  constraints: *shaped
  cases: *created
  assumes: [*typed]
  examples:
    - {shape: [2, 2], y: [[[0, 0], [0, 1]], [[1, 0], [1, 1]]]}

int_add: &binary
  summary: Add.
  formula: y = lhs + rhs
  params: &pairwise
    lhs: &tensor {type: tensor, dtypes: [integers]}
    rhs: *tensor
  constraints: [{burn_tensors: [lhs, rhs]}]
  maps: {add: [lhs, rhs]}
  mixes: {nothing: []}
  cases: &pairs
    shapes:
      - {lhs: [N], rhs: [N]}
      - {lhs: [A, N], rhs: [A, N]}
      - {lhs: [A, N], rhs: [1, N]}
      - {lhs: [A, 1], rhs: [A, N]}
      - {lhs: [A, 1, C, N], rhs: [1, B, C, 1]}
    data: &values [wide, specials, ties]
    dtypes: *checked
  assumes:
    - &broadcast Ranks must be equal, and axes of extent 1 broadcast.
    - &wraps burn leaves overflow open. Here it wraps.
  examples:
    - {lhs: [[1], [2]], rhs: [[10, 20]], y: [[11, 21], [12, 22]]}
    - {lhs: [[1]], rhs: [1], raises: rhs must have the rank of lhs}

int_sub:
  <<: *binary
  summary: Subtract.
  formula: y = lhs - rhs
  maps: {sub: [lhs, rhs]}
  examples: [{lhs: [5, 1], rhs: [2], y: [3, -1]}]

int_mul:
  <<: *binary
  summary: Multiply.
  formula: y = lhs * rhs
  maps: {mul: [lhs, rhs]}
  examples: [{lhs: [5, -1], rhs: [2], y: [10, -2]}]

int_div:
  <<: *binary
  summary: Divide, truncating toward zero.
  formula: y = trunc(lhs / rhs)
  data_constraints: &nonzero [{no_integer_zero: rhs}]
  maps: {div: [lhs, rhs, trunc]}
  examples:
    - {lhs: [[0, 1, 2]], rhs: [[1, 1, 2], [3, 4, 5]], y: [[0, 1, 1], [0, 0, 0]]}
    - {lhs: [-7, 9007199254740993], rhs: [2, 1], y: [-3, 9007199254740993]}
    - {lhs: [1], rhs: [0], raises: rhs must not be zero}

int_powi:
  <<: *binary
  summary: Raise to integer powers.
  formula: y = trunc(lhs ** rhs)
  params: {lhs: *tensor, rhs: {type: tensor, dtypes: [integers], data: small_exponents}}
  data_constraints: &exponents [{no_negative_exponent: rhs}]
  maps: {pow: [lhs, rhs]}
  corners: [{lhs: [N], rhs: {shape: [N], data: large_exponents}}]
  assumes:
    - *broadcast
    - *wraps
    - &exact_powers The power is exact, as on burn's flex and tch backends. The trait's default goes through floats, and so does int_powi_scalar on ndarray; they fail where f32 cannot hold the result. A negative exponent is refused, since backends disagree on it.
  examples:
    - {lhs: [3, -2], rhs: [39, 3], y: [4052555153018976267, -8]}
    - {lhs: [2], rhs: [-1], raises: rhs must not be negative}

int_powf:
  <<: *binary
  summary: Raise to float powers.
  formula: y = trunc(float(lhs) ** rhs)
  params:
    lhs: {type: tensor, dtypes: [integers], data: small_bases}
    rhs: {type: tensor, dtypes: [f32, f64], promoted: false, data: fractional_exponents}
  constraints: [{same_rank: [lhs, rhs]}]
  maps: null
  cases: {<<: *pairs, data: []}
  corners: [{lhs: {shape: [A, N], data: wide}, rhs: [A, N]}]
  assumes:
    - *broadcast
    - &float_powers The power is taken in floats and truncated, as burn's default does, so 4 to the power 0.5 is 2. A result that is NaN or out of range is not judged.
  examples: [{lhs: [4, 10], rhs: {f32: [0.5, 1.5]}, y: [2, 31]}]

int_equal: &comparison
  <<: *binary
  summary: Test for equality.
  formula: y = lhs == rhs
  maps: {eq: [lhs, rhs]}
  assumes: [*broadcast]
  examples: [{lhs: [1, 2, 3], rhs: [2], y: {bool: [0, 1, 0]}}]

int_not_equal:
  <<: *comparison
  summary: Test for inequality.
  formula: y = lhs != rhs
  maps: {ne: [lhs, rhs]}
  examples: [{lhs: [1, 2, 3], rhs: [2], y: {bool: [1, 0, 1]}}]

int_greater:
  <<: *comparison
  summary: Test for greater.
  formula: y = lhs > rhs
  maps: {gt: [lhs, rhs]}
  examples: [{lhs: [1, 2, 9223372036854775807], rhs: [2, 2, -2], y: {bool: [0, 0, 1]}}]

int_greater_equal:
  <<: *comparison
  summary: Test for greater or equal.
  formula: y = lhs >= rhs
  maps: {ge: [lhs, rhs]}
  examples: [{lhs: [1, 2, 3], rhs: [2], y: {bool: [0, 1, 1]}}]

int_lower:
  <<: *comparison
  summary: Test for less.
  formula: y = lhs < rhs
  maps: {lt: [lhs, rhs]}
  examples: [{lhs: [1, 2, 3], rhs: [2], y: {bool: [1, 0, 0]}}]

int_lower_equal:
  <<: *comparison
  summary: Test for less or equal.
  formula: y = lhs <= rhs
  maps: {le: [lhs, rhs]}
  examples: [{lhs: [1, 2, 3], rhs: [2], y: {bool: [1, 1, 0]}}]

int_add_scalar: &with_scalar
  summary: Add a number.
  formula: y = lhs + rhs
  params: {lhs: *tensor, rhs: *element}
  constraints: [{burn_tensors: lhs}, {is_element: rhs}]
  maps: {add: [lhs, rhs]}
  mixes: {nothing: []}
  cases: &lefts
    shapes: [{lhs: [N]}, {lhs: [A, N]}, {lhs: [A, B, C, N]}]
    data: *values
    dtypes: *checked
  assumes: [*wraps]
  examples:
    - {lhs: [1, 2], rhs: 3, y: [4, 5]}
    - {lhs: [1], rhs: 0.5, raises: rhs must be an integer}

int_sub_scalar:
  <<: *with_scalar
  summary: Subtract a number.
  formula: y = lhs - rhs
  maps: {sub: [lhs, rhs]}
  examples: [{lhs: [1, 5], rhs: 3, y: [-2, 2]}]

int_mul_scalar:
  <<: *with_scalar
  summary: Multiply by a number.
  formula: y = lhs * rhs
  maps: {mul: [lhs, rhs]}
  examples: [{lhs: [1, -5], rhs: 3, y: [3, -15]}]

int_div_scalar:
  <<: *with_scalar
  summary: Divide by a number, truncating toward zero.
  formula: y = trunc(lhs / rhs)
  params: &by_divisor {lhs: *tensor, rhs: {type: scalar, tries: [2, -7, 1]}}
  data_constraints: *nonzero
  maps: {div: [lhs, rhs, trunc]}
  examples:
    - {lhs: [[0, 1, 2], [3, 4, 5]], rhs: 2, y: [[0, 0, 1], [1, 2, 2]]}
    - {lhs: [-7], rhs: 2, y: [-3]}

int_remainder_scalar:
  <<: *with_scalar
  summary: The remainder with the divisor's sign. It does not pair with int_div.
  formula: y = lhs - rhs * floor(lhs / rhs)
  params: *by_divisor
  data_constraints: *nonzero
  maps: {remainder: [lhs, rhs]}
  corners: [{lhs: {shape: [N], data: bits}, rhs: 1000000007}, {lhs: {shape: [N], data: bits}, rhs: 4611686018427387847}]
  assumes: []
  examples:
    - {lhs: [-3, -2, -1, 1, 2, 3], rhs: 2, y: [1, 0, 1, 1, 0, 1]}
    - {lhs: [7], rhs: -3, y: [-2]}

int_powi_scalar:
  <<: *with_scalar
  summary: Raise to one integer power.
  formula: y = lhs ** rhs
  params: {lhs: *tensor, rhs: {type: scalar, tries: [2, 3, 0]}}
  data_constraints: *exponents
  maps: {pow: [lhs, rhs]}
  assumes: [*wraps, *exact_powers]
  examples: [{lhs: [3, -2], rhs: 3, y: [27, -8]}]

int_powf_scalar:
  <<: *with_scalar
  summary: Raise to one float power.
  formula: y = trunc(float(lhs) ** rhs)
  params: {lhs: {type: tensor, dtypes: [integers], data: small_bases}, rhs: {type: float, tries: [1.5, 2, 0.5]}}
  constraints: [{burn_tensors: lhs}]
  maps: null
  cases: {<<: *lefts, data: []}
  corners: [{lhs: {shape: [A, N], data: wide}, rhs: 1}]
  assumes: [*float_powers]
  examples: [{lhs: [4, 10], rhs: 0.5, y: [2, 3]}]

int_equal_elem: &against_scalar
  <<: *with_scalar
  summary: Test for equality with a number.
  formula: y = lhs == rhs
  params: {lhs: *tensor, rhs: {type: scalar, tries: [1, -2, 0]}}
  maps: {eq: [lhs, rhs]}
  corners:
    - {lhs: {shape: [N], data: neighbours}, rhs: 16777217}
    - {lhs: {shape: [N], data: neighbours}, rhs: 9007199254740993}
  assumes: []
  examples: [{lhs: [1, 2, 3], rhs: 2, y: {bool: [0, 1, 0]}}]

int_not_equal_elem:
  <<: *against_scalar
  summary: Test for inequality with a number.
  formula: y = lhs != rhs
  maps: {ne: [lhs, rhs]}
  examples: [{lhs: [1, 2, 3], rhs: 2, y: {bool: [1, 0, 1]}}]

int_greater_elem:
  <<: *against_scalar
  summary: Test for greater than a number.
  formula: y = lhs > rhs
  maps: {gt: [lhs, rhs]}
  examples: [{lhs: [1, 2, 3], rhs: 2, y: {bool: [0, 0, 1]}}]

int_greater_equal_elem:
  <<: *against_scalar
  summary: Test for at least a number.
  formula: y = lhs >= rhs
  maps: {ge: [lhs, rhs]}
  examples: [{lhs: [1, 2, 3], rhs: 2, y: {bool: [0, 1, 1]}}]

int_lower_elem:
  <<: *against_scalar
  summary: Test for less than a number.
  formula: y = lhs < rhs
  maps: {lt: [lhs, rhs]}
  examples: [{lhs: [1, 2, 3], rhs: 2, y: {bool: [1, 0, 0]}}]

int_lower_equal_elem:
  <<: *against_scalar
  summary: Test for at most a number.
  formula: y = lhs <= rhs
  maps: {le: [lhs, rhs]}
  examples: [{lhs: [1, 2, 3], rhs: 2, y: {bool: [1, 1, 0]}}]

int_neg: &unary
  summary: Negate.
  formula: y = -tensor
  params: {tensor: *tensor}
  constraints: &ranked [{burn_tensors: tensor}]
  maps: {neg: tensor}
  mixes: {nothing: []}
  cases: &singles
    shapes: [{tensor: [N]}, {tensor: [A, N]}, {tensor: [A, B, C, N]}]
    data: *values
    dtypes: *checked
    work: {elements: []}
  assumes: [*wraps]
  examples:
    - {tensor: [1, -2], y: [-1, 2]}
    - {tensor: 1, raises: tensor must have rank 1 or more}

int_abs:
  <<: *unary
  summary: The absolute value.
  formula: y = abs(tensor)
  maps: {abs: tensor}
  examples: [{tensor: [1, -2], y: [1, 2]}]

int_sign:
  <<: *unary
  summary: The sign.
  formula: y = -1, 0 or 1
  maps: {sign: tensor}
  assumes: []
  examples: [{tensor: [5, -2, 0], y: [1, -1, 0]}]

int_into_float:
  <<: *unary
  summary: Convert to floats.
  formula: y = float(tensor)
  params: {tensor: *tensor, out_dtype: {type: dtype, among: [floats], default: f32, tries: [f16, bf16, f64]}}
  maps: {cast: [tensor, out_dtype]}
  assumes: []
  examples: [{tensor: [-2, 16777217], y: {f32: [-2, 16777216]}}]

int_clamp_min:
  <<: *unary
  summary: Raise elements to a least value.
  formula: y = max(tensor, min)
  params: {tensor: *tensor, min: *element}
  constraints: [{burn_tensors: tensor}, {is_element: min}]
  maps: {clamp_min: [tensor, min]}
  assumes: []
  examples: [{tensor: [1, 5], min: 3, y: [3, 5]}]

int_clamp_max:
  <<: *unary
  summary: Lower elements to a greatest value.
  formula: y = min(tensor, max)
  params: {tensor: *tensor, max: *element}
  constraints: [{burn_tensors: tensor}, {is_element: max}]
  maps: {clamp_max: [tensor, max]}
  assumes: []
  examples: [{tensor: [1, 5], max: 3, y: [1, 3]}]

int_clamp:
  <<: *unary
  summary: Keep elements within bounds.
  formula: y = max(min(tensor, max), min)
  params: {tensor: *tensor, min: {type: scalar, tries: [-1, -7]},
           max: {type: scalar, tries: [1, 40, 16777217, 9007199254740993]}}
  constraints: [{burn_tensors: tensor}, {is_element: [min, max]}]
  maps: null
  cases:
    <<: *singles
    shapes: [{tensor: [N], min: -20, max: 30}, {tensor: [A, N], min: 0, max: 6}, {tensor: [A, B, C, N], min: -9, max: 1}]
  assumes: ["Where min is above max the result is min, as burn's default gives. Backends differ, so no case does this."]
  examples:
    - {tensor: [1, 3, 5], min: 2, max: 4, y: [2, 3, 4]}
    - {tensor: [1, 5], min: 4, max: 2, y: [4, 4]}

int_mask_where:
  <<: *unary
  summary: Take elements of another tensor where a mask is true.
  formula: y = source if mask else tensor
  params: {tensor: *tensor, mask: &mask {type: tensor, dtypes: [bool], promoted: false, data: normal}, source: *tensor}
  constraints: [{burn_tensors: [tensor, source]}, {same_rank: [tensor, mask]}]
  maps: {where: [mask, source, tensor]}
  cases:
    <<: *singles
    shapes:
      - {tensor: [N], mask: [N], source: [N]}
      - {tensor: [A, N], mask: [A, N], source: [A, N]}
      - {tensor: [A, B, N], mask: [A, 1, N], source: [1, B, N]}
  assumes: [*broadcast]
  examples: [{tensor: [1, 2], mask: [true, false], source: [7, 8], y: [7, 2]}]

int_mask_fill:
  <<: *unary
  summary: Put a number where a mask is true.
  formula: y = value if mask else tensor
  params: {tensor: *tensor, mask: *mask, value: *element}
  constraints: [{same_rank: [tensor, mask]}, {is_element: value}]
  maps: {masked_fill: [tensor, mask, value]}
  cases:
    <<: *singles
    shapes: [{tensor: [N], mask: [N]}, {tensor: [A, N], mask: [A, N]}, {tensor: [A, B, N], mask: [A, 1, N]}]
  assumes: [*broadcast]
  examples: [{tensor: [1, 2], mask: [true, false], value: 9, y: [9, 2]}]

int_sum: &whole
  summary: Add up every element.
  formula: y = [sum of tensor]
  params: {tensor: *tensor}
  constraints: *ranked
  mixes: {last_axes: tensor}
  cases: {<<: *singles, data: [summable, wide, spike]}
  assumes: [*wraps]
  examples: [{tensor: [[0, 1, 2], [3, 4, 5]], y: [15]}]

int_prod:
  <<: *whole
  summary: Multiply every element.
  formula: y = [product of tensor]
  params: {tensor: &factors {type: tensor, dtypes: [integers], data: factors}}
  cases: {<<: *singles, data: []}
  corners: [{tensor: {shape: [2], data: bits}}]
  examples: [{tensor: [[2, 1], [-3, 4]], y: [-24]}]

int_mean:
  <<: *whole
  summary: The sum over the count, truncated toward zero.
  formula: y = [trunc(sum / count)]
  constraints: [{burn_tensors: tensor}, {has_elements: tensor}]
  cases: {<<: *singles, data: [ramp, negative, wide]}
  examples:
    - {tensor: [[2, 2, 2], [3, 4, 5]], y: [3]}
    - {tensor: [-1, -2], y: [-1]}

int_max:
  <<: *whole
  summary: The largest element.
  formula: y = [max of tensor]
  cases: {<<: *singles, data: &ranked_values [dip_and_peak, spike, negative, ties, specials]}
  assumes: []
  examples: [{tensor: [[-2, -1], [-3, -4]], y: [-1]}]

int_min:
  <<: *whole
  summary: The smallest element.
  formula: y = [min of tensor]
  cases: {<<: *singles, data: *ranked_values}
  assumes: []
  examples: [{tensor: [[2, 1], [3, 4]], y: [1]}]

int_any:
  <<: *whole
  summary: Whether any element is not zero.
  formula: y = [any(tensor != 0)]
  cases: {<<: *singles, data: &truths [one_nonzero, one_zero, wide]}
  assumes: []
  examples: [{tensor: [[0, 0], [0, -4]], y: {bool: [1]}}]

int_all:
  <<: *whole
  summary: Whether no element is zero.
  formula: y = [all(tensor != 0)]
  cases: {<<: *singles, data: *truths}
  corners: [{tensor: {shape: [N], data: high_bits}}]
  assumes: []
  examples: [{tensor: [[1, 2], [0, -4]], y: {bool: [0]}}]

int_sum_dim: &along
  summary: Add up along one axis, which stays with extent 1.
  formula: y = sum of tensor along dim
  params: {tensor: *tensor, dim: &dim {type: axis, of: tensor, at_least: 0}}
  constraints: *ranked
  mixes: {along: [tensor, dim]}
  cases: &axes
    shapes:
      - {tensor: [A, N], dim: 1}
      - {tensor: [N, A], dim: 0}
      - {tensor: [N], dim: 0}
      - {tensor: [A, N, B], dim: 1}
    data: [summable, wide, spike]
    dtypes: *checked
  assumes: [*wraps]
  examples:
    - {tensor: [[0, 1, 2], [3, 4, 5]], dim: 1, y: [[3], [12]]}
    - {tensor: [1], dim: -1, raises: dim must be at least 0}

int_prod_dim:
  <<: *along
  summary: Multiply along one axis, which stays with extent 1.
  formula: y = product of tensor along dim
  params: {tensor: *factors, dim: *dim}
  cases: {<<: *axes, data: []}
  corners: [{tensor: {shape: [N, 2], data: bits}, dim: 1}]
  examples: [{tensor: [[2, 1], [-3, 4]], dim: 0, y: [[-6, 4]]}]

int_mean_dim:
  <<: *along
  summary: The truncated mean along one axis, which stays with extent 1.
  formula: y = trunc(sum along dim / count)
  constraints: [{burn_tensors: tensor}, {has_elements: [tensor, dim]}]
  cases: {<<: *axes, data: [ramp, negative, wide]}
  examples: [{tensor: [[0, 1, 2], [3, 4, 5]], dim: 1, y: [[1], [4]]}]

int_any_dim:
  <<: *along
  summary: Whether any element along an axis is not zero.
  formula: y = any(tensor != 0) along dim
  cases: {<<: *axes, data: *truths}
  assumes: []
  examples: [{tensor: [[0, 0], [0, -4]], dim: 1, y: {bool: [[0], [1]]}}]

int_all_dim:
  <<: *along
  summary: Whether no element along an axis is zero.
  formula: y = all(tensor != 0) along dim
  cases: {<<: *axes, data: *truths}
  assumes: []
  examples: [{tensor: [[1, 2], [0, -4]], dim: 1, y: {bool: [[1], [0]]}}]

int_max_dim: &ranking
  <<: *along
  summary: The largest elements along one axis, which stays with extent 1.
  formula: y = max of tensor along dim
  cases: {<<: *axes, data: *ranked_values}
  assumes: []
  examples: [{tensor: [[1, 9], [3, 4]], dim: 0, y: [[3, 9]]}]

int_min_dim:
  <<: *ranking
  summary: The smallest elements along one axis, which stays with extent 1.
  formula: y = min of tensor along dim
  examples: [{tensor: [[1, 9], [3, 4]], dim: 0, y: [[1, 4]]}]

int_argmax:
  <<: *ranking
  summary: Where the largest elements are along one axis.
  formula: y = the least i with tensor[i] largest
  assumes: [&first "Ties go to the first, as on burn's ndarray backend."]
  examples:
    - {tensor: [[10, 11, 2], [3, 4, 5]], dim: 0, y: [[0, 0, 1]]}
    - {as: i32, tensor: [2, 4, 4], dim: 0, y: [1]}

int_argmin:
  <<: *ranking
  summary: Where the smallest elements are along one axis.
  formula: y = the least i with tensor[i] smallest
  assumes: [*first]
  examples: [{tensor: [[10, 11, 2], [3, 4, 5]], dim: 1, y: [[2], [0]]}]

int_max_dim_with_indices:
  <<: *ranking
  summary: The largest elements along one axis, and where they are.
  formula: values = int_max_dim, indices = int_argmax
  returns: &both [values, indices]
  assumes: [*first]
  examples: [{tensor: [[1, 9], [3, 4]], dim: 0, values: [[3, 9]], indices: [[1, 0]]}]

int_min_dim_with_indices:
  <<: *ranking
  summary: The smallest elements along one axis, and where they are.
  formula: values = int_min_dim, indices = int_argmin
  returns: *both
  assumes: [*first]
  examples: [{tensor: [[1, 9], [3, 4]], dim: 0, values: [[1, 4]], indices: [[0, 1]]}]

int_sort: &sorting
  <<: *ranking
  summary: Sort along one axis.
  formula: y = tensor in order
  params: {tensor: *tensor, dim: *dim, descending: {type: bool, default: false}}
  assumes: []
  examples: [{tensor: [2, 9, -1], dim: 0, descending: true, y: [9, 2, -1]}]

int_argsort:
  <<: *sorting
  summary: The positions that sort a tensor along one axis.
  formula: tensor[y[i]] is in order
  judge: {sorting: [tensor, dim]}
  assumes: [&unstable Equal elements may come in any order.]
  examples: [{tensor: [2, 9, -1], dim: 0, y: [2, 0, 1]}]

int_sort_with_indices:
  <<: *sorting
  summary: Sort along one axis, and say where each element was.
  formula: values[i] = tensor[indices[i]], in order
  returns: *both
  judge: {sorting: [tensor, dim]}
  assumes: [*unstable]
  examples: [{tensor: [2, 9, -1], dim: 0, values: [-1, 2, 9], indices: [2, 0, 1]}]

int_reshape: &moving
  summary: The same elements in another shape.
  formula: y = tensor, read and written in row-major order
  params: {tensor: *tensor, shape: *shape}
  constraints: [{burn_tensors: tensor}, {not_empty: shape}]
  maps: {reshape: [tensor, shape]}
  cases: &moves
    shapes: [{tensor: [A, N], shape: [N, A]}, {tensor: [A*N], shape: [A, 1, N]}, {tensor: [A, B, N], shape: [A*B*N]}]
    data: [bits]
    dtypes: *checked
  examples:
    - {tensor: [[1, 2, 3], [4, 5, 6]], shape: [3, 2], y: [[1, 2], [3, 4], [5, 6]]}
    - {tensor: [1, 2], shape: [-1], raises: shape must be at least 0}

int_expand:
  <<: *moving
  summary: Broadcast to a shape, with the last axes aligned.
  formula: y = tensor, repeated along new axes and those of extent 1
  maps: {broadcast_to: [tensor, shape]}
  cases:
    <<: *moves
    shapes: [{tensor: [1, N], shape: [A, N]}, {tensor: [A, 1], shape: [A, N]}, {tensor: [N], shape: [A, B, N]}]
  examples: [{tensor: [1, 2], shape: [2, 2], y: [[1, 2], [1, 2]]}]

int_transpose:
  <<: *moving
  summary: Swap the last two axes.
  formula: y[..., j, i] = tensor[..., i, j]
  params: {tensor: *tensor}
  constraints: [{rank_from: [tensor, 2]}]
  maps: {transpose: [tensor, -2, -1]}
  cases: {<<: *moves, shapes: [{tensor: [A, N]}, {tensor: [A, B, N]}]}
  examples: [{tensor: [[1, 2]], y: [[1], [2]]}]

int_swap_dims:
  <<: *moving
  summary: Swap two axes.
  formula: y = tensor with dim1 and dim2 exchanged
  params: {tensor: *tensor, dim1: *dim, dim2: *dim}
  constraints: *ranked
  maps: {transpose: [tensor, dim1, dim2]}
  cases:
    <<: *moves
    shapes:
      - {tensor: [A, N], dim1: 0, dim2: 1}
      - {tensor: [A, B, N], dim1: 2, dim2: 0}
      - {tensor: [A, B, N], dim1: 1, dim2: 1}
  examples: [{tensor: [[1, 2]], dim1: 1, dim2: 0, y: [[1], [2]]}]

int_permute:
  <<: *moving
  summary: Reorder the axes.
  formula: axis j of y is axis axes[j] of tensor
  params: &with_axes {tensor: *tensor, axes: {type: axes, of: tensor, as_listed: true, at_least: 0}}
  constraints: *ranked
  maps: {permute: [tensor, axes]}
  cases:
    <<: *moves
    shapes:
      - {tensor: [A, N], axes: [1, 0]}
      - {tensor: [A, B, N], axes: [2, 0, 1]}
      - {tensor: [A, B, N], axes: [1, 2, 0]}
      - {tensor: [N], axes: [0]}
  examples: [{tensor: [[[1, 2]]], axes: [2, 0, 1], y: [[[1]], [[2]]]}]

int_flip:
  <<: *moving
  summary: Reverse along some axes.
  formula: y[i] = tensor[n - 1 - i] on each of axes
  params: *with_axes
  constraints: *ranked
  maps: {flip: [tensor, axes]}
  cases:
    <<: *moves
    shapes:
      - {tensor: [A, N], axes: [1]}
      - {tensor: [N, A], axes: [0]}
      - {tensor: [A, B, N], axes: [2, 0]}
      - {tensor: [N], axes: []}
  examples:
    - {tensor: [[1, 2], [3, 4]], axes: [0], y: [[3, 4], [1, 2]]}
    - {tensor: [1], axes: [0, 0], raises: axes must not repeat}

int_repeat_dim:
  <<: *moving
  summary: Tile along one axis.
  formula: y = times copies of tensor, joined along dim
  params: {tensor: *tensor, dim: *dim, times: {type: int, at_least: 0}}
  constraints: *ranked
  maps: null
  cases:
    <<: *moves
    shapes: [{tensor: [A, N], dim: 1, times: t}, {tensor: [1, N], dim: 0, times: A}, {tensor: [A, B, N], dim: 1, times: 2}]
  examples: [{tensor: [1, 2], dim: 0, times: 2, y: [1, 2, 1, 2]}]

int_cat:
  summary: Join tensors along one axis.
  formula: y = the tensors, end to end along dim
  params: {tensors: {type: tensors, dtypes: [integers]}, dim: {type: axis, of: tensors, at_least: 0}}
  constraints: [{burn_tensors: tensors}]
  maps: {concat: [tensors, dim]}
  cases:
    <<: *moves
    shapes:
      - {tensors: [[A, N], [A, B]], dim: 1}
      - {tensors: [[A, N], [1, N], [B, N]], dim: 0}
      - {tensors: [[N]], dim: 0}
  examples: [{tensors: [[[1], [2]], [[3], [4]]], dim: 1, y: [[1, 3], [2, 4]]}]

int_chunk:
  <<: *moving
  summary: Cut along one axis into at most so many pieces.
  formula: each piece but the last has ceil(n / chunks) entries
  params: {tensor: *tensor, chunks: {type: int, at_least: 1}, dim: *dim}
  constraints: [{burn_tensors: tensor}, {has_elements: [tensor, dim]}]
  maps: {chunk: [tensor, chunks, dim]}
  returns: ["pieces[]"]
  cases:
    <<: *moves
    shapes: [{tensor: [A, N], chunks: c, dim: 1}, {tensor: [N, A], chunks: 6, dim: 0}, {tensor: [A, B, N], chunks: 8, dim: 1}]
  assumes: ["Sizes follow torch.chunk, as burn's tch backend does. burn 0.14's default overruns for 5 entries in 4 chunks."]
  examples:
    - {tensor: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10], chunks: 6, dim: 0, pieces: [[0, 1], [2, 3], [4, 5], [6, 7], [8, 9], [10]]}
    - {tensor: [0, 1, 2, 3, 4, 5], chunks: 7, dim: 0, pieces: [[0], [1], [2], [3], [4], [5]]}
    - {tensor: [0, 1, 2, 3, 4], chunks: 4, dim: 0, pieces: [[0, 1], [2, 3], [4]]}

int_narrow:
  <<: *moving
  summary: A run of entries along one axis.
  formula: y = tensor[start:start + length] along dim
  params: {tensor: *tensor, dim: *dim, start: {type: int, at_least: 0}, length: {type: int, at_least: 1}}
  constraints: *ranked
  maps: {narrow: [tensor, dim, start, length]}
  cases:
    <<: *moves
    shapes:
      - {tensor: [A, N+start+1], dim: 1, start: 2, length: N}
      - {tensor: [A+1, N], dim: 0, start: 1, length: A}
      - {tensor: [A, B+1, N], dim: 1, start: 0, length: B}
  assumes: [&unclamped "An empty or overlong run is refused, not clamped."]
  examples:
    - {tensor: [1, 2, 3], dim: 0, start: 1, length: 2, y: [2, 3]}
    - {tensor: [1, 2, 3], dim: 0, start: 1, length: 0, raises: length must be at least 1}

int_slice:
  <<: *moving
  summary: A block, given by a range for each leading axis.
  formula: y = tensor[start0:end0, start1:end1, ...]
  params: {tensor: *tensor, indices: *range}
  constraints: [{burn_tensors: tensor}, {are_ranges_in: [indices, tensor]}]
  maps: null
  cases:
    <<: *moves
    shapes:
      - {tensor: [A+1, N+3], indices: [[1, A+1], [2, N+2]]}
      - {tensor: [N+2, A], indices: [[1, N+1]]}
      - {tensor: [A, B+1, N], indices: [[0, A], [0, B]]}
  assumes: &slicing [*pair, *unclamped, "It also takes what float_slice does, under the name slices, but no case has a step."]
  examples:
    - {tensor: [1, 2, 3, 4], indices: [[0, 4, -2]], y: [4, 2]}
    - {tensor: [[1, 2, 3], [4, 5, 6]], indices: [[1, 2], [0, 2]], y: [[4, 5]]}
    - {tensor: [1, 2], indices: [[0, 3]], raises: indices must be}

int_slice_assign:
  <<: *moving
  summary: Replace a block.
  formula: y = tensor, then y[start0:end0, ...] = value
  params: {tensor: *tensor, indices: *range, value: *tensor}
  constraints: [{burn_tensors: [tensor, value]}, {are_ranges_in: [indices, tensor, value]}]
  maps: null
  cases:
    <<: *moves
    shapes:
      - {tensor: [A+1, N+3], indices: [[1, A+1], [2, N+2]], value: [A, N]}
      - {tensor: [N+2, A], indices: [[1, N+1]], value: [N, A]}
      - {tensor: [A, B+1, N], indices: [[0, A], [0, B]], value: [A, B, N]}
  assumes: *slicing
  examples: [{tensor: [1, 2, 3], indices: [[1, 3]], value: [8, 9], y: [1, 8, 9]}]

int_gather:
  summary: Pick elements along one axis.
  formula: y[i][j] = tensor[indices[i][j]][j] for dim 0
  params:
    dim: *dim
    tensor: *tensor
    indices: &indices {type: tensor, dtypes: [indices], promoted: false, indexes: tensor, along: dim}
  constraints: [{burn_tensors: tensor}, {equal_off_axis: [indices, tensor, dim]}]
  maps: {gather: [tensor, dim, indices]}
  mixes: {across: [dim, tensor, indices]}
  cases:
    <<: *moves
    shapes:
      - {dim: 1, tensor: [A, N], indices: [A, B]}
      - {dim: 0, tensor: [A, B], indices: [N, B]}
      - {dim: 1, tensor: [A, B, N], indices: [A, C, N]}
  assumes: [&off_axis "indices must have the shape of tensor on every other axis, and none may be negative."]
  examples:
    - {dim: 1, tensor: [[1, 2], [3, 4]], indices: [[0, 0], [1, 0]], y: [[1, 1], [4, 3]]}
    - {dim: 1, tensor: [[1, 2], [3, 4]], indices: [[0]], raises: indices must have the shape}

int_scatter:
  summary: Add elements into the positions that indices name along one axis.
  formula: y = tensor, then y[indices[i][j]][j] += value[i][j] for dim 0
  params: {dim: *dim, tensor: *tensor, indices: *indices, value: *tensor}
  constraints: [{burn_tensors: [tensor, value]}, {equal_off_axis: [indices, tensor, dim]}, {equal_off_axis: [value, indices]}]
  maps: {scatter_add: [tensor, dim, indices, value]}
  mixes: {across: [dim, value, indices]}
  cases:
    shapes:
      - {dim: 1, tensor: [A, B], indices: [A, N], value: [A, N]}
      - {dim: 0, tensor: [N, B], indices: [A, B], value: [A, B]}
      - {dim: 1, tensor: [A, B, N], indices: [A, C, N], value: [A, C, N]}
    data: &additions [wide, collisions]
    dtypes: *checked
  assumes: [*off_axis, *wraps]
  examples: [{dim: 0, tensor: [7, 8, 9], indices: [1, 1, 0], value: [5, 4, 3], y: [10, 17, 9]}]

int_select:
  summary: Pick whole slices along one axis.
  formula: y[i] = tensor[indices[i]] along dim
  params: {tensor: *tensor, dim: *dim, indices: *indices}
  constraints: [{burn_tensors: tensor}, {of_rank: [1, indices]}]
  maps: {index_select: [tensor, dim, indices]}
  cases:
    <<: *moves
    shapes:
      - {tensor: [A, N], dim: 0, indices: [B]}
      - {tensor: [A, B], dim: 1, indices: [N]}
      - {tensor: [A, N, B], dim: 1, indices: [C]}
  examples: [{tensor: [[1, 2], [3, 4]], dim: 0, indices: [1, 1], y: [[3, 4], [3, 4]]}]

int_select_assign:
  summary: Add whole slices into the positions that indices name. Despite its name it does not assign.
  formula: y = tensor, then y[indices[i]] += value[i] along dim
  params: {tensor: *tensor, dim: *dim, indices: *indices, value: *tensor}
  constraints: [{burn_tensors: [tensor, value]}, {of_rank: [1, indices]}]
  maps: {index_add: [tensor, dim, indices, value]}
  cases:
    shapes:
      - {tensor: [A, N], dim: 0, indices: [B], value: [B, N]}
      - {tensor: [A, B], dim: 1, indices: [N], value: [A, N]}
      - {tensor: [A, N, B], dim: 1, indices: [C], value: [A, C, B]}
    data: *additions
    dtypes: *checked
  assumes: [*wraps]
  examples: [{tensor: [7, 8, 9], dim: 0, indices: [1, 1, 0, 1, 2], value: [5, 4, 3, 2, 1], y: [10, 19, 10]}]
