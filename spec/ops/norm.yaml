layer_norm:
  summary: Centre and scale the trailing axes to zero mean and unit variance.
  formula: y = activation((x - mean(x)) / sqrt(var(x) + eps) * weight + bias)
  params:
    x: &x {type: tensor, dtypes: [floats]}
    normalized_shape: &shape {type: shape, default: null, derive: {weight_or_last_axis: [x, weight, bias]}}
    weight: &weight {type: tensor, dtypes: [floats], default: null, promoted: false, data: normal}
    bias: *weight
    eps: &eps {type: float, default: 1e-5, at_least: 0, tries: [1e-6, 1e-12, 0.1]}
    activation: &activation {type: enum, among: [activations], default: null}
  outputs: &like_x
    y: {shape: {same_as: x}, dtype: {first_of: x}}
  constraints: &weights
    - trailing_shape: [normalized_shape, x, weight, bias]
    - same_or_compute_dtype: [weight, bias]
    - only_for: [activation, floats]
  mixes: {along: [x, normalized_shape]}
  cases: &rows
    shapes:
      - {x: [A, N]}
      - {x: [A, N], weight: [N]}
      - {x: [A, N], weight: [N], bias: [N]}
      - {x: [N], bias: [N]}
      - {x: [A, B, N], normalized_shape: [B, N]}
      - {x: [A, B, C, N], weight: [C, N], bias: [C, N]}
      - {x: [A, B, N], weight: [N], bias: [N]}
    data: [moments]
  assumes:
    - &biased The variance is biased, and eps defaults to 1e-5.
    - &last The activation comes last. 16-bit data may have an f32 weight and bias.
  examples:
    - {x: [40000, 40001, 40002, 40003], y: [-1.34163542, -0.447211807, 0.447211807, 1.34163542]}
    - {x: [[0, 2]], weight: [2, 3], bias: [1, 1], eps: 0, activation: relu, y: [[0, 4]]}
    - {x: [1, .inf], y: [.nan, .nan]}
    - {x: [1, 2], weight: [1, 2, 3], raises: normalized_shape must be one or more trailing axes}

rms_norm:
  summary: Scale the trailing axes to a root mean square of one.
  formula: y = activation(x / sqrt(mean(x^2) + eps) * weight + bias)
  params:
    x: {type: tensor, dtypes: [floats, complexes]}
    normalized_shape: *shape
    weight: &any_weight {type: tensor, dtypes: [floats, complexes], default: null, promoted: false, data: normal}
    bias: *any_weight
    eps: &machine_eps {type: float, default: null, derive: {machine_epsilon: x}, at_least: 0, tries: [1e-6, 1e-5, 0.1]}
    activation: *activation
  outputs: *like_x
  constraints: *weights
  mixes: {along: [x, normalized_shape]}
  cases: *rows
  assumes:
    - &machine eps defaults to the machine epsilon of the compute type, as in PyTorch.
    - Complex data is squared as it is, not in modulus, as in PyTorch.
    - *last
  examples:
    - {x: [3, 4], eps: 0, y: [0.848528137, 1.13137085]}
    - {x: [1, -1], weight: [2, 3], bias: [1, 1], eps: 3, y: [2, -0.5]}
    - {as: f16, x: [1000, -1000], y: [1, -1]}
    - {x: [1e20, 1e20], y: [1, 1]}

