add:
  summary: Add a scaled tensor or scalar, with an optional activation.
  formula: y = activation(x + alpha * other)
  params:
    x: {type: tensor, dtypes: [all]}
    other: {type: scalar_or_tensor, dtypes: [all]}
    alpha: &alpha {type: scalar, default: 1, tries: [3, -2, 0.3]}
    activation: &activation {type: enum, among: [activations], default: null}
  outputs: &promoted
    y: {shape: {broadcast: [x, other]}, dtype: {promote: [x, other]}}
  constraints: &scaled
    - no_higher_kind: alpha
    - only_for: [activation, floats]
  mixes: {nothing: []}
  aliases: [add_tensor]
  in_place: add_
  cases: &binary {shapes: [binary], data: [pointwise]}
  assumes:
    - &promotion Mixed dtypes promote as in PyTorch, and f16 with a complex operand gives complex64.
    - &fused The activation applies to the result, and is one of relu, gelu, gelu_tanh, silu, sigmoid and tanh.
  examples:
    - {x: [[1], [2]], other: [10, 20], y: [[11, 21], [12, 22]]}
    - {x: [1, -7], other: 2, alpha: 3, activation: relu, y: [7, 0]}
    - {x: [-0.0, -0.0, .inf], other: [-0.0, 0.0, -.inf], y: [-0.0, 0.0, .nan]}
    - {as: i8, x: [127], other: 1, y: [-128]}
    - {as: i64, x: [9007199254740992], other: 1, y: [9007199254740993]}
    - {as: bool, x: [true, false], other: [true, false], y: [true, false]}
    - {x: [1, 2, 3], other: [1, 2], raises: other must broadcast}

sub:
  summary: Subtract a scaled tensor or scalar, with an optional activation.
  formula: y = activation(x - alpha * other)
  params:
    x: {type: tensor, dtypes: [numbers]}
    other: {type: scalar_or_tensor, dtypes: [numbers]}
    alpha: *alpha
    activation: *activation
  outputs: *promoted
  constraints: *scaled
  mixes: {nothing: []}
  aliases: [sub_tensor]
  in_place: sub_
  cases: *binary
  assumes: [*promotion, *fused]
  examples:
    - {x: [5, 0.0, -0.0], other: [1, 0.0, 0.0], alpha: 2, y: [3, 0.0, -0.0]}
    - {as: u8, x: [0], other: [1], alpha: 1.0, y: [255]}
    - {as: i32, x: [1], other: [1], alpha: 0.5, raises: alpha cannot be 0.5}

mul:
  summary: Multiply by a tensor or scalar, with an optional activation.
  formula: y = activation(x * other)
  params:
    x: {type: tensor, dtypes: [all]}
    other: {type: scalar_or_tensor, dtypes: [all]}
    activation: *activation
  outputs: *promoted
  constraints:
    - only_for: [activation, floats]
  mixes: {nothing: []}
  aliases: [mul_tensor]
  in_place: mul_
  cases: *binary
  assumes: [*promotion, *fused]
  examples:
    - {x: [3, 0, -1], other: [2, .inf, 0], y: [6, .nan, -0.0]}
    - {as: complex64, x: [1+2j], other: [3-1j], y: [5+5j]}
    - {as: i32, x: [3], other: 0.5, y: {f32: [1.5]}}

div:
  summary: Divide by a tensor or scalar, optionally rounding the quotient to a whole number.
  formula: y = activation(rounding_mode(x / other))
  params:
    x: {type: tensor, dtypes: [all]}
    other: {type: scalar_or_tensor, dtypes: [all]}
    rounding_mode: {type: enum, among: [trunc, floor], default: null}
    activation: *activation
  outputs:
    y: {shape: {broadcast: [x, other]}, dtype: {inexact_unless: [rounding_mode, x, other]}}
  constraints:
    - only_for: [rounding_mode, reals]
    - only_for: [activation, floats]
  data_constraints: &divisor
    - no_integer_zero: other
  mixes: {nothing: []}
  aliases: [div_tensor]
  in_place: div_
  cases: *binary
  assumes:
    - *promotion
    - *fused
    - Without a rounding mode, integers divide as f32. With one they stay integers, and a zero divisor is an error.
  examples:
    - {x: [1, -1, 0], other: [4, 0, 0], y: [0.25, -.inf, .nan]}
    - {as: i32, x: [7], other: [2], y: {f32: [3.5]}}
    - {as: i32, x: [7, -7], other: 2, rounding_mode: trunc, y: [3, -3]}
    - {as: i8, x: [-7, -128], other: [2, -1], rounding_mode: floor, y: [-4, -128]}
    - {x: [1], other: [0.1], rounding_mode: floor, y: [9]}
    - {as: i32, x: [1], other: [0], rounding_mode: floor, raises: other must not be zero}

