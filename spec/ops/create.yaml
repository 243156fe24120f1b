zeros:
  summary: Make a tensor of zeros.
  formula: y[i] = 0
  params: &shape_and_dtype
    shape: &shape {type: shape, at_least: 0}
    dtype: &f32 {type: dtype, among: [all], default: f32}
  outputs: &made
    y: {shape: {extents_given: shape}, dtype: {first_of: dtype}}
  cases: &shaped
    shapes: [{shape: [N]}, {shape: [A, N]}, {shape: [A, B, C, N]}, {shape: []}]
    dtypes: [all]
  examples:
    - {shape: [1, 2], y: [[0, 0]]}
    - {shape: [-1], raises: shape must be at least 0}

ones:
  summary: Make a tensor of ones.
  formula: y[i] = 1
  params: *shape_and_dtype
  outputs: *made
  cases: *shaped
  examples:
    - {as: i8, shape: [2], dtype: i8, y: [1, 1]}

empty:
  summary: Make a tensor whose elements may be anything.
  formula: y[i] = anything
  params: *shape_and_dtype
  outputs: *made
  judge: &anything {any_contents: []}
  unchecked_values: &uninitialised Only the shape and dtype of uninitialised memory are fixed.
  cases: *shaped
  assumes: [&zeros The reference gives zeros.]
  examples:
    - {shape: [2], y: [7, .nan]}

full:
  summary: Make a tensor with one value everywhere.
  formula: y[i] = value
  params:
    shape: *shape
    value: {type: scalar}
    dtype: &dtype {type: dtype, among: [all], default: null}
  outputs:
    y: {shape: {extents_given: shape}, dtype: {asked_or_implied: [dtype, value]}}
  constraints: [{storable: value}]
  cases:
    shapes:
      - {shape: [N], value: 5}
      - {shape: [A, N], value: 2.7}
      - {shape: [A, N], value: 9007199254740993}
      - {shape: [A], value: 16777217}
      - {shape: [A], value: -0.0}
      - {shape: [A], value: -.inf}
      - {shape: [A], value: .nan}
      - {shape: [], value: 1}
    dtypes: [all]
  assumes:
    - Without dtype, a bool gives bool, an integer i64, a float f32 and a complex number complex64.
    - &stored >-
      A finite number beyond the dtype's range is an error, though a negative integer wraps into an unsigned type.
      An integer type truncates a fraction.
  examples:
    - {as: i64, shape: [2], value: 9007199254740993, y: [9007199254740993, 9007199254740993]}
    - {as: i32, shape: [], value: -2.7, dtype: i32, y: -2}
    - {shape: [1], value: 300, dtype: i8, raises: value must be within the range of i8}

zeros_like:
  summary: Make zeros in the shape of a tensor.
  formula: y[i] = 0
  params: &x_and_dtype
    x: &x {type: tensor, dtypes: [all]}
    dtype: *dtype
  outputs: &like
    y: {shape: {same_as: x}, dtype: {first_of: [dtype, x]}}
  cases: &any_rank
    shapes: [{x: [N]}, {x: [A, N]}, {x: [A, B, C, N]}, {x: []}]
    data: [specials]
  examples:
    - {x: [.nan, -1], y: [0, 0]}

ones_like:
  summary: Make ones in the shape of a tensor.
  formula: y[i] = 1
  params: *x_and_dtype
  outputs: *like
  cases: *any_rank
  examples:
    - {x: [.nan, -1], dtype: i32, y: {i32: [1, 1]}}

empty_like:
  summary: Make a tensor in the shape of another, whose elements may be anything.
  formula: y[i] = anything
  params: *x_and_dtype
  outputs: *like
  judge: *anything
  unchecked_values: *uninitialised
  cases: *any_rank
  assumes: [*zeros]
  examples:
    - {x: [1, 2], y: [7, .nan]}

full_like:
  summary: Make a tensor in the shape of another, with one value everywhere.
  formula: y[i] = fill_value
  params:
    x: *x
    fill_value: &value {type: scalar_or_tensor, dtypes: [all]}
    dtype: *dtype
  outputs: *like
  constraints: [{storable: fill_value}]
  cases:
    shapes:
      - {x: [N], fill_value: 5}
      - {x: [A, N], fill_value: []}
      - {x: [A, B, C, N], fill_value: 2.7}
      - {x: [A], fill_value: 9007199254740993}
      - {x: [A], fill_value: -.inf}
      - {x: [], fill_value: 1}
    data: [specials]
  assumes: [*stored]
  examples:
    - {as: i32, x: [1, 2], fill_value: 2.7, y: [2, 2]}

