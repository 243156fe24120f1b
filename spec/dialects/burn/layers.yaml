# ModuleOps: embeddings, linear layers, attention, norms, the CTC loss and Fourier transforms.

embedding:
  summary: Look up a row of weights for each index.
  formula: y[n, t] = weights[indices[n, t]]
  params:
    weights: &tensor {type: tensor, dtypes: [floats]}
    indices: &rows {type: tensor, dtypes: [indices], promoted: false, indexes: weights}
  constraints: [{of_rank: [2, weights, indices]}]
  maps: {embedding: [indices, weights]}
  cases:
    shapes: [{weights: [C, N], indices: [A, B]}, {weights: [N, C], indices: [A, B]}, {weights: [A, B], indices: [2, N]}]
    data: [movement]
  examples: [{weights: [[1, 2], [3, 4]], indices: [[1, 0]], y: [[[3, 4], [1, 2]]]}]

embedding_backward:
  summary: The gradient of embedding's weights.
  formula: y = 0, then y[indices[n, t]] += output_grad[n, t]
  params: {weights: {<<: *tensor, inert: Only its shape counts.}, output_grad: *tensor, indices: *rows}
  constraints: [{of_rank: [2, weights, indices]}, {one_dtype: output_grad}]
  cases:
    shapes:
      - {weights: [C, N], output_grad: [A, B, N], indices: [A, B]}
      - {weights: [N, C], output_grad: [A, B, C], indices: [A, B]}
      - {weights: [A, B], output_grad: [2, N, B], indices: [2, N]}
    data: [whole, collisions, wide, planted]
  examples: [{weights: [[9], [9], [9]], output_grad: [[[1], [2], [4]]], indices: [[2, 0, 2]], y: [[2], [0], [5]]}]

linear:
  summary: A linear layer. Unlike PyTorch's, its weight is [inputs, outputs].
  formula: y = x @ weight + bias
  params: {x: *tensor, weight: *tensor, bias: &optional {<<: *tensor, default: null, data: normal}}
  constraints: [{of_rank: [2, weight]}, {one_for_each_column: [bias, weight]}]
  maps: {matmul: [x, weight, bias]}
  mixes: {inner_axes: [x, weight]}
  cases:
    shapes: [{x: [A, N], weight: [N, B]}, {x: [C, A, N], weight: [N, B], bias: [B]}, {x: [A, N], weight: [N, B], bias: [B]}]
    data: &sums [sums]
  examples: [{x: [[1, 2]], weight: [[3, 0], [4, 1]], bias: [1, 1], y: [[12, 3]]}]

linear_x_backward:
  summary: The gradient of linear's input.
  formula: y = output_grad @ weight.T
  params: {weight: *tensor, output_grad: *tensor}
  constraints: [{of_rank: [2, weight]}]
  maps: {linear: [output_grad, weight]}
  mixes: {last_axes: [weight, output_grad]}
  cases: {shapes: [{weight: [B, N], output_grad: [A, N]}, {weight: [B, N], output_grad: [C, A, N]}], data: *sums}
  examples: [{weight: [[3, 0], [4, 1]], output_grad: [[1, 2]], y: [[3, 6]]}]

linear_weight_backward:
  summary: The gradient of linear's weight.
  formula: y[i, o] = sum over every leading axis of x[..., i] * output_grad[..., o]
  params: {x: *tensor, output_grad: *tensor}
  constraints: [{rank_from: [x, 2]}]
  mixes: {leading_axes: [x, output_grad]}
  cases: {shapes: [{x: [N, A], output_grad: [N, B]}, {x: [C, N, A], output_grad: [C, N, B]}], data: *sums}
  examples: [{x: [[1, 2], [3, 4]], output_grad: [[1], [10]], y: [[31], [42]]}]

linear_bias_backward:
  summary: The gradient of linear's bias.
  formula: y[o] = sum over every leading axis of output_grad[..., o]
  params: {output_grad: *tensor}
  constraints: [{burn_tensors: output_grad}]
  mixes: {leading_axes: output_grad}
  cases: {shapes: [{output_grad: [N, A]}, {output_grad: [B, N, A]}], data: *sums, work: {elements: []}}
  examples: [{output_grad: [[1, 2], [3, 4]], y: [4, 6]}]

