# Comparisons.

eq:
  summary: Whether elements are equal.
  formula: y = (x == other)
  params: &any_operands
    x: {type: tensor, dtypes: [all]}
    other: {type: scalar_or_tensor, dtypes: [all]}
  outputs: &truth
    y: {shape: {broadcast: [x, other]}, dtype: {fixed: bool}}
  works_in: {promote: [x, other]}
  constraints:
    - compared_in_dtype: other
  mixes: {nothing: []}
  in_place: eq_
  cases: &comparing {shapes: [binary], data: [neighbours, ties, specials, bits, wide, tiny, planted]}
  assumes:
    - &promotion Mixed dtypes are promoted first, as in PyTorch. In place, the result is 0 or 1 in the dtype of x.
    - &scalar A scalar is converted to the promoted dtype too, so it is rounded, and an integer out of range wraps.
  examples:
    - {x: [1, -0.0, .nan], other: [1, 0, .nan], y: [true, true, false]}
    - {as: i64, x: [9007199254740992], other: 9007199254740993, y: [false]}
    - {as: f16, x: [0.1], other: 0.1, y: [true]}

ne:
  summary: Whether elements differ. NaN differs from everything.
  formula: y = (x != other)
  params: *any_operands
  outputs: *truth
  works_in: {promote: [x, other]}
  constraints:
    - compared_in_dtype: other
  mixes: {nothing: []}
  in_place: ne_
  cases: *comparing
  assumes:
    - *promotion
    - *scalar
  examples:
    - {x: [1, -0.0, .nan], other: [2, 0, .nan], y: [true, false, true]}

lt:
  summary: Whether x is less than another tensor or a scalar.
  formula: y = (x < other)
  params: &ordered_operands
    x: {type: tensor, dtypes: [reals, bool]}
    other: {type: scalar_or_tensor, dtypes: [reals, bool]}
  outputs: *truth
  works_in: {promote: [x, other]}
  constraints:
    - compared_in_dtype: other
  mixes: {nothing: []}
  in_place: lt_
  cases: *comparing
  assumes:
    - *promotion
    - *scalar
  examples:
    - {x: [1, 2, 3, .nan], other: 2, y: [true, false, false, false]}
    - {as: u8, x: [1, 100], other: 300, y: [true, false]}
    - {as: i8, x: [-1], other: {u8: [255]}, y: [true]}

le:
  summary: Whether x is at most another tensor or a scalar.
  formula: y = (x <= other)
  params: *ordered_operands
  outputs: *truth
  works_in: {promote: [x, other]}
  constraints:
    - compared_in_dtype: other
  mixes: {nothing: []}
  in_place: le_
  cases: *comparing
  assumes:
    - *promotion
    - *scalar
  examples:
    - {x: [1, 2, 3, .nan], other: 2, y: [true, true, false, false]}

gt:
  summary: Whether x is greater than another tensor or a scalar.
  formula: y = (x > other)
  params: *ordered_operands
  outputs: *truth
  works_in: {promote: [x, other]}
  constraints:
    - compared_in_dtype: other
  mixes: {nothing: []}
  in_place: gt_
  cases: *comparing
  assumes:
    - *promotion
    - *scalar
  examples:
    - {x: [1, 2, 3, .nan], other: 2, y: [false, false, true, false]}
    - {as: u64, x: [9223372036854775808], other: 1, y: [true]}

ge:
  summary: Whether x is at least another tensor or a scalar.
  formula: y = (x >= other)
  params: *ordered_operands
  outputs: *truth
  works_in: {promote: [x, other]}
  constraints:
    - compared_in_dtype: other
  mixes: {nothing: []}
  in_place: ge_
  cases: *comparing
  assumes:
    - *promotion
    - *scalar
  examples:
    - {x: [1, 2, 3, .nan], other: 2, y: [false, true, true, false]}
    - {as: i32, x: [2, 3], other: 2.5, y: [false, true]}

