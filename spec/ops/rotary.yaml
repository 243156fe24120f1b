rotary_embedding:
  summary: Turn pairs of features by angles that grow with the token's position.
  formula: &turned (a, b) -> (a cos t - b sin t, b cos t + a sin t), where t = position * theta^(-2i / rotary_dim) for pair i
  params:
    x: &x {type: tensor, dtypes: [floats]}
    position_ids: &positions {type: tensor, dtypes: [indices], default: null, promoted: false, data: token_positions}
    cos: &table {type: tensor, dtypes: [floats], default: null, promoted: false, data: table_entries}
    sin: *table
    mode: &mode {type: enum, among: [half, interleaved], default: half}
    rotary_dim: &rotary_dim {type: int, default: null, at_least: 0, derive: {rotated_width: []}, tries: [32]}
    theta: &theta {type: float, default: 10000, tries: [500000]}
    scaling: &scaling {type: enum, among: [linear, llama3, yarn], default: null}
    scale: &scale {type: float, default: 1}
    low_freq_factor: &low {type: float, default: 1}
    high_freq_factor: &high {type: float, default: 4}
    original_max_pos: &original {type: int, default: 8192, at_least: 1}
    beta_fast: &fast {type: float, default: 32}
    beta_slow: &slow {type: float, default: 1}
    freq_factors: &factors {type: tensor, dtypes: [floats], default: null, promoted: false, data: positive}
    seq_dim: &seq_dim {type: axis, of: x, default: -2}
  outputs: &one
    y: &y {shape: {same_as: x}, dtype: {first_of: x}}
  constraints: &fits
    - rotation_fits: []
  data_constraints: &in_range
    - positions_fit: []
  mixes: &mixes {last_axes: x}
  cases:
    <<: &cases {data: [wide, nan, inf, zeros], work: {rotated_elements: []}, grain: 24}
    shapes:
      - {x: [2, H, N, 2*D], position_ids: [2, N]}
      - {x: [1, 2, N, 2*D+3], position_ids: [N], cos: [N+5, D], sin: [N+5, D]}
      - {x: [B, N, H, 2*D+2], rotary_dim: 2*D, seq_dim: 1}
      - {x: [2, H, N, 2*D], cos: [2, N, D], sin: [2, N, D]}
      - {x: [N, 2*D], position_ids: [1, N], freq_factors: [D], <<: &linear {scaling: linear, scale: 4}}
      - {x: [1, 1, L, 128], position_ids: [L], <<: &llama3 {scaling: llama3, scale: 8, theta: 500000}}
      - {x: [1, 1, L, 64], position_ids: [L], <<: &yarn {scaling: yarn, scale: 4, original_max_pos: 4096}}
      - {x: [L, 256], position_ids: [L], rotary_dim: 64,
         <<: &bands {scaling: llama3, scale: 32, low_freq_factor: 2, high_freq_factor: 16, original_max_pos: 2048}}
      - {x: [L, 96], position_ids: [L], <<: &betas {scaling: yarn, scale: 40, beta_fast: 8, beta_slow: 2}}
  assumes:
    - &dense x is [..., length, width], or has its tokens along seq_dim. position_ids is [length], or [batch, length]
      where the batch is the first axis of x.
    - &counted Positions count from 0 by default.
    - &pairs With mode half, pair i is features i and i + rotary_dim / 2; interleaved, it is 2i and 2i + 1. Features past
      rotary_dim pass through.
    - &tables cos and sin are tables [positions, rotary_dim / 2], which take the place of theta and its scaling.
      rotary_dim defaults to twice their width, or else to the width of x.
    - &by_token Without position_ids, cos and sin may also be [batch, length, rotary_dim / 2], as in ONNX.
    - &scalings scale is the factor of a scaling. linear divides each frequency by it. llama3 and yarn blend the
      divided and the plain frequency, as transformers does, and yarn multiplies cos and sin by 1 + 0.1 ln(scale).
    - &divides freq_factors divides each frequency, after any scaling.
  examples:
    - {x: [[1, 2, 3, 4]], position_ids: [1], mode: interleaved, y: [[-1.14263966, 1.9220756, 2.95985067, 4.0297995]]}
    - {x: [[1, 0, 7]], position_ids: [15962], rotary_dim: 2, y: [[-0.908015901, 0.418935703, 7]]}
    - {x: [[1, 2]], position_ids: [1], cos: [[1], [0]], sin: [[0], [1]], y: [[-2, 1]]}
    - {x: [[1, 2]], position_ids: [2], cos: [[1], [0]], sin: [[0], [1]], raises: "position_ids must be in [0, 2)"}

