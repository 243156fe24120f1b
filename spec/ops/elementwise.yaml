# Arithmetic.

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
  params: &real_operands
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

fmod:
  summary: The remainder of a truncated division, which has the dividend's sign.
  formula: y = x - trunc(x / other) * other
  params: *real_operands
  outputs: *promoted
  data_constraints: *divisor
  mixes: {nothing: []}
  in_place: fmod_
  cases: *binary
  corners: [{x: [A, N], other: 0.50000095367431640625}, {x: [A, N], other: 0.49999904632568359375}]
  assumes: [*promotion]
  examples:
    - {x: [-3, 3, -4, 1, -1], other: [2, -2, 2, 0, .inf], y: [-1, 1, -0.0, .nan, -1]}
    - {x: [1e30], other: [3e-10], y: [2.43175757e-10]}
    - {as: i64, x: [-7, -9223372036854775808], other: [3, -1], y: [-1, 0]}
    - {as: i32, x: [1], other: 0, raises: other must not be zero}

mod:
  summary: The remainder of a division, with the divisor's sign or the dividend's.
  formula: y = x - mode(x / other) * other
  params:
    <<: *real_operands
    mode: {type: enum, among: [floor, trunc], default: floor}
  outputs: *promoted
  data_constraints: *divisor
  mixes: {nothing: []}
  in_place: mod_
  cases: *binary
  assumes:
    - *promotion
    - The modes are those of ONNX's Mod. floor, the default, is the op remainder, and trunc is fmod.
  examples:
    - {x: [-3, 3], other: [2, -2], y: [1, -1]}
    - {as: i32, x: [-3, 3], other: [2, -2], mode: trunc, y: [-1, 1]}

floor_divide:
  summary: Divide, and round the quotient down.
  formula: y = floor(x / other)
  params: *real_operands
  outputs: *promoted
  data_constraints: *divisor
  mixes: {nothing: []}
  in_place: floor_divide_
  cases: *binary
  assumes: [*promotion]
  examples:
    - {x: [7, -7, 1, 1], other: [2, 2, 0.1, 0], y: [3, -4, 9, .inf]}
    - {as: i64, x: [-9007199254740993], other: 2, y: [-4503599627370497]}

pow:
  summary: Raise to a power.
  formula: y = x^exponent
  params:
    x: {type: tensor, dtypes: [numbers]}
    exponent: {type: scalar_or_tensor, dtypes: [numbers], tries: [2, 3, -1, 0.5, -0.5, 2.2]}
  outputs:
    y: {shape: {broadcast: [x, exponent]}, dtype: {promote: [x, exponent]}}
  constraints:
    - no_negative_integer_scalar: exponent
    - scalars_fit: exponent
  mixes: {nothing: []}
  in_place: pow_
  cases:
    shapes:
      - {x: [N], exponent: [N]}
      - {x: [A, N], exponent: [N]}
      - {x: [A, 1], exponent: [1, N]}
      - {x: [N], exponent: [A, N]}
      - {x: [A, B, C, N], exponent: [B, 1, 1]}
      - {x: [N], exponent: []}
      - {x: [], exponent: [N]}
      - {x: [], exponent: []}
    data: [powers, halves, specials, bits, near_one, positive, tiny, planted]
  assumes:
    - *promotion
    - Special values are C99's, so 0^0 is 1, and a negative base gives NaN unless the exponent is whole.
    - With one exponent of ±0.5 for all elements, -0 and -inf may give what sqrt and rsqrt do, as in PyTorch and NumPy.
    - Integers wrap. A negative integer power is 0 unless the base is ±1, and as a scalar it is an error.
    - A complex power is exp(exponent * log(x)), with the principal logarithm.
  examples:
    - {x: [2, -2, -2, 0, .nan, -0.0], exponent: [0.5, 3, 0.5, 0, 0, -1], y: [1.41421356, -8, .nan, 1, 1, -.inf]}
    - {as: i64, x: [3, 2, -1, 2], exponent: [39, 64, -3, -1], y: [4052555153018976267, 0, -1, 0]}
    - {as: complex64, x: [-1.2+0.1j], exponent: 2.2, y: [1.35806565+0.648345996j]}
    - {as: i32, x: [2], exponent: -1, raises: exponent must not be negative}

square:
  summary: Multiply each element by itself.
  formula: y = x * x
  params: &number_x
    x: {type: tensor, dtypes: [numbers]}
  outputs: &like_x
    y: {shape: {same_as: x}, dtype: {first_of: x}}
  mixes: {nothing: []}
  in_place: square_
  cases: &unary {shapes: [unary], data: [pointwise]}
  examples:
    - {x: [-3, 1e20], y: [9, .inf]}
    - {as: i8, x: [12], y: [-112]}
    - {as: complex64, x: [1+2j], y: [-3+4j]}

