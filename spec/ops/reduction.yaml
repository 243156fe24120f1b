sum:
  summary: Add up the elements along some axes.
  formula: y = sum_i x[i]
  params:
    x: {type: tensor, dtypes: [all]}
    dims: &dims {type: axes, of: x, default: []}
    keepdim: &keepdim {type: bool, default: false}
    dtype: {type: dtype, among: [all], default: null}
  outputs:
    y: {shape: &reduced {reduced: [x, dims, keepdim]}, dtype: {accumulated: [dtype, x]}}
  mixes: {along: [x, dims]}
  cases: &sums {shapes: [reduce], data: [sums]}
  assumes:
    - &every Empty dims means every axis.
    - &cast x is cast to dtype first.
    - Without dtype, integers and bool add up in i64.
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
  mixes: {along: [x, dims]}
  cases: {<<: *sums, dtypes: [floats, complexes]}
  assumes: [*every, *cast]
  examples:
    - {x: [[1, 2], [3, 5]], dims: [-1], y: [1.5, 4]}
    - {as: f16, x: [60000, 60000], y: 60000}
    - {x: [], y: .nan}
    - {as: i32, x: [1, 2], dtype: f64, y: {f64: 1.5}}
    - {as: i32, x: [1, 2], raises: x must be among the floats}

var:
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
  mixes: {along: [x, dims]}
  cases: {shapes: [reduce], data: [moments]}
  assumes: [*every, The default correction is 1.]
  examples:
    - {x: [1, 2, 3, 4], y: 1.66666667}
    - {x: [40000, 40001, 40002, 40003], correction: 0, y: 1.25}
    - {as: complex64, x: [1j, -1j], y: {f32: 2}}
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
  mixes: {along: [x, dims]}
  cases: {shapes: [reduce], data: [scores]}
  assumes: [*every, Integers and bool give f32.]
  examples:
    - {x: [[0, 0], [0, 0]], y: 1.38629436}
    - {x: [[1000, 1000]], dims: [1], keepdim: true, y: [[1000.69315]]}
    - {x: [[-.inf, -.inf], [.inf, 1], [.inf, -.inf], [.inf, .nan]], dims: [1], y: [-.inf, .inf, .inf, .nan]}
    - {as: i32, x: [1, 2], y: {f32: 2.31326169}}
    - {as: bool, x: [true, false], y: {f32: 1.31326169}}
    - {x: [], y: -.inf}
