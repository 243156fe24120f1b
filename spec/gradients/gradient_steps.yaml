# Steps that only gradient rules take, and only in the reference. They are in no family, and no backend is checked on them.

either:
  summary: x, but where a mask is set a kernel may hold anything from x to other, or to another.
  formula: y = x
  params:
    x: &floats {type: tensor, dtypes: [floats]}
    other: {type: scalar_or_tensor, dtypes: [floats]}
    where: &mask {type: tensor, dtypes: [bool], promoted: false}
    another: {type: scalar_or_tensor, dtypes: [floats], default: null}
  outputs:
    y: {shape: {broadcast: [x, other, where, another]}, dtype: {first_of: x}}
  mixes: {nothing: []}
  cases: {shapes: []}
  examples:
    - {x: [1], other: 0, where: {bool: [true]}, y: [1]}

or_nan:
  summary: x, but where a mask is set a kernel may hold NaN, or with `infinities` either of those too.
  formula: y = x
  params: {x: *floats, where: *mask, infinities: {type: bool, default: false}}
  outputs:
    y: {shape: {broadcast: [x, where]}, dtype: {first_of: x}}
  mixes: {nothing: []}
  cases: {shapes: []}
  examples:
    - {x: [1], where: {bool: [true]}, y: [1]}

or_anything:
  summary: x, but where a mask is set a kernel may hold anything. Those elements are not judged.
  formula: y = x
  params: {x: *floats, where: *mask}
  outputs:
    y: {shape: {broadcast: [x, where]}, dtype: {first_of: x}}
  mixes: {nothing: []}
  cases: {shapes: []}
  examples:
    - {x: [1], where: {bool: [true]}, y: [1]}

unrounded_constant:
  summary: A number in a formula, which a kernel holds rounded. Unlike a scalar operand, it keeps its true value.
  formula: y = the number that the digits spell
  params:
    digits: {type: text}
    shape: {type: shape, default: []}
    dtype: {type: dtype, among: [floats]}
  outputs:
    y: {shape: {extents_given: shape}, dtype: {first_of: dtype}}
  cases: {shapes: []}
  examples:
    - {digits: "0.5", dtype: f32, y: 0.5}

or_formula:
  summary: x, but a kernel may compute it as other was computed, and then has the rounding errors of that.
  formula: y = x
  params:
    x: *floats
    other: *floats
    where: {type: tensor, dtypes: [bool], promoted: false, default: null}
  outputs:
    y: {shape: {broadcast: [x, other, where]}, dtype: {first_of: x}}
  mixes: {nothing: []}
  cases: {shapes: []}
  examples:
    - {x: [1], other: [1], y: [1]}

loose_tail:
  summary: x, which is a sigmoid or the like and need only be right in absolute terms.
  formula: y = x
  params: {x: *floats}
  outputs:
    y: {shape: {same_as: x}, dtype: {first_of: x}}
  mixes: {nothing: []}
  cases: {shapes: []}
  examples:
    - {x: [1], y: [1]}

from_another_kernel:
  summary: x, which another kernel may have computed. Its errors are as large, but do not cancel those of this one.
  formula: y = x
  params: {x: *floats}
  outputs:
    y: {shape: {same_as: x}, dtype: {first_of: x}}
  mixes: {nothing: []}
  cases: {shapes: []}
  examples:
    - {x: [1], y: [1]}

one_at_least:
  summary: A mask that has an element set in every row. Where only one may be set, that one surely is.
  formula: y = x
  params:
    x: {type: tensor, dtypes: [bool]}
    dims: {type: axes, of: x, default: []}
  outputs:
    y: {shape: {same_as: x}, dtype: {fixed: bool}}
  mixes: {along: [x, dims]}
  cases: {shapes: []}
  examples:
    - {x: {bool: [true]}, y: {bool: [true]}}

or_masked_row:
  summary: x, but a mask marks queries with no key, for which a kernel may hold NaN if the profile's masked_row says so.
  formula: y = x
  params: {x: *floats, where: *mask}
  outputs:
    y: {shape: {broadcast: [x, where]}, dtype: {first_of: x}}
  mixes: {nothing: []}
  cases: {shapes: []}
  examples:
    - {x: [1], where: {bool: [true]}, y: [1]}

held_in:
  summary: x, which a kernel may hold in another dtype from here on. Unlike cast, it keeps the true value.
  formula: y = x
  params:
    x: {type: tensor, dtypes: [floats], promoted: false}
    dtype: {type: dtype, among: [floats]}
  outputs:
    y: {shape: {same_as: x}, dtype: {first_of: dtype}}
  mixes: {nothing: []}
  cases: {shapes: []}
  examples:
    - {x: [1], dtype: f32, y: [1]}
