sigmoid:
  summary: The logistic function.
  formula: y = 1 / (1 + e^-x)
  params:
    x: {type: tensor, dtypes: [all]}
  outputs:
    y: {shape: {same_as: x}, dtype: {inexact: x}}
  mixes: {nothing: []}
  in_place: sigmoid_
  cases: &unary {shapes: [unary], data: [pointwise]}
  assumes: [Integers and bool give f32.]
  examples:
    - {x: [0, 1, -30, -.inf, .inf], y: [0.5, 0.731058579, 9.35762297e-14, 0, 1]}

gelu:
  summary: The Gaussian error linear unit, exact or through tanh.
  formula: y = x * Phi(x), or x/2 * (1 + tanh(sqrt(2/pi) * (x + 0.044715 x^3)))
  params:
    x: &x {type: tensor, dtypes: [floats]}
    approximate: &approximate {type: enum, among: [none, tanh], default: none}
  outputs: &like_x
    y: {shape: {same_as: x}, dtype: {first_of: x}}
  mixes: {nothing: []}
  in_place: gelu_
  cases: *unary
  assumes:
    - The modes are PyTorch's, none and tanh.
    - &limit At -inf the formula gives NaN. The limit, 0, is allowed too.
  examples:
    - {x: [1, -5.5, -6], y: [0.841344746, -1.04442594e-7, -5.91952587e-9]}
    - {x: [1, .inf], approximate: tanh, y: [0.841191991, .inf]}

silu:
  summary: The sigmoid linear unit, also called swish.
  formula: y = x * sigmoid(x)
  params:
    x: {type: tensor, dtypes: [floats, complexes]}
  outputs: *like_x
  mixes: {nothing: []}
  in_place: silu_
  cases: *unary
  assumes: [*limit]
  examples:
    - {x: [1, -1, .inf, -.inf], y: [0.731058579, -0.268941421, .inf, .nan]}

softmax:
  summary: Exponentiate along one axis and scale the result to sum to one.
  formula: y[i] = exp(x[i]) / sum_j exp(x[j])
  params: &along
    x: {type: tensor, dtypes: [all]}
    dim: {type: axis, of: x, default: -1}
    dtype: {type: dtype, among: [floats], default: null}
  outputs: &in_dtype
    y: {shape: {same_as: x}, dtype: {first_of: [dtype, x]}}
  constraints: &floats
    - ends_up_in: [x, floats]
  mixes: {along: [x, dim]}
  in_place: softmax_
  cases: &scores {shapes: [along], data: [scores], dtypes: [floats]}
  assumes: &rows
    - x is cast to dtype first.
    - A row with a NaN or +inf, or with nothing but -inf, is all NaN.
  examples:
    - {x: [0, 0], y: [0.5, 0.5]}
    - {x: [[1000, 0], [1001, -.inf]], dim: 0, y: [[0.268941421, 1], [0.731058579, 0]]}
    - {x: [-.inf, -.inf], y: [.nan, .nan]}
    - {as: f16, x: [0, 0, 0], dtype: f32, y: {f32: [0.333333333, 0.333333333, 0.333333333]}}
    - {x: [1, 2], dim: 1, raises: "dim must be in [-1, 0]"}

log_softmax:
  summary: The logarithm of softmax, without its underflow.
  formula: y[i] = x[i] - ln(sum_j exp(x[j]))
  params: *along
  outputs: *in_dtype
  constraints: *floats
  mixes: {along: [x, dim]}
  in_place: log_softmax_
  cases: *scores
  assumes: *rows
  examples:
    - {x: [0, 0, -.inf], y: [-0.693147181, -0.693147181, -.inf]}
    - {x: [-781.1664, -1043.7303, 890.2518], y: [-1671.41815, -1933.98212, 0]}

softmin:
  summary: The softmax of the negated input.
  formula: y[i] = exp(-x[i]) / sum_j exp(-x[j])
  params: *along
  outputs: *in_dtype
  constraints: *floats
  mixes: {along: [x, dim]}
  in_place: softmin_
  cases: {shapes: [along], data: [logits, dip_and_peak, constant, negative, ramp, offset, wide, huge, planted], dtypes: [floats]}
  assumes:
    - x is cast to dtype first.
    - A row with a NaN or -inf, or with nothing but +inf, is all NaN.
  examples:
    - {x: [1000, 1001, .inf], y: [0.731058579, 0.268941421, 0]}

