rand_like:
  summary: Draw numbers uniformly from [0, 1), in the shape of a tensor.
  formula: y[i] ~ Uniform[0, 1)
  params: &like_params
    x: &any {type: tensor, dtypes: [all], data: unwritten}
    seed: &seed
      type: int
      default: null
      repeatable: true
      tries: [0, 4294967303]
      inert: Any sample from the distribution is right, whatever the seed.
    dtype: {type: dtype, among: [floats], default: null}
  outputs: &like
    y: {shape: {same_as: x}, dtype: {first_of: [dtype, x]}}
  constraints: &gives_floats [{ends_up_in: [x, floats]}]
  judge: {uniform_sample: []}
  cases: &floats
    shapes: &any_rank [{x: [N]}, {x: [A, N]}, {x: [A, B, C, N]}, {x: []}]
    dtypes: [floats]
  assumes:
    - &seeded A seed promises the same bits from the same backend. Backends need not agree with each other.
    - A result never rounds up to 1.
  examples:
    - {x: [9, 9], y: [0, 0.75]}
    - {as: i32, x: [1], raises: x must be among the floats}

uniform_:
  summary: Overwrite a tensor with numbers drawn uniformly from [low, high).
  formula: x[i] ~ Uniform[low, high)
  params:
    x: &float {type: tensor, dtypes: [floats], data: unwritten}
    low: {type: float, default: 0, tries: [-2.7, 0.5, 1]}
    high: {type: float, default: 1, tries: [0.1, 300]}
    seed: *seed
  outputs: &into_x
    y: {shape: {same_as: x}, dtype: {first_of: x}, into: x}
  constraints: [{spans_floats: [low, high]}]
  judge: {uniform_sample: []}
  cases: *floats
  assumes: [*seeded, "low may be rounded either way. A result is below high, unless no number of the dtype lies between."]
  examples:
    - {x: [0, 0], low: -2, high: 3, y: [-2, 2.5]}
    - {x: [0], low: 2, high: 2, y: [2]}
    - {x: [0], low: 2, high: 1, raises: high must be at least low}

randn_like:
  summary: Draw from the standard normal distribution, in the shape of a tensor.
  formula: y[i] ~ Normal(0, 1)
  params: *like_params
  outputs: *like
  constraints: *gives_floats
  judge: {normal_sample: []}
  unchecked_values: &unbounded Nearly any one number is a possible draw. Only a large sample can be told wrong.
  cases: *floats
  assumes: [*seeded]
  examples:
    - {x: [9, 9], y: [-1.3, 0.2]}

normal_:
  summary: Overwrite a tensor with draws from normal distributions.
  formula: x[i] ~ Normal(mean[i], stddev[i]²)
  params:
    x: *float
    mean: {type: scalar_or_tensor, dtypes: [floats], default: 0, data: normal, tries: [3, -100.5]}
    stddev: {type: scalar_or_tensor, dtypes: [floats], default: 1, data: deviations, tries: [0, 0.125, 5]}
    seed: *seed
  outputs: *into_x
  constraints: [{spread_over: [x, mean, stddev]}]
  data_constraints: [{parameter_in_range: mean}, {parameter_in_range: [stddev, 0]}]
  judge: {normal_sample: []}
  cases:
    shapes: [{x: [N]}, {x: [A, N], mean: [A, 1], stddev: [N]}, {x: [A, B, N], mean: [N], stddev: [B, 1]},
             {x: []}]
  corners: [{x: [N], mean: -0.1, stddev: 0}, {x: [N], mean: 0.7, stddev: 0}, {x: [81925], mean: [81925], stddev: 0.125}]
  assumes: [*seeded, A tensor of means or deviations has the dtype of x and broadcasts to it.]
  examples:
    - {x: [0, 0], mean: [5, -5], stddev: 0, y: [5, -5]}
    - {x: [0], stddev: -1, raises: stddev must be finite and at least 0}

exponential_:
  summary: Overwrite a tensor with draws from an exponential distribution.
  formula: P(x[i] > t) = exp(-lambd * t)
  params:
    x: *float
    lambd: {type: float, default: 1, tries: [0.125, 30]}
    seed: *seed
  outputs: *into_x
  constraints: [{positive: lambd}]
  judge: {exponential_sample: []}
  cases: *floats
  assumes: [*seeded, "lambd is the rate, so the mean is 1 / lambd."]
  examples:
    - {x: [0, 0], lambd: 2, y: [0.1, 1.7]}