add_layer_norm:
  summary: Add a residual, and return both the layer norm of the sum and the sum.
  formula: sum = x + residual + skip_bias; y = activation(layer_norm(sum, weight, bias) + post_residual)
  params:
    x: *x
    residual: &residual {type: tensor, dtypes: [floats], promoted: false}
    post_residual: &addend {type: tensor, dtypes: [floats], default: null, promoted: false, data: normal}
    normalized_shape: *shape
    skip_bias: *weight
    weight: *weight
    bias: *weight
    eps: *eps
    activation: *activation
  outputs: &with_sum
    y: {shape: {same_as: x}, dtype: {first_of: x}}
    sum: {shape: {same_as: x}, dtype: {first_of: x}}
  constraints:
    - trailing_shape: [normalized_shape, x, skip_bias, weight, bias]
    - added_to: [x, residual, post_residual]
    - same_or_compute_dtype: [residual, post_residual, skip_bias, weight, bias]
  mixes: {along: [x, normalized_shape]}
  cases:
    shapes:
      - {x: [A, N], residual: [A, N], weight: [N], bias: [N]}
      - {x: [A, N], residual: [A, N], post_residual: [A, N], skip_bias: [N]}
      - {x: [A, B, N], residual: [B, N], normalized_shape: [B, N]}
    data: &fewer [spike, offset, small, constant, wide, huge, nan, inf]
  assumes:
    - The sum is that of ONNX Runtime's SkipLayerNormalization. Residuals broadcast to x.
    - &post post_residual is added after the bias and before the activation, and is no part of the sum.
    - *biased
  examples:
    - {x: [1, 0], residual: [0, 2], skip_bias: [0, 1], post_residual: [5, 5], eps: 0, y: [4, 6], sum: [1, 3]}
    - {x: [1, 0], residual: [[0, 2]], raises: "residual must broadcast to [2]"}

add_rms_norm:
  summary: Add residuals, and return both the RMS norm of the sum and the sum.
  formula: sum = x + residual + residual2 + skip_bias; y = activation(rms_norm(sum, weight, bias) + post_residual)
  params:
    x: *x
    residual: *residual
    residual2: *addend
    post_residual: *addend
    normalized_shape: *shape
    skip_bias: *weight
    weight: *weight
    bias: *weight
    eps: *machine_eps
    activation: *activation
  outputs: *with_sum
  constraints:
    - trailing_shape: [normalized_shape, x, skip_bias, weight, bias]
    - added_to: [x, residual, residual2, post_residual]
    - same_or_compute_dtype: [residual, residual2, post_residual, skip_bias, weight, bias]
  mixes: {along: [x, normalized_shape]}
  cases:
    shapes:
      - {x: [A, N], residual: [A, N], weight: [N]}
      - {x: [A, N], residual: [A, N], residual2: [A, N], post_residual: [A, N], skip_bias: [N], bias: [N]}
      - {x: [A, B, N], residual: [B, N], normalized_shape: [B, N]}
    data: *fewer
  assumes:
    - The sum is that of ONNX Runtime's SkipSimplifiedLayerNormalization, and residual2 joins it. Residuals broadcast to x.
    - *post
    - *machine
  examples:
    - {x: [1, 1], residual: [2, 3], eps: 0, y: [0.848528137, 1.13137085], sum: [3, 4]}
    - {x: [1, 0], residual: [0, -3], residual2: [1, 1], weight: [2, 3], post_residual: [1, 1], eps: 0, y: [3, -2], sum: [2, -2]}

gated_rms_norm:
  summary: An RMS norm, multiplied by the silu of a gate.
  formula: y = rms_norm(x, weight) * silu(gate), or without norm_before_gate, rms_norm(x * silu(gate), weight)
  params:
    x: *x
    gate: {type: tensor, dtypes: [floats], promoted: false, data: normal}
    normalized_shape: {type: shape, default: null, derive: {weight_or_last_axis: [x, weight]}}
    weight: *weight
    eps: *machine_eps
    norm_before_gate: {type: bool, default: true}
  outputs: *like_x
  constraints:
    - trailing_shape: [normalized_shape, x, weight]
    - added_to: [x, gate]
    - same_or_compute_dtype: [gate, weight]
  mixes: {along: [x, normalized_shape]}
  cases:
    shapes:
      - {x: [A, N], gate: [A, N], weight: [N]}
      - {x: [A, N], gate: {shape: [A, N], data: range}}
      - {x: [A, B, N], gate: [A, B, N], normalized_shape: [B, N], norm_before_gate: false}
    data: *fewer
  assumes:
    - Qwen3-Next normalizes before the gate, which is the default, and Mamba-2 after it. The gate broadcasts to x.
    - *machine
  examples:
    - {x: [2, -2], gate: [1, 0], weight: [2, 3], eps: 0, y: [1.46211716, 0]}
    - {x: [2, 2], gate: [1, 0], eps: 0, norm_before_gate: false, y: [1.41421356, 0]}