reciprocal:
  summary: One over each element.
  formula: y = 1 / x
  params: &any_x
    x: {type: tensor, dtypes: [all]}
  outputs: &inexact
    y: {shape: {same_as: x}, dtype: {inexact: x}}
  mixes: {nothing: []}
  in_place: reciprocal_
  cases: *unary
  assumes: [&as_f32 Integers and bool give f32.]
  examples:
    - {x: [4, -0.0, .inf], y: [0.25, -.inf, 0]}
    - {as: i32, x: [2], y: {f32: [0.5]}}

# Extremes and bounds.

maximum:
  summary: The larger of two tensors, element by element.
  formula: y = max(x, other)
  params: &ordered_tensors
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

minimum:
  summary: The smaller of two tensors, element by element.
  formula: y = min(x, other)
  params: *ordered_tensors
  outputs: *promoted
  mixes: {nothing: []}
  in_place: minimum_
  cases: *binary
  assumes:
    - *promotion
    - A NaN in either operand gives NaN.
  examples:
    - {x: [1, .nan, 3], other: [2, 0, .nan], y: [1, .nan, .nan]}
    - {as: i8, x: [-128], other: [1], y: [-128]}

fmax:
  summary: The larger of two tensors, element by element, skipping NaN.
  formula: y = max(x, other), or the one that is not NaN
  params: *ordered_tensors
  outputs: *promoted
  mixes: {nothing: []}
  cases: *binary
  assumes: [*promotion]
  examples:
    - {x: [1, .nan, 3, .nan], other: [2, 0, .nan, .nan], y: [2, 0, 3, .nan]}

fmin:
  summary: The smaller of two tensors, element by element, skipping NaN.
  formula: y = min(x, other), or the one that is not NaN
  params: *ordered_tensors
  outputs: *promoted
  mixes: {nothing: []}
  cases: *binary
  assumes: [*promotion]
  examples:
    - {x: [1, .nan, 3, .nan], other: [2, 0, .nan, .nan], y: [1, 0, 3, .nan]}

clamp:
  summary: Limit each element to a range.
  formula: y = minimum(maximum(x, min), max)
  params:
    x: {type: tensor, dtypes: [reals]}
    min: {type: scalar_or_tensor, dtypes: [reals], default: null, tries: [0, -0.1]}
    max: {type: scalar_or_tensor, dtypes: [reals], default: null, tries: [6, 0.3]}
  outputs:
    y: {shape: {broadcast: [x, min, max]}, dtype: {promote: [x, min, max]}}
  constraints:
    - either_given: [min, max]
    - scalars_fit: [min, max]
  mixes: {nothing: []}
  in_place: clamp_
  cases:
    shapes:
      - {x: [N], min: [N], max: [N]}
      - {x: [A, N], min: -1, max: 2}
      - {x: [N], min: 1, max: 50}
      - {x: [A, N], min: [N], max: [A, 1]}
      - {x: [A, B, N], min: [B, 1]}
      - {x: [N], max: [A, N]}
      - {x: [N], min: [], max: []}
      - {x: [], min: [], max: []}
    data: [pointwise]
  assumes:
    - *promotion
    - A NaN in x or in a bound gives NaN. Where min is above max, the result is max.
    - &fits A scalar that an integer dtype cannot hold is an error, but a negative one wraps into an unsigned dtype.
  examples:
    - {x: [-3, 0.5, 3, .nan], min: 0, max: 1, y: [0, 0.5, 1, .nan]}
    - {as: i32, x: [0, 9], min: [5, 1], max: 3, y: [3, 3]}
    - {x: [1], raises: min or max must be given}
    - {as: u8, x: [1], max: 300, raises: max must fit in u8}

clamp_min:
  summary: Raise each element to at least a bound.
  formula: y = maximum(x, min)
  params:
    x: {type: tensor, dtypes: [reals, bool]}
    min: {type: scalar_or_tensor, dtypes: [reals, bool]}
  outputs:
    y: {shape: {broadcast: [x, min]}, dtype: {promote: [x, min]}}
  constraints:
    - scalars_fit: min
  mixes: {nothing: []}
  in_place: clamp_min_
  cases:
    shapes:
      - {x: [N], min: [N]}
      - {x: [A, N], min: [N]}
      - {x: [A, 1], min: [1, N]}
      - {x: [A, B, C, N], min: [B, 1, 1]}
      - {x: [N], min: []}
      - {x: [], min: []}
    data: [pointwise]
  assumes:
    - *promotion
    - *fits
  examples:
    - {x: [-3, 3, .nan], min: 0, y: [0, 3, .nan]}
    - {as: bool, x: [false, false, true], min: [false, true, false], y: [false, true, true]}

