scaled_dot_product_attention:
  summary: Average the values, weighted by the softmax of each query's scores against the keys.
  formula: y = softmax(q_scale * x @ (k_scale * key)^T + attn_mask) @ (v_scale * value)
  params:
    x: &data {type: tensor, dtypes: [floats]}
    key: *data
    value: *data
    attn_mask: &mask {type: tensor, dtypes: [bool, floats], default: null, promoted: false, data: mask}
    is_causal: &off {type: bool, default: false}
    q_scale: &q_scale
      <<: &scale {type: scalar_or_tensor, dtypes: [floats], default: null, promoted: false, data: scale, tries: [0.3, 2]}
      derive: {inverse_root_of_width: x}
    k_scale: *scale
    v_scale: *scale
    return_lse: &asks_lse {type: bool, default: false, on_request: true}
    lse_base: &base {type: enum, among: [e, two], default: e, on_request: true}
    empty_lse: &empty {type: enum, among: [neg_inf, pos_inf, zero], default: neg_inf, on_request: true}
  outputs: &attended
    y: {shape: {attended: [x, key, value, attn_mask]}, dtype: {first_of: x}}
    lse: &lse {shape: {one_per_query: []}, dtype: {compute_type_of: x}}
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
      - &causal {x: [B, H, L, D], key: [B, H, N, D], value: [B, H, N, D], is_causal: true}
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
      - {x: [H, 2, 2], key: [H, 3, 2], value: [H, 3, 2], q_scale: [H, 1, 1], k_scale: [H, 1, 1], v_scale: [H, 1, 1]}
      - {<<: *causal, return_lse: true}
      - {<<: *causal, attn_mask: {shape: [L, 1], dtype: bool}, return_lse: true, empty_lse: zero}
    data: [needle, peaked, constant, opposed, piled, towering, ramp, positive, small, nan, inf, neginf, zeros]
  assumes:
    - &by_head Tensors are [..., heads, length, width]. Query head h reads key head h // (query heads / key heads).
    - &masks A true in a bool mask keeps a key, and a float mask is added to the scores.
    - is_causal keeps key j for query i when j <= i, as in PyTorch. It may be combined with a mask.
    - &no_key A query with no key left gives 0.
    - &scales q_scale multiplies the scores and defaults to 1/sqrt(width). k_scale and v_scale multiply key and value.
      Each is a scalar, or a tensor with one value per head.
    - &logs With return_lse, the last output is the logarithm of each softmax's denominator, with any sink in it. It has
      the shape of y without the width, and is f32 for 16-bit data. lse_base is the base of the logarithm, and empty_lse is
      what a query with no key and no sink gets.
  examples:
    - {x: [[1]], key: [[0], [1]], value: [[0], [1]], return_lse: true, y: [[0.731058579]], lse: [1.31326169]}
    - {x: [[0], [0]], key: [[0], [0]], value: [[1], [3]], attn_mask: {bool: [[true], [false]]}, return_lse: true,
       lse_base: two, empty_lse: pos_inf, y: [[2], [0]], lse: [1, .inf]}
    - {x: [[1]], key: [[0]], value: [[0]], lse_base: two, raises: lse_base has no meaning without return_lse}
    - {x: [[1]], key: [[0], [1]], value: [[0], [1]], y: [[0.731058579]]}
    - {x: [[1]], key: [[0], [1]], value: [[0], [1]], q_scale: 0.5, k_scale: 2, v_scale: 10, y: [[7.31058579]]}
    - {x: [[[0]], [[0]], [[0]], [[0]]], key: [[[0]], [[0]]], value: [[[10]], [[20]]], y: [[[10]], [[10]], [[20]], [[20]]]}
    - {x: [[[0], [0]], [[0], [0]]], key: [[[0], [0]]], value: [[[1], [3]]], is_causal: true, y: [[[1], [2]], [[1], [2]]]}
    - {x: [[1]], key: [[1], [2]], value: [[3], [4]], attn_mask: {bool: [[false, false]]}, y: [[0]]}
    - {x: [[.nan]], key: [[1], [2]], value: [[3], [4]], y: [[.nan]]}
    - {x: [[0]], key: [[0], [0], [0]], value: [[2], [4], [.nan]], attn_mask: {bool: [true, true, false]}, y: [[3]]}