rotary_embedding_qk:
  summary: Turn the queries and the keys as `rotary_embedding` does, by the same angles.
  formula: *turned
  params:
    {x: *x, key: *x, position_ids: *positions, cos: *table, sin: *table, mode: *mode, rotary_dim: *rotary_dim,
     theta: *theta, scaling: *scaling, scale: *scale, low_freq_factor: *low, high_freq_factor: *high,
     original_max_pos: *original, beta_fast: *fast, beta_slow: *slow, freq_factors: *factors, seq_dim: *seq_dim}
  outputs: &both
    y: *y
    rotated_key: {shape: {same_as: key}, dtype: {first_of: x}}
  constraints: *fits
  data_constraints: *in_range
  mixes: &both_mix {last_axes: [x, key]}
  cases:
    <<: *cases
    shapes:
      - {x: [2, 2, N, 2*D], key: [2, 1, N, 2*D], position_ids: [2, N]}
      - {x: [1, N, H, 2*D+3], key: [1, N, G, 2*D+3], cos: [N+5, D], sin: [N+5, D], seq_dim: 1}
      - {x: [N, 2*D+2], key: [N, 2*D+2], rotary_dim: 2*D, freq_factors: [D], <<: *linear}
      - {x: [1, 2, L, 128], key: [1, 1, L, 128], position_ids: [L], <<: *bands}
      - {x: [1, 2, L, 64], key: [1, 1, L, 64], position_ids: [L], <<: *betas}
      - {x: [B, 2, 2, 4], key: [B, 1, 2, 4], position_ids: [B, 2]}
      - {x: [1, 2, N, 2*D], key: [1, 1, N, 2*D], cos: [N, D], sin: [N, D]}
  corners: [{x: [1, 1, N, 128], key: [1, 1, N, 128], position_ids: [N], cos: [1281, 64], sin: [1281, 64]}]
  assumes: [&key key has the shape of x but for its heads., *dense, *counted, *pairs, *tables, *by_token, *scalings, *divides]
  examples:
    - {x: [[1, 2]], key: [[3, 4]], cos: [[0]], sin: [[1]], y: [[-2, 1]], rotated_key: [[-4, 3]]}

rotary_embedding_varlen:
  summary: Turn the tokens of several sequences, laid end to end, as `rotary_embedding` does.
  formula: *turned
  params:
    {x: *x, cu_seqlens: &offsets {type: tensor, dtypes: [indices], promoted: false, data: sequence_offsets},
     seqlens: &seqlens {type: tensor, dtypes: [indices], default: null, promoted: false, data: token_positions},
     position_ids: *positions, cos: *table, sin: *table, mode: *mode, rotary_dim: *rotary_dim, theta: *theta,
     scaling: *scaling, scale: *scale, low_freq_factor: *low, high_freq_factor: *high, original_max_pos: *original,
     beta_fast: *fast, beta_slow: *slow, freq_factors: *factors}
  outputs: *one
  constraints: *fits
  data_constraints: *in_range
  mixes: *mixes
  cases:
    <<: *cases
    shapes:
      - {x: [N, H, 2*D], cu_seqlens: [4], seqlens: [3]}
      - {x: [N, 2, 2*D+3], cu_seqlens: [B+1], seqlens: [B], cos: [N+5, D], sin: [N+5, D]}
      - {x: [N, 2*D+2], cu_seqlens: [B+1], rotary_dim: 2*D, freq_factors: [D], <<: *linear}
      - {x: [L, 1, 128], cu_seqlens: [3], position_ids: [L], <<: *bands}
      - {x: [L, 2, 64], cu_seqlens: [3], seqlens: [2], <<: *betas}
  corners:
    - {x: [N, 1, 128], cu_seqlens: [3], position_ids: [N], cos: [1281, 64], sin: [1281, 64]}
    - {x: [81925, 2], cu_seqlens: [3], position_ids: [81925]}
  assumes:
    - &packed x is [tokens, ..., width]. Sequence b has the tokens from cu_seqlens[b] up to cu_seqlens[b + 1].
    - &restarts seqlens counts the tokens that each sequence had before these, so its positions start there, or at 0
      without it. position_ids gives every token's position instead.
    - *pairs
    - *tables
    - *scalings
    - *divides
  examples:
    - {x: [[1, 2], [1, 2], [1, 2]], cu_seqlens: [0, 2, 3], cos: [[1], [0]], sin: [[0], [1]], y: [[1, 2], [-2, 1], [1, 2]]}
    - {x: [[1, 0]], cu_seqlens: [0, 1], seqlens: [1], y: [[0.540302306, 0.841470985]]}
    - {x: [[1, 2], [1, 2]], cu_seqlens: [0, 3, 2], raises: cu_seqlens must not decrease}