clamp_max:
  summary: Lower each element to at most a bound.
  formula: y = minimum(x, max)
  params:
    x: {type: tensor, dtypes: [reals, bool]}
    max: {type: scalar_or_tensor, dtypes: [reals, bool]}
  outputs:
    y: {shape: {broadcast: [x, max]}, dtype: {promote: [x, max]}}
  constraints:
    - scalars_fit: max
  mixes: {nothing: []}
  in_place: clamp_max_
  cases:
    shapes:
      - {x: [N], max: [N]}
      - {x: [A, N], max: [N]}
      - {x: [A, 1], max: [1, N]}
      - {x: [A, B, C, N], max: [B, 1, 1]}
      - {x: [N], max: []}
      - {x: [], max: []}
    data: [pointwise]
  assumes:
    - *promotion
    - *fits
  examples:
    - {x: [-3, 3, .nan], max: 0, y: [-3, 0, .nan]}
    - {as: bool, x: [false, true, true], max: [true, false, true], y: [false, false, true]}

nan_to_num:
  summary: Replace NaN and the infinities by numbers.
  formula: y = nan where x is NaN, posinf where it is +inf, neginf where it is -inf, and otherwise x
  params:
    x: {type: tensor, dtypes: [all]}
    nan: {type: scalar, default: null, tries: [-0.1]}
    posinf: {type: scalar, default: null, tries: [1000]}
    neginf: {type: scalar, default: null, tries: [0]}
  outputs: *like_x
  constraints:
    - real_scalars: [nan, posinf, neginf]
  mixes: {nothing: []}
  in_place: nan_to_num_
  cases:
    shapes:
      - unary
      - {x: {shape: [A, N], data: specials}, nan: 5, posinf: 6, neginf: -7}
    data: [specials, bits, planted]
  corners:
    - {x: {shape: [N], data: specials}, nan: .nan, posinf: .inf, neginf: -.inf}
    - {x: {shape: [N], data: specials}, nan: -0.1, posinf: 0.7}
  assumes:
    - By default NaN becomes 0, and an infinity the finite value of its sign that is furthest from 0.
    - The parts of a complex number are replaced separately.
  examples:
    - {as: f16, x: [.nan, .inf, -.inf, -0.0], y: [0, 65504, -65504, -0.0]}
    - {x: [.nan, .inf, -.inf, 4], nan: 1, posinf: 2, neginf: 3, y: [1, 2, 3, 4]}

# Signs and parts.

neg:
  summary: Change the sign.
  formula: y = -x
  params: *number_x
  outputs: *like_x
  mixes: {nothing: []}
  in_place: neg_
  cases: *unary
  examples:
    - {x: [1, 0.0, -0.0], y: [-1, -0.0, 0.0]}
    - {as: u8, x: [1], y: [255]}

abs:
  summary: The absolute value, or the modulus of a complex number.
  formula: y = |x|
  params: *number_x
  outputs: &real_part
    y: {shape: {same_as: x}, dtype: {real_of: x}}
  works_in: {first_of: x}
  constraints:
    - real_if_in_place: x
  mixes: {nothing: []}
  in_place: abs_
  cases: *unary
  assumes:
    - The most negative integer wraps to itself.
    - A complex tensor gives a real one, and is refused in place.
  examples:
    - {x: [-2, -0.0, -.inf], y: [2, 0.0, .inf]}
    - {as: i8, x: [-3, -128], y: [3, -128]}
    - {as: complex64, x: [3-4j, 3e30+4e30j], y: {f32: [5, 5e30]}}

sign:
  summary: The sign, as -1, 0 or 1.
  formula: y = (x > 0) - (x < 0)
  params: &ordered_x
    x: {type: tensor, dtypes: [reals, bool]}
  outputs: *like_x
  mixes: {nothing: []}
  in_place: sign_
  cases: *unary
  assumes:
    - &sign_of_nan NaN gives 0, as in PyTorch. A kernel may give NaN instead, as NumPy does.
  examples:
    - {x: [-2, 0, 0.5, .inf, .nan], y: [-1, 0, 1, 1, 0]}
    - {as: u8, x: [0, 200], y: [0, 1]}