attention:
  summary: Attention with a sliding window, capped scores and sinks.
  formula: &capped s = softcap * tanh(q_scale * x @ key^T / softcap) + attn_mask; y = exp(s) @ value / (sum exp(s) + exp(head_sink))
  params:
    x: *data
    key: *data
    value: *data
    attn_mask: *mask
    head_sink: &sink {type: tensor, dtypes: [floats], default: null, promoted: false, data: positive}
    is_causal: *off
    q_scale: *q_scale
    softcap: &softcap {type: float, default: null, tries: [2]}
    sliding_window: &window {type: int, default: null, at_least: 1, tries: [3]}
    smooth_softmax: *off
    k_scale: *scale
    v_scale: *scale
    causal_anchor: &anchor {type: enum, among: [bottom_right, top_left], default: bottom_right}
    window_counts_query: &on {type: bool, default: true}
    return_lse: *asks_lse
    lse_base: *base
    empty_lse: *empty
  outputs: *attended
  constraints:
    - same_dtype: [x, key, value]
    - same_or_compute_dtype: [attn_mask, q_scale, k_scale, v_scale]
    - one_per_head: [q_scale, x]
    - one_per_head: [k_scale, key]
    - one_per_head: [v_scale, value]
    - softmax_options_fit: []
  mixes: {keys: [key, value, attn_mask]}
  cases:
    <<: &cases {data: [needle, peaked, opposed, piled, towering, ramp, nan, inf], work: {attention_scores: []}, grain: 8}
    shapes:
      - &grouped {x: [1, 2, L, D], key: [1, 1, N, D], value: [1, 1, N, D], is_causal: true}
      - {x: [1, 1, N, D], key: [1, 1, N, D], value: [1, 1, N, D], is_causal: true, sliding_window: N//2+1}
      - {x: [2, 4, L, D], key: [2, 2, N, D], value: [2, 2, N, E], attn_mask: [2, 1, L, N], head_sink: [4], softcap: 2}
      - {x: [1, 2, 1, 128], key: [1, 1, N, 128], value: [1, 1, N, 128], sliding_window: 128, head_sink: [2]}
      - {x: [1, L, 256], key: [1, 33, 256], value: [1, 33, 256], is_causal: true, softcap: 50}
      - {x: [4, L, D], key: [2, 5, D], value: [2, 5, D], q_scale: [4, 1, 1], k_scale: [2, 1, 1], v_scale: [2, 1, 1]}
      - {x: [B, H, 2, 2], key: [B, H, 3, 2], value: [B, H, 3, 2], attn_mask: [B, H, 2, 3], head_sink: [H],
         q_scale: [H, 1, 1], k_scale: [H, 1, 1], v_scale: [H, 1, 1]}
      - {<<: *grouped, return_lse: true}
      - {<<: *grouped, attn_mask: {shape: [L, 1], dtype: bool}, return_lse: true, empty_lse: zero}
  assumes:
    - *by_head
    - *masks
    - &anchors With causal_anchor bottom_right, query i is at position p = i + keys - queries, and with top_left at p = i.
    - &band is_causal keeps key j if j <= p. sliding_window keeps it if p - j < sliding_window, as ONNX Runtime does.
      With window_counts_query false it keeps one more, as ONNX does.
    - &sinks softcap acts before the mask. head_sink has a logit for each query head, which joins the softmax but has no
      value. smooth_softmax is a sink of 0, for calls without head_sink.
    - *no_key
    - *scales
    - *logs
  examples:
    - {x: [[0]], key: [[0]], value: [[4]], head_sink: [0], return_lse: true, y: [[2]], lse: [0.693147181]}
    - {x: [[0], [0]], key: [[0], [0], [0]], value: [[1], [3], [8]], is_causal: true, y: [[2], [4]]}
    - {x: [[0]], key: [[0], [0], [0]], value: [[1], [3], [8]], sliding_window: 2, smooth_softmax: true, y: [[3.66666667]]}
    - {x: [[1]], key: [[1000]], value: [[1]], softcap: 2, head_sink: [1], y: [[0.731058579]]}

scaled_dot_product_attention_varlen:
  summary: Run `scaled_dot_product_attention` on each of several sequences, which are laid end to end.
  formula: y[queries of b] = scaled_dot_product_attention(x[queries of b], key[keys of b], value[keys of b])
  params:
    x: *data
    key: *data
    value: *data
    cu_seqlens_q: &offsets {type: tensor, dtypes: [indices], promoted: false, data: sequence_offsets}
    cu_seqlens_k: *offsets
    max_seqlen_q: &longest {type: int, default: null, at_least: 0, inert: It is a bound for a kernel's grid. It is checked.}
    max_seqlen_k: *longest
    attn_mask: *mask
    is_causal: *off
    q_scale: *q_scale
    k_scale: *scale
    v_scale: *scale
    causal_anchor: {<<: *anchor, default: top_left}
    return_lse: *asks_lse
    lse_base: *base
    empty_lse: *empty
  outputs: &like_queries
    y: &y {shape: {attended_heads: []}, dtype: {first_of: x}}
    lse: &lse_of_heads {shape: {one_per_query_head: []}, dtype: {compute_type_of: x}}
  constraints:
    - same_dtype: [x, key, value]
    - heads_fit: []
  data_constraints: &sequences
    - sequences_fit: []
  mixes: &packed_keys {packed_keys: [key, value]}
  cases:
    <<: *cases
    shapes:
      - &ragged {x: [L, 2, D], key: [N, 1, D], value: [N, 1, D], cu_seqlens_q: [3], cu_seqlens_k: [3], is_causal: true}
      - &square {x: [N, 1, D], key: [N, 1, D], value: [N, 1, D], cu_seqlens_q: [4], cu_seqlens_k: [4],
                 max_seqlen_q: N, max_seqlen_k: N}
      - &masked {x: [L, 4, D], key: [N, 2, D], value: [N, 2, E], cu_seqlens_q: [3], cu_seqlens_k: [3], attn_mask: [L, N],
                 q_scale: [4], k_scale: [2], v_scale: [2]}
      - &wide {x: [L+8, 2, 128], key: [L+8, 1, 128], value: [L+8, 1, 128], cu_seqlens_q: [6], cu_seqlens_k: [6], is_causal: true}
      - &batched {x: [2*B, H, 2], key: [3*B, H, 2], value: [3*B, H, 2], cu_seqlens_q: [B+1], cu_seqlens_k: [B+1],
                  q_scale: [H], k_scale: [H], v_scale: [H]}
      - &mostly_empty {x: [B//8+2, 1, 2], key: [B//4+3, 1, 2], value: [B//4+3, 1, 2], cu_seqlens_q: [B+1], cu_seqlens_k: [B+1]}
      - &with_lse {<<: *ragged, return_lse: true}
      - &with_empty_rows {<<: *ragged, attn_mask: {shape: [L, 1], dtype: bool}, return_lse: true, empty_lse: zero}
  assumes:
    - &packed x, key and value are [tokens, heads, width]. Sequence b has the queries from cu_seqlens_q[b] up to
      cu_seqlens_q[b + 1], and its keys likewise. Query head h reads key head h // (query heads / key heads).
    - &packed_mask attn_mask broadcasts to [heads, all queries, all keys], and each sequence reads its own block.
    - *masks
    - *anchors
    - *no_key
    - *scales
    - *logs
  examples:
    - {x: [[[0]], [[0]]], key: [[[0]], [[0]], [[0]]], value: [[[1]], [[3]], [[8]]], cu_seqlens_q: [0, 1, 2],
       cu_seqlens_k: [0, 2, 3], y: [[[2]], [[8]]]}
    - {x: [[[0]]], key: [[[0]]], value: [[[1]]], cu_seqlens_q: [0, 2], cu_seqlens_k: [0, 1],
       raises: cu_seqlens_q must end at the number of tokens}
    - {x: [[[0]], [[0]], [[0]]], key: [[[0]]], value: [[[1]]], cu_seqlens_q: [0, 1, 3], cu_seqlens_k: [0, 1, 1],
       max_seqlen_q: 1, raises: max_seqlen_q must be at least 2}

attention_varlen:
  summary: Run `attention` on each of several sequences, which are laid end to end.
  formula: y[queries of b] = attention(x[queries of b], key[keys of b], value[keys of b])
  params:
    {x: *data, key: *data, value: *data, cu_seqlens_q: *offsets, cu_seqlens_k: *offsets, max_seqlen_q: *longest,
     max_seqlen_k: *longest, attn_mask: *mask, head_sink: *sink, is_causal: *off, q_scale: *q_scale, softcap: *softcap,
     sliding_window: *window, smooth_softmax: *off, k_scale: *scale, v_scale: *scale, causal_anchor: *anchor,
     window_counts_query: *on, return_lse: *asks_lse, lse_base: *base, empty_lse: *empty}
  outputs: *like_queries
  constraints: &fits
    - same_dtype: [x, key, value]
    - heads_fit: []
    - softmax_options_fit: []
  data_constraints: *sequences
  mixes: *packed_keys
  cases:
    <<: *cases
    shapes: [*ragged, {<<: *square, is_causal: true, sliding_window: N//4+1}, {<<: *masked, head_sink: [4]}, *wide,
             {<<: *batched, head_sink: [H]}, *mostly_empty, *with_lse, *with_empty_rows]
  assumes: [*packed, *packed_mask, *masks, *anchors, *band, *sinks, *no_key, *scales, *logs]
  examples:
    - {x: [[[0]], [[0]]], key: [[[0]], [[0]], [[0]]], value: [[[1]], [[5]], [[8]]], cu_seqlens_q: [0, 1, 2],
       cu_seqlens_k: [0, 2, 3], is_causal: true, head_sink: [0], y: [[[2]], [[4]]]}

group_query_attention:
  summary: Normalise and rotate new queries and keys, add the keys and values to a cache, and attend over it.
  formula: &fused present = past with rope(rms_norm(key)) and value at kvcache_start; y = attention(rope(rms_norm(x)), present)
  params:
    x: *data
    key: *data
    value: *data
    past_key: &past {type: tensor, dtypes: [floats, i8, f8e4m3], default: null, promoted: false, data: cached_rows}
    past_value: *past
    kvcache_start: &start {type: tensor, dtypes: [indices], default: null, promoted: false, data: cache_starts}
    rope_cos: &table {type: tensor, dtypes: [floats], default: null, promoted: false, data: table_entries}
    rope_sin: *table
    position_ids: &positions {<<: *start, data: token_positions}
    attn_mask: *mask
    is_causal: *on
    q_scale: &head_scale {<<: *scale, derive: {inverse_root_of_head: []}}
    softcap: *softcap
    sliding_window: *window
    smooth_softmax: *off
    rotary_mode: &pairing {type: enum, among: [half, interleaved], default: half}
    num_heads: &count {type: int, default: null, at_least: 1}
    kv_num_heads: &implied_count {<<: *count, inert: It follows from the shapes. It is checked.}
    out_present_key: *past
    out_present_value: *past
    k_scale: *scale
    v_scale: *scale
    head_sink: *sink
    q_norm_gain: &gain {type: tensor, dtypes: [floats], default: null, promoted: false, data: scale}
    k_norm_gain: *gain
    qk_norm_eps: &eps {type: float, default: 1e-6, at_least: 0, tries: [0.1]}
    slot_ids: &slots {<<: *start, data: cache_slots}
    window_counts_query: *on
    return_lse: *asks_lse
    lse_base: *base
    empty_lse: *empty
  outputs: &with_presents
    y: *y
    present_key: {shape: {present: key}, dtype: {first_of: [past_key, out_present_key, x]}, into: out_present_key}
    present_value: {shape: {present: value}, dtype: {first_of: [past_value, out_present_value, x]}, into: out_present_value}
    lse: *lse_of_heads
  constraints: *fits
  data_constraints: *sequences
  mixes: {cached_keys: [key, value, attn_mask]}
  cases:
    <<: *cases
    shapes:
      - &appended {x: [2, 2, L, D], key: [2, 1, L, D], value: [2, 1, L, D], past_key: [2, 1, N+L, D],
                   past_value: [2, 1, N+L, D], kvcache_start: [2]}
      - {x: [1, 2, 1, 64], key: [1, 1, 1, 64], value: [1, 1, 1, 64], kvcache_start: [1],
         out_present_key: [1, 1, N+1, 64], out_present_value: [1, 1, N+1, 64]}
      - {x: [3, L, 6*h*g], key: [3, L, 6*h], value: [3, L, 6*h], num_heads: h*g, kv_num_heads: h, kvcache_start: [3],
         slot_ids: [3], out_present_key: [4, h, N+L, 6], out_present_value: [4, h, N+L, 6], rope_cos: [N+L, 2],
         rope_sin: [N+L, 2], q_norm_gain: [6], k_norm_gain: [6]}
      - {x: [2, 4, L, 4], key: [2, 2, L, 4], value: [2, 2, L, 3], past_key: [2, 2, N, 4], past_value: [2, 2, N, 3],
         attn_mask: [2, 1, L, N+L], head_sink: [4], sliding_window: N//2+2}
      - {x: [2, 2, L, 128], key: [2, 1, L, 128], value: [2, 1, L, 128], position_ids: [2, L], rope_cos: [9, 64], rope_sin: [9, 64]}
      - {x: [2, 4, L, 4], key: [2, 2, L, 4], value: [2, 2, L, 4], kvcache_start: [2], k_scale: [2], v_scale: 0.015625,
         past_key: {shape: [2, 2, L+5, 4], dtype: f8e4m3}, past_value: {shape: [2, 2, L+5, 4], dtype: i8}}
      - {x: [B, H, 1, 2*D], key: [B, H, 1, 2*D], value: [B, H, 1, 2], kvcache_start: [B], slot_ids: [B], head_sink: [H],
         out_present_key: [B+1, H, 3, 2*D], out_present_value: [B+1, H, 3, 2], position_ids: [B, 1], rope_cos: [9, D],
         rope_sin: [9, D], q_norm_gain: [2*D], k_norm_gain: [2*D]}
      - {x: [B, H, 2, 2], key: [B, H, 2, 2], value: [B, H, 2, E], past_key: [B, H, 3, 2], past_value: [B, H, 3, E],
         attn_mask: [B, H, 2, 5]}
      - {x: [1, H, L, 2], key: [1, H, L, 2], value: [1, H, L, E], kvcache_start: [1], k_scale: [H], v_scale: [H],
         out_present_key: {shape: [1, H, L+2, 2], dtype: i8}, out_present_value: {shape: [1, H, L+2, E], dtype: i8}}
      - {x: [2, L, 24], key: [2, L, 12], value: [2, L, 12], num_heads: 4}
      - {<<: *appended, return_lse: true}
      - {<<: *appended, attn_mask: {shape: [2, 1, L, 1], dtype: bool}, return_lse: true, empty_lse: zero}
  assumes:
    - &dense x, and any new key and value, are [batch, heads, length, width], or [batch, length, heads * width] with
      num_heads. The result is laid out as x is. Query head h reads key head h // (query heads / key heads).
    - &cache A cache is [slots, key heads, capacity, width]. Sequence b uses slot slot_ids[b], or slot b, whose first
      kvcache_start[b] rows hold its earlier tokens. Its queries are its last tokens, and no row after them is read.
    - &presents The present is the past with the new rows written at kvcache_start. It goes into out_present_key and
      out_present_value if they are given. To update a cache in place, pass it as those, with or without the past.
    - Without kvcache_start the past is full, and the present is longer by the new rows. Without a past it is only those.
    - &stored A cache holds key / k_scale and value / v_scale, and is multiplied by them as it is read. One of dtype i8 or
      f8e4m3 rounds to the nearest, ties to even, and saturates.
    - &fused_steps The gains are the weights of an RMS norm over each head, which comes before the rotation. rope_cos and
      rope_sin are tables as in rotary_embedding. A token's position is its row in the cache, unless position_ids gives it.
    - &cache_mask attn_mask broadcasts to [batch, heads, queries, keys]. Its columns are the rows of the cache, and may end
      at the last one in use.
    - *masks
    - *band
    - *sinks
    - *no_key
    - &head_scales q_scale multiplies the scores and defaults to 1/sqrt(width). Each scale is a scalar, or a tensor with one
      value per head.
    - *logs
  examples:
    - {x: [[[[0]]]], key: [[[[5]]]], value: [[[[4]]]], past_key: [[[[1]]]], past_value: [[[[2]]]], y: [[[[3]]]],
       present_key: [[[[1], [5]]]], present_value: [[[[2], [4]]]]}
    - {x: [[[0, 0]]], key: [[[5]]], value: [[[4]]], num_heads: 2, past_key: [[[[1], [9], [9]]]], kvcache_start: [1],
       past_value: [[[[2], [9], [.nan]]]], y: [[[3, 3]]], present_key: [[[[1], [5], [9]]]], present_value: [[[[2], [4], [.nan]]]]}
    - {x: [[[[0]]]], key: [[[[5]]]], value: [[[[4]]]], past_key: [[[[1]]]], past_value: [[[[2]]]], kvcache_start: [1],
       raises: past_key must have room for the 2 keys of sequence 0}

group_query_attention_varlen:
  summary: Run `group_query_attention` on each of several sequences, which are laid end to end.
  formula: *fused
  params:
    {x: *data, key: *data, value: *data, cu_seqlens_q: *offsets, cu_seqlens_k: *offsets, max_seqlen_q: *longest,
     max_seqlen_k: *longest, past_key: *past, past_value: *past, kvcache_start: *start, rope_cos: *table, rope_sin: *table,
     position_ids: *positions, attn_mask: *mask, head_sink: *sink, is_causal: *on, q_scale: *head_scale, softcap: *softcap,
     sliding_window: *window, smooth_softmax: *off, rotary_mode: *pairing, num_heads: *count, kv_num_heads: *implied_count,
     out_present_key: *past, out_present_value: *past, k_scale: *scale, v_scale: *scale, q_norm_gain: *gain,
     k_norm_gain: *gain, qk_norm_eps: *eps, slot_ids: *slots, window_counts_query: *on,
     return_lse: *asks_lse, lse_base: *base, empty_lse: *empty}
  outputs: *with_presents
  constraints: *fits
  data_constraints: *sequences
  mixes: *packed_keys
  cases:
    <<: *cases
    shapes:
      - &extended {x: [L, 2, D], key: [L, 1, D], value: [L, 1, D], cu_seqlens_q: [3], cu_seqlens_k: [3], kvcache_start: [2],
                   past_key: [2, 1, N+L, D], past_value: [2, 1, N+L, D]}
      - {x: [N, 6*h*g], key: [N, 6*h], value: [N, 6*h], cu_seqlens_q: [4], cu_seqlens_k: [4], num_heads: h*g,
         kv_num_heads: h, kvcache_start: [3], slot_ids: [3], out_present_key: [4, h, N+5, 6],
         out_present_value: [4, h, N+5, 6], rope_cos: [N+5, 2], rope_sin: [N+5, 2], q_norm_gain: [6], k_norm_gain: [6]}
      - {<<: *ragged, attn_mask: [L, N], head_sink: [2], sliding_window: N//4+1, max_seqlen_q: L, max_seqlen_k: N}
      - {x: [L, 2, 64], key: [L, 1, 64], value: [L, 1, 64], cu_seqlens_q: [3], cu_seqlens_k: [3], position_ids: [L],
         rope_cos: [9, 32], rope_sin: [9, 32], kvcache_start: [2], past_key: [2, 1, L+3, 64], past_value: [2, 1, L+3, 64],
         attn_mask: [L, L+3]}
      - {x: [B, H, D], key: [B, H, D], value: [B, H, E], cu_seqlens_q: [B+1], cu_seqlens_k: [B+1], kvcache_start: [B],
         slot_ids: [B], out_present_key: [B+1, H, B+2, D], out_present_value: [B+1, H, B+2, E], head_sink: [H]}
      - *mostly_empty
      - {x: [B+1, 1, 2*D], key: [B+1, 1, 2*D], value: [B+1, 1, 2], cu_seqlens_q: [B+1], cu_seqlens_k: [B+1],
         kvcache_start: [B], past_key: [B, 1, B+3, 2*D], past_value: [B, 1, B+3, 2], position_ids: [B+1],
         rope_cos: [9, D], rope_sin: [9, D], q_norm_gain: [2*D], k_norm_gain: [2*D]}
      - {x: [L, 24], key: [L, 12], value: [L, 12], cu_seqlens_q: [3], cu_seqlens_k: [3], num_heads: 4}
      - {<<: *extended, return_lse: true}
      - {<<: *extended, attn_mask: {shape: [L, 1], dtype: bool}, return_lse: true, empty_lse: zero}
  assumes:
    - *packed
    - They may also be [tokens, heads * width] with num_heads. cu_seqlens_k and max_seqlen_k count only the new keys.
    - *cache
    - *presents
    - A cache needs kvcache_start. Without a cache, the present is the new rows, as [tokens, key heads, width].
    - *stored
    - *fused_steps
    - attn_mask broadcasts to [heads, all queries, keys]. Its columns are the rows of the cache, or else all the new keys.
    - *masks
    - *band
    - *sinks
    - *no_key
    - *head_scales
    - *logs
  examples:
    - {x: [[[0]], [[0]]], key: [[[5]], [[6]]], value: [[[4]], [[7]]], cu_seqlens_q: [0, 1, 2], cu_seqlens_k: [0, 1, 2],
       past_key: [[[[9], [9]]], [[[1], [9]]]], past_value: [[[[9], [9]]], [[[2], [9]]]], kvcache_start: [1, 0],
       slot_ids: [1, 0], y: [[[3]], [[7]]], present_key: [[[[6], [9]]], [[[1], [5]]]], present_value: [[[[7], [9]]], [[[2], [4]]]]}

attention_over_cache:
  summary: Attend over a cache that already holds the keys and values of the queries' own tokens, and write nothing.
  formula: y = attention(rope(rms_norm(x)), cache_key[slot, :, :used], cache_value[slot, :, :used])
  params:
    {x: *data, cache_key: &held {type: tensor, dtypes: [floats, i8, f8e4m3], promoted: false, data: cached_rows},
     cache_value: *held, kvcache_start: *start, cu_seqlens_q: &optional_offsets {<<: *offsets, default: null},
     cu_seqlens_k: *optional_offsets, max_seqlen_q: *longest, max_seqlen_k: *longest, rope_cos: *table, rope_sin: *table,
     position_ids: *positions, attn_mask: *mask, is_causal: *on, q_scale: *head_scale, softcap: *softcap,
     sliding_window: *window, smooth_softmax: *off, rotary_mode: *pairing, num_heads: *implied_count,
     kv_num_heads: *implied_count, k_scale: *scale, v_scale: *scale, head_sink: *sink, q_norm_gain: *gain,
     k_norm_gain: *gain, qk_norm_eps: *eps, slot_ids: *slots, window_counts_query: *on,
     return_lse: *asks_lse, lse_base: *base, empty_lse: *empty}
  outputs: *like_queries
  constraints:
    - heads_fit: []
    - softmax_options_fit: []
  data_constraints: *sequences
  mixes: {cached_keys: [cache_key, cache_value, attn_mask]}
  cases:
    <<: *cases
    shapes:
      - &filled {x: [2, 2, L, D], cache_key: [2, 1, N+L, D], cache_value: [2, 1, N+L, D], kvcache_start: [2]}
      - {x: [1, 2, 1, 64], cache_key: [1, 1, N, 64], cache_value: [1, 1, N, 64], kvcache_start: [1]}
      - {x: [L, 6*h*g], cache_key: [4, h, N+L, 6], cache_value: [4, h, N+L, 6], cu_seqlens_q: [4], num_heads: h*g,
         kv_num_heads: h, kvcache_start: [3], slot_ids: [3], rope_cos: [N+L, 2], rope_sin: [N+L, 2], q_norm_gain: [6],
         max_seqlen_q: L}
      - {x: [2, 4, L, 4], cache_key: [2, 2, N, 4], cache_value: [2, 2, N, 3], cu_seqlens_k: [3], max_seqlen_k: N,
         attn_mask: [2, 1, L, N], head_sink: [4], sliding_window: N//4+2, k_norm_gain: [4], k_scale: [2], v_scale: [2]}
      - {x: [2, 2, L, 128], cache_key: [2, 1, 17, 128], cache_value: [2, 1, 17, 128], position_ids: [2, L],
         rope_cos: [9, 8], rope_sin: [9, 8]}
      - {x: [B, H, 1, 2*D], cache_key: [B+1, H, 3, 2*D], cache_value: [B+1, H, 3, 2], kvcache_start: [B], slot_ids: [B],
         head_sink: [H], position_ids: [B, 1], rope_cos: [9, D], rope_sin: [9, D], q_norm_gain: [2*D], k_scale: [H], v_scale: [H]}
      - {x: [B+1, 1, D], cache_key: [B, 1, B+3, D], cache_value: [B, 1, B+3, 2], cu_seqlens_q: [B+1], cu_seqlens_k: [B+1],
         k_norm_gain: [D]}
      - {x: [B, 1, 2, 2], cache_key: [B, 1, 5, 2], cache_value: [B, 1, 5, 2], attn_mask: [B, 1, 2, 5]}
      - {<<: *filled, return_lse: true}
      - {<<: *filled, attn_mask: {shape: [2, 1, L, 1], dtype: bool}, return_lse: true, empty_lse: zero}
  corners:
    - {x: [1, 2, 1, 4], cache_key: [1, 1, 9, 4], cache_value: {shape: [1, 1, 9, 4], data: inf}}
    - {x: [1, 1, 3, 128], cache_key: [1, 1, 5, 128], cache_value: [1, 1, 5, 2], position_ids: [1, 3],
       rope_cos: [1281, 64], rope_sin: [1281, 64]}
  assumes:
    - *dense
    - With cu_seqlens_q, x is [tokens, heads, width] or [tokens, heads * width].
    - *cache
    - A sequence uses kvcache_start rows, and then one for each query or as many as cu_seqlens_k gives it. With neither
      of those two, it uses the whole slot. Sequences may share a slot.
    - *stored
    - *fused_steps
    - The cached keys are rotated already, so only x is. k_norm_gain normalises them as they are read.
    - *cache_mask
    - *masks
    - *band
    - *sinks
    - *no_key
    - *head_scales
    - *logs
  examples:
    - {x: [[[[0]]]], cache_key: [[[[0], [0], [0]]]], cache_value: [[[[2], [4], [.nan]]]], kvcache_start: [1], y: [[[[3]]]]}
    - {x: [[[[0]]]], cache_key: [[[[0]]]], cache_value: {i8: [[[[6]]]]}, v_scale: 0.5, y: [[[[3]]]]}

mla_attention:
  summary: Add latent keys to a cache and attend over it, as DeepSeek's multi-head latent attention does.
  formula: y = softmax(scale * (x @ ckv^T + q_pe @ kpe^T), causal) @ ckv
  params:
    x: *data
    q_pe: {<<: *data, data: table_entries}
    new_ckv: *data
    new_kpe: *data
    ckv_cache: &latents {type: tensor, dtypes: [floats], default: null, data: cached_rows}
    kpe_cache: *latents
    kvcache_start: *start
    cu_seqlens_q: *optional_offsets
    scale: {type: float, default: null, derive: {inverse_root_of_head: []}, tries: [0.3]}
    slot_ids: *slots
    return_lse: *asks_lse
    lse_base: *base
  outputs:
    y: *y
    present_ckv: {shape: {same_if_given: ckv_cache}, dtype: {first_of: x}, into: ckv_cache}
    present_kpe: {shape: {same_if_given: kpe_cache}, dtype: {first_of: x}, into: kpe_cache}
    lse: *lse_of_heads
  constraints:
    - same_dtype: [x, q_pe, new_ckv, new_kpe, ckv_cache, kpe_cache]
    - heads_fit: []
  data_constraints: *sequences
  mixes: {latent_keys: [new_ckv, new_kpe]}
  cases:
    <<: *cases
    shapes:
      - {x: [L, 2, C], q_pe: [L, 2, R], new_ckv: [L, C], new_kpe: [L, R], ckv_cache: [3, N+L, C], kpe_cache: [3, N+L, R],
         kvcache_start: [2], cu_seqlens_q: [3], slot_ids: [2]}
      - &uncached {x: [N, H, 4], q_pe: [N, H, 2], new_ckv: [N, 4], new_kpe: [N, 2], cu_seqlens_q: [4]}
      - {x: [1, 2, 512], q_pe: [1, 2, 64], new_ckv: [1, 512], new_kpe: [1, 64], ckv_cache: [1, L+1, 512],
         kpe_cache: [1, L+1, 64], kvcache_start: [1]}
      - {x: [B, 2, 2], q_pe: [B, 2, 2], new_ckv: [B, 2], new_kpe: [B, 2], ckv_cache: [B+1, B+2, 2], kpe_cache: [B+1, B+2, 2],
         kvcache_start: [B], cu_seqlens_q: [B+1], slot_ids: [B]}
      - {<<: *uncached, return_lse: true}
    data: [needle, peaked, opposed, piled_latents, towering, ramp, nan, inf]
  corners: [{x: [A, 2, 4], q_pe: {shape: [A, 2, 2], data: nan}, new_ckv: [A, 4], new_kpe: [A, 2]}]
  assumes:
    - This is the absorbed form. x is [tokens, heads, latent width], q_pe is [tokens, heads, rotary width], and both
      q_pe and new_kpe are rotated already. All heads share new_ckv and new_kpe, which are [tokens, width].
    - Sequence b has the tokens from cu_seqlens_q[b] up to cu_seqlens_q[b + 1]. Without it there is one sequence.
    - The caches are [slots, capacity, width]. Sequence b writes to slot slot_ids[b], or slot b, from row
      kvcache_start[b], or row 0. They are updated in place and returned too, and no later row is read.
    - scale defaults to 1/sqrt(latent width + rotary width). A model has its own, from its width before absorption.
    - With return_lse, the last output is the logarithm of each softmax's denominator to the base lse_base, as [tokens, heads].
  examples:
    - {x: [[[0]]], q_pe: [[[1]]], new_ckv: [[1]], new_kpe: [[1]], ckv_cache: [[[0], [9], [.nan]]], kpe_cache: [[[0], [9], [9]]],
       kvcache_start: [1], scale: 1, y: [[[0.731058579]]], present_ckv: [[[0], [1], [.nan]]], present_kpe: [[[0], [1], [9]]]}

ms_deform_attention:
  summary: Add up weighted bilinear samples from the levels of a feature pyramid, as Deformable DETR does.
  formula: y[b, q, h] = sum over levels and points of weight * bilinear(level, x * width - 1/2, y * height - 1/2)
  params:
    x: *data
    spatial_shapes: {type: tensor, dtypes: [indices], promoted: false, data: level_shapes}
    level_start_index: {type: tensor, dtypes: [indices], promoted: false, data: level_starts}
    sampling_locations: {type: tensor, dtypes: [floats], promoted: false, data: sampling_points}
    attention_weights: {type: tensor, dtypes: [floats], promoted: false, data: scale}
  outputs:
    y: {shape: {deformed: []}, dtype: {first_of: x}}
  constraints:
    - same_or_compute_dtype: [sampling_locations, attention_weights]
  data_constraints:
    - levels_fit: []
  cases:
    shapes:
      - {x: [2, N+2, 2, D], spatial_shapes: [2, 2], level_start_index: [2], sampling_locations: [2, Q, 2, 2, p, 2],
         attention_weights: [2, Q, 2, 2, p]}
      - {x: [1, 15, H, 3], spatial_shapes: [1, 2], level_start_index: [1], sampling_locations: [1, N, H, 1, P, 2],
         attention_weights: [1, N, H, 1, P]}
      - {x: [1, 300, 2, 32], spatial_shapes: [4, 2], level_start_index: [4], sampling_locations: [1, Q, 2, 4, 4, 2],
         attention_weights: [1, Q, 2, 4, 4]}
      - {x: [B, 6*v, 1, 2], spatial_shapes: [v, 2], level_start_index: [v], sampling_locations: [B, 2, 1, v, 2, 2],
         attention_weights: [B, 2, 1, v, 2]}
    data: [whole, constant, nan]
    work: {sampled_taps: []}
    grain: 32
  assumes:
    - x holds the values, as [batch, pixels, heads, width]. Level l is spatial_shapes[l] = (height, width) of those pixels
      in row-major order, from level_start_index[l].
    - sampling_locations is [batch, queries, heads, levels, points, 2], as (x, y) with the level between 0 and 1. Outside
      it the values are 0. The result is [batch, queries, heads * width].
  examples:
    - {x: [[[[2]], [[6]]]], spatial_shapes: [[1, 2]], level_start_index: [0],
       sampling_locations: [[[[[[0.5, 0.5], [1, 0.5]]]]]], attention_weights: [[[[[1, 10]]]]], y: [[[34]]]}
    - {x: [[[[2]]]], spatial_shapes: [[1, 2]], level_start_index: [0], sampling_locations: [[[[[[0, 0]]]]]],
       attention_weights: [[[[[1]]]]], raises: level_start_index must keep each level within}
