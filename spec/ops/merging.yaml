merge_attention_states:
  summary: Merge the results of attention over two sets of keys into the result over both.
  formula: merged_lse = log(exp(lse) + exp(other_lse)); y = exp(lse - merged_lse) * x + exp(other_lse - merged_lse) * other
  params:
    x: &data {type: tensor, dtypes: [floats]}
    lse: &lse {type: tensor, dtypes: [f32, f64], promoted: false, data: partial_lse}
    other: *data
    other_lse: *lse
    lse_base: &base {type: enum, among: [e, two], default: e}
    empty_lse: &infinite {type: enum, among: [neg_inf, pos_inf], default: neg_inf}
  outputs:
    y: {shape: {same_as: x}, dtype: {first_of: x}}
    merged_lse: {shape: {same_as: lse}, dtype: {compute_type_of: x}}
  constraints:
    - same_dtype: [x, other]
    - states_fit: []
  mixes: &by_state {partial_states: []}
  cases:
    shapes:
      - {x: [N, H, D], lse: [N, H], other: [N, H, D], other_lse: [N, H]}
      - {x: [A, N], lse: [A], other: [A, N], other_lse: [A]}
      - {x: [2, H, N, 64], lse: [2, H, N], other: [2, H, N, 64], other_lse: [2, H, N]}
    data: &states [far_apart, lofty, vacant, positive, nan, inf]
    grain: 2
  assumes:
    - &state A state is attention's y with its lse, which has the shape of y without the width, and is f32 for 16-bit data.
      Logarithms that go in and that come out have the base lse_base.
    - &empty_state A state is empty if its lse is -inf or empty_lse, and then adds nothing. If all are empty, y is 0 and
      merged_lse is empty_lse.
  examples:
    - {x: [[2], [2], [0]], lse: [1000, 3, -.inf], other: [[4], [9], [0]], other_lse: [1000, -.inf, -.inf], y: [[3], [2], [0]],
       merged_lse: [1000.69315, 3, -.inf]}
    - {x: [[6], [6]], lse: [1, .inf], other: [[3], [3]], other_lse: [0, 5], lse_base: two, empty_lse: pos_inf, y: [[5], [3]],
       merged_lse: [1.58496250, 5]}

reduce_attention_states:
  summary: Merge any number of results of attention, which lie along one axis, as the last step of split decoding does.
  formula: merged_lse = log(sum_i exp(lse[i])); y = sum_i exp(lse[i] - merged_lse) * x[i]
  params: {x: *data, lse: *lse, dim: {type: axis, of: lse, default: 0}, lse_base: *base, empty_lse: *infinite}
  outputs:
    y: {shape: {without_states: x}, dtype: {first_of: x}}
    merged_lse: {shape: {without_states: lse}, dtype: {compute_type_of: x}}
  constraints:
    - states_fit: []
  mixes: *by_state
  cases:
    shapes:
      - {x: [N, 3, 2, D], lse: [N, 3, 2]}
      - {x: [L, N, H, D], lse: [L, N, H], dim: 1}
      - {x: [L, 2, N, 64], lse: [L, 2, N], dim: -1}
    data: *states
    work: {elements: []}
    grain: 2
  assumes: [dim is the axis of lse along which the states lie., *state, *empty_state]
  examples:
    - {x: [[1], [2], [6], [9]], lse: [0, 0, 0, -.inf], y: [3], merged_lse: 1.09861229}