sgn:
  summary: The sign, or for a complex number the point of the unit circle in its direction.
  formula: y = x / |x|, and 0 at 0
  params: *any_x
  outputs: *like_x
  mixes: {nothing: []}
  in_place: sgn_
  cases: *unary
  assumes: [*sign_of_nan]
  examples:
    - {x: [-2, 0], y: [-1, 0]}
    - {as: complex64, x: [3-4j, 0j], y: [0.6-0.8j, 0j]}

copysign:
  summary: The magnitude of x with the sign of another tensor or scalar.
  formula: y = |x| with the sign bit of other
  params: &ordered_operands
    x: {type: tensor, dtypes: [reals, bool]}
    other: {type: scalar_or_tensor, dtypes: [reals, bool]}
  outputs: &inexact_pair
    y: {shape: {broadcast: [x, other]}, dtype: {inexact: [x, other]}}
  mixes: {nothing: []}
  in_place: copysign_
  cases: *binary
  assumes:
    - *promotion
    - *as_f32
    - Where other is NaN a kernel may take either sign, since conversions need not keep that of a NaN.
  examples:
    - {x: [1, -2, 0.0], other: [-0.0, 0.0, -5], y: [-1, 2, -0.0]}
    - {as: i32, x: [3], other: -1, y: {f32: [-3]}}

conj:
  summary: The complex conjugate. Other dtypes stay as they are.
  formula: y = real(x) - i * imag(x)
  params: *any_x
  outputs: *like_x
  mixes: {nothing: []}
  cases: &movement {shapes: [unary], data: [movement]}
  examples:
    - {as: complex64, x: [1+2j], y: [1-2j]}
    - {x: [-1], y: [-1]}

real:
  summary: The real part. A tensor that is not complex stays as it is.
  formula: y = Re(x)
  params: *any_x
  outputs: *real_part
  works_in: {first_of: x}
  mixes: {nothing: []}
  cases: *movement
  examples:
    - {as: complex64, x: [1+2j], y: {f32: [1]}}

imag:
  summary: The imaginary part of a complex tensor.
  formula: y = Im(x)
  params:
    x: {type: tensor, dtypes: [complexes]}
  outputs: *real_part
  works_in: {first_of: x}
  mixes: {nothing: []}
  cases: *movement
  examples:
    - {as: complex64, x: [1+2j], y: {f32: [2]}}
    - {as: f32, x: [1], raises: x must have one of the dtypes}

complex:
  summary: Make a complex tensor from its real and imaginary parts.
  formula: y = x + i * imag
  params:
    x: {type: tensor, dtypes: [f32, f64]}
    imag: {type: tensor, dtypes: [f32, f64]}
  outputs:
    y: {shape: {broadcast: [x, imag]}, dtype: {complex_of: x}}
  works_in: {first_of: x}
  constraints:
    - same_dtype: [x, imag]
  mixes: {nothing: []}
  cases:
    shapes:
      - {x: [N], imag: [N]}
      - {x: [A, N], imag: [N]}
      - {x: [A, 1], imag: [B, 1, N]}
      - {x: [], imag: []}
    data: [movement]
  examples:
    - {x: [1, 3], imag: [2], y: {complex64: [1+2j, 3+2j]}}
    - {x: [1], imag: {f64: [2]}, raises: imag must have the dtype of x}

frexp:
  summary: Split into a mantissa and a power of two.
  formula: x = mantissa * 2^exponent, with 0.5 <= |mantissa| < 1
  params: &float_x
    x: {type: tensor, dtypes: [floats]}
  outputs:
    mantissa: {shape: {same_as: x}, dtype: {first_of: x}}
    exponent: {shape: {same_as: x}, dtype: {fixed: i32}}
  mixes: {nothing: []}
  cases: *unary
  assumes:
    - Zeros, infinities and NaN are their own mantissa, with the exponent 0. Subnormals are split exactly too.
  examples:
    - {x: [8, -0.75, -0.0, .inf, 1.4e-45], mantissa: [0.5, -0.75, -0.0, .inf, 0.5], exponent: [4, 0, 0, 0, -148]}

# Rounding.

floor:
  summary: Round down to a whole number.
  formula: y = the greatest whole number that is at most x
  params: &real_x
    x: {type: tensor, dtypes: [reals]}
  outputs: *like_x
  mixes: {nothing: []}
  in_place: floor_
  cases: &rounding {shapes: [unary], data: [near_whole, pointwise]}
  examples:
    - {x: [1.5, -1.5, -0.0], y: [1, -2, -0.0]}
    - {as: i64, x: [9007199254740993], y: [9007199254740993]}