relu:
  summary: Replace negative elements with zero.
  formula: y = max(x, 0)
  params:
    x: &real {type: tensor, dtypes: [reals]}
  outputs: *like_x
  mixes: {nothing: []}
  in_place: relu_
  cases: *unary
  assumes:
    - &nan NaN stays NaN, and a zero may have either sign.
  examples:
    - {x: [-1, 2, -.inf, .nan], y: [0, 2, 0, .nan]}
    - {as: i64, x: [-3, 9007199254740993], y: [0, 9007199254740993]}

relu6:
  summary: Limit each element to the range from 0 to 6.
  formula: y = min(max(x, 0), 6)
  params:
    x: *real
  outputs: *like_x
  mixes: {nothing: []}
  in_place: relu6_
  cases: *unary
  assumes:
    - *nan
  examples:
    - {x: [-1, 2, 7, .nan], y: [0, 2, 6, .nan]}

hardtanh:
  summary: Limit each element to a range.
  formula: y = min(max(x, min_val), max_val)
  params:
    x: &signed {type: tensor, dtypes: [floats, i8, i16, i32, i64]}
    min_val: {type: scalar, default: -1, tries: [-3, 0.3, -40000]}
    max_val: {type: scalar, default: 1, tries: [6, -0.1]}
  outputs: *like_x
  constraints:
    - no_higher_kind: min_val
    - no_higher_kind: max_val
    - scalars_fit: [min_val, max_val]
    - ascending_settings: [min_val, max_val]
  mixes: {nothing: []}
  in_place: hardtanh_
  cases: *unary
  corners:
    - {x: {shape: [N], data: specials}, min_val: -.inf, max_val: .inf}
    - {x: {shape: [N], data: bits}, min_val: -2147483647, max_val: 2147483646, only_in: [i32]}
    - {x: {shape: [N], data: bits}, min_val: -4611686018427387905, max_val: 4611686018427387905, only_in: [i64]}
  assumes:
    - *nan
  examples:
    - {x: [-2, 0.5, 2, .nan], y: [-1, 0.5, 1, .nan]}
    - {x: [1], min_val: 2, raises: min_val must be at most max_val}

threshold:
  summary: Replace the elements that do not exceed a threshold.
  formula: y = value if x <= threshold, else x
  params:
    x: *signed
    threshold: {type: scalar, tries: [1, -0.1]}
    value: {type: scalar, tries: [-7, 0.3]}
  outputs: *like_x
  constraints:
    - no_higher_kind: threshold
    - no_higher_kind: value
    - scalars_fit: [threshold, value]
  mixes: {nothing: []}
  in_place: threshold_
  cases:
    shapes:
      - {x: [N], threshold: 1, value: -7}
      - {x: [A, N], threshold: -2, value: 3}
      - {x: [A, B, C, N], threshold: 0, value: 0}
      - {x: [], threshold: 0, value: 5}
    data: [pointwise]
  assumes:
    - *nan
  examples:
    - {x: [0, 1, 2, .nan], threshold: 1, value: -7, y: [-7, -7, 2, .nan]}

leaky_relu:
  summary: Scale the negative elements.
  formula: y = x if x > 0, else negative_slope * x
  params:
    x: *x
    negative_slope: {type: scalar, default: 0.01, tries: [0.2, 3, -0.5]}
  outputs: *like_x
  constraints:
    - real_settings: negative_slope
  mixes: {nothing: []}
  in_place: leaky_relu_
  cases: *unary
  assumes:
    - *nan
  examples:
    - {x: [-4, 2, -.inf], negative_slope: 0.25, y: [-1, 2, -.inf]}
    - {x: [-100], y: [-1]}

prelu:
  summary: Scale the negative elements, by a slope for each channel.
  formula: y = x if x > 0, else weight[c] * x
  params:
    x: *x
    weight: {type: tensor, dtypes: [floats], promoted: false, data: normal}
  outputs: *like_x
  constraints:
    - channel_weights: [x, weight]
    - same_or_compute_dtype: weight
  in_place: prelu_
  cases:
    shapes:
      - {x: [A, B, N], weight: [B]}
      - {x: [A, N], weight: [N]}
      - {x: [N], weight: [1]}
      - {x: [A, B, C, N], weight: [B]}
      - {x: [A, B, N], weight: [1, 1, N]}
      - {x: [A, B, N], weight: [1, B, N]}
      - {x: [], weight: []}
    data: [pointwise]
  assumes:
    - &channels A vector runs along axis 1, the channels. A tensor of another rank broadcasts to x.
    - *nan
  examples:
    - {x: [[[-4, 2], [-4, 2]]], weight: [0.25, 2], y: [[[-1, 2], [-8, 2]]]}
    - {x: [[1, 2]], weight: [1, 2, 3], raises: weight must have one element or one for each of the 2 channels}