isclose:
  summary: Whether elements are equal, or finite and within a tolerance.
  formula: y = (x == other) or |x - other| <= atol + rtol * |other|
  params: &tolerances
    x: {type: tensor, dtypes: [all]}
    other: {type: tensor, dtypes: [all], data: close_to_x}
    rtol: {type: float, default: 1e-5, at_least: 0, tries: [0.5, 0]}
    atol: {type: float, default: 1e-8, at_least: 0, tries: [1.5]}
    equal_nan: {type: bool, default: false}
  works_in: {first_of: x}
  outputs: *truth
  constraints:
    - same_dtype: [x, other]
  mixes: {nothing: []}
  cases: &closeness
    shapes:
      - {x: [N], other: [N]}
      - {x: [A, N], other: [A, N]}
      - {x: [A, N], other: [N]}
      - {x: [A, 1], other: [1, N]}
      - {x: {shape: [A, N], data: specials}, other: [A, N], equal_nan: true}
      - {x: {shape: [N], data: nan}, other: [N]}
      - {x: [A, B, N], other: [A, B, N], rtol: 0.01, atol: 0}
      - {x: [], other: []}
    data: [wide, ties, specials, bits, small, huge]
  assumes: &closeness_assumed
    - The defaults are PyTorch's. The tolerance is relative to other alone, so the test is not symmetric.
    - With equal_nan, two NaNs are close.
    - The difference of two integers is exact, and does not wrap.
  examples:
    - {x: [1, 1, .inf, 1, .nan], other: [1.000001, 1.001, .inf, .inf, .nan], y: [true, false, true, false, false]}
    - {x: [1, 3, .nan], other: [3, 1, .nan], rtol: 0.75, equal_nan: true, y: [true, false, true]}
    - {as: i64, x: [9007199254740992], other: [9007199254740993], rtol: 0, y: [false]}

allclose:
  summary: Whether all elements are close, as isclose tells. The result has rank 0.
  formula: y = all(isclose(x, other, rtol, atol, equal_nan))
  params:
    <<: *tolerances
    other: {type: tensor, dtypes: [all], data: x_but_for_one}
  works_in: {first_of: x}
  outputs:
    y: {shape: {one_for_all: [x, other]}, dtype: {fixed: bool}}
  constraints:
    - same_dtype: [x, other]
  cases: {<<: *closeness, work: {broadcast_elements: [x, other]}}
  assumes: *closeness_assumed
  examples:
    - {x: [[1, 2], [1, 2.000001]], other: [1, 2], y: true}
    - {x: [1, 2], other: [1, 2.5], atol: 0.25, y: false}
    - {x: [], other: [], y: true}

# Classes of floats.

isnan:
  summary: Whether elements are NaN. A complex number is if either part is.
  formula: y = (x != x)
  params: &any_x
    x: {type: tensor, dtypes: [all]}
  outputs: &truth_of_x
    y: {shape: {same_as: x}, dtype: {fixed: bool}}
  works_in: {first_of: x}
  mixes: {nothing: []}
  cases: &classes {shapes: [unary], data: [specials, bits, huge, planted]}
  examples:
    - {x: [1, .inf, -.inf, .nan], y: [false, false, false, true]}

isinf:
  summary: Whether elements are infinite. A complex number is if either part is.
  formula: y = (|x| == inf)
  params: *any_x
  outputs: *truth_of_x
  works_in: {first_of: x}
  mixes: {nothing: []}
  cases: *classes
  examples:
    - {x: [1, .inf, -.inf, .nan], y: [false, true, true, false]}

isfinite:
  summary: Whether elements are neither infinite nor NaN.
  formula: y = (|x| < inf)
  params: *any_x
  outputs: *truth_of_x
  works_in: {first_of: x}
  mixes: {nothing: []}
  cases: *classes
  examples:
    - {x: [1, .inf, -.inf, .nan], y: [true, false, false, false]}