randint_like:
  summary: Draw whole numbers uniformly from [low, high), in the shape of a tensor.
  formula: y[i] ~ Uniform{low, ..., high - 1}
  params:
    x: *any
    low: {type: int, default: 0, tries: [1, -5]}
    high: {type: int}
    seed: *seed
    dtype: &counting {type: dtype, among: [reals, bool], default: null}
  outputs: *like
  constraints: [{ends_up_in: [x, reals, bool]}, {spans_whole_numbers: [low, high]}]
  judge: {whole_sample: []}
  cases:
    shapes:
      - {x: [N], high: 2}
      - {x: [A, N], low: 3, high: 100}
      - &lopsided {x: [A, N], low: -805306368, high: 805306368}
      - &beyond_f64 {x: [A, B, N], low: 9007199254740993, high: 9007199254741000}
      - &widest {x: [N], low: -4611686018427387904, high: 4611686018427387904}
      - {x: [], low: 1, high: 2}
    dtypes: [reals, bool]
  corners: [{x: [2000], high: 16777216}]
  assumes: [*seeded, &exactly The dtype must hold every whole number of the range exactly.]
  examples:
    - {as: i32, x: [0, 0], low: -1, high: 2, y: [-1, 1]}
    - {as: i8, x: [0], high: 129, raises: high must be at most 128}

random_:
  summary: Overwrite a tensor with whole numbers drawn uniformly from [low, high).
  formula: x[i] ~ Uniform{low, ..., high - 1}
  params:
    x: {type: tensor, dtypes: [reals, bool], data: unwritten}
    low: {type: int, default: 0, tries: [1, -5]}
    high: {type: int, default: null, tries: [2, 7]}
    seed: *seed
  outputs: *into_x
  constraints: [{spans_whole_numbers: [low, high]}]
  judge: {whole_sample: []}
  cases:
    shapes: [{x: [N]}, {x: [A, N], low: 3, high: 100}, *lopsided, *beyond_f64, *widest, {x: []}]
  assumes:
    - *seeded
    - *exactly
    - Without high, the range includes an integer type's largest value, or 2^p for a float type of p significant bits.
  examples:
    - {as: u8, x: [0, 0], low: 254, y: [255, 254]}
    - {x: [0], low: 3, high: 3, raises: high must be above low}

bernoulli:
  summary: Draw 1 with each element's probability, and otherwise 0.
  formula: P(y[i] = 1) = x[i]
  params:
    x: {type: tensor, dtypes: [floats], data: chances}
    seed: *seed
    dtype: *counting
  outputs: *like
  works_in: {first_of: x}
  data_constraints: [{parameter_in_range: [x, 0, 1]}]
  judge: {bernoulli_sample: []}
  in_place: bernoulli_
  cases: {shapes: *any_rank, data: [constant, wide]}
  assumes:
    - *seeded
    - bernoulli_ reads its probabilities from x too, since it has no other parameter. PyTorch's takes one, by default 0.5.
  examples:
    - {x: [0, 1, 0.5], y: [0, 1, 1]}
    - {x: [1], dtype: i32, y: {i32: [1]}}
    - {x: [1.5], raises: x must be finite and at least 0 and at most 1}

poisson:
  summary: Draw counts from Poisson distributions with each element's rate.
  formula: P(y[i] = k) = x[i]^k * exp(-x[i]) / k!
  params:
    x: {type: tensor, dtypes: [floats], data: poisson_rates}
    seed: *seed
  outputs:
    y: {shape: {same_as: x}, dtype: {first_of: x}}
  data_constraints: [{parameter_in_range: [x, 0]}]
  judge: {poisson_sample: []}
  cases: {shapes: *any_rank, data: [constant, wide]}
  corners: [{x: {shape: [40000], data: high_rates}}]
  assumes: [*seeded, "A count is rounded to the dtype of x. Above a rate of 1000, a rounded normal draw will do."]
  examples:
    - {x: [0, 2.5], y: [0, 4]}
    - {x: [-1], raises: x must be finite and at least 0}

multinomial:
  summary: Draw positions of the last axis in proportion to their weights.
  formula: P(y[..., j] = k) = x[..., k] / (the sum of the weights that are still available)
  params:
    x: {type: tensor, dtypes: [floats], data: category_weights}
    num_samples: {type: int, at_least: 1}
    replacement: {type: bool, default: false}
    seed: *seed
  outputs:
    y: {shape: {samples_per_row: [x, num_samples, replacement]}, dtype: {fixed: i64}}
  works_in: {first_of: x}
  data_constraints: [{parameter_in_range: [x, 0]}, {enough_categories: [x, num_samples, replacement]}]
  judge: {categorical_sample: []}
  cases:
    shapes:
      - {x: [A, B+2], num_samples: N, replacement: true}
      - {x: [N, A+2], num_samples: 2}
      - {x: [A, N], num_samples: 9, replacement: true}
      - {x: [N], num_samples: N}
      - {x: [A, N], num_samples: 1}
    data: [spike, wide]
  assumes:
    - *seeded
    - Weights need not sum to one. Without replacement, positions come in the order in which they were drawn.
    - A position of weight 0 is never drawn, so a row with too few others is an error.
  examples:
    - {x: [0, 3, 0], num_samples: 2, replacement: true, y: [1, 1]}
    - {x: [[1, 0, 2]], num_samples: 2, y: [[2, 0]]}
    - {x: [1, 0], num_samples: 2, raises: x must have at least 2 positive weights}