elu:
  summary: The exponential linear unit.
  formula: y = scale * (x if x > 0, else alpha * (exp(input_scale * x) - 1))
  params:
    x: *x
    alpha: {type: float, default: 1, tries: [0.3]}
    scale: {type: float, default: 1, tries: [1.7]}
    input_scale: {type: float, default: 1, tries: [0.4]}
  outputs: *like_x
  mixes: {nothing: []}
  in_place: elu_
  cases: *unary
  assumes:
    - The parameters are those of PyTorch's aten::elu, so input_scale acts only where x is not positive.
  examples:
    - {x: [2, -1, -1e-10, -.inf], y: [2, -0.632120559, -1e-10, -1]}
    - {x: [2, -2], alpha: 2, scale: 5, input_scale: 0.5, y: [10, -6.32120559]}

selu:
  summary: The scaled exponential linear unit, whose constants keep a mean of 0 and a variance of 1.
  formula: y = 1.0507009873554805 * (x if x > 0, else 1.6732632423543772 * (exp(x) - 1))
  params:
    x: *x
  outputs: *like_x
  mixes: {nothing: []}
  in_place: selu_
  cases: *unary
  examples:
    - {x: [1, -1, -.inf], y: [1.05070099, -1.11133074, -1.75809934]}

celu:
  summary: The exponential linear unit with a continuous slope.
  formula: y = x if x > 0, else alpha * (exp(x / alpha) - 1)
  params:
    x: *x
    alpha: {type: float, default: 1, tries: [0.3, 2, -1.5]}
  outputs: *like_x
  constraints:
    - nonzero_setting: alpha
  mixes: {nothing: []}
  in_place: celu_
  cases: *unary
  examples:
    - {x: [1, -1], alpha: 2, y: [1, -0.786938681]}
    - {x: [1], alpha: 0, raises: alpha must not be zero}

softplus:
  summary: A smooth relu.
  formula: y = x if beta * x > threshold, else ln(1 + exp(beta * x)) / beta
  params:
    x: *x
    beta: {type: float, default: 1, tries: [2, 0.3, -1]}
    threshold: {type: scalar, promoted: false, default: 20, tries: [1, 200]}
  outputs: *like_x
  constraints:
    - nonzero_setting: beta
    - real_settings: threshold
  mixes: {nothing: []}
  in_place: softplus_
  cases: *unary
  examples:
    - {x: [0, 1, -30, 1000], y: [0.693147181, 1.31326169, 9.35762297e-14, 1000]}
    - {x: [0.5, 0.75], beta: 2, threshold: 1, y: [0.656630844, 0.75]}

log_sigmoid:
  summary: The logarithm of the logistic function, without its underflow.
  formula: y = -ln(1 + exp(-x))
  params:
    x: *x
  outputs: *like_x
  mixes: {nothing: []}
  in_place: log_sigmoid_
  cases: *unary
  examples:
    - {x: [0, -200, 20, -.inf], y: [-0.693147181, -200, -2.06115362e-9, -.inf]}

mish:
  summary: x, gated by the tanh of its softplus.
  formula: y = x * tanh(ln(1 + exp(x)))
  params:
    x: *x
  outputs: *like_x
  mixes: {nothing: []}
  in_place: mish_
  cases: *unary
  assumes:
    - *limit
  examples:
    - {x: [1, -1, 200], y: [0.865098388, -0.303401461, 200]}

fast_gelu:
  summary: The Gaussian error linear unit through tanh.
  formula: y = x/2 * (1 + tanh(sqrt(2/pi) * (x + 0.044715 x^3)))
  params:
    x: *x
  outputs: *like_x
  mixes: {nothing: []}
  cases: *unary
  assumes:
    - It is ONNX Runtime's FastGelu, without a bias.
    - *limit
  examples:
    - {x: [1, .inf], y: [0.841191991, .inf]}