isposinf:
  summary: Whether elements are positive infinity.
  formula: y = (x == inf)
  params: &ordered_x
    x: {type: tensor, dtypes: [reals, bool]}
  outputs: *truth_of_x
  works_in: {first_of: x}
  mixes: {nothing: []}
  cases: *classes
  examples:
    - {x: [1, .inf, -.inf, .nan], y: [false, true, false, false]}

isneginf:
  summary: Whether elements are negative infinity.
  formula: y = (x == -inf)
  params: *ordered_x
  outputs: *truth_of_x
  works_in: {first_of: x}
  mixes: {nothing: []}
  cases: *classes
  examples:
    - {x: [1, .inf, -.inf, .nan], y: [false, false, true, false]}

# Logic. Anything but zero is true, NaN included.

logical_and:
  summary: Whether both elements are nonzero.
  formula: y = (x != 0) and (other != 0)
  params: &any_tensors
    x: {type: tensor, dtypes: [all]}
    other: {type: tensor, dtypes: [all]}
  outputs: *truth
  works_in: {promote: [x, other]}
  mixes: {nothing: []}
  in_place: logical_and_
  cases: &logical {shapes: [binary], data: [ties, single_bits, specials, sparse]}
  assumes: [*promotion]
  examples:
    - {x: [0, 0, 0.5, .nan], other: [-0.0, 2, 0, 1], y: [false, false, false, true]}

logical_or:
  summary: Whether either element is nonzero.
  formula: y = (x != 0) or (other != 0)
  params: *any_tensors
  outputs: *truth
  works_in: {promote: [x, other]}
  mixes: {nothing: []}
  in_place: logical_or_
  cases: *logical
  assumes: [*promotion]
  examples:
    - {x: [0, 0, 0.5, .nan], other: [-0.0, 2, 0, 1], y: [false, true, true, true]}

logical_xor:
  summary: Whether exactly one of two elements is nonzero.
  formula: y = (x != 0) xor (other != 0)
  params: *any_tensors
  outputs: *truth
  works_in: {promote: [x, other]}
  mixes: {nothing: []}
  in_place: logical_xor_
  cases: *logical
  assumes: [*promotion]
  examples:
    - {x: [0, 0, 0.5, .nan], other: [-0.0, 2, 0, 1], y: [false, true, true, false]}

logical_not:
  summary: Whether elements are zero.
  formula: y = (x == 0)
  params: *any_x
  outputs: *truth_of_x
  works_in: {first_of: x}
  mixes: {nothing: []}
  in_place: logical_not_
  cases: {shapes: [unary], data: [ties, single_bits, specials, sparse]}
  examples:
    - {x: [-0.0, 0.5, .nan], y: [true, false, false]}

where:
  summary: Pick each element from one of two tensors or scalars, by a condition.
  formula: y = input where x is true, and other elsewhere
  params:
    x: {type: tensor, dtypes: [bool], promoted: false, data: bits}
    input: {type: scalar_or_tensor, dtypes: [all]}
    other: {type: scalar_or_tensor, dtypes: [all]}
  outputs:
    y: {shape: {broadcast: [x, input, other]}, dtype: {promote: [input, other]}}
  constraints:
    - scalars_fit: [input, other]
  mixes: {nothing: []}
  cases:
    shapes:
      - {x: [N], input: [N], other: [N]}
      - {x: [A, N], input: [A, N], other: [N]}
      - {x: [A, 1], input: [N], other: [A, N]}
      - {x: [A, 1, N], input: [B, 1], other: [1]}
      - {x: [A, B, C, N], input: [], other: [B, 1, 1]}
      - {x: [], input: [N], other: [N]}
      - {x: [], input: [], other: []}
    data: [movement, planted]
    dtypes: [all]
  assumes:
    - The receiver is the condition. The form with no other argument is the op nonzero.
    - Mixed dtypes promote as in PyTorch. Two scalars give f32, i64 or bool.
    - A scalar that an integer dtype cannot hold is an error, but a negative one wraps into an unsigned dtype.
  examples:
    - {x: [true, false], input: [-0.0, .nan], other: [.inf, 4], y: [-0.0, 4]}
    - {x: [[true], [false]], input: [1, 2], other: -.inf, y: [[1, 2], [-.inf, -.inf]]}
    - {x: [true, false], input: 1, other: 0, y: {i64: [1, 0]}}