qk_rms_norm:
  summary: The RMS norm of each head of a query and of a key.
  formula: y = rms_norm(x, query_weight) and key_out = rms_norm(key, key_weight), over each run of head_dim elements
  params:
    x: *x
    key: &heads {type: tensor, dtypes: [floats], default: null, promoted: false}
    value: *heads
    query_weight: *weight
    key_weight: *weight
    head_dim: &head_dim {type: int, default: null, derive: {head_width: [x, query_weight, key_weight]}, at_least: 1}
    eps: *machine_eps
    normalize_value: &normalize_value {type: bool, default: false}
  outputs: &qkv
    y: {shape: {same_as: x}, dtype: {first_of: x}}
    key_out: {shape: {shape_if_given: key}, dtype: {first_of: x}, in_place: key}
    value_out: {shape: {shape_if_given: value}, dtype: {first_of: x}, in_place: value}
  constraints:
    - packed_heads: [x, query_weight]
    - packed_heads: [key, key_weight]
    - packed_heads: [value, normalize_value]
    - same_dtype: [x, key, value]
    - same_or_compute_dtype: [query_weight, key_weight]
  mixes: {last_axes: [x, key, value]}
  in_place: qk_rms_norm_
  cases:
    shapes:
      - {x: [A, 2*N], key: [A, N], value: [A, N], query_weight: [N], key_weight: [N], head_dim: N}
      - {x: [A, B, N], key: [A, 1, N], key_weight: [N]}
      - {x: [A, 3*N], head_dim: N}
    data: *fewer
    work: {elements: []}
  assumes:
    - &packed >-
      x is the query. The last axis of each tensor holds one or more whole heads, which share the weights. head_dim
      defaults to the length of a weight, or else of the last axis of x.
    - &passes The value is returned unchanged, unless normalize_value asks for its norm, which has no weight.
    - *machine
  examples:
    - {x: [2, -2, 5, 5], key: [3, -3], value: [7, 8], query_weight: [1, 2], key_weight: [3, 4], head_dim: 2, eps: 0,
       y: [1, -2, 1, 2], key_out: [3, -4], value_out: [7, 8]}
    - {x: [2, 2], value: [7, -7], eps: 0, normalize_value: true, y: [1, 1], value_out: [1, -1]}
    - {x: [1, 2, 3], head_dim: 2, raises: head_dim must divide the last axis of x}

qk_layer_norm:
  summary: The layer norm of each head of a query and of a key.
  formula: >-
    y = layer_norm(x, query_weight, query_bias) and key_out = layer_norm(key, key_weight, key_bias), over each run of
    head_dim elements
  params:
    x: *x
    key: *heads
    value: *heads
    query_weight: *weight
    query_bias: *weight
    key_weight: *weight
    key_bias: *weight
    head_dim: {type: int, default: null, derive: {head_width: [x, query_weight, query_bias, key_weight, key_bias]}, at_least: 1}
    eps: *eps
    normalize_value: *normalize_value
  outputs: *qkv
  constraints:
    - packed_heads: [x, query_weight, query_bias]
    - packed_heads: [key, key_weight, key_bias]
    - packed_heads: [value, normalize_value]
    - same_dtype: [x, key, value]
    - same_or_compute_dtype: [query_weight, query_bias, key_weight, key_bias]
  mixes: {last_axes: [x, key, value]}
  in_place: qk_layer_norm_
  cases:
    shapes:
      - {x: [A, 2*N], key: [A, N], value: [A, N], query_weight: [N], key_bias: [N], head_dim: N}
      - {x: [A, B, N], key: [A, 1, N], query_weight: [N], query_bias: [N], key_weight: [N], key_bias: [N]}
      - {x: [A, 3*N], head_dim: N}
    data: *fewer
    work: {elements: []}
  assumes: [*packed, *passes, *biased]
  examples:
    - {x: [0, 2, 9, 5], key: [1, 3], query_bias: [1, 1], key_weight: [3, 4], eps: 0, y: [0, 2, 2, 0], key_out: [-3, 4]}