remainder:
  summary: The remainder of a floored division, which has the divisor's sign.
  formula: y = x - floor(x / other) * other
  params:
    x: {type: tensor, dtypes: [reals]}
    other: {type: scalar_or_tensor, dtypes: [reals]}
  outputs: *promoted
  data_constraints: *divisor
  mixes: {nothing: []}
  in_place: remainder_
  cases: *binary
  assumes:
    - *promotion
    - The result has the divisor's sign, as in PyTorch and Python.
  examples:
    - {x: [-3, 3, 1, -1], other: [2, -2, 0, .inf], y: [1, -1, .nan, .inf]}
    - {x: [1000], other: 0.1, y: [0.0999851003]}
    - {x: [1e30], other: [3e-10], y: [2.43175757e-10]}
    - {as: i8, x: [-7, -128], other: [3, -1], y: [2, 0]}

maximum:
  summary: The larger of two tensors, element by element.
  formula: y = max(x, other)
  params:
    x: {type: tensor, dtypes: [reals, bool]}
    other: {type: tensor, dtypes: [reals, bool]}
  outputs: *promoted
  mixes: {nothing: []}
  in_place: maximum_
  cases: *binary
  assumes:
    - *promotion
    - A NaN in either operand gives NaN.
  examples:
    - {x: [1, .nan, 3], other: [2, 0, .nan], y: [2, .nan, .nan]}
    - {as: u64, x: [18446744073709551615], other: [1], y: [18446744073709551615]}

exp:
  summary: The exponential function.
  formula: y = e^x
  params: &any_x
    x: {type: tensor, dtypes: [all]}
  outputs: &inexact
    y: {shape: {same_as: x}, dtype: {inexact: x}}
  mixes: {nothing: []}
  in_place: exp_
  cases: &unary {shapes: [unary], data: [pointwise]}
  assumes: [&as_f32 Integers and bool give f32.]
  examples:
    - {x: [0, 1, -.inf, 89], y: [1, 2.71828183, 0, .inf]}
    - {as: complex128, x: [1j], y: [0.54030230586813972+0.84147098480789651j]}

log:
  summary: The natural logarithm.
  formula: y = ln(x)
  params: *any_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: log_
  cases: *unary
  assumes: [*as_f32]
  examples:
    - {x: [1, 2, -0.0, -1], y: [0, 0.693147181, -.inf, .nan]}
    - {as: complex64, x: [-1+0j, -1-0j], y: [3.14159265j, -3.14159265j]}

tanh:
  summary: The hyperbolic tangent.
  formula: y = (e^x - e^-x) / (e^x + e^-x)
  params: *any_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: tanh_
  cases: *unary
  assumes: [*as_f32]
  examples:
    - {x: [-0.0, 1e-20, 0.5, 100, -.inf], y: [-0.0, 1e-20, 0.462117157, 1, -1]}

cast:
  summary: Convert to another dtype.
  formula: y = target(x)
  params:
    x: {type: tensor, dtypes: [all, narrow]}
    target: {type: dtype, among: [all, narrow]}
    force_copy: {type: bool, inert: It decides only whether the result may share memory., default: false}
  works_in: {first_of: x}
  outputs:
    y: {shape: {same_as: x}, dtype: {first_of: target}}
  mixes: {nothing: []}
  cases: {shapes: [unary], data: [near_ties, pointwise]}
  assumes:
    - A float target rounds once, to nearest with ties to even.
    - Overflow gives infinity, or the largest value in a type without one. f8e4m3 may give NaN, and f8e5m2 may saturate.
    - An integer target truncates a float and wraps an integer. NaN, or a float out of range, may give anything.
    - A real target keeps the real part, and bool tests for nonzero.
    - force_copy changes no value. Without it, a cast to the same dtype may return x itself.
  examples:
    - {x: [1.0625001, 1.0625, 1000], target: f8e4m3, y: {f8e4m3: [1.125, 1, 448]}}
    - {as: f64, x: [1.0004882812500002], target: f16, y: {f16: [1.0009765625]}}
    - {as: i64, x: [1157425104234217473], target: bf16, y: {bf16: [1161928703861587968]}}
    - {x: [2.9, -2.9], target: i32, y: {i32: [2, -2]}}
    - {as: i32, x: [257, -1], target: u8, y: {u8: [1, 255]}}
    - {x: [0.5, -0.0, .nan], target: bool, y: {bool: [true, false, true]}}
