# Steps of gradient rules that take a gradient back through windows, filters and routers, which no core op does at a sane cost.
# They are in no family, and are checked through the backward ops that take them.

resized_back:
  summary: The transpose of interpolate.
  formula: y[j] = sum_i filter(c - j) * grad[i] on each axis, with the filter and the c of interpolate
  params:
    grad: &floats {type: tensor, dtypes: [floats]}
    lengths: {type: ints, at_least: 1}
    steps: {type: text}
    mode: {type: enum, among: [nearest, nearest_exact, linear, bilinear, trilinear, bicubic, lanczos]}
    align_corners: &off {type: bool, default: false}
    antialias: *off
  outputs:
    y: {shape: {with_last_axes: [grad, lengths]}, dtype: &own {first_of: grad}}
  mixes: {plane_by_plane: [grad, lengths]}
  cases: {shapes: []}
  examples:
    - {grad: [[[1, 2, 3, 4]]], lengths: 2, steps: 1/2, mode: nearest, y: [[[3, 7]]]}

sampled_at_points:
  summary: Interpolate an image linearly at points [batch, points, axes] that count elements, with zeros outside.
  assumes: ["A point lists its coordinates from the last axis to the first, as in grid_sample."]
  formula: y[n, c, p] = x(n, c, points[n, p])
  params: {x: *floats, points: *floats}
  outputs:
    y: {shape: {one_for_each_point: [x, points]}, dtype: {first_of: x}}
  cases: {shapes: []}
  examples:
    - {x: [[[2, 4]]], points: [[[0.5]]], y: [[[3]]]}

spread_from_points:
  summary: The transpose of grid_sample, or of sampled_at_points. Its points are `normalized` in the first case.
  formula: y[n, c, j] = sum_p filter(points[n, p] - j) * grad[n, c, p]
  params: &sampling
    grad: *floats
    x: *floats
    points: *floats
    mode: {type: enum, among: [bilinear, nearest, bicubic], default: bilinear}
    padding_mode: {type: enum, among: [zeros, border, reflection], default: zeros}
    align_corners: *off
    normalized: *off
  outputs:
    y: {shape: {same_as: x}, dtype: *own}
  cases: {shapes: []}
  examples:
    - {grad: [[[4]]], x: [[[0, 0]]], points: [[[0.25]]], y: [[[3, 1]]]}

slopes_at_points:
  summary: The gradient of the points at which an image was sampled.
  formula: y[n, p, axis] = sum_c grad[n, c, p] * (the slope of x(n, c, .) along the axis at points[n, p])
  params: *sampling
  outputs:
    y: {shape: {same_as: points}, dtype: *own}
  cases: {shapes: []}
  examples:
    - {grad: [[[4]]], x: [[[1, 3]]], points: [[[0.25]]], y: [[[8]]]}

adaptive_argmax:
  summary: Where each maximum of adaptive_max_pool is, counted as max_pool_with_indices counts.
  formula: adaptive_max_pool(x)[i] = x[y[i]]
  params:
    x: *floats
    output_size: {type: ints, at_least: 0}
  outputs:
    y: {shape: {with_last_axes: [x, output_size]}, dtype: {fixed: i64}}
  works_in: {first_of: x}
  cases: {shapes: []}
  examples:
    - {x: [[1, 2, 3, 7, 5]], output_size: 3, y: {i64: [[1, 3, 3]]}}

to_window_maxima:
  summary: Add each window's gradient to its maximum. Without a kernel_size, the windows are adaptive. Reference only.
  formula: y[j] = the sum of grad[i] over the windows i whose maximum is x[j]
  params:
    grad: *floats
    x: *floats
    rank: {type: int}
    kernel_size: {type: ints, at_least: 1, default: null}
    stride: &steps {type: ints, at_least: 1, default: 1}
    padding: {type: ints, at_least: 0, default: 0}
    dilation: *steps
    ceil_mode: *off
  outputs:
    y: {shape: {same_as: x}, dtype: *own}
  cases: {shapes: []}
  examples:
    - {grad: [[1, 2]], x: [[0, 5, 3]], rank: 1, kernel_size: 2, y: [[0, 3, 0]]}

chosen_experts:
  summary: The experts that moe sends each token to, and those which it may or may not go to because of a tie.
  formula: experts = the top_k by score; where scores tie, those that were `taken` if they are one of the right choices
  params:
    router_logits: *floats
    e_score_correction_bias: {type: tensor, dtypes: [floats], default: null}
    taken: {type: tensor, dtypes: [indices], default: null, promoted: false}
    top_k: {type: int}
    routing_mode: {type: enum, among: [softmax, sigmoid, grouped, sparse_mixer], default: softmax}
    n_group: {type: int, default: 1}
    topk_group: {type: int, default: 1}
  outputs:
    experts: {shape: {with_last_axes: [router_logits, top_k]}, dtype: {fixed: i64}}
    in_doubt: {shape: {same_as: router_logits}, dtype: {fixed: bool}}
  works_in: {first_of: router_logits}
  cases: {shapes: []}
  examples:
    - {router_logits: [[1, 3]], top_k: 1, experts: {i64: [[1]]}, in_doubt: {bool: [[false, false]]}}