batch_norm:
  summary: Centre and scale each channel, by given statistics or by its own over the whole batch.
  formula: y = activation((x - mean[c]) / sqrt(var[c] + eps) * weight[c] + bias[c])
  params: &channels
    x: *x
    weight: *weight
    bias: *weight
    running_mean: *weight
    running_var: &variance {type: tensor, dtypes: [floats], default: null, promoted: false, data: variances}
    eps: *eps
    activation: *activation
  outputs: *like_x
  constraints:
    - channel_statistics: 2
    - &statistics {same_or_compute_dtype: [weight, bias, running_mean, running_var]}
  mixes: {off_axes: [x, 1]}
  cases:
    shapes:
      - {x: [A, B, N], weight: [B], bias: [B], running_mean: [B], running_var: [B]}
      - {x: [A, B, N], weight: [B], bias: [B]}
      - {x: [N, A]}
      - {x: [A, N, B, C], running_mean: [N], running_var: [N]}
    data: *fewer
    work: {elements: []}
  assumes: &inference
    - The channels are axis 1.
    - running_mean and running_var are used if given, and never updated. Without them, the statistics are those of x.
    - *biased
    - *last
  examples:
    - {x: [[3, 3]], weight: [2, 1], bias: [0, 1], running_mean: [1, 0], running_var: [3, 0], eps: 1, y: [[2, 4]]}
    - {x: [[0, 5], [2, 1]], eps: 0, y: [[-1, 1], [1, -1]]}
    - {x: [[1]], running_mean: [0], raises: running_mean and running_var must be given together}

instance_norm:
  summary: Centre and scale each channel of each item of a batch.
  formula: y = activation((x - mean[n, c]) / sqrt(var[n, c] + eps) * weight[c] + bias[c])
  params: *channels
  outputs: *like_x
  constraints:
    - channel_statistics: 3
    - *statistics
  mixes: {off_axes: [x, 0, 1]}
  cases:
    shapes:
      - {x: [A, B, N], weight: [B], bias: [B]}
      - {x: [A, B, C, N]}
      - {x: [A, B, N], weight: [B], running_mean: [B], running_var: [B]}
    data: *fewer
    work: {elements: []}
  assumes: *inference
  examples:
    - {x: [[[0, 2]], [[9, 5]]], weight: [2], bias: [1], eps: 0, y: [[[-1, 3]], [[3, -1]]]}
    - {x: [[[1, 5]]], running_mean: [1], running_var: [4], eps: 0, y: [[[0, 2]]]}

