# FloatTensorOps: making tensors, and working on each element.

float_empty: &created
  like: int_empty
  params: {shape, dtype: &dtype {type: dtype, among: [floats], default: f32}}
  cases: {dtypes: [floats]}
float_zeros: {<<: *created, like: int_zeros}
float_ones: {<<: *created, like: int_ones}
float_full:
  <<: *created
  like: int_full
  params: {shape, fill_value: {type: scalar, tries: [2.7, -0.0, 5, -.inf, .nan]}, dtype: *dtype}
  examples: [{shape: [2], fill_value: 1.5, y: [1.5, 1.5]}]

float_random:
  like: int_random
  function: float_random
  summary: Random numbers.
  params: {shape, distribution, low, high: {type: float, default: 1}, probability, mean, std, seed, dtype: *dtype}
  cases: {dtypes: [floats]}
  corners: []
  assumes: ["The fields of burn's Distribution are parameters here. default is uniform from 0 up to 1."]
  examples: [{shape: [2], distribution: normal, mean: 4.5, std: 0, y: [4.5, 4.5]}]

float_add: &binary
  like: int_add
  over: floats
  data_constraints: []
  cases: &pointwise {data: [pointwise]}
  assumes: [&broadcast "Ranks must be equal, and axes of extent 1 broadcast."]
float_sub: {<<: *binary, like: int_sub}
float_mul: {<<: *binary, like: int_mul}
float_div:
  <<: *binary
  like: int_div
  summary: Divide.
  formula: y = lhs / rhs
  maps: {div: [lhs, rhs]}
  examples: [{lhs: [1, -1], rhs: [4, 0], y: [0.25, -.inf]}]
