filter_logits:
  summary: Mask the logits of the tokens that top-k, top-p and min-p rule out.
  formula: y[i] = x[i] if token i passes every filter, and otherwise -inf
  params: &filtering
    x: &logits {type: tensor, dtypes: [floats]}
    top_k: &top_k {type: scalar_or_tensor, dtypes: [indices], default: null, promoted: false, data: top_counts, tries: [0, 1, 3, 50]}
    top_p: &top_p
      <<: &setting {type: scalar_or_tensor, dtypes: [floats], default: null, promoted: false}
      data: top_masses
      tries: [0, 0.9, 1]
    min_p: &min_p {<<: *setting, data: least_shares, tries: [0.05, 1]}
    filter_order: &order {type: enum, among: [top_k_first, min_p_first, joint], default: top_k_first}
  outputs: &like_x
    y: {shape: {same_as: x}, dtype: {first_of: x}}
  constraints: &settings
    - filters_fit: []
  data_constraints: &of_logits
    - filters_in_range: []
    - rows_of_logits: x
  mixes: &by_row {among_tokens: []}
  judge: {filtered_tokens: []}
  cases:
    shapes: &rows
      - {x: [A, N], top_k: [A], top_p: [A]}
      - {x: [N, A+4], top_k: 3, top_p: 0.8, min_p: 0.3}
      - {x: [2, N], top_k: [2]}
      - {x: [A, N], top_p: [A], min_p: [A]}
      - {x: [N], top_p: 0.6}
      - {x: [2, A, N], min_p: [2, 1]}
    data: [long_tailed, ties, banned, negative, ramp, constant]
    work: &elements {elements: []}
  assumes:
    - &rows_mean Tokens lie along the last axis. Each setting is a scalar, or a tensor with a value for each row.
    - &valid_logits Every row needs a finite logit. -inf bans a token, and NaN and +inf are refused.
    - &filters top_k keeps the k likeliest tokens, and is off unless 0 < k < tokens. top_p keeps a token if the likelier ones
      add up to less than p. min_p keeps one that is at least that share of the likeliest. The likeliest always stays.
    - &orders With top_k_first, top_p applies to what top_k leaves, scaled to sum to one. With min_p_first it applies to what
      both others leave. With joint it applies to the whole row.
    - &ties Of tokens that tie at the boundary, any may stay, and so may more of them or all. A token that rounding could put
      on either side of top_p or min_p may stay or go.
  examples:
    - {x: [1, 4, 2, 3], top_k: 2, y: [-.inf, 4, -.inf, 3]}
    - {x: [[0, 2, 1], [0, 2, 1]], top_p: [0.6, 0.7], y: [[-.inf, 2, -.inf], [-.inf, 2, 1]]}
    - {x: [0, 2, 1], top_k: 2, top_p: 0.7, y: [-.inf, 2, -.inf]}
    - {x: [0, 2, 1], top_k: 2, top_p: 0.7, filter_order: joint, y: [-.inf, 2, 1]}
    - {x: [0, 2, 1], min_p: 0.2, y: [-.inf, 2, 1]}
    - {x: [1, 2], top_p: 1.5, raises: "top_p must be in [0, 1]"}
    - {x: [-.inf, -.inf], top_k: 1, raises: x must have a finite logit in every row}

filter_probs:
  summary: Zero the probabilities of the tokens that top-k, top-p and min-p rule out, and scale the rest to sum to one.
  formula: y[i] = x[i] / (the sum of x over the tokens that pass) if token i passes every filter, and otherwise 0
  params: {<<: *filtering, x: &probs {type: tensor, dtypes: [floats], data: token_probabilities}}
  outputs: *like_x
  constraints: *settings
  data_constraints: &of_probs
    - filters_in_range: []
    - rows_of_probabilities: x
  mixes: *by_row
  judge: {filtered_tokens: []}
  cases: {shapes: *rows, data: [long_tailed, ties, banned, constant], work: *elements}
  assumes:
    - *rows_mean
    - &valid_probs Probabilities are finite and not negative, and every row needs a positive one. They count as shares of
      their row's sum.
    - *filters
    - *orders
    - *ties
  examples:
    - {x: [0.125, 0.5, 0.375], top_p: 0.8, y: [0, 0.571428571, 0.428571429]}
    - {x: [0.125, 0.5, 0.375], top_p: 0.55, min_p: 0.5, filter_order: min_p_first, y: [0, 1, 0]}
    - {x: [0.5, -0.5], raises: x must be finite and not negative}

sample_logits:
  summary: Draw a token for each row, from the softmax of the logits that top-k, top-p and min-p leave.
  formula: y ~ softmax(filter_logits(x / temperature))
  params:
    x: *logits
    top_k: *top_k
    top_p: *top_p
    min_p: *min_p
    filter_order: *order
    temperature: {<<: *setting, data: temperatures, tries: [0, 0.5, 3]}
    seed: &seed
      {type: int, default: null, repeatable: true, tries: [0], inert: "Any sample from the distribution is right, whatever the seed."}
  outputs: &one_each
    y: {shape: {one_per_row: x}, dtype: {fixed: i64}}
  works_in: {first_of: x}
  constraints: *settings
  data_constraints: *of_logits
  mixes: {last_axes: x}
  judge: {sampled_tokens: []}
  cases:
    shapes:
      - {x: [N, A+4], top_k: [N], top_p: [N], temperature: [N]}
      - {x: [A, N], top_k: 40, top_p: 0.9, temperature: 0.7}
      - &thrice_filtered {x: [N+500, 8], top_k: 4, top_p: 0.7, min_p: 0.25}
      - &unfiltered {x: [N, A+1]}
      - &with_min_p {x: [2, N, 6], min_p: [2, N]}
      - &one_row {x: [N], top_p: 0.6}
    data: [long_tailed, ties, banned, negative, ramp]
    work: *elements
    grain: 2
  corners:
    - {x: [60000, 5], temperature: 0.7}
    - &many_draws {x: [40000, 8], top_k: 6, top_p: 0.9}
  assumes:
    - *rows_mean
    - *valid_logits
    - A temperature of 0 picks the likeliest token. Any other comes before the filters.
    - *filters
    - *orders
    - *ties
    - &seeded A seed promises the same tokens from the same backend. Rows are drawn independently.
  examples:
    - {x: [[1, 3, 2], [-.inf, -.inf, 0]], top_k: [1, 0], y: [1, 2]}
    - {x: [1, 3, 2], temperature: 0, y: 1}

sample_probs:
  summary: Draw a token for each row, from the probabilities that top-k, top-p and min-p leave.
  formula: y ~ filter_probs(x)
  params: {x: *probs, top_k: *top_k, top_p: *top_p, min_p: *min_p, filter_order: *order, seed: *seed}
  outputs: *one_each
  works_in: {first_of: x}
  constraints: *settings
  data_constraints: *of_probs
  mixes: {last_axes: x}
  judge: {sampled_tokens: []}
  cases:
    shapes:
      - {x: [N, A+4], top_k: [N], top_p: [N]}
      - {x: [A, N], top_k: 40, top_p: 0.9}
      - *thrice_filtered
      - *unfiltered
      - *with_min_p
      - *one_row
    data: [long_tailed, ties, banned]
    work: *elements
    grain: 2
  corners: [*many_draws]
  assumes: [*rows_mean, *valid_probs, *filters, *orders, *ties, *seeded]
  examples:
    - {x: [[0.25, 0.75], [0, 1]], min_p: 0.5, y: [1, 1]}