# Bits. Signed integers are in two's complement.

bitwise_and:
  summary: The logical and of each pair of bits.
  formula: y = x & other
  params: &bit_operands
    x: {type: tensor, dtypes: [integers, bool]}
    other: {type: scalar_or_tensor, dtypes: [integers, bool]}
  outputs: &promoted
    y: {shape: {broadcast: [x, other]}, dtype: {promote: [x, other]}}
  constraints:
    - whole_scalar: other
  mixes: {nothing: []}
  in_place: bitwise_and_
  cases: &bitwise {shapes: [binary], data: [bits, wide, specials]}
  examples:
    - {as: i32, x: [12, -1], other: [10, 6], y: [8, 6]}
    - {as: i32, x: [1], other: 0.5, raises: other must be an integer}

bitwise_or:
  summary: The logical or of each pair of bits.
  formula: y = x | other
  params: *bit_operands
  outputs: *promoted
  constraints:
    - whole_scalar: other
  mixes: {nothing: []}
  in_place: bitwise_or_
  cases: *bitwise
  examples:
    - {as: i32, x: [12, -1], other: [10, 6], y: [14, -1]}

bitwise_xor:
  summary: The logical exclusive or of each pair of bits.
  formula: y = x ^ other
  params: *bit_operands
  outputs: *promoted
  constraints:
    - whole_scalar: other
  mixes: {nothing: []}
  in_place: bitwise_xor_
  cases: *bitwise
  examples:
    - {as: i32, x: [12, -1], other: [10, 6], y: [6, -7]}

bitwise_not:
  summary: Invert every bit. For bool it is the logical not.
  formula: y = ~x
  params:
    x: {type: tensor, dtypes: [integers, bool]}
  outputs:
    y: {shape: {same_as: x}, dtype: {first_of: x}}
  mixes: {nothing: []}
  in_place: bitwise_not_
  cases: {shapes: [unary], data: [bits, specials]}
  examples:
    - {as: i32, x: [0, 5], y: [-1, -6]}
    - {as: bool, x: [true, false], y: [false, true]}

bitwise_left_shift:
  summary: Shift bits to the left. Those that pass the top are lost.
  formula: y = x << other
  params: &shift_operands
    x: {type: tensor, dtypes: [integers]}
    other: {type: scalar_or_tensor, dtypes: [integers], data: shift_counts, tries: [1, 7, 32, 64]}
  outputs: *promoted
  constraints:
    - whole_scalar: other
  mixes: {nothing: []}
  in_place: bitwise_left_shift_
  cases: *bitwise
  corners: [{x: [N], other: {shape: [N], data: high_bits}}]
  assumes:
    - &counts A count that is negative, or at least the dtype's width, shifts every bit out, as in PyTorch and NumPy.
  examples:
    - {as: i8, x: [1, 3, 1, 1], other: [2, 7, 8, -1], y: [4, -128, 0, 0]}

bitwise_right_shift:
  summary: Shift bits to the right. A signed integer keeps its sign.
  formula: y = x >> other
  params: *shift_operands
  outputs: *promoted
  constraints:
    - whole_scalar: other
  mixes: {nothing: []}
  in_place: bitwise_right_shift_
  cases: *bitwise
  corners: [{x: [N], other: {shape: [N], data: high_bits}}]
  assumes: [*counts]
  examples:
    - {as: i8, x: [-7, 64, -7, 7], other: [1, 6, 8, -1], y: [-4, 1, -1, 0]}
    - {as: u64, x: [18446744073709551615], other: 63, y: [1]}
