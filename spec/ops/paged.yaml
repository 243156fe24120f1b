paged_attention:
  summary: Attend over a cache that is kept in pages, for one new token of each sequence or for several.
  formula: y[queries of b], lse[queries of b] = attention(x[queries of b], the first seq_lens[b] slots of the pages block_table[b])
  params:
    x: &data {type: tensor, dtypes: [floats]}
    key_pages: &pages {type: tensor, dtypes: [floats, f8e4m3, f8e5m2, f8e4m3fnuz, i8], promoted: false, data: paged_rows}
    value_pages: *pages
    block_table: &table {type: tensor, dtypes: [indices], promoted: false, data: page_tables}
    seq_lens: &lengths {<<: *table, data: paged_lengths}
    cu_seqlens_q: &offsets {<<: *table, default: null, data: query_offsets}
    is_causal: &on {type: bool, default: true}
    q_scale: &q_scale
      <<: &scale {type: scalar_or_tensor, dtypes: [floats], default: null, promoted: false, data: scale, tries: [0.3, 2]}
      derive: {inverse_root_of_width: x}
    k_scale: *scale
    v_scale: *scale
    softcap: {type: float, default: null, tries: [2]}
    sliding_window: {type: int, default: null, at_least: 1, tries: [3]}
    window_counts_query: *on
    head_sink: &sink {type: tensor, dtypes: [floats], default: null, promoted: false, data: positive}
    return_lse: *on
    lse_base: &base {type: enum, among: [e, two], default: e}
    empty_lse: &empty {type: enum, among: [neg_inf, pos_inf, zero], default: neg_inf}
  outputs: &attended
    y: {shape: {attended_over_pages: []}, dtype: {first_of: x}}
    lse: {shape: {one_per_query: []}, dtype: {compute_type_of: x}}
  constraints:
    - cap_and_window_fit: []
  data_constraints: &tables
    - page_tables_fit: []
  mixes: &by_query {paged_keys: []}
  cases:
    <<: &cases {data: [needle, peaked, opposed, piled, towering, ramp, nan, inf], work: {paged_scores: []}, grain: 8}
    shapes:
      - {x: [3, 4, D], key_pages: [2*(N//S)+5, S, 2, D], value_pages: [2*(N//S)+5, S, 2, D], block_table: [3, N//S+2],
         seq_lens: [3]}
      - &prefill
        {x: [L+1, 2, D], key_pages: [2*((N+L)//S)+3, S, 1, D], value_pages: [2*((N+L)//S)+3, S, 1, D],
         block_table: [2, (N+L)//S+1], seq_lens: [2], cu_seqlens_q: [3]}
      - {x: [2, 2, 128], key_pages: [N//8+4, 16, 1, 128], value_pages: [N//8+4, 16, 1, 128], block_table: [2, N//16+2],
         seq_lens: [2], sliding_window: N//2+2, head_sink: [2]}
      - {x: [B, H*G, 2], key_pages: [4*B+1, 2, H, 2], value_pages: [4*B+1, 2, H, E], block_table: [B, 4], seq_lens: [B],
         q_scale: [H*G], k_scale: [H], v_scale: [H], head_sink: [H*G]}
      - {x: [L+3, 4, 4], key_pages: [3*(N+L)+9, 1, 2, 4], value_pages: [3*(N+L)+9, 1, 2, 3], block_table: [4, N+L+3],
         seq_lens: [4], cu_seqlens_q: [5], softcap: 2, sliding_window: N//2+2}
      - {x: [2, 1, 2], key_pages: [N//128+5, 256, 1, 2], value_pages: [N//128+5, 256, 1, 2], block_table: [2, N//256+2],
         seq_lens: [2]}
      - {x: [3, 4, D], key_pages: {shape: [N//2+6, 4, 2, D], dtype: f8e4m3}, value_pages: {shape: [N//2+6, 4, 2, D], dtype: f8e4m3},
         block_table: [3, N//4+2], seq_lens: [3], k_scale: 0.3, v_scale: [2]}
      - {<<: *prefill, is_causal: false}
  corners:
    - {x: [2, 2, 4], key_pages: [5, 4, 1, 4], value_pages: {shape: [5, 4, 1, 4], data: inf}, block_table: [2, 2], seq_lens: [2]}
    - {x: [2, 2, 4], key_pages: {shape: [5, 4, 1, 4], data: nan}, value_pages: [5, 4, 1, 4], block_table: [2, 2], seq_lens: [2]}
    - {x: [3, 1, 2], key_pages: [70000, 1, 1, 2], value_pages: [70000, 1, 1, 2], block_table: [3, 40], seq_lens: [3]}
  assumes:
    - &heads x is [tokens, heads, width], and pages are [pages, page size, key heads, width]. Query head h reads key head
      h // (query heads / key heads).
    - &sequences Key j of sequence b is in slot j % page size of page block_table[b, j // page size]. seq_lens[b] counts its
      keys, with those of its own queries. No later slot, and no later entry of the table, is read. Sequences may share pages.
    - &queries Sequence b has the queries from cu_seqlens_q[b] up to cu_seqlens_q[b + 1], or else query b alone. They are its
      last tokens, so is_causal keeps key j for query i if j <= i + keys - queries.
    - &scales q_scale multiplies the scores and defaults to 1/sqrt(width). k_scale and v_scale multiply what the pages hold.
      Each is a scalar, or a tensor with one value per head.
    - softcap, sliding_window, window_counts_query and head_sink are those of `attention`.
    - &logs lse is the logarithm of each softmax's denominator to the base lse_base, as [tokens, heads]. It is f32 for 16-bit
      data. A query with no key gives 0, and its lse is empty_lse.
  examples:
    - {x: [[[0]], [[1]]], key_pages: [[[[1]], [[.nan]]], [[[0]], [[0]]]], value_pages: [[[[7]], [[.nan]]], [[[1]], [[4]]]],
       block_table: [[1, 0], [0, -1]], seq_lens: [3, 1], y: [[[4]], [[7]]], lse: [[1.09861229], [1]]}
    - {x: [[[0]], [[0]]], key_pages: {f8e4m3: [[[[0]], [[0]]]]}, value_pages: {f8e4m3: [[[[2]], [[6]]]]}, block_table: [[0]],
       seq_lens: [2], cu_seqlens_q: [0, 2], v_scale: 0.5, lse_base: two, y: [[[1]], [[2]]], lse: [[0], [1]]}
    - {x: [[[1]]], key_pages: [[[[1]]]], value_pages: [[[[1]]]], block_table: [[0]], seq_lens: [0], y: [[[0]]], lse: [[-.inf]]}
    - {x: [[[1]]], key_pages: [[[[1]]]], value_pages: [[[[1]]]], block_table: [[0, 1]], seq_lens: [2],
       raises: "block_table must name pages in [0, 1), but has 1 at [0, 1]"}
    - {x: [[[1]]], key_pages: [[[[1]]]], value_pages: [[[[1]]]], block_table: [[0]], seq_lens: [2],
       raises: "seq_lens must be in [0, 1], for 1 pages of 1 slots, but holds 2"}

paged_mla_attention:
  summary: Attend over latent keys that are kept in pages, as DeepSeek's multi-head latent attention does.
  formula: &latent s = scale * (x @ ckv^T + q_pe @ kpe^T); y = softmax(s) @ ckv; lse = log(sum exp(s))
  params:
    x: *data
    q_pe: &q_pe {<<: *data, data: table_entries}
    ckv_pages: *pages
    kpe_pages: *pages
    block_table: *table
    seq_lens: *lengths
    cu_seqlens_q: *offsets
    is_causal: *on
    scale: &latent_scale {type: float, default: null, derive: {inverse_root_of_head: []}, tries: [0.3]}
    ckv_scale: *scale
    kpe_scale: *scale
    return_lse: *on
    lse_base: *base
    empty_lse: *empty
  outputs: *attended
  data_constraints: *tables
  mixes: *by_query
  cases:
    <<: &latent_cases {<<: *cases, data: [needle, peaked, opposed, piled_latents, towering, ramp, nan, inf]}
    shapes:
      - {x: [3, 2, C], q_pe: [3, 2, 2], ckv_pages: [2*(N//S)+5, S, C], kpe_pages: [2*(N//S)+5, S, 2], block_table: [3, N//S+2],
         seq_lens: [3]}
      - &latent_prefill
        {x: [L+1, 2, 4], q_pe: [L+1, 2, R], ckv_pages: [2*(N+L)+3, 1, 4], kpe_pages: [2*(N+L)+3, 1, R], block_table: [2, N+L+1],
         seq_lens: [2], cu_seqlens_q: [3]}
      - {x: [1, 2, 512], q_pe: [1, 2, 64], ckv_pages: [L//16+3, 16, 512], kpe_pages: [L//16+3, 16, 64],
         block_table: [1, L//16+2], seq_lens: [1]}
      - {x: [B, H, 2], q_pe: [B, H, 2], ckv_pages: {shape: [3*B+1, 3, 2], dtype: f8e4m3},
         kpe_pages: {shape: [3*B+1, 3, 2], dtype: f8e4m3}, block_table: [B, 3], seq_lens: [B], ckv_scale: [1], kpe_scale: []}
      - {<<: *latent_prefill, is_causal: false}
  assumes:
    - &absorbed This is the absorbed form. x is [tokens, heads, latent width] and q_pe is [tokens, heads, rotary width]. All
      heads share the pages, which are [pages, page size, width]. q_pe and kpe_pages are rotated already.
    - *sequences
    - *queries
    - &latent_scales scale defaults to 1/sqrt(latent width + rotary width). A model has its own, from its width before
      absorption. ckv_scale and kpe_scale are single numbers that multiply what the pages hold.
    - *logs
  examples:
    - {x: [[[0]]], q_pe: [[[1]]], ckv_pages: [[[1]], [[.nan]], [[0]]], kpe_pages: [[[1]], [[.nan]], [[0]]], block_table: [[2, 0]],
       seq_lens: [2], scale: 1, ckv_scale: 10, y: [[[7.31058579]]], lse: [[1.31326169]]}

sparse_attention:
  summary: Attend over the slots of a paged cache that each query has chosen.
  formula: y[i], lse[i] = attention(x[i], the slots indices[i])
  params:
    {x: *data, key_pages: *pages, value_pages: *pages, indices: &chosen {<<: *table, data: chosen_slots}, q_scale: *q_scale,
     k_scale: *scale, v_scale: *scale, head_sink: *sink, return_lse: *on, lse_base: *base, empty_lse: *empty}
  outputs: *attended
  data_constraints: &slots
    - chosen_slots_fit: indices
  mixes: *by_query
  cases:
    <<: *cases
    shapes:
      - {x: [3, 4, D], key_pages: [2*N//S+3, S, 2, D], value_pages: [2*N//S+3, S, 2, D], indices: [3, N+1]}
      - {x: [L, H*G, 2], key_pages: [9, 2, H, 2], value_pages: [9, 2, H, E], indices: [L, 5], q_scale: [H*G], k_scale: [H],
         v_scale: [H], head_sink: [H*G]}
      - {x: [2, 2, 64], key_pages: {shape: [2*N+6, 1, 1, 64], dtype: f8e4m3}, value_pages: {shape: [2*N+6, 1, 1, 64], dtype: f8e4m3},
         indices: [2, N+1], k_scale: 0.3, v_scale: 2}
  assumes:
    - *heads
    - &picks indices is [tokens, count]. Each entry is page * page size + slot, or -1 for none, which may stand anywhere. A
      slot that is named twice counts twice, and one that is not named is not read.
    - *scales
    - head_sink is that of `attention`.
    - *logs
  examples:
    - {x: [[[0]], [[0]]], key_pages: [[[[0]], [[.nan]]], [[[0]], [[0]]]], value_pages: [[[[1]], [[.nan]]], [[[3]], [[9]]]],
       indices: [[2, -1, 0], [-1, -1, -1]], y: [[[2]], [[0]]], lse: [[0.693147181], [-.inf]]}
    - {x: [[[0]]], key_pages: [[[[0]]]], value_pages: [[[[0]]]], indices: [[1]],
       raises: "indices must be slots in [0, 1), or -1 for none, but holds 1"}

sparse_mla_attention:
  summary: Attend over the latent keys that each query has chosen, as DeepSeek's sparse attention does.
  formula: *latent
  params:
    {x: *data, q_pe: *q_pe, ckv_pages: *pages, kpe_pages: *pages, indices: *chosen, scale: *latent_scale, ckv_scale: *scale,
     kpe_scale: *scale, return_lse: *on, lse_base: *base, empty_lse: *empty}
  outputs: *attended
  data_constraints: *slots
  mixes: *by_query
  cases:
    <<: *latent_cases
    shapes:
      - {x: [3, 2, C], q_pe: [3, 2, 2], ckv_pages: [2*N//S+3, S, C], kpe_pages: [2*N//S+3, S, 2], indices: [3, N+1]}
      - {x: [L, H, 2], q_pe: [L, H, R], ckv_pages: {shape: [9, 2, 2], dtype: f8e4m3}, kpe_pages: [9, 2, R], indices: [L, 5],
         ckv_scale: [1], kpe_scale: []}
      - {x: [1, 2, 512], q_pe: [1, 2, 64], ckv_pages: [L//8+1, 16, 512], kpe_pages: [L//8+1, 16, 64], indices: [1, L+1]}
  assumes: [*absorbed, *picks, *latent_scales, *logs]
  examples:
    - {x: [[[0]]], q_pe: [[[1]]], ckv_pages: [[[1], [.nan], [0]]], kpe_pages: [[[2], [.nan], [0]]], indices: [[2, 0, -1]],
       scale: 1, kpe_scale: 0.5, y: [[[0.731058579]]], lse: [[1.31326169]]}

write_paged_cache:
  summary: Write new keys and values to their slots in a paged cache.
  formula: key_pages[slot_mapping[i]] = x[i] / k_scale; value_pages[slot_mapping[i]] = value[i] / v_scale
  params:
    x: *data
    value: *data
    key_pages: &old {<<: *pages, data: stale_rows}
    value_pages: *old
    slot_mapping: {<<: *table, data: free_slots}
    k_scale: *scale
    v_scale: *scale
  outputs:
    new_key_pages: {shape: {same_as: key_pages}, dtype: {first_of: key_pages}, into: key_pages}
    new_value_pages: {shape: {same_as: value_pages}, dtype: {first_of: value_pages}, into: value_pages}
  works_in: {first_of: x}
  constraints:
    - same_dtype: [x, value]
    - rows_fit_pages: []
  data_constraints:
    - chosen_slots_fit: slot_mapping
    - distinct_slots: slot_mapping
  mixes: {written_pages: []}
  cases:
    shapes:
      - {x: [N, 2, D], value: [N, 2, D], key_pages: [N//S+3, S, 2, D], value_pages: [N//S+3, S, 2, D], slot_mapping: [N]}
      - {x: [L, H, N], value: [L, H, N], key_pages: {shape: [L//2+2, 4, H, N], dtype: f8e4m3},
         value_pages: {shape: [L//2+2, 4, H, N], dtype: f8e4m3}, slot_mapping: [L], k_scale: [H], v_scale: [H]}
      - {x: [L, N], value: [L, R], key_pages: [2*L+1, 1, N], value_pages: [2*L+1, 1, R], slot_mapping: [L]}
      - {x: [N, 1, 2], value: [N, 1, 3], key_pages: {shape: [N//256+2, 256, 1, 2], dtype: f8e5m2},
         value_pages: {shape: [N//256+2, 256, 1, 3], dtype: i8}, slot_mapping: [N], v_scale: 0.125}
    data: [near_ties, wide, specials, tiny]
    grain: 4
  assumes:
    - x holds the keys. It and value are [tokens, key heads, width], and pages are [pages, page size, key heads, width]. For a
      latent cache, all four lack the axis of heads.
    - Each entry of slot_mapping is page * page size + slot, or -1 for a token that is not written. Slots must differ, and no
      other changes. The pages are updated in place, and are returned too.
    - Pages of 8 bits round to the nearest, ties to even, and saturate. Each scale is a scalar, or has one value per head.
  examples:
    - {x: [[1], [2], [3]], value: [[4], [5], [6]], key_pages: [[[9], [9]], [[9], [9]]], value_pages: [[[8], [8]], [[8], [8]]],
       slot_mapping: [2, -1, 1], new_key_pages: [[[9], [3]], [[1], [9]]], new_value_pages: [[[8], [6]], [[4], [8]]]}
    - {x: [[1000, 8.5]], value: [[-100, 1.25]], key_pages: {f8e4m3: [[[0, 0]]]}, value_pages: {i8: [[[0, 0]]]}, slot_mapping: [0],
       v_scale: 0.5, new_key_pages: {f8e4m3: [[[448, 8]]]}, new_value_pages: {i8: [[[-128, 2]]]}}
    - {x: [[1], [2]], value: [[1], [2]], key_pages: [[[0]]], value_pages: [[[0]]], slot_mapping: [0, 0],
       raises: slot_mapping must not repeat a slot}