ceil:
  summary: Round up to a whole number.
  formula: y = the least whole number that is at least x
  params: *real_x
  outputs: *like_x
  mixes: {nothing: []}
  in_place: ceil_
  cases: *rounding
  examples:
    - {x: [1.5, -1.5, -0.5], y: [2, -1, -0.0]}

trunc:
  summary: Round towards zero.
  formula: y = sign(x) * floor(|x|)
  params: *real_x
  outputs: *like_x
  mixes: {nothing: []}
  in_place: trunc_
  cases: *rounding
  examples:
    - {x: [1.5, -1.5, -0.5, 1e30], y: [1, -1, -0.0, 1e30]}

round:
  summary: Round to the nearest whole number, or to some decimal places, with ties to even.
  formula: y = round(x * 10^decimals) / 10^decimals
  params:
    <<: *real_x
    decimals: {type: int, default: 0, at_least: -308, tries: [2, -1]}
  outputs: *like_x
  constraints:
    - only_for: [decimals, floats]
    - no_more_than: [decimals, 308]
  mixes: {nothing: []}
  in_place: round_
  cases: *rounding
  assumes:
    - Integers stay as they are, and take no decimals.
    - With decimals, a kernel may round the scaled value first, and so go either way at a tie.
  examples:
    - {x: [0.5, 1.5, 2.5, -0.5, 0.49999997, 8388609], y: [0, 2, 2, -0.0, 0, 8388609]}
    - {x: [3.14159, 0.125], decimals: 2, y: [3.14, 0.12]}
    - {x: [1250, 1351], decimals: -2, y: [1200, 1400]}
    - {x: [1], decimals: 400, raises: decimals must be at most 308}

frac:
  summary: The fractional part, which has the sign of x.
  formula: y = x - trunc(x)
  params: *float_x
  outputs: *like_x
  mixes: {nothing: []}
  in_place: frac_
  cases: *rounding
  examples:
    - {x: [2.75, -2.75, 3, .inf], y: [0.75, -0.75, 0, .nan]}

# Exponentials, logarithms and roots.

exp:
  summary: The exponential function.
  formula: y = e^x
  params: *any_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: exp_
  cases: *unary
  assumes: [*as_f32]
  examples:
    - {x: [0, 1, -.inf, 89], y: [1, 2.71828183, 0, .inf]}
    - {as: complex128, x: [1j], y: [0.54030230586813972+0.84147098480789651j]}

exp2:
  summary: Two to the power of each element.
  formula: y = 2^x
  params: *any_x
  outputs: *inexact
  mixes: {nothing: []}
  cases: *unary
  assumes: [*as_f32]
  examples:
    - {x: [3, -1, 0.5, 128], y: [8, 0.5, 1.41421356, .inf]}

expm1:
  summary: The exponential function less one, which stays accurate near zero.
  formula: y = e^x - 1
  params: *any_x
  outputs: *inexact
  mixes: {nothing: []}
  cases: *unary
  assumes: [*as_f32]
  examples:
    - {x: [1e-10, 1, -0.0, -.inf], y: [1e-10, 1.71828183, -0.0, -1]}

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

log2:
  summary: The logarithm to base 2.
  formula: y = ln(x) / ln(2)
  params: *any_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: log2_
  cases: *unary
  assumes: [*as_f32]
  examples:
    - {x: [8, 3, 0, -1], y: [3, 1.5849625, -.inf, .nan]}

log10:
  summary: The logarithm to base 10.
  formula: y = ln(x) / ln(10)
  params: *any_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: log10_
  cases: *unary
  assumes: [*as_f32]
  examples:
    - {x: [1000, 2, 0, -1], y: [3, 0.301029996, -.inf, .nan]}

log1p:
  summary: The logarithm of one more than each element, which stays accurate near zero.
  formula: y = ln(1 + x)
  params: *any_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: log1p_
  cases: &within_one {shapes: [unary], data: [within_one, pointwise]}
  assumes: [*as_f32]
  examples:
    - {x: [1e-10, 1, -0.0, -1, -2], y: [1e-10, 0.693147181, -0.0, -.inf, .nan]}
    - {as: complex64, x: [1e-20+1e-20j, -2-0j], y: [1e-20+1e-20j, -3.14159265j]}