quick_gelu:
  summary: The Gaussian error linear unit through one sigmoid.
  formula: y = x * sigmoid(1.702 x)
  params:
    x: *x
  outputs: *like_x
  mixes: {nothing: []}
  cases: *unary
  assumes:
    - The constant is CLIP's, 1.702.
    - *limit
  examples:
    - {x: [1, .inf], y: [0.845795766, .inf]}

hardsigmoid:
  summary: A sigmoid made of straight lines.
  formula: y = min(max(x + 3, 0), 6) / 6
  params:
    x: *x
  outputs: *like_x
  mixes: {nothing: []}
  in_place: hardsigmoid_
  cases: *unary
  assumes:
    - The slope is PyTorch's 1/6, not ONNX's default of 0.2.
  examples:
    - {x: [-4, 0, 1.5, 4, .nan], y: [0, 0.5, 0.75, 1, .nan]}

hardswish:
  summary: x, gated by its hardsigmoid.
  formula: y = x * min(max(x + 3, 0), 6) / 6
  params:
    x: *x
  outputs: *like_x
  mixes: {nothing: []}
  in_place: hardswish_
  cases: *unary
  assumes:
    - *limit
  examples:
    - {x: [-4, -1.5, 1.5, 4], y: [0, -0.375, 1.125, 4]}

softsign:
  summary: Squash each element to between -1 and 1, more slowly than tanh does.
  formula: y = x / (1 + |x|)
  params:
    x: *x
  outputs: *like_x
  mixes: {nothing: []}
  in_place: softsign_
  cases: *unary
  assumes:
    - An infinity gives NaN, as in PyTorch.
  examples:
    - {x: [1, -3, .inf], y: [0.5, -0.75, .nan]}

hardshrink:
  summary: Replace the elements near zero with zero.
  formula: y = 0 if |x| <= lambd, else x
  params:
    x: *x
    lambd: &lambd {type: scalar, default: 0.5, tries: [2, 0.3, 0]}
  outputs: *like_x
  constraints:
    - real_settings: lambd
  mixes: {nothing: []}
  in_place: hardshrink_
  cases: *unary
  assumes:
    - *nan
  examples:
    - {x: [-1, -0.5, 0.5, 0.75, .nan], y: [-1, 0, 0, 0.75, .nan]}

softshrink:
  summary: Move each element towards zero, and no further.
  formula: y = 0 if |x| <= lambd, else x - sign(x) * lambd
  params:
    x: *x
    lambd: *lambd
  outputs: *like_x
  constraints:
    - real_settings: lambd
    - nonnegative_setting: lambd
  mixes: {nothing: []}
  in_place: softshrink_
  cases: *unary
  assumes:
    - *nan
  examples:
    - {x: [-2, -0.5, 0.25, 0.75, .nan], y: [-1.5, 0, 0, 0.25, .nan]}
    - {x: [1], lambd: -1, raises: lambd must not be negative}

snake:
  summary: Add a periodic ripple, as neural vocoders do.
  formula: y = x + sin(alpha[c] * x)^2 / (beta[c] + eps)
  params:
    x: *x
    alpha: {type: tensor, dtypes: [floats], promoted: false, data: positive}
    beta: {type: tensor, dtypes: [floats], default: null, promoted: false, data: scale}
    eps: {type: float, default: 1e-9, at_least: 0, tries: [0.1]}
  outputs: *like_x
  constraints:
    - channel_weights: [x, alpha, beta]
    - same_or_compute_dtype: [alpha, beta]
  in_place: snake_
  cases:
    shapes:
      - {x: [A, B, N], alpha: [B], beta: [B]}
      - {x: [A, B, N], alpha: [1, B, 1]}
      - {x: [A, N], alpha: [N], beta: [N]}
      - {x: [N], alpha: [1], beta: []}
      - {x: [], alpha: []}
    data: [range, wide, specials, quarter_turns, tiny, planted]
  corners: [{x: [A, N], alpha: [N], beta: {shape: [N], data: zeros}, eps: 0}]
  assumes:
    - Without beta, it is alpha. Both are used as they are, not as logarithms.
    - *channels
  examples:
    - {x: [[1, 0.5]], alpha: [1, 2], y: [[1.70807342, 0.854036709]]}
    - {x: [[1]], alpha: [1], beta: [0], eps: 0.5, y: [[2.41614684]]}