layer_norm:
  summary: Normalize along the last axis.
  formula: y = (tensor - mean) / sqrt(variance + epsilon) * gamma + beta
  params:
    tensor: *tensor
    gamma: {<<: *tensor, data: normal}
    beta: *optional
    epsilon: {type: float, default: 1e-5, at_least: 0, tries: [1e-12, 0.1]}
  constraints: [{of_rank: [1, gamma]}, {one_dtype: [gamma, beta]}]
  maps: {layer_norm: [tensor, null, gamma, beta, epsilon]}
  mixes: {last_axes: tensor}
  cases:
    shapes: [{tensor: [A, N], gamma: [N], beta: [N]}, {tensor: [A, B, N], gamma: [N]}, {tensor: [N], gamma: [N], beta: [N]}]
    data: [moments]
    work: {elements: []}
  examples: [{tensor: [[0, 2]], gamma: [2, 3], beta: [1, 1], epsilon: 0, y: [[-1, 4]]}]

attention:
  summary: Scaled dot-product attention.
  formula: y = softmax(softcap(query @ key.T * scale) + attn_bias, without the masked keys) @ value
  params:
    query: *tensor
    key: *tensor
    value: *tensor
    mask: {type: tensor, dtypes: [bool], default: null, promoted: false, data: hidden_keys}
    attn_bias: *optional
    scale: {type: float, default: null, tries: [0.3, 2]}
    softcap: {type: float, default: null, tries: [2]}
    is_causal: {type: bool, default: false}
  constraints: [{of_rank: [4, query, key, value]}, {one_dtype: [key, value, attn_bias]}]
  mixes: {keys: [key, value, mask]}
  cases:
    shapes:
      - {query: [1, 2, L, D], key: [1, 2, N, D], value: [1, 2, N, D]}
      - {query: [1, 1, N, D], key: [1, 1, N, D], value: [1, 1, N, D], is_causal: true}
      - {query: [B, H, L, D], key: [B, H, N, D], value: [B, H, N, E], mask: [B, H, L, N]}
      - {query: [1, 2, L, D], key: [1, 2, N, D], value: [1, 2, N, D], attn_bias: [1, 2, L, N], softcap: 2}
      - {query: [2, 1, L, 64], key: [2, 1, N, 64], value: [2, 1, N, 64], mask: [2, 1, L, N], attn_bias: [2, 1, L, N]}
    data: [needle, peaked, constant, opposed, piled, towering, ramp]
    work: {scores_of: [query, key]}
    grain: 8
  assumes:
    - Tensors are [batch, heads, length, width]. The fields of AttentionModuleOptions are parameters here.
    - A true in mask hides a key, which is the opposite of the core's attention. A query with no key left gives 0.
    - is_causal aligns the last query with the last key. scale is 1/sqrt(width) by default.
  examples:
    - {query: [[[[1]]]], key: [[[[0], [1], [9]]]], value: [[[[0], [1], [7]]]], mask: [[[[false, false, true]]]], y: [[[[0.731058579]]]]}
    - {query: [[[[0], [0]]]], key: [[[[0], [0], [0]]]], value: [[[[1], [3], [8]]]], is_causal: true, y: [[[[2], [4]]]]}

ctc_loss:
  summary: The connectionist temporal classification loss of each sequence.
  formula: y[n] = -ln(sum over the paths that collapse to targets[n] of exp(sum_t log_probs[t, n, path[t]]))
  params:
    log_probs: {<<: *tensor, data: ctc_log_probabilities}
    targets: {type: tensor, dtypes: [indices], promoted: false, data: ctc_labels}
    input_lengths: {type: tensor, dtypes: [indices], promoted: false, data: ctc_lengths}
    target_lengths: {type: tensor, dtypes: [indices], promoted: false, data: ctc_lengths}
    blank: {type: int, at_least: 0, default: 0, tries: [1]}
  constraints: [{is_ctc_batch: []}]
  data_constraints: [{are_ctc_sequences: []}]
  cases:
    shapes:
      - {log_probs: [t+7, N, C+2], targets: [N, s], input_lengths: [N], target_lengths: [N]}
      - {log_probs: [6, A, N+2], targets: [A, 2], input_lengths: [A], target_lengths: [A]}
      - {log_probs: [24, 2, C+2], targets: [2, 9], input_lengths: [2], target_lengths: [2]}
    data: [peaked]
    work: {weighing: 48}
    grain: 32
  assumes: ["log_probs is [time, batch, classes]. A target that no path reaches gives inf."]
  examples:
    - {log_probs: [[[-1, -2]], [[-1, -2]]], targets: {i64: [[1]]}, input_lengths: {i64: [2]}, target_lengths: {i64: [1]}, y: [2.13800520]}
    - {log_probs: [[[-1, -2]]], targets: {i64: [[1]]}, input_lengths: {i64: [2]}, target_lengths: {i64: [1]}, raises: input_lengths must be in}