sqrt:
  summary: The square root.
  formula: y = x^(1/2)
  params: *any_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: sqrt_
  cases: *unary
  assumes: [*as_f32]
  examples:
    - {x: [4, 2, -0.0, -1], y: [2, 1.41421356, -0.0, .nan]}
    - {as: complex64, x: [-4+0j, -4-0j], y: [2j, -2j]}

rsqrt:
  summary: One over the square root.
  formula: y = x^(-1/2)
  params: *any_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: rsqrt_
  cases: *unary
  assumes: [*as_f32]
  examples:
    - {x: [4, 0.0, -0.0, .inf, -1], y: [0.5, .inf, -.inf, 0, .nan]}

hypot:
  summary: The length of the hypotenuse, without overflow in the squares.
  formula: y = sqrt(x^2 + other^2)
  params: &float_tensors
    x: {type: tensor, dtypes: [floats]}
    other: {type: tensor, dtypes: [floats]}
  outputs: *promoted
  mixes: {nothing: []}
  in_place: hypot_
  cases: *binary
  assumes: [*promotion]
  examples:
    - {x: [3, 3e30, .inf], other: [-4, 4e30, .nan], y: [5, 5e30, .inf]}

logaddexp:
  summary: The logarithm of a sum of two exponentials, without overflow.
  formula: y = ln(e^x + e^other)
  params: *float_tensors
  outputs: *promoted
  mixes: {nothing: []}
  cases: *binary
  assumes: [*promotion]
  examples:
    - {x: [1000, 0, -.inf, .inf], other: [1000, -30, -.inf, .inf], y: [1000.69315, 9.35762297e-14, -.inf, .inf]}

logaddexp2:
  summary: The logarithm to base 2 of a sum of two powers of 2, without overflow.
  formula: y = log2(2^x + 2^other)
  params: *float_tensors
  outputs: *promoted
  mixes: {nothing: []}
  cases: *binary
  assumes: [*promotion]
  examples:
    - {x: [1000, 3, -.inf], other: [1000, -.inf, -.inf], y: [1001, 3, -.inf]}

xlogy:
  summary: Multiply by a logarithm, with 0 wherever x is 0.
  formula: y = x * ln(other), and 0 where x is 0 unless other is NaN
  params: *ordered_operands
  outputs: *inexact_pair
  mixes: {nothing: []}
  in_place: xlogy_
  cases: *binary
  assumes:
    - *promotion
    - *as_f32
  examples:
    - {x: [2, 0, 0, 0], other: [2, 0, -1, .nan], y: [1.38629436, 0, 0, .nan]}

xlog1py:
  summary: Multiply by the logarithm of one more than another, with 0 wherever x is 0.
  formula: y = x * ln(1 + other), and 0 where x is 0 unless other is NaN
  params: *ordered_operands
  outputs: *inexact_pair
  mixes: {nothing: []}
  cases: *binary
  assumes:
    - *promotion
    - *as_f32
  examples:
    - {x: [2, 0, 0], other: [1e-10, -1, .nan], y: [2e-10, 0, .nan]}

logit:
  summary: The inverse of the sigmoid.
  formula: y = ln(z / (1 - z)), where z = clamp(x, eps, 1 - eps)
  params:
    <<: *ordered_x
    eps: {type: float, default: null, at_least: 0, tries: [1e-6, 0.25]}
  outputs: *inexact
  constraints:
    - no_more_than: [eps, 0.5]
  mixes: {nothing: []}
  in_place: logit_
  cases: *within_one
  assumes:
    - *as_f32
    - Without eps nothing is clamped, and x outside [0, 1] gives NaN.
  examples:
    - {x: [0.5, 0.75, 0, 1, 2], y: [0, 1.09861229, -.inf, .inf, .nan]}
    - {x: [-1, 1], eps: 0.25, y: [-1.09861229, 1.09861229]}
    - {x: [1], eps: 0.75, raises: eps must be at most 0.5}

# Circular and hyperbolic functions.

sin:
  summary: The sine.
  formula: y = sin(x)
  params: *any_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: sin_
  cases: &circular {shapes: [unary], data: [quarter_turns, pointwise]}
  assumes: [*as_f32]
  examples:
    - {x: [-0.0, 1, 1e10, .inf], y: [-0.0, 0.841470985, -0.487506025, .nan]}

cos:
  summary: The cosine.
  formula: y = cos(x)
  params: *any_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: cos_
  cases: *circular
  assumes: [*as_f32]
  examples:
    - {x: [0, 1.57079637, 15962], y: [1, -4.371139e-8, -0.908015901]}