float_remainder: {<<: *binary, like: int_remainder, summary: The remainder with the divisor's sign.}
float_atan2:
  like: float_div
  summary: The angle of the point (rhs, lhs).
  formula: y = atan2(lhs, rhs)
  maps: {atan2: [lhs, rhs]}
  examples: [{lhs: [1], rhs: [-1], y: [2.35619449]}]
float_powf:
  like: float_div
  summary: Raise to powers.
  formula: y = lhs ** rhs
  maps: {pow: [lhs, rhs]}
  cases: {data: [powers, halves, specials, near_one, positive, tiny, planted]}
  examples: [{lhs: [2, -2, -2], rhs: [0.5, 3, 0.5], y: [1.41421356, -8, .nan]}]
float_powi:
  like: float_powf
  summary: Raise to integer powers.
  params: {lhs, rhs: {type: tensor, dtypes: [integers], promoted: false, data: signed_exponents}}
  constraints: [{same_rank: [lhs, rhs]}]
  cases: &bases {data: [near_one, halves, specials, planted]}
  examples: [{lhs: [2, -2], rhs: {i64: [-1, 3]}, y: [0.5, -8]}]

float_add_scalar: &with_scalar
  like: int_add_scalar
  over: floats
  data_constraints: []
  cases: *pointwise
  assumes: []
  examples: [{lhs: [1, 2], rhs: 0.5, y: [1.5, 2.5]}]
float_sub_scalar: {<<: *with_scalar, like: int_sub_scalar, examples: [{lhs: [1, 2], rhs: 0.5, y: [0.5, 1.5]}]}
float_mul_scalar: {<<: *with_scalar, like: int_mul_scalar, examples: [{lhs: [1, 2], rhs: 0.5, y: [0.5, 1]}]}
float_div_scalar:
  like: float_add_scalar
  summary: Divide by a number.
  formula: y = lhs / rhs
  maps: {div: [lhs, rhs]}
  examples: [{lhs: [1, 2], rhs: 4, y: [0.25, 0.5]}]
float_remainder_scalar:
  <<: *with_scalar
  like: int_remainder_scalar
  summary: The remainder with the divisor's sign.
  examples: [{lhs: [-3, 3.5], rhs: 2, y: [1, 1.5]}]
float_powi_scalar:
  like: float_add_scalar
  summary: Raise to one integer power.
  formula: y = lhs ** rhs
  params: {lhs, rhs: {type: int, tries: [2, 3, 0, 1, -1, -3]}}
  constraints: [{burn_tensors: lhs}]
  maps: {pow: [lhs, rhs]}
  cases: *bases
  examples: [{lhs: [2, -4], rhs: -2, y: [0.25, 0.0625]}]
float_powi_scalar_impl: {like: float_powi_scalar}
float_powf_scalar:
  like: float_sqrt
  summary: Raise to one power.
  formula: y = tensor ** value
  params: {tensor, value: {type: scalar, tries: [2.2, 2, 3, -1, 0.5, -0.5, 0]}}
  constraints: [{burn_tensors: tensor}, {is_element: value}]
  maps: {pow: [tensor, value]}
  cases: {data: [positive, halves, specials, near_one, tiny, planted]}
  examples: [{tensor: [4, -2], value: 1.5, y: [8, .nan]}]
float_powf_scalar_impl: {like: float_powf_scalar}

float_equal: &comparison
  like: int_equal
  over: floats
  cases: {data: [neighbours, ties, specials, bits, wide, tiny, planted]}
float_not_equal: {<<: *comparison, like: int_not_equal}
float_greater: {<<: *comparison, like: int_greater, examples: [{lhs: [1, 3, .nan], rhs: [2], y: {bool: [0, 1, 0]}}]}
float_greater_equal: {<<: *comparison, like: int_greater_equal}
float_lower: {<<: *comparison, like: int_lower}
float_lower_equal: {<<: *comparison, like: int_lower_equal}

float_equal_elem: &against_scalar
  <<: *comparison
  like: int_equal_elem
  params: {lhs, rhs: {type: scalar, tries: [1, -2, 0, 0.1]}}
float_not_equal_elem: {<<: *against_scalar, like: int_not_equal_elem}
float_greater_elem: {<<: *against_scalar, like: int_greater_elem}
float_greater_equal_elem: {<<: *against_scalar, like: int_greater_equal_elem}
float_lower_elem: {<<: *against_scalar, like: int_lower_elem}
float_lower_equal_elem: {<<: *against_scalar, like: int_lower_equal_elem}

float_exp: &unary {params: {tensor}, over: floats, constraints: [{burn_tensors: tensor}], maps: {exp: tensor}}
float_log: {<<: *unary, maps: {log: tensor}}
float_log1p: {<<: *unary, maps: {log1p: tensor}}
float_sqrt: {<<: *unary, maps: {sqrt: tensor}}
float_recip: {<<: *unary, maps: {reciprocal: tensor}}
float_neg: {<<: *unary, maps: {neg: tensor}}
float_abs: {<<: *unary, maps: {abs: tensor}}
float_sign: {<<: *unary, maps: {sign: tensor}, assumes: ["NaN may give 0, as burn's default does, or NaN."]}
float_sin: {<<: *unary, maps: {sin: tensor}}
float_cos: {<<: *unary, maps: {cos: tensor}}
float_tan: {<<: *unary, maps: {tan: tensor}}
float_sinh: {<<: *unary, maps: {sinh: tensor}}
float_cosh: {<<: *unary, maps: {cosh: tensor}}
float_tanh: {<<: *unary, maps: {tanh: tensor}}
float_asin: {<<: *unary, maps: {asin: tensor}}
float_acos: {<<: *unary, maps: {acos: tensor}}
float_atan: {<<: *unary, maps: {atan: tensor}}
float_asinh: {<<: *unary, maps: {asinh: tensor}}
float_acosh: {<<: *unary, maps: {acosh: tensor}}
float_atanh: {<<: *unary, maps: {atanh: tensor}}
float_erf: {<<: *unary, maps: {erf: tensor}}
float_floor: {<<: *unary, maps: {floor: tensor}}
float_ceil: {<<: *unary, maps: {ceil: tensor}}
float_trunc: {<<: *unary, maps: {trunc: tensor}}
float_round:
  <<: *unary
  summary: Round to the nearest whole number, with ties to the even one.
  formula: y = round(tensor)
  from: {round: tensor}
  maps: {round: tensor}
float_is_nan: {<<: *unary, maps: {isnan: tensor}}
float_is_inf: {<<: *unary, maps: {isinf: tensor}}

float_cast:
  like: float_exp
  summary: Convert to another float type.
  formula: y = dtype(tensor)
  params: {tensor, dtype: {type: dtype, among: [floats]}}
  maps: {cast: [tensor, dtype]}
  cases: {data: [near_ties, pointwise]}
  examples: [{tensor: [2049, 1e5], dtype: f16, y: {f16: [2048, .inf]}}]

float_into_int:
  like: float_exp
  summary: Convert to integers, truncating toward zero.
  formula: y = trunc(tensor)
  params: {tensor, out_dtype: {type: dtype, among: [integers], default: i64, tries: [i32, i16]}}
  maps: {cast: [tensor, out_dtype]}
  cases: {data: [halves, whole, near_one, tiny]}
  assumes: ["NaN, or a number that the dtype cannot hold, may give anything."]
  examples: [{tensor: [2.9, -2.9], y: {i64: [2, -2]}}]

float_clamp_min: &bounded {like: int_clamp_min, over: floats, cases: *pointwise, assumes: [&nan NaN stays NaN.]}
float_clamp_max: {<<: *bounded, like: int_clamp_max}
float_clamp:
  <<: *bounded
  like: int_clamp
  params: {tensor, min: {type: scalar, tries: [-1, -0.1]}, max: {type: scalar, tries: [6, 0.3]}}
  assumes: [*nan, "Where min is above max the result is min, as burn's default gives. No case does this."]

float_mask_where:
  like: int_mask_where
  over: floats
  formula: y = value if mask else tensor
  params: {tensor, mask, value: {type: tensor, dtypes: [floats]}}
  constraints: [{burn_tensors: [tensor, value]}, {same_rank: [tensor, mask]}]
  maps: {where: [mask, value, tensor]}
  cases:
    shapes:
      - {tensor: [N], mask: [N], value: [N]}
      - {tensor: [A, N], mask: [A, N], value: [A, N]}
      - {tensor: [A, B, N], mask: [A, 1, N], value: [1, B, N]}
    data: [movement]
  examples: [{tensor: [1, 2], mask: [true, false], value: [7, 8], y: [7, 2]}]

float_mask_fill:
  like: int_mask_fill
  over: floats
  params: {tensor, mask, value: {type: scalar, tries: [0.1, 0, -.inf]}}
  cases: {data: [movement]}
