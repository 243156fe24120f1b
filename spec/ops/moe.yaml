moe:
  summary: Send each token to its best experts, which are two-layer networks, and add up their weighted results.
  formula: y = sum over the top_k experts e of w[e] * (fc2[e] @ act(fc1[e] @ x + fc1_bias[e]) + fc2_bias[e])
  params:
    x: {type: tensor, dtypes: [floats]}
    router_logits: {type: tensor, dtypes: [floats], promoted: false, data: router_scores}
    fc1_experts: &experts {type: tensor, dtypes: [floats], data: expert_weights}
    fc2_experts: *experts
    top_k: {type: int, at_least: 1, tries: [1, 3, 8]}
    fc1_bias: &bias {type: tensor, dtypes: [floats], default: null, data: normal}
    fc2_bias: *bias
    fc3_experts: {<<: *experts, default: null}
    fc3_bias: *bias
    e_score_correction_bias: {type: tensor, dtypes: [floats], default: null, promoted: false, data: score_corrections}
    router_weights: {type: tensor, dtypes: [floats], default: null, promoted: false, data: scale}
    routing_mode: {type: enum, among: [softmax, sigmoid, grouped, sparse_mixer], default: softmax}
    renormalize: {type: bool, default: false}
    n_group: {type: int, default: 1, at_least: 1}
    topk_group: {type: int, default: 1, at_least: 1}
    routed_scaling_factor: {type: float, default: 1, tries: [2.5]}
    sparse_mixer_eps: {type: float, default: 0.01, at_least: 0}
    apply_router_weight_on_input: {type: bool, default: false}
    activation: {type: enum, among: [activations, swiglu, identity], default: silu}
    swiglu_fusion: {type: enum, among: [separate, interleaved, halves], default: separate}
    swiglu_alpha: {type: float, default: 1}
    swiglu_beta: {type: float, default: 0}
    swiglu_limit: {type: float, default: null}
    gelu_mode: {type: enum, among: [none, tanh], default: none}
    shared_output: *bias
  outputs:
    y: {shape: {same_as: x}, dtype: {first_of: x}}
  constraints:
    - same_dtype: [x, fc1_experts, fc2_experts, fc1_bias, fc2_bias, fc3_experts, fc3_bias, shared_output]
    - router_fits: []
    - experts_fit: [fc1_experts, fc2_experts, fc3_experts]
  mixes: {last_axes: x}
  judge: {one_routing: []}
  cases:
    shapes:
      - {x: [T, N], router_logits: [T, top_k+2], fc1_experts: [top_k+2, I, N], fc2_experts: [top_k+2, N, I], top_k: 2}
      - {x: [N, H], router_logits: [N, E+top_k], fc1_experts: [E+top_k, 4, H], fc2_experts: [E+top_k, H, 2], top_k: 2,
         fc1_bias: [E+top_k, 4], fc2_bias: [E+top_k, H], activation: swiglu, swiglu_fusion: interleaved, renormalize: true,
         swiglu_alpha: 1.702, swiglu_beta: 1, swiglu_limit: 1.25}
      - {x: [2, T, H], router_logits: [2, T, top_k+1], fc1_experts: [top_k+1, N, H], fc2_experts: [top_k+1, H, N],
         top_k: 2, fc3_experts: [top_k+1, N, H], fc3_bias: [top_k+1, N], shared_output: [2, T, H]}
      - {x: [N, H], router_logits: [N, n_group*(top_k+1)], fc1_experts: [n_group*(top_k+1), 6, H], top_k: 3,
         fc2_experts: [n_group*(top_k+1), H, 3], swiglu_fusion: halves, routing_mode: grouped, n_group: g+t-1,
         topk_group: t, e_score_correction_bias: [n_group*(top_k+1)], renormalize: true, routed_scaling_factor: 2.5}
      - {x: [N, 3], router_logits: [N, E+1], fc1_experts: [E+1, 2, 3], fc2_experts: [E+1, 3, 2], top_k: 2,
         routing_mode: sparse_mixer, sparse_mixer_eps: 0.1, activation: gelu}
      - {x: [2, T, 3], router_logits: [2*T, 4], fc1_experts: [4, 2, 3], fc2_experts: [4, 3, 2], top_k: 2,
         router_weights: [2*T, 4], e_score_correction_bias: [4], fc2_bias: [4, 3]}
      - {x: [T, 64], router_logits: [T, 64], fc1_experts: [64, 8, 64], fc2_experts: [64, 64, 4], top_k: 8,
         swiglu_fusion: halves, routing_mode: grouped, n_group: 8, topk_group: 4, e_score_correction_bias: [64]}
      - {x: [T+E, H], router_logits: [T+E, E+1], fc1_experts: [E+1, I, H], fc2_experts: [E+1, H, I], top_k: 2,
         fc3_experts: [E+1, I, H], fc1_bias: [E+1, I], fc3_bias: [E+1, I], shared_output: [T+E, H],
         router_weights: [T+E, E+1], e_score_correction_bias: [E+1]}
    data: [spike, few, constant, logits, nan]
    work: {routed_products: [fc2_experts]}
    grain: 8
  assumes:
    - x is [..., hidden]. router_logits and router_weights are [..., experts], or [tokens, experts].
    - fc1_experts and fc3_experts are [experts, inner, hidden], and fc2_experts is [experts, hidden, inner].
    - An expert is gated, act(gate) * up, if it has an up projection. That is fc3, or else half of fc1, whose rows are
      `interleaved` with the gate's first, or in `halves` with the gate's first.
    - swiglu is g * sigmoid(swiglu_alpha * g) * (u + swiglu_beta), where the gate g is at most swiglu_limit, and the up
      projection u is within plus or minus swiglu_limit.
    - With routing_mode softmax the weights are the softmax over all experts, and with sigmoid or grouped each logit's
      sigmoid. Experts are chosen by weight plus e_score_correction_bias, which the weights themselves leave out.
    - grouped first keeps the topk_group best of n_group runs of experts, by the sum of each one's two best scores, as
      DeepSeek-V3 does.
    - sparse_mixer takes the largest logit m, and weighs it by the softmax over the logits z with
      (m - z) / max(|z|, m) <= 2 * sparse_mixer_eps. A second expert is found the same way among the rest.
    - router_weights replaces the weights, but not the choice. renormalize then makes a token's chosen weights sum to
      one, and routed_scaling_factor multiplies them last.
    - apply_router_weight_on_input weighs x in place of the expert's result. shared_output is added last.
    - Where scores are equal, or closer than their rounding, either expert is right, but no blend of the two.
  examples:
    - {x: [[2]], router_logits: [[0, 1]], fc1_experts: [[[1]], [[3]]], fc2_experts: [[[1]], [[1]]], top_k: 1,
       activation: relu, y: [[4.38635147]]}
    - {x: [[1]], router_logits: [[0]], fc1_experts: [[[3], [-5]]], fc2_experts: [[[1]]], top_k: 1, activation: swiglu,
       swiglu_fusion: interleaved, swiglu_beta: 1, swiglu_limit: 2, y: [[-1.76159416]]}
    # The sigmoids are 0.9, 0.6, 0.2 and 0.1. With the bias, every score is negative.
    - {x: [[1]], router_logits: [[2.19722458, 0.405465108, -1.38629436, -2.19722458]], top_k: 2, activation: identity,
       fc1_experts: [[[1]], [[10]], [[100]], [[1000]]], fc2_experts: [[[1]], [[1]], [[1]], [[1]]],
       e_score_correction_bias: [-1, -1, -1, -1], routing_mode: grouped, n_group: 2, y: [[6.9]]}
    - {x: [[1]], router_logits: [[0]], fc1_experts: [[[1]]], fc2_experts: [[[1]]], top_k: 2,
       raises: top_k must be at most 1}