tan:
  summary: The tangent.
  formula: y = sin(x) / cos(x)
  params: *any_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: tan_
  cases: *circular
  assumes: [*as_f32]
  examples:
    - {x: [-0.0, 1, 1.57079637], y: [-0.0, 1.55740772, -22877332.4]}

sinc:
  summary: The normalised sinc function.
  formula: y = sin(pi * x) / (pi * x), and 1 at 0
  params: *any_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: sinc_
  cases: *unary
  assumes: [*as_f32]
  examples:
    - {x: [0, 0.5, 3, .inf], y: [1, 0.636619772, 0, .nan]}

asin:
  summary: The inverse sine, in [-pi/2, pi/2].
  formula: sin(y) = x
  params: *any_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: asin_
  cases: *within_one
  assumes:
    - *as_f32
    - &cuts Complex branch cuts are C99's, and on a cut the sign of a zero part picks the side.
  examples:
    - {x: [-0.0, 0.5, 1, 2], y: [-0.0, 0.523598776, 1.57079633, .nan]}
    - {as: complex64, x: [2+0j, 2-0j], y: [1.57079633+1.3169579j, 1.57079633-1.3169579j]}

acos:
  summary: The inverse cosine, in [0, pi].
  formula: cos(y) = x
  params: *any_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: acos_
  cases: *within_one
  assumes:
    - *as_f32
    - *cuts
  examples:
    - {x: [1, 0.5, -1, 2], y: [0, 1.04719755, 3.14159265, .nan]}
    - {as: complex64, x: [-2+0j, -2-0j], y: [3.14159265-1.3169579j, 3.14159265+1.3169579j]}

atan:
  summary: The inverse tangent, in [-pi/2, pi/2].
  formula: tan(y) = x
  params: *any_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: atan_
  cases: *unary
  assumes:
    - *as_f32
    - *cuts
  examples:
    - {x: [-0.0, 1, .inf], y: [-0.0, 0.785398163, 1.57079633]}
    - {as: complex64, x: [0+2j, -0+2j], y: [1.57079633+0.549306144j, -1.57079633+0.549306144j]}

atan2:
  summary: The angle of the point (other, x), in [-pi, pi].
  formula: y = atan(x / other), in the quadrant that their signs give
  params: *ordered_tensors
  outputs: *inexact_pair
  mixes: {nothing: []}
  in_place: atan2_
  cases: *binary
  assumes:
    - *promotion
    - *as_f32
  examples:
    - {x: [1, 0.0, -0.0, -0.0, .inf], other: [-1, -0.0, -1, 1, .inf], y: [2.35619449, 3.14159265, -3.14159265, -0.0, 0.785398163]}

sinh:
  summary: The hyperbolic sine.
  formula: y = (e^x - e^-x) / 2
  params: *any_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: sinh_
  cases: *unary
  assumes: [*as_f32]
  examples:
    - {x: [-0.0, 1e-10, 89, -90], y: [-0.0, 1e-10, 2.24480641e+38, -.inf]}

cosh:
  summary: The hyperbolic cosine.
  formula: y = (e^x + e^-x) / 2
  params: *any_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: cosh_
  cases: *unary
  assumes: [*as_f32]
  examples:
    - {x: [0, 1, -89], y: [1, 1.54308063, 2.24480641e+38]}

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

asinh:
  summary: The inverse hyperbolic sine.
  formula: y = ln(x + sqrt(x^2 + 1))
  params: *any_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: asinh_
  cases: *unary
  assumes:
    - *as_f32
    - *cuts
  examples:
    - {x: [-0.0, 1e-10, -1e30], y: [-0.0, 1e-10, -69.7707]}

acosh:
  summary: The inverse hyperbolic cosine.
  formula: y = ln(x + sqrt(x^2 - 1))
  params: *any_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: acosh_
  cases: *unary
  assumes:
    - *as_f32
    - *cuts
  examples:
    - {x: [1, 2, 1e30, 0], y: [0, 1.3169579, 69.7707, .nan]}

atanh:
  summary: The inverse hyperbolic tangent.
  formula: y = ln((1 + x) / (1 - x)) / 2
  params: *any_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: atanh_
  cases: *within_one
  assumes:
    - *as_f32
    - *cuts
  examples:
    - {x: [1e-10, 0.5, -1, 2], y: [1e-10, 0.549306144, -.inf, .nan]}

deg2rad:
  summary: Convert degrees to radians.
  formula: y = x * pi / 180
  params: *ordered_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: deg2rad_
  cases: *unary
  assumes: [*as_f32]
  examples:
    - {x: [180, -0.0], y: [3.14159265, -0.0]}

