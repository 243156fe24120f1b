interpolate:
  summary: Resize 1 to 3 spatial axes.
  formula: y[i] = sum_j filter(c - j) * x[j] on each axis, where c = (i + 1/2)*step - 1/2 and step = 1/scale
  params:
    x: &anything {type: tensor, dtypes: [numbers, bool]}
    sizes: &sizes {type: ints, at_least: 1, default: null}
    scale_factors: &factors {type: floats, at_least: 0, default: null}
    mode:
      type: enum
      among: [nearest, nearest_exact, linear, bilinear, trilinear, bicubic, lanczos, area]
      default: nearest
    align_corners: &off {type: bool, default: false}
    recompute_scale_factor: *off
    antialias: *off
  outputs:
    y: {shape: {resized: [sizes, scale_factors]}, dtype: &own {first_of: x}}
  constraints:
    - suits_interpolation: [mode, align_corners, recompute_scale_factor, antialias]
  mixes: &image {over_the_image: x}
  cases:
    shapes:
      - {x: [1, B, 3, N], sizes: [5, 2*N//3+1], mode: bilinear}
      - {x: [A, B, N], scale_factors: [1.7]}
      - {x: [A, 2, N+2, 7], scale_factors: [0.4, 1.5], mode: bicubic, antialias: true}
      - {x: [1, N, 9, 4], sizes: [k+1, 7], mode: bilinear, antialias: true}
      - {x: [A, 2, 3, N, 4], sizes: [4, N+k, 3]}
      - {x: [1, B, 30*N], sizes: [9*N], mode: nearest_exact}
      - {x: [A, 1, N+2], sizes: [N//2+k], mode: linear, antialias: true}
      # These factors leave one length as it is and double the other, though they are neither 1 nor 2.
      - &nearly_whole {x: [A, N, 4, 3], scale_factors: [1.2, 2.25]}
    data: &weighed [spike, constant, wide, huge, nan, inf]
    dtypes: &moved [floats, u8]
    work: {weighing: 32}
    grain: 32
  assumes:
    - &layout x is [batch, channels, *spatial], and only the batch may be empty. Either sizes or scale_factors is given,
      with one value or one for each axis. A factor gives floor(length * factor) elements.
    - &step The step is length/size, or 1/factor where a factor is given and not recomputed. A factor means the simple
      fraction that it was rounded from, so 1.1 is 11/10.
    - &nearest nearest reads floor(i*step), exactly. A coordinate in f32 that misses a whole number is a fault.
    - nearest_exact reads floor((i + 1/2)*step), and area is adaptive_avg_pool. Only the nearest modes take integers.
    - &filters With align_corners, c = i*(length - 1)/(size - 1). Edges repeat. A kernel may compute c in its
      compute type.
    - &unchanged In the linear modes, an axis that keeps its length has a step of 1 whatever its factor.
    - &cubic The cubic filter is Keys's with a = -0.75.
    - antialias stretches the filter by the step if that is over 1, drops taps outside, and scales the rest to sum to 1.
      Its cubic has a = -0.5, and lanczos has three lobes. As in PyTorch, align_corners then changes only the step, and
      an axis that keeps its length is copied.
  examples:
    - {x: [[[1, 2, 3]]], sizes: 5, y: [[[1, 1, 2, 2, 3]]]}
    - {x: [[[1, 2, 3]]], sizes: 5, mode: nearest_exact, y: [[[1, 1, 2, 3, 3]]]}
    - {x: [[[0, 7, 14, 21]]], scale_factors: 0.5, mode: linear, antialias: true, y: [[[5, 16]]]}
    - {x: [[[1]]], sizes: 2, align_corners: true, raises: align_corners has no meaning in nearest mode}

upsample_nearest1d:
  summary: Resize one spatial axis by repeating or dropping elements.
  formula: &repeating y[i] = x[floor(i*step)] on each axis, where step = 1/scale
  params: &nearest_params {x: *anything, sizes: *sizes, scale_factors: *factors}
  outputs:
    y: {shape: {resized: [sizes, scale_factors, 1]}, dtype: *own}
  cases:
    shapes: &line
      - {x: [A, B, N], sizes: [3*N//2+1]}
      - {x: [A, B, N], scale_factors: [2]}
      - {x: [A, N, 9], sizes: [k]}
      - {x: [A, B, N+1], scale_factors: [0.7]}
      - {x: [A, N, 4], scale_factors: [1.2]}
      - {x: [A, N, 3], scale_factors: [2.25]}
    data: [movement]
    dtypes: *moved
    work: &moving {weighing: 4}
    grain: 4
  assumes: &nearest_assumes [*layout, *step, *nearest]
  examples:
    - {x: [[[1, 2, 3]]], scale_factors: 1.5, y: [[[1, 1, 2, 3]]]}
    - {x: [[[1]]], raises: sizes or scale_factors must be given}

upsample_nearest2d:
  summary: Resize two spatial axes by repeating or dropping elements.
  formula: *repeating
  params: *nearest_params
  outputs:
    y: {shape: {resized: [sizes, scale_factors, 2]}, dtype: *own}
  cases:
    shapes: &plane
      - {x: [1, B, H, N], sizes: [H+2, 2*N//3+1]}
      - {x: [A, N, 3, 2], scale_factors: [2, 2]}
      - {x: [A, 2, N+1, W], scale_factors: [0.7, 1.5]}
      - {x: [1, B, N, 4], sizes: [2*N+1, k]}
      - *nearly_whole
    data: [movement]
    dtypes: *moved
    work: *moving
    grain: 4
  assumes: *nearest_assumes
  examples:
    - {x: [[[[1, 2], [3, 4]]]], sizes: [3, 1], y: [[[[1], [1], [3]]]]}

upsample_nearest3d:
  summary: Resize three spatial axes by repeating or dropping elements.
  formula: *repeating
  params: *nearest_params
  outputs:
    y: {shape: {resized: [sizes, scale_factors, 3]}, dtype: *own}
  cases:
    shapes: &volume
      - {x: [1, B, 2, 3, N], sizes: [3, 2, 3*N//2+1]}
      - {x: [A, N, 1, 2, 2], scale_factors: [2, 2, 2]}
      - {x: [1, B, N+1, 3, W], scale_factors: [0.7, 1.5, 2.5]}
      - {x: [1, N+7, 2, 3, 2], scale_factors: [1.2, 2.25, 1.4]}
    data: [movement]
    dtypes: *moved
    work: *moving
    grain: 8
  assumes: *nearest_assumes
  examples:
    - {x: [[[[[1]], [[2]]]]], scale_factors: [1.5, 1, 2], y: [[[[[1, 1]], [[1, 1]], [[2, 2]]]]]}

upsample_linear1d:
  summary: Resize one spatial axis by linear interpolation.
  formula: &linear y[i] = sum_j max(1 - |c - j|, 0) * x[j] on each axis, where c = (i + 1/2)*step - 1/2
  params: &filter_params
    {x: &floats {type: tensor, dtypes: [floats]}, sizes: *sizes, scale_factors: *factors, align_corners: *off}
  outputs:
    y: {shape: {resized: [sizes, scale_factors, 1]}, dtype: *own}
  mixes: *image
  cases: {shapes: *line, data: *weighed, work: {weighing: 16}, grain: 8}
  assumes: &linear_assumes [*layout, *step, *filters, *unchanged]
  examples:
    - {x: [[[0, 4]]], scale_factors: 2, y: [[[0, 1, 3, 4]]]}
    - {x: [[[0, 4]]], sizes: 5, align_corners: true, y: [[[0, 1, 2, 3, 4]]]}

upsample_bilinear2d:
  summary: Resize two spatial axes by linear interpolation.
  formula: *linear
  params: *filter_params
  outputs:
    y: {shape: {resized: [sizes, scale_factors, 2]}, dtype: *own}
  mixes: *image
  cases: {shapes: *plane, data: *weighed, work: {weighing: 24}, grain: 16}
  assumes: *linear_assumes
  examples:
    - {x: [[[[0, 4], [8, 12]]]], sizes: [1, 4], y: [[[[4, 5, 7, 8]]]]}

upsample_trilinear3d:
  summary: Resize three spatial axes by linear interpolation.
  formula: *linear
  params: *filter_params
  outputs:
    y: {shape: {resized: [sizes, scale_factors, 3]}, dtype: *own}
  mixes: *image
  cases: {shapes: *volume, data: *weighed, work: {weighing: 32}, grain: 32}
  assumes: *linear_assumes
  examples:
    - {x: [[[[[0, 2]], [[4, 6]]]]], sizes: [4, 1, 1], y: [[[[[1]], [[2]], [[4]], [[5]]]]]}

upsample_bicubic2d:
  summary: Resize two spatial axes by cubic interpolation.
  formula: y[i] = sum_j cubic(c - j) * x[j] on each axis, where c = (i + 1/2)*step - 1/2
  params: *filter_params
  outputs:
    y: {shape: {resized: [sizes, scale_factors, 2]}, dtype: *own}
  mixes: *image
  cases: {shapes: *plane, data: *weighed, work: {weighing: 32}, grain: 16}
  assumes: [*layout, *step, *filters, *cubic]
  examples:
    - {x: [[[[0, 32, 0]]]], sizes: [1, 5], align_corners: true, y: [[[[0, 19, 32, 19, 0]]]]}

grid_sample:
  summary: Interpolate an image at the points of a grid.
  formula: y[n, c, p] = x(n, c, ((grid[n, p] + 1)*length - 1)/2), or at (grid + 1)*(length - 1)/2 with align_corners
  params:
    x: *floats
    grid: {type: tensor, dtypes: [floats], data: grid_points}
    mode: {type: enum, among: [bilinear, nearest, bicubic], default: bilinear}
    padding_mode: {type: enum, among: [zeros, border, reflection], default: zeros}
    align_corners: *off
  outputs:
    y: {shape: {sampled_on_grid: [x, grid]}, dtype: *own}
  constraints:
    - same_dtype: [x, grid]
  mixes: *image
  cases:
    shapes:
      - {x: [A, 2, 4, W], grid: [A, 2, N, 2]}
      - {x: [A, N, 3, 8], grid: [A, 3, 2, 2]}
      - {x: [1, B, N, 5], grid: [1, 4, 5, 2], mode: bicubic, padding_mode: reflection}
      - {x: [2, B, 2, 3, 4], grid: [2, N, 1, 2, 3], padding_mode: border}
      - {x: [A, B, N], grid: [A, 9, 1], mode: nearest, padding_mode: reflection}
    data: [spike, wide, huge, nan, inf]
    work: {weighing: 96}
    grain: 96
  assumes:
    - x is [batch, channels, *spatial] with 1 to 3 spatial axes. A point lists its coordinates from the last axis to the
      first, (x, y, z), with -1 and 1 at the edges.
    - A kernel may compute a coordinate in its compute type. nearest takes ties to the even element, and near a tie it
      may take either neighbour unless the arithmetic is exact.
    - *cubic
    - A point that is not finite is not judged.
  examples:
    - {x: [[[[1, 2], [3, 4]]]], grid: [[[[0, 0], [1, -0.5]]]], y: [[[[2.5, 1]]]]}
    - {x: [[[[1, 2, 3, 4]]]], grid: [[[[0, 0], [-0.5, 0], [1.75, 0]]]], mode: nearest, padding_mode: reflection,
       y: [[[[3, 1, 3]]]]}
    - {x: [[[[1]]]], grid: [[[[0]]]], raises: grid must have rank 4}

pixel_shuffle:
  summary: Move channels into square blocks of pixels, which is also known as depth to space.
  formula: y[c, h*r + i, w*r + j] = x[c*r*r + i*r + j, h, w]
  params:
    x: &any_dtype {type: tensor, dtypes: [all]}
    upscale_factor: &factor {type: int, at_least: 1, tries: [4, 8]}
    mode: &order {type: enum, among: [crd, dcr], default: crd}
  outputs:
    y: {shape: {depth_in_space: [x, upscale_factor]}, dtype: *own}
  cases:
    shapes:
      - {x: [A, (B+1)*upscale_factor*upscale_factor, 2, N], upscale_factor: 2}
      - {x: [A, N*r*r, 3, 2], upscale_factor: r}
      - {x: [2*upscale_factor*upscale_factor, N, B], upscale_factor: 3}
      - {x: [2, A, 2*upscale_factor*upscale_factor, N, 1], upscale_factor: 2}
    data: [movement]
    dtypes: &shuffled [floats, u8, i64, complex64, bool]
    work: *moving
    grain: 4
  assumes: &orders
    - crd is PyTorch's order. In dcr, ONNX's default, the channel is (i*r + j)*C + c, of C in the image.
  examples:
    - {x: [[[1]], [[2]], [[3]], [[4]], [[5]], [[6]], [[7]], [[8]]], upscale_factor: 2,
       y: [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]}
    - {x: [[[1]], [[2]], [[3]], [[4]], [[5]], [[6]], [[7]], [[8]]], upscale_factor: 2, mode: dcr,
       y: [[[1, 3], [5, 7]], [[2, 4], [6, 8]]]}
    - {x: [[[1]]], upscale_factor: 2, raises: x must have a multiple of 4 channels}

pixel_unshuffle:
  summary: Move square blocks of pixels into channels, which is also known as space to depth.
  formula: y[c*r*r + i*r + j, h, w] = x[c, h*r + i, w*r + j]
  params: {x: *any_dtype, downscale_factor: *factor, mode: *order}
  outputs:
    y: {shape: {space_in_depth: [x, downscale_factor]}, dtype: *own}
  cases:
    shapes:
      - {x: [A, B+1, 2*downscale_factor, N*downscale_factor], downscale_factor: 2}
      - {x: [A, N, 3*r, 2*r], downscale_factor: r}
      - {x: [2, N*downscale_factor, B*downscale_factor], downscale_factor: 3}
      - {x: [2, A, 2, N*downscale_factor, downscale_factor], downscale_factor: 2}
    data: [movement]
    dtypes: *shuffled
    work: *moving
    grain: 4
  assumes: *orders
  examples:
    - {x: [[[1, 2], [3, 4]], [[5, 6], [7, 8]]], downscale_factor: 2, mode: dcr,
       y: [[[1]], [[5]], [[2]], [[6]], [[3]], [[7]], [[4]], [[8]]]}
    - {x: [[[1, 2]]], downscale_factor: 2, raises: x must have a height and width that 2 divides}

nms:
  summary: Choose boxes from the best score down, dropping those that overlap a chosen one too much.
  formula: a box is kept if score > score_threshold, and intersection/union <= iou_threshold with every better kept box
  params:
    x: {type: tensor, dtypes: [floats], data: crowded_boxes}
    scores: *floats
    max_output_boxes_per_class: {type: int, at_least: 0, default: 0}
    iou_threshold:
      {type: scalar_or_tensor, dtypes: [floats], promoted: false, default: 0, data: threshold_share, tries: [0.5]}
    score_threshold: {type: scalar_or_tensor, dtypes: [floats], promoted: false, default: null, data: ties, tries: [1]}
    center_point_box: *off
  outputs:
    selected: {shape: {selected_boxes: [x, scores, iou_threshold, score_threshold]}, dtype: {fixed: i64}}
  works_in: *own
  constraints:
    - same_dtype: [x, scores]
    - scalar_is_a_share: iou_threshold
  data_constraints:
    - is_a_share: iou_threshold
  mixes: {last_axes: scores}
  judge: {greedy_choice: max_output_boxes_per_class}
  cases:
    shapes:
      - {x: [1, N, 4], scores: [1, C, N], max_output_boxes_per_class: N, iou_threshold: 0.3}
      - {x: [A, N, 4], scores: [A, 2, N], max_output_boxes_per_class: k+1}
      - {x: [2, N, 4], scores: [2, C, N], max_output_boxes_per_class: 100, iou_threshold: [1], score_threshold: []}
    data: [ties, positive, negative, infs]
    work: {comparing_boxes: scores}
    grain: 128
  corners:
    - {x: [1, N, 4], scores: {shape: [1, 2, N], data: nan}, max_output_boxes_per_class: N, iou_threshold: 0.9}
    - {x: [1, N, 4], scores: {shape: [1, 2, N], data: near_one}, max_output_boxes_per_class: N, iou_threshold: 0.9}
  assumes:
    - The meaning is that of ONNX's NonMaxSuppression. x is [batch, boxes, 4] and scores is [batch, classes, boxes].
      Rows of the result are (batch, class, box), in that order and then by falling score.
    - A box is two opposite corners (y1, x1, y2, x2), or with center_point_box (x, y, width, height).
    - As in ONNX, nothing is chosen unless max_output_boxes_per_class is given.
    - Of equal scores the lower index comes first, and a NaN score is never chosen. An overlap within rounding of the
      threshold may go either way.
  examples:
    - {x: [[[0, 0, 2, 2], [0, 1, 2, 3], [0, 5, 2, 7]]], scores: [[[0.5, 0.75, 0.25]]], max_output_boxes_per_class: 3,
       iou_threshold: 0.25, selected: [[0, 0, 1], [0, 0, 2]]}
    - {x: [[[0, 0, 2, 2], [0, 1, 2, 3], [0, 5, 2, 7]]], scores: [[[0.5, 0.75, 0.25]]], max_output_boxes_per_class: 3,
       iou_threshold: 0.5, score_threshold: 0.25, selected: [[0, 0, 1], [0, 0, 0]]}
    - {x: [[[0, 0, 1, 1]]], scores: [[[1]]], iou_threshold: 2, raises: "iou_threshold must be in [0, 1]"}