fill:
  summary: Replace every element with one value.
  formula: y[i] = value
  params: {x: *x, value: *value}
  outputs:
    y: {shape: {same_as: x}, dtype: {first_of: x}}
  constraints: [{storable: value}]
  in_place: fill_
  cases:
    shapes:
      - {x: [N], value: 5}
      - {x: [A, N], value: []}
      - {x: [A, B, C, N], value: 2.7}
      - {x: [A], value: 9007199254740993}
      - {x: [A], value: -0.0}
      - {x: [A], value: -.inf}
      - {x: [], value: 1}
    data: [specials]
  assumes: [*stored]
  examples:
    - {x: [.nan, 2], value: -0.0, y: [-0.0, -0.0]}
    - {x: [1, 2], value: [3, 4], raises: value must be a number or have rank 0}

zero_:
  summary: Overwrite every element with zero.
  formula: x[i] = 0
  params: {x: *x}
  outputs:
    y: {shape: {same_as: x}, dtype: {first_of: x}, into: x}
  cases: *any_rank
  examples:
    - {x: [.nan, -.inf, -0.0], y: [0, 0, 0]}

arange:
  summary: Count from start in equal steps, stopping before end.
  formula: y[i] = start + i * step, for i below ceil((end - start) / step)
  params:
    start: {type: value, default: null}
    end: {type: value, default: null}
    step: {type: value, default: 1}
    dtype: {type: dtype, among: [reals], default: null}
  outputs:
    y: {shape: {steps_between: [start, end, step]}, dtype: {counting_type: [dtype, start, end, step]}}
  cases:
    shapes:
      - {start: 1, end: N+1}
      - {start: N, end: -2*N+1, step: -3}
      - {start: -0.3, end: N//8+1, step: 0.1}
      - {start: 16777213, end: 16777213+N}
      - {start: 9007199254740993, end: 9007199254740991+4*N, step: 4}
      - {start: 0.5, end: -N, step: -1.25}
      - {end: N}
    dtypes: [reals]
  corners: [{start: 1e38, end: 6.5e38, step: 1e38, only_in: [f32]}]
  assumes:
    - start, end and step are real numbers. One number alone is the end, and counting starts from 0.
    - Without dtype, integers give i64 and floats f32. An integer dtype needs whole numbers, counts exactly, and wraps.
    - The length is exact for integers, and otherwise comes from f64 arithmetic. A step away from end is an error.
  examples:
    - {as: i64, start: 3, y: [0, 1, 2]}
    - {start: 1, end: 0, step: -0.25, y: [1, 0.75, 0.5, 0.25]}
    - {as: i64, start: 9007199254740993, end: 9007199254740996, step: 2, y: [9007199254740993, 9007199254740995]}
    - {start: 0, end: 1, step: 0, raises: step must lead from 0 toward 1}

linspace:
  summary: Space numbers evenly from start to end, both included.
  formula: y[i] = start + i * (end - start) / (steps - 1)
  params:
    start: {type: float}
    end: {type: float}
    steps: {type: int, at_least: 0}
    dtype: {type: dtype, among: [floats], default: f32}
  outputs:
    y: {shape: {vector_of_length: steps}, dtype: {first_of: dtype}}
  cases:
    shapes:
      - {start: 1, end: 2, steps: N}
      - {start: 3.3, end: -0.7, steps: N}
      - {start: 0, end: 1000.1, steps: N}
      - {start: -5, end: -5, steps: N}
    dtypes: [floats]
  assumes:
    - One step gives start. Both ends are exact.
    - Between them a kernel may step from start, step from the nearer end, or blend the two.
  examples:
    - {start: 0, end: 1, steps: 4, y: [0, 0.333333333, 0.666666667, 1]}
    - {start: 2, end: 3, steps: 1, y: [2]}

eye:
  summary: Make a matrix with ones on its diagonal and zeros elsewhere.
  formula: y[i, j] = 1 if i = j, else 0
  params:
    n: {type: int, at_least: 0}
    m: {type: int, at_least: 0, default: null}
    dtype: *f32
  outputs:
    y: {shape: {square_unless: [n, m]}, dtype: {first_of: dtype}}
  cases:
    shapes: [{n: A, m: N}, {n: N, m: A}, {n: N//16+A}]
    dtypes: [all]
  examples:
    - {n: 2, y: [[1, 0], [0, 1]]}
    - {n: 1, m: 3, y: [[1, 0, 0]]}