rad2deg:
  summary: Convert radians to degrees.
  formula: y = x * 180 / pi
  params: *ordered_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: rad2deg_
  cases: *unary
  assumes: [*as_f32]
  examples:
    - {x: [1, -0.0], y: [57.2957795, -0.0]}

# The error function.

erf:
  summary: The error function.
  formula: y = 2 / sqrt(pi) * integral of e^(-t^2) from 0 to x
  params: *ordered_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: erf_
  cases: *unary
  assumes: [*as_f32]
  examples:
    - {x: [-0.0, 1, -.inf], y: [-0.0, 0.842700793, -1]}

erfc:
  summary: The complementary error function, which keeps the tail that 1 - erf loses.
  formula: y = 1 - erf(x)
  params: *ordered_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: erfc_
  cases: *unary
  assumes: [*as_f32]
  examples:
    - {x: [0, 9, -.inf], y: [1, 4.13703175e-37, 2]}

erfinv:
  summary: The inverse of the error function.
  formula: erf(y) = x
  params: *ordered_x
  outputs: *inexact
  mixes: {nothing: []}
  in_place: erfinv_
  cases: *within_one
  assumes: [*as_f32]
  examples:
    - {x: [-0.0, 0.5, 0.999, -1, 2], y: [-0.0, 0.476936276, 2.32675633, -.inf, .nan]}

# Conversions.

cast:
  summary: Convert to another dtype.
  formula: y = target(x)
  params:
    x: {type: tensor, dtypes: [all, narrow, f8e8m0]}
    target: {type: dtype, among: [all, narrow, f8e8m0]}
    force_copy: {type: bool, inert: It decides only whether the result may share memory., default: false}
  works_in: {first_of: x}
  outputs:
    y: {shape: {same_as: x}, dtype: {first_of: target}}
  mixes: {nothing: []}
  cases: {shapes: [unary], data: [near_ties, pointwise]}
  assumes:
    - A float target rounds once, to nearest with ties to even.
    - Overflow gives infinity, or the largest value in a type without one. Such a type may give NaN if it has one, and
      f8e5m2 may saturate. cast_minifloat fixes that choice.
    - f8e8m0 takes the nearest power of two, with ties up. Zero gives 2^-127 and a negative number its magnitude, as in
      PyTorch, or either gives NaN. A number between 2^-127 and 2^-126 may give either of the two.
    - An integer target truncates a float and wraps an integer. NaN, or a float out of range, may give anything.
    - A real target keeps the real part, and bool tests for nonzero.
    - force_copy changes no value. Without it, a cast to the same dtype may return x itself.
  examples:
    - {x: [1.0625001, 1.0625, 1000], target: f8e4m3, y: {f8e4m3: [1.125, 1, 448]}}
    - {x: [1.4, 1.5, 3, 0.3], target: f8e8m0, y: {f8e8m0: [1, 2, 4, 0.25]}}
    - {x: [250, 0.001, -0.0001], target: f8e4m3fnuz, y: {f8e4m3fnuz: [240, 0.0009765625, 0]}}
    - {x: [0.0625, 0.1875, 7.3, 100], target: f6e2m3, y: {f6e2m3: [0, 0.25, 7.5, 7.5]}}
    - {as: f64, x: [1.0004882812500002], target: f16, y: {f16: [1.0009765625]}}
    - {as: i64, x: [1157425104234217473], target: bf16, y: {bf16: [1161928703861587968]}}
    - {x: [2.9, -2.9], target: i32, y: {i32: [2, -2]}}
    - {as: i32, x: [257, -1], target: u8, y: {u8: [1, 255]}}
    - {x: [0.5, -0.0, .nan], target: bool, y: {bool: [true, false, true]}}

cast_like:
  summary: Convert to the dtype of another tensor.
  formula: y = cast(x, dtype of reference)
  params:
    x: {type: tensor, dtypes: [all, narrow, f8e8m0]}
    reference: {type: tensor, dtypes: [all, narrow, f8e8m0], promoted: false}
  works_in: {first_of: x}
  outputs:
    y: {shape: {same_as: x}, dtype: {first_of: reference}}
  cases:
    shapes:
      - {x: [N], reference: {shape: [1], dtype: bf16}}
      - {x: [A, N], reference: {shape: [B], dtype: f32}}
      - {x: [], reference: [2, 3]}
    data: [near_ties, wide, specials]
  assumes:
    - It converts as cast does. The shape and values of reference do not matter.
  examples:
    - {x: [2.9, -2.9], reference: {i32: [[0]]}, y: {i32: [2, -2]}}