group_norm:
  summary: Centre and scale each group of neighbouring channels of each item of a batch.
  formula: y = activation((x - mean[n, g]) / sqrt(var[n, g] + eps) * weight[c] + bias[c])
  params:
    x: *x
    num_groups: {type: int, at_least: 1, tries: [32]}
    weight: *weight
    bias: *weight
    running_mean: *weight
    running_var: *variance
    eps: *eps
    activation: *activation
  outputs: *like_x
  constraints:
    - channel_statistics: 2
    - *statistics
  mixes: {off_axes: [x, 0]}
  cases:
    shapes:
      - {x: [A, 3*num_groups, N], num_groups: 2, weight: [3*num_groups], bias: [3*num_groups]}
      - {x: [A, g*N], num_groups: g}
      - {x: [A, 2*B, C, N], num_groups: B, weight: [2*B]}
      - {x: [A, 2*B, N], num_groups: B, bias: [2*B], running_mean: [B], running_var: [B]}
      - {x: {shape: [A, 2*num_groups, 2, N], layout: channels_last, data: large_mean}, num_groups: 2}
    data: *fewer
    work: {elements: []}
  assumes:
    - The channels are axis 1.
    - running_mean and running_var have an element for each group. They are used if given, and never updated.
    - *biased
    - *last
  examples:
    - {x: [[0, 2, 9, 5]], num_groups: 2, weight: [1, 2, 3, 4], eps: 0, y: [[-1, 2, 3, -4]]}
    - {x: [[0, 2, 9, 5]], num_groups: 2, running_mean: [0, 1], running_var: [1, 4], eps: 0, y: [[0, 2, 4, 2]]}
    - {x: [[1, 2, 3]], num_groups: 2, raises: num_groups must divide the 3 channels}

normalize:
  summary: Scale each vector along an axis to a p-norm of one.
  formula: y = x / max(norm(x, p, dim), eps)
  params:
    x: *x
    p: {type: scalar, promoted: false, default: 2, tries: [1, .inf, 3, 0, -1.5]}
    dim: {type: axis, of: x, default: 1}
    eps: {type: float, default: 1e-12, at_least: 0, tries: [0.1, 4]}
  outputs: *like_x
  constraints:
    - real_settings: p
  mixes: {along: [x, dim]}
  in_place: normalize_
  cases:
    shapes: [{x: [A, N]}, {x: [N, A], dim: 0}, {x: [A, N, B]}, {x: [A, B, N], dim: -1}, {x: [], dim: 0}]
    data: &vectors [spike, small, constant, wide, tiny, huge, planted]
  assumes: ["The defaults are PyTorch's, so dim is 1 and not the last axis."]
  examples:
    - {x: [[3, -4], [0, 0]], y: [[0.6, -0.8], [0, 0]]}
    - {x: [1, 3], p: 1, dim: 0, eps: 8, y: [0.125, 0.375]}

renorm:
  summary: Scale down each slice along an axis whose p-norm is over a limit.
  formula: y[i] = x[i] * maxnorm / (norm(x[i], p) + eps) if norm(x[i], p) > maxnorm, else x[i]
  params:
    x: *x
    p: {type: scalar, promoted: false, tries: [2, 1, .inf, 0.5]}
    dim: {type: axis, of: x}
    maxnorm: {type: scalar, promoted: false, tries: [0.1, 2.5, 0]}
    eps: {type: float, default: 1e-7, at_least: 0, tries: [0.1]}
  outputs: *like_x
  constraints:
    - least_rank: [x, 2]
    - real_settings: [p, maxnorm]
    - positive: p
    - nonnegative_setting: maxnorm
  mixes: {off_axis: [x, dim]}
  in_place: renorm_
  cases:
    shapes:
      - {x: [A, N], p: 2, dim: 0, maxnorm: 2.5}
      - {x: [N, A], p: 1, dim: -1, maxnorm: 5}
      - {x: [A, B, N], p: 3, dim: 1, maxnorm: 1}
    data: *vectors
  corners: [{x: {shape: [A, N], data: specials}, p: 2, dim: 0, maxnorm: 2.5}]
  assumes: ["eps is the 1e-7 that PyTorch adds to the norm. A slice with a NaN stays as it is."]
  examples:
    - {x: [[3, 4], [0.25, 0.5]], p: 2, dim: 0, maxnorm: 1, eps: 0, y: [[0.6, 0.8], [0.25, 0.5]]}
    - {x: [[1, 1], [1, 0]], p: 1, dim: 1, maxnorm: 1, eps: 2, y: [[0.25, 1], [0.25, 0]]}
    - {x: [[1]], p: 0, dim: 0, maxnorm: 1, raises: p must be positive}