softcap_logits:
  summary: Limit each element smoothly to between -cap and cap.
  formula: y = cap * tanh(x / cap)
  params:
    x: *x
    cap: {type: scalar_or_tensor, dtypes: [floats], promoted: false, data: positive, tries: [50, 0.3]}
  outputs: *like_x
  constraints:
    - usable_cap: [cap, x]
    - same_or_compute_dtype: cap
  mixes: {nothing: []}
  in_place: softcap_logits_
  cases:
    shapes:
      - {x: [N], cap: 30}
      - {x: [A, N], cap: [A, 1]}
      - {x: [A, B, C, N], cap: []}
      - {x: [A, N], cap: [N]}
      - {x: [], cap: 2}
    data: [pointwise]
  assumes:
    - A number must be positive and finite; 0 does not turn the cap off. A tensor broadcasts to x.
  examples:
    - {x: [2, -1000, .inf], cap: 2, y: [1.52318831, -2, 2]}
    - {x: [1], cap: 0, raises: cap must be positive}

glu:
  summary: Gate the first half of an axis with the sigmoid of the second.
  formula: y = first * sigmoid(second)
  params:
    x: *x
    dim: {type: axis, of: x, default: -1}
  outputs:
    y: {shape: {halved_axis: [x, dim]}, dtype: {first_of: x}}
  mixes: {rearranges: [x, dim]}
  cases:
    shapes:
      - {x: [A, 2*N]}
      - {x: [2*N, A], dim: 0}
      - {x: [2*N]}
      - {x: [A, 2*B, N], dim: 1}
    data: &gates [range, wide, specials, halves, tiny, huge, planted]
  examples:
    - {x: [4, 2, 0, 1], y: [2, 1.46211716]}
    - {x: [[4], [0]], dim: 0, y: [[2]]}
    - {x: [1, 2, 3], raises: x must have an even length}

reglu:
  summary: Split the last axis into a gate and a value, and multiply the value by the relu of the gate.
  formula: y = relu(g) * u
  params:
    x: *x
    gate: &gate {type: enum, among: [first, second, even, odd], default: first}
  outputs: &halved
    y: {shape: {halved_axis: x}, dtype: {first_of: x}}
  mixes: {rearranges: x}
  cases: &pairs
    shapes: [{x: [A, 2*N]}, {x: [2*N]}, {x: [A, B, 2*N]}]
    data: *gates
  assumes:
    - &which Libraries differ on which elements gate, so `gate` names a half, or the even or odd positions.
  examples:
    - {x: [2, -1, 3, 4], y: [6, 0]}
    - {x: [2, -1, 3, 4], gate: second, y: [6, -4]}
    - {x: [2, -1, 3, 4], gate: even, y: [-2, 12]}
    - {x: [2, -1, 3, 4], gate: odd, y: [0, 12]}

geglu:
  summary: Split the last axis into a gate and a value, and multiply the value by the gelu of the gate.
  formula: y = gelu(g) * u
  params:
    x: *x
    approximate: *approximate
    gate: *gate
  outputs: *halved
  mixes: {rearranges: x}
  cases: *pairs
  assumes:
    - *which
  examples:
    - {x: [1, 2], y: [1.68268949]}
    - {x: [2, 1], approximate: tanh, gate: second, y: [1.68238398]}

swiglu:
  summary: Split the last axis into a gate and a value, and multiply the value by the swish of the gate.
  formula: y = g * sigmoid(alpha * g) * (u + beta), with g at most limit and u within +-limit
  params:
    x: *x
    alpha: {type: float, default: 1, tries: [1.702]}
    beta: {type: float, default: 0, tries: [1]}
    limit: {type: scalar, promoted: false, default: null, tries: [7, 0.5]}
    gate: *gate
  outputs: *halved
  constraints:
    - real_settings: limit
    - positive: limit
  mixes: {rearranges: x}
  cases:
    shapes:
      - {x: [A, 2*N]}
      - {x: [A, 2*N], alpha: 1.702, beta: 1, limit: 7, gate: even}
      - {x: [2*N]}
      - {x: [A, B, 2*N]}
    data: *gates
  assumes:
    - alpha, beta and limit are those of ONNX Runtime's MoE. gpt-oss has 1.702, 1 and 7, with the even positions gating.
    - *which
  examples:
    - {x: [1, 2], y: [1.46211716]}
    - {x: [3, 5, -2, -5], alpha: 0, beta: 3, limit: 1, gate: even, y: [2, -2]}