rotary_embedding_qk_varlen:
  summary: Turn the queries and the keys as `rotary_embedding_varlen` does, by the same angles.
  formula: *turned
  params:
    {x: *x, key: *x, cu_seqlens: *offsets, seqlens: *seqlens, position_ids: *positions, cos: *table, sin: *table,
     mode: *mode, rotary_dim: *rotary_dim, theta: *theta, scaling: *scaling, scale: *scale, low_freq_factor: *low,
     high_freq_factor: *high, original_max_pos: *original, beta_fast: *fast, beta_slow: *slow, freq_factors: *factors}
  outputs: *both
  constraints: *fits
  data_constraints: *in_range
  mixes: *both_mix
  cases:
    <<: *cases
    shapes:
      - {x: [N, 2, 2*D], key: [N, 1, 2*D], cu_seqlens: [4], seqlens: [3]}
      - {x: [N, H, 2*D+3], key: [N, G, 2*D+3], cu_seqlens: [3], position_ids: [N], cos: [N+5, D], sin: [N+5, D]}
      - {x: [N, 2*D+2], key: [N, 2*D+2], cu_seqlens: [B+1], rotary_dim: 2*D, freq_factors: [D], <<: *linear}
      - {x: [L, 2, 128], key: [L, 1, 128], cu_seqlens: [3], position_ids: [L], <<: *bands}
      - {x: [L, 2, 64], key: [L, 1, 64], cu_seqlens: [3], seqlens: [2], <<: *betas}
      - {x: [2*B, 2, 4], key: [2*B, 1, 4], cu_seqlens: [B+1], seqlens: [B]}
  assumes: [*key, *packed, *restarts, *pairs, *tables, *scalings, *divides]
  examples:
    - {x: [[1, 2]], key: [[3, 4]], cu_seqlens: [0, 1], cos: [[0]], sin: [[1]], y: [[-2, 1]], rotated_key: [[-4, 3]]}

