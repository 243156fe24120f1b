causal_conv_update:
  summary: Filter each channel over its latest inputs, and keep those that the next call will need.
  formula: y[c, t] = activation(bias[c] + sum_j weight[c, j] * x[c, t - taps + 1 + j]), where state holds x before t = 0
  params:
    x: &data {type: tensor, dtypes: [floats]}
    weight: *data
    bias: &optional {type: tensor, dtypes: [floats], default: null}
    state: {type: tensor, dtypes: [floats], default: null, data: held_state}
    seq_lens: &lengths {type: tensor, dtypes: [indices], default: null, promoted: false, data: row_lengths}
    slot_ids: &slots {type: tensor, dtypes: [indices], default: null, promoted: false, data: state_slots}
    activation: {type: enum, among: [activations], default: null}
  outputs:
    y: &y {shape: {same_as: x}, dtype: {first_of: x}}
    new_state: {shape: {conv_state: []}, dtype: &state_dtype {first_of: [state, x]}, into: state}
  constraints:
    - same_dtype: [x, weight, bias, state]
  data_constraints:
    - steps_fit: 2
  mixes: {last_axes: x}
  cases:
    shapes:
      - {x: [2, C, N], weight: [C, 4], bias: [C], state: [2, C, 3]}
      - {x: [B, N, 1], weight: [N, 1, 4], state: [B+2, N, 3], slot_ids: [B], activation: silu}
      - {x: [3, C, N], weight: [C, K], bias: [C], state: [5, C, K-1], seq_lens: [3], slot_ids: [3]}
      - {x: [3, N, L], weight: [N, k+1], seq_lens: [3]}
      - {x: [B, C, 3], weight: [C, 2], bias: [C], state: [B, C, 1], seq_lens: [B]}
      - {x: [3, C, L], weight: [C, 3], state: [4, C, N+2], seq_lens: [3], slot_ids: [3]}
    data: [whole, wide, nan, zeros]
    work: {filter_taps: []}
    grain: 8
  assumes:
    - x is [batch, channels, length], weight is [channels, taps] or [channels, 1, taps], and state is
      [slots, channels, taps - 1 or more] with the oldest input first. A longer state keeps more inputs than the filter reads.
    - &in_place The state is updated in place, and is returned too. Without one, it starts from zero.
    - &slots_mean Sequence b uses slot slot_ids[b] of the state, or slot b. Slots must differ, and no other changes.
    - &padding Only the first seq_lens[b] tokens of sequence b count. The rest are not read, and give 0.
  examples:
    - {x: [[[3, 4]]], weight: [[100, 10, 1]], state: [[[1, 2]]], y: [[[123, 234]]], new_state: [[[3, 4]]]}
    - {x: [[[3, .nan]]], weight: [[100, 10, 1]], state: [[[7, 8]], [[1, 2]]], seq_lens: [1], slot_ids: [1],
       y: [[[123, 0]]], new_state: [[[7, 8]], [[2, 3]]]}
    - {x: [[[4]]], weight: [[10, 1]], state: [[[1, 2, 3]]], y: [[[34]]], new_state: [[[2, 3, 4]]]}
    - {x: [[[3]]], weight: [[1, 1]], state: [[[1]]], slot_ids: [1], raises: "slot_ids must be in [0, 1)"}

gated_delta_update:
  summary: Run the gated delta rule, which decays a matrix of memories and corrects what it holds for each key.
  formula: S = exp(g) * S; S = S + beta * key (value - S^T key)^T; y = scale * S^T x
  params:
    x: *data
    key: {type: tensor, dtypes: [floats], data: unit_keys}
    value: *data
    beta: {type: tensor, dtypes: [floats], promoted: false, data: update_rates}
    gate: {type: tensor, dtypes: [floats], promoted: false, data: log_decays}
    state: &state {type: tensor, dtypes: [floats], default: null, promoted: false, data: held_state}
    seq_lens: *lengths
    slot_ids: *slots
    scale: {type: float, default: null, derive: {inverse_root_of_width: x}, tries: [0.3]}
    gate_bias: &per_head {type: tensor, dtypes: [floats], default: null, promoted: false, data: scale}
    gate_scale: {<<: *per_head, data: table_entries}
    gate_bound: {type: float, default: null}
  outputs:
    y: {shape: {same_as: value}, dtype: {first_of: x}}
    new_state: {shape: {delta_state: []}, dtype: *state_dtype, into: state}
  constraints:
    - same_dtype: [x, key, value]
    - same_or_compute_dtype: [beta, gate, state, gate_bias, gate_scale]
  data_constraints: &steps
    - steps_fit: 1
  mixes: {last_axes: x}
  cases:
    shapes:
      - {x: [2, L, 2, N], key: [2, L, 2, N], value: [2, L, 4, E], beta: [2, L, 4], gate: [2, L, 4], state: [2, 4, N, E]}
      - {x: [B, 1, H, 4], key: [B, 1, H, 4], value: [B, 1, H, N], beta: [B, 1, H], gate: [B, 1, H],
         state: [B+2, H, 4, N], slot_ids: [B], gate_bias: [H], gate_scale: [H]}
      - {x: [3, N, 1, 4], key: [3, N, 1, 4], value: [3, N, 2, 3], beta: [3, N, 2], gate: [3, N, 2, 4],
         state: [4, 2, 4, 3], seq_lens: [3], slot_ids: [3]}
      - {x: [1, L, 2, 3], key: [1, L, 2, 3], value: [1, L, 2, 3], beta: [1, L, 2], gate: [1, L, 2, 3],
         gate_bias: [2, 3], gate_scale: [2], gate_bound: -5}
      - {x: [1, k, 1, 128], key: [1, k, 1, 128], value: [1, k, 2, 128], beta: [1, k, 2], gate: [1, k, 2],
         state: [1, 2, 128, 128]}
      - {x: [B, 3, 1, 2], key: [B, 3, 1, 2], value: [B, 3, 1, 2], beta: [B, 3, 1], gate: [B, 3, 1], seq_lens: [B]}
    data: [positive, constant, steep, nan]
    work: &stepwise {recurrent_steps: []}
    grain: 16
  corners:
    - {x: [2, 3, 2, 4], key: {shape: [2, 3, 2, 4], data: nan}, value: [2, 3, 2, 3], beta: [2, 3, 2], gate: [2, 3, 2]}
  assumes:
    - x and key are [batch, length, key heads, width], value is [batch, length, heads, value width], and state is
      [slots, heads, width, value width]. Head h reads key head h // (heads / key heads). Neither x nor key is normalised.
    - beta is [batch, length, heads]. So is gate, or it has a further axis with a decay for each feature of key.
    - gate is g itself, unless one of gate_bias, gate_scale and gate_bound is given. Then
      g = -exp(gate_scale) * softplus(gate + gate_bias), or with a bound,
      g = gate_bound * sigmoid(exp(gate_scale) * (gate + gate_bias)). Both tensors have a value for each head or each gate.
    - scale defaults to 1/sqrt(width).
    - *in_place
    - *slots_mean
    - *padding
  examples:
    - {x: [[[[3]]]], key: [[[[1]]]], value: [[[[10]]]], beta: [[[0.5]]], gate: [[[0]]], state: [[[[4]]]],
       y: [[[[21]]]], new_state: [[[[7]]]]}
    - {x: [[[[1]]]], key: [[[[0]]]], value: [[[[0]]]], beta: [[[1]]], gate: [[[-1]]], gate_bias: [1], state: [[[[4]]]],
       y: [[[[2]]]], new_state: [[[[2]]]]}