ctc_loss_backward:
  like: ctc_loss
  function: ctc_loss_backward
  summary: The gradient of ctc_loss, with respect to the logits behind log_probs.
  formula: y[t, n, c] = grad_loss[n] * (exp(log_probs[t, n, c]) - the share of the paths that have c at time t)
  params: {log_probs, targets, input_lengths, target_lengths, grad_loss: {<<: *tensor, data: normal}, blank}
  constraints: [{is_ctc_batch: grad_loss}]
  cases:
    shapes:
      - {log_probs: [t+7, N, C+2], targets: [N, s], input_lengths: [N], target_lengths: [N], grad_loss: [N]}
      - {log_probs: [6, A, N+2], targets: [A, 2], input_lengths: [A], target_lengths: [A], grad_loss: [A]}
      - {log_probs: [24, 2, C+2], targets: [2, 9], input_lengths: [2], target_lengths: [2], grad_loss: [2]}
  assumes:
    - It has PyTorch's extra term exp(log_probs), as both of burn's backends that implement it do.
    - It is 0 past a sequence's length. It is 0 too where the loss is inf, as on cubecl; tch gives NaN, so no case does this.
  examples:
    - {log_probs: [[[-1, -2]]], targets: {i64: [[1]]}, input_lengths: {i64: [1]}, target_lengths: {i64: [1]}, grad_loss: [2],
       y: [[[0.735758882, -1.72932943]]]}

rfft:
  summary: The Fourier transform of a real signal, as its real and imaginary parts.
  formula: re[k] + i*im[k] = sum_t signal[t] * exp(-2*pi*i*k*t/n), for k up to n/2
  params:
    signal: *tensor
    dim: {type: axis, of: signal, at_least: 0}
    n: &length {type: int, at_least: 1, default: null, tries: [1, 16]}
  constraints: [{burn_tensors: signal}]
  returns: [re, im]
  mixes: {across: [dim, signal]}
  cases:
    shapes:
      - {signal: [N, 64], dim: 1}
      - {signal: [8, N], dim: 0}
      - {signal: [A, N], dim: 1, n: 32}
      - {signal: [A, 256, B], dim: 1}
      - {signal: [4096], dim: 0}
    data: [impulse, spike, constant, wide, tiny]
    work: &transforming {weighing: 16}
    grain: 16
  assumes: ["n is a power of two, and by default the signal's length. The signal is cut or padded with zeros to it."]
  examples:
    - {signal: [1, 2, 3, 4], dim: 0, re: [10, -2, -2], im: [0, 2, 0]}
    - {signal: [1, 2, 3], dim: 0, raises: n must be a power of two}

irfft:
  summary: The real signal that has a spectrum.
  formula: rfft(y, dim, n) = spectrum_re, spectrum_im
  params: {spectrum_re: *tensor, spectrum_im: *tensor, dim: {type: axis, of: spectrum_re, at_least: 0}, n: *length}
  constraints: [{burn_tensors: spectrum_re}, {one_shape: [spectrum_re, spectrum_im]}]
  mixes: {across: [dim, spectrum_re, spectrum_im]}
  cases:
    shapes:
      - {spectrum_re: [N, 33], spectrum_im: [N, 33], dim: 1}
      - {spectrum_re: [5, N], spectrum_im: [5, N], dim: 0}
      - {spectrum_re: [A, N], spectrum_im: [A, N], dim: 1, n: 32}
      - {spectrum_re: [2049], spectrum_im: [2049], dim: 0}
    data: [impulse, spike, constant, wide]
    work: *transforming
    grain: 16
  assumes:
    - n is a power of two, and by default 2 * (bins - 1). The spectrum is cut or padded with zeros to n/2 + 1 bins.
    - The imaginary parts of the first and the last bin are not read.
  examples: [{spectrum_re: [10, -2, -2], spectrum_im: [0, 2, 0], dim: 0, y: [1, 2, 3, 4]}]