mrope_rotary_embedding:
  summary: Turn pairs of features, each by one of a token's several positions, such as time, height and width.
  formula: &streamed as rotary_embedding, where pair i takes its position from position_ids[stream(i)]
  params:
    {x: *x, position_ids: &streams {type: tensor, dtypes: [indices], promoted: false, data: token_positions},
     mrope_sections: &sections {type: ints, at_least: 0}, interleaved_sections: &in_turn {type: bool, default: false},
     theta: *theta, scaling: *scaling, mode: *mode, rotary_dim: *rotary_dim, scale: *scale, low_freq_factor: *low,
     high_freq_factor: *high, original_max_pos: *original, beta_fast: *fast, beta_slow: *slow, seq_dim: *seq_dim}
  outputs: *one
  constraints: &streams_fit
    - streams_fit: []
  mixes: *mixes
  cases:
    <<: *cases
    shapes:
      - {x: [2, H, N, 2*(t+h+w)], position_ids: [3, 2, N], mrope_sections: [t, h, w]}
      - {x: [1, N, 2, 2*D+7], position_ids: [3, N], mrope_sections: [D-2*(D//4), D//4+1, D//4+1],
         rotary_dim: 2*D+4, seq_dim: 1, <<: *linear}
      - {x: [1, 1, L, 128], position_ids: [3, 1, L], mrope_sections: [16, 24, 24], <<: *bands}
      - {x: [1, 1, L, 256], position_ids: [3, L], mrope_sections: [11, 11, 10], interleaved_sections: true, <<: *betas}
      - {x: [L, L, 8], position_ids: [2, L], mrope_sections: [2, 2], seq_dim: 0}
      - {x: [B, 1, 2, 6], position_ids: [3, B, 2], mrope_sections: [1, 1, 1]}
  assumes:
    - x is [..., length, width], or has its tokens along seq_dim. position_ids is [streams, length], or
      [streams, batch, length] where the batch is the first axis of x.
    - &sections_mean mrope_sections counts the pairs of each stream, and rotary_dim defaults to twice their sum. They are
      consecutive runs, as in Qwen2-VL. With interleaved_sections and n streams, pair i reads stream s = i mod n if
      i < n * mrope_sections[s], and otherwise stream 0, as in Qwen3-VL.
    - *pairs
    - *scalings
  examples:
    - {x: [[1, 1, 0, 0]], position_ids: [[0], [100]], mrope_sections: [1, 1], y: [[1, 0.540302306, 0, 0.841470985]]}
    - {x: [[1, 1, 0, 0]], position_ids: [[0], [1]], mrope_sections: [1, 2], rotary_dim: 4, raises: mrope_sections must be}

mrope_rotary_embedding_varlen:
  summary: Turn the tokens of several sequences, laid end to end, as `mrope_rotary_embedding` does.
  formula: *streamed
  params:
    {x: *x, position_ids: *streams, mrope_sections: *sections, interleaved_sections: *in_turn, theta: *theta,
     scaling: *scaling, mode: *mode, rotary_dim: *rotary_dim, scale: *scale, low_freq_factor: *low,
     high_freq_factor: *high, original_max_pos: *original, beta_fast: *fast, beta_slow: *slow}
  outputs: *one
  constraints: *streams_fit
  mixes: *mixes
  cases:
    <<: *cases
    shapes:
      - {x: [N, H, 2*(t+h+w)], position_ids: [3, N], mrope_sections: [t, h, w]}
      - {x: [N, 2*D+7], position_ids: [3, N], mrope_sections: [D-2*(D//4), D//4+1, D//4+1],
         rotary_dim: 2*D+4, <<: *linear}
      - {x: [L, 1, 128], position_ids: [3, L], mrope_sections: [24, 20, 20], interleaved_sections: true, <<: *bands}
      - {x: [L, 2, 64], position_ids: [3, L], mrope_sections: [8, 12, 12], <<: *betas}
  assumes: [&flat "x is [tokens, ..., width], and position_ids is [streams, tokens].", *sections_mean, *pairs, *scalings]
  examples:
    - {x: [[[1, 1, 0, 0]]], position_ids: [[1], [0]], mrope_sections: [1, 1], y: [[[0.540302306, 1, 0.841470985, 0]]]}

mrope_rotary_embedding_qk_varlen:
  summary: Turn the queries and the keys as `mrope_rotary_embedding_varlen` does, by the same angles.
  formula: *streamed
  params:
    {x: *x, key: *x, position_ids: *streams, mrope_sections: *sections, interleaved_sections: *in_turn, theta: *theta,
     scaling: *scaling, mode: *mode, rotary_dim: *rotary_dim, scale: *scale, low_freq_factor: *low,
     high_freq_factor: *high, original_max_pos: *original, beta_fast: *fast, beta_slow: *slow}
  outputs: *both
  constraints: *streams_fit
  mixes: *both_mix
  cases:
    <<: *cases
    shapes:
      - {x: [N, H, 2*(t+h+w)], key: [N, 1, 2*(t+h+w)], position_ids: [3, N], mrope_sections: [t, h, w]}
      - {x: [N, 2*D+7], key: [N, 2*D+7], position_ids: [3, N], mrope_sections: [D-2*(D//4), D//4+1, D//4+1],
         rotary_dim: 2*D+4, <<: *linear}
      - {x: [L, 2, 128], key: [L, 1, 128], position_ids: [3, L], mrope_sections: [16, 24, 24], <<: *bands}
      - {x: [L, 2, 64], key: [L, 1, 64], position_ids: [3, L], mrope_sections: [8, 12, 12], <<: *betas}
  assumes: [*key, *flat, *sections_mean, *pairs, *scalings]
  examples:
    - {x: [[1, 0]], key: [[0, 1]], position_ids: [[1]], mrope_sections: [1], y: [[0.540302306, 0.841470985]],
       rotated_key: [[-0.841470985, 0.540302306]]}