ssd_update:
  summary: Run Mamba-2's state-space recurrence.
  formula: d = dt + dt_bias; S = exp(d * a_rate) * S + d * x b_mat^T; y = (S c_mat + d_skip * x) * silu(gate)
  params:
    x: *data
    dt: {type: tensor, dtypes: [floats], promoted: false, data: step_sizes}
    a_rate: {type: tensor, dtypes: [floats], promoted: false, data: log_decays}
    b_mat: *data
    c_mat: *data
    d_skip: *per_head
    dt_bias: *per_head
    gate: *optional
    state: *state
    seq_lens: *lengths
    slot_ids: *slots
    dt_softplus: {type: bool, default: false}
  outputs:
    y: *y
    new_state: {shape: {ssd_state: []}, dtype: *state_dtype, into: state}
  constraints:
    - same_dtype: [x, b_mat, c_mat, gate]
    - same_or_compute_dtype: [dt, a_rate, d_skip, dt_bias, state]
  data_constraints: *steps
  mixes: {last_axes: [b_mat, c_mat]}
  cases:
    shapes:
      - {x: [2, L, 4, P], dt: [2, L, 4], a_rate: [4], b_mat: [2, L, 2, N], c_mat: [2, L, 2, N], state: [2, 4, P, N],
         d_skip: [4], dt_bias: [4]}
      - {x: [B, 1, H, N], dt: [B, 1, H], a_rate: [H], b_mat: [B, 1, 1, 4], c_mat: [B, 1, 1, 4], gate: [B, 1, H, N],
         state: [B+2, H, N, 4], slot_ids: [B], d_skip: [H], dt_bias: [H], dt_softplus: true}
      - {x: [3, N, 2, 3], dt: [3, N, 2], a_rate: [2], b_mat: [3, N, 2, 4], c_mat: [3, N, 2, 4], state: [4, 2, 3, 4],
         seq_lens: [3], slot_ids: [3]}
      - {x: [1, k, 2, 64], dt: [1, k, 2], a_rate: [2], b_mat: [1, k, 1, 128], c_mat: [1, k, 1, 128]}
      - {x: [B, 3, 1, 2], dt: [B, 3, 1], a_rate: [1], b_mat: [B, 3, 1, 2], c_mat: [B, 3, 1, 2], seq_lens: [B]}
    data: [positive, spike, steep, nan]
    work: *stepwise
    grain: 16
  corners:
    - {x: [2, 5, 2, 8], dt: [2, 5, 2], a_rate: [2], b_mat: [2, 5, 1, 4], c_mat: [2, 5, 1, 4],
       gate: {shape: [2, 5, 2, 8], data: range}}
  assumes:
    - x and gate are [batch, length, heads, width], dt is [batch, length, heads], b_mat and c_mat are
      [batch, length, groups, size], and state is [slots, heads, width, size]. Head h reads group h // (heads / groups).
    - a_rate, d_skip and dt_bias have a value for each head. a_rate is the rate itself, which is negative, not its logarithm.
    - dt_softplus applies softplus to d, after the bias.
    - *in_place
    - *slots_mean
    - *padding
  examples:
    - {x: [[[[1], [1], [1], [1]]]], dt: [[[1, 1, 1, 1]]], a_rate: [-1, -1, -1, -1], b_mat: [[[[10], [20]]]],
       c_mat: [[[[1], [1]]]], y: [[[[10], [10], [20], [20]]]], new_state: [[[[10]], [[10]], [[20]], [[20]]]]}
    - {x: [[[[3]]]], dt: [[[2]]], a_rate: [-0.5], b_mat: [[[[1]]]], c_mat: [[[[2]]]], d_skip: [1], state: [[[[1]]]],
       y: [[[[15.7357589]]]], new_state: [[[[6.36787944]]]]}
