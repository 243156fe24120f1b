scaled_dot_product_attention:
  summary: Average the values, weighted by the softmax of each query's scores against the keys.
  formula: y = softmax(q_scale * x @ (k_scale * key)^T + attn_mask) @ (v_scale * value)
  params:
    x: {type: tensor, dtypes: [floats]}
    key: {type: tensor, dtypes: [floats]}
    value: {type: tensor, dtypes: [floats]}
    attn_mask: {type: tensor, dtypes: [bool, floats], default: null, promoted: false, data: mask}
    is_causal: {type: bool, default: false}
    q_scale:
      <<: &scale {type: scalar_or_tensor, dtypes: [floats], default: null, promoted: false, data: scale, tries: [0.3, 2]}
      derive: {inverse_root_of_width: x}
    k_scale: *scale
    v_scale: *scale
  outputs:
    y: {shape: {attended: [x, key, value, attn_mask]}, dtype: {first_of: x}}
  constraints:
    - same_dtype: [x, key, value]
    - same_or_compute_dtype: [attn_mask, q_scale, k_scale, v_scale]
    - one_per_head: [q_scale, x]
    - one_per_head: [k_scale, key]
    - one_per_head: [v_scale, value]
  mixes: {keys: [key, value, attn_mask]}
  cases:
    shapes:
      - {x: [1, 2, L, D], key: [1, 2, N, D], value: [1, 2, N, D]}
      - {x: [1, 1, N, D], key: [1, 1, N, D], value: [1, 1, N, D], is_causal: true}
      - {x: [1, 2, L, D], key: [1, 2, N, D], value: [1, 2, N, D], attn_mask: [L, N]}
      - {x: [B, H, L, D], key: [B, H, N, D], value: [B, H, N, E]}
      - {x: [B, H, L, D], key: [B, H, N, D], value: [B, H, N, D], is_causal: true}
      - {x: [2, H*G, L, D], key: [2, H, N, D], value: [2, H, N, D]}
      - {x: [1, H*G, N, D], key: [1, H, N, D], value: [1, H, N, D], is_causal: true}
      - {x: [2, 4, 1, 64], key: [2, 1, N, 64], value: [2, 1, N, 64]}
      - {x: [1, 1, L, 128], key: [1, 1, N, 128], value: [1, 1, N, 128]}
      - {x: [B, H, L, D], key: [B, H, N, D], value: [B, H, N, D], attn_mask: [B, 1, 1, N]}
      - {x: [2, 4, L, D], key: [2, 2, N, D], value: [2, 2, N, E], attn_mask: [2, 4, L, N]}
      - {x: [B, 2, L, D], key: [1, 2, N, D], value: [1, 2, N, D]}
      - {x: [H, L, D], key: [H, N, D], value: [H, N, E]}
      - {x: [L, D], key: [N, D], value: [N, E]}
      - {x: [2, 4, L, D], key: [2, 2, N, D], value: [2, 2, N, D], q_scale: [4, 1, 1], k_scale: [2, 1, 1], v_scale: [2, 1, 1]}
    data: [needle, peaked, constant, opposed, ramp, positive, small, nan, inf, neginf, zeros]
  assumes:
    - Tensors are [..., heads, length, width]. Query head h reads key head h // (query heads / key heads).
    - A true in a bool mask keeps a key, and a float mask is added to the scores.
    - is_causal keeps key j for query i when j <= i, as in PyTorch. It may be combined with a mask.
    - A query with no key left gives 0.
    - q_scale multiplies the scores and defaults to 1/sqrt(width). k_scale and v_scale multiply key and value.
      Each is a scalar, or a tensor with one value per head.
  examples:
    - {x: [[1]], key: [[0], [1]], value: [[0], [1]], y: [[0.731058579]]}
    - {x: [[1]], key: [[0], [1]], value: [[0], [1]], q_scale: 0.5, k_scale: 2, v_scale: 10, y: [[7.31058579]]}
    - {x: [[[0]], [[0]], [[0]], [[0]]], key: [[[0]], [[0]]], value: [[[10]], [[20]]], y: [[[10]], [[10]], [[20]], [[20]]]}
    - {x: [[[0], [0]], [[0], [0]]], key: [[[0], [0]]], value: [[[1], [3]]], is_causal: true, y: [[[1], [2]], [[1], [2]]]}
    - {x: [[1]], key: [[1], [2]], value: [[3], [4]], attn_mask: {bool: [[false, false]]}, y: [[0]]}
    - {x: [[.nan]], key: [[1], [2]], value: [[3], [4]], y: [[.nan]]}
    - {x: [[0]], key: [[0], [0], [0]], value: [[2], [4], [.nan]], attn_mask: {bool: [true, true, false]}, y: [[3]]}
