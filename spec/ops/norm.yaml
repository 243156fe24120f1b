layer_norm:
  summary: Centre and scale the trailing axes to zero mean and unit variance.
  formula: y = activation((x - mean(x)) / sqrt(var(x) + eps) * weight + bias)
  params:
    x: {type: tensor, dtypes: [floats]}
    normalized_shape: &shape {type: shape, default: null, derive: {weight_or_last_axis: [x, weight, bias]}}
    weight: &weight {type: tensor, dtypes: [floats], default: null, promoted: false, data: normal}
    bias: *weight
    eps: {type: float, default: 1e-5, at_least: 0, tries: [1e-6, 1e-12, 0.1]}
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
    - The variance is biased, and eps defaults to 1e-5.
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
    eps: {type: float, default: null, derive: {machine_epsilon: x}, at_least: 0, tries: [1e-6, 1e-5, 0.1]}
    activation: *activation
  outputs: *like_x
  constraints: *weights
  mixes: {along: [x, normalized_shape]}
  cases: *rows
  assumes:
    - eps defaults to the machine epsilon of the compute type, as in PyTorch.
    - Complex data is squared as it is, not in modulus, as in PyTorch.
    - *last
  examples:
    - {x: [3, 4], eps: 0, y: [0.848528137, 1.13137085]}
    - {x: [1, -1], weight: [2, 3], bias: [1, 1], eps: 3, y: [2, -0.5]}
    - {as: f16, x: [1000, -1000], y: [1, -1]}
    - {x: [1e20, 1e20], y: [1, 1]}
