scaled_mm:
  summary: The product of two low-precision matrices, with a scale for each tensor, row or block.
  formula: y[m, n] = sum_k x[m, k] * scale_x[block of (m, k)] * other[k, n] * scale_other[block of (k, n)] + bias[n]
  params:
    x: &codes {type: tensor, dtypes: [minifloats, u8, i8, f16, bf16, f32]}
    other: *codes
    scale_x: &scale
      {type: scalar_or_tensor, dtypes: [f32, f8e8m0, f8e4m3, bf16, f16], promoted: false, data: block_scales, tries: [0.1]}
    scale_other: *scale
    bias: {type: tensor, dtypes: [bf16, f16, f32], default: null, promoted: false, data: normal}
    block_x: &block {type: ints, at_least: 1, default: null}
    block_other: *block
    out_dtype: &out_dtype {type: dtype, among: [bf16, f16, f32], default: bf16}
    global_scale_x: &global {<<: *scale, dtypes: [f32], default: null}
    global_scale_other: *global
    scale_layout: &layout {type: enum, among: [plain, swizzled], default: plain}
  works_in: &factors {factor_type: x}
  outputs:
    y: {shape: {scaled_product: [x, other]}, dtype: {first_of: out_dtype}}
  constraints: [&alike {wide_factors_match: [x, other]}, {one_element: [global_scale_x, global_scale_other]}]
  mixes: {scaled_rows_and_columns: [x, other]}
  cases:
    shapes:
      - {x: [A, N], other: [N, B], scale_x: &per_row {shape: [A, 1], dtype: f32}, scale_other: {shape: [1, B], dtype: f32}}
      - {x: [A, N], other: [N, B], scale_x: &by_128 {shape: [A, (N+127)//128], dtype: f32}, block_x: [1, 128],
         scale_other: {shape: [(N+127)//128, (B+127)//128], dtype: f32}, block_other: [128, 128], out_dtype: f32}
      - {x: [A, N], other: [N, B], scale_x: &one {shape: [], dtype: f32}, scale_other: *one, bias: [B], out_dtype: f32}
      - {x: [A, N], other: [N, B], scale_x: {shape: [A, (N+31)//32], dtype: f8e8m0}, block_x: [1, 32],
         scale_other: {shape: [(N+31)//32, B], dtype: f8e8m0}, block_other: [32, 1], bias: [B]}
      - {x: [A, N], other: [N, B], scale_x: {shape: [(A+127)//128*((N+127)//128)*512], dtype: f8e8m0}, block_x: [1, 32],
         scale_other: {shape: [(B+127)//128*((N+127)//128)*512], dtype: f8e8m0}, block_other: [32, 1],
         scale_layout: swizzled}
      - {x: [A, N], other: [N, B], scale_x: {shape: [(A+r-1)//r, (N+4*k-1)//(4*k)], dtype: f32}, block_x: [r, 4*k],
         scale_other: {shape: [(N+4*k-1)//(4*k), (B+c-1)//c], dtype: f32}, block_other: [4*k, c], out_dtype: f32}
      - {x: [A, N], other: {shape: [N, B], dtype: f8e5m2}, scale_x: *by_128, block_x: [1, 128],
         scale_other: {shape: [B], dtype: f32}}
      - {x: [A, N], other: [N, B], scale_x: {shape: [A, (N+15)//16], dtype: f8e4m3}, block_x: [1, 16],
         scale_other: {shape: [(N+15)//16, B], dtype: f8e4m3}, block_other: [16, 1], global_scale_x: [],
         global_scale_other: [1], out_dtype: f32}
      # These three fit only pairs of fp4.
      - {x: [A, 16*N+16], other: [16*N+16, B], scale_x: {shape: [A, N+1], dtype: f8e8m0}, block_x: [1, 32],
         scale_other: {shape: [N+1, B], dtype: f8e8m0}, block_other: [32, 1]}
      - {x: [A, 8*N+8], other: [8*N+8, B], scale_x: {shape: [A, N+1], dtype: f8e4m3}, block_x: [1, 16],
         scale_other: {shape: [N+1, B], dtype: f8e4m3}, block_other: [16, 1], global_scale_x: [], out_dtype: f32}
      - {x: [A, 32*N+32], other: [32*N+32, B], scale_x: {shape: [(A+127)//128*128, 4*N+4], dtype: f8e4m3}, block_x: [1, 16],
         scale_other: {shape: [(B+127)//128*128, 4*N+4], dtype: f8e4m3}, block_other: [16, 1], global_scale_x: [],
         global_scale_other: [], scale_layout: swizzled, out_dtype: f16}
    data: &data [summable, finite_codes, spike, constant, tiny, huge, nan, inf]
    dtypes: [f8e4m3, f8e5m2, f8e4m3fnuz, f6e3m2, f4e2m1, u8, i8, bf16]
    grain: 4
  assumes:
    - x is [M, K] and other is [K, N]. Their dtypes may differ, unless one has 16 bits or more.
    - &pairs u8 stands for two f4e2m1 numbers that are neighbours along K, the first in the low half. So x is then
      [M, K/2], and other is [K/2, N].
    - &blocks With a block of (rows, columns) elements, a scale has one element for each block of its tensor, and the
      last blocks may be short. Without one, it broadcasts to its tensor.
    - &second_level A global scale is one number that multiplies all the others, as NVFP4's second level does.
    - &swizzle swizzled is cuBLAS's layout, for blocks that run along K alone. The scales of R rows of x, or columns of
      other, are padded to a multiple of 128 by 4 blocks. With C tiles across, scale (r, c) is then at
      ((r // 128) * C + c // 4) * 512 + r % 32 * 16 + r % 128 // 32 * 4 + c % 4. The tensor may have any shape of that size.
    - &sums Sums and scales are in f32, and scales may be applied before or after a block's sum. The profile key
      fp8_accumulator shortens the sums of 8-bit floats within one block.
    - The product may be rounded to out_dtype before the bias is added.
  examples:
    - {x: [[1, 2], [3, 4]], other: [[1], [-2]], scale_x: {f32: [[0.5], [2]]}, scale_other: 3, bias: {f32: [1]},
       y: {bf16: [[-3.5], [-29]]}}
    - {x: [[1, 1, 1]], other: [[1, 2], [1, 2], [1, 2]], scale_x: {f32: [[1, 10]]}, scale_other: {f8e8m0: [[1], [4]]},
       block_x: [1, 2], block_other: [2, 2], out_dtype: f32, y: {f32: [[42, 84]]}}
    - {x: {u8: [[114]]}, other: {f4e2m1: [[1], [-0.5]]}, scale_x: {f8e4m3: [[1.5]]}, scale_other: 1, global_scale_x: 2,
       y: {bf16: [[-6]]}}
    - {x: [[1, 1, 1]], other: [[1], [1], [1]], scale_x: {f32: [[1]]}, scale_other: 1, block_x: [1, 2],
       raises: "scale_x must have shape [1, 2]"}

scaled_grouped_mm:
  summary: As scaled_mm, but each group of rows meets a matrix of its own, as tokens meet their experts.
  formula: y[rows of group g] = scaled_mm(x[rows of group g], other[g], ...)
  params:
    x: *codes
    other: *codes
    scale_x: *scale
    scale_other: *scale
    offs: &offs {type: tensor, dtypes: [i32, i64], promoted: false, data: group_ends}
    block_x: *block
    block_other: *block
    out_dtype: *out_dtype
  works_in: *factors
  outputs:
    y: {shape: {scaled_product: [x, other]}, dtype: {first_of: out_dtype}}
  constraints: [*alike]
  data_constraints: [&in_order {groups_are_in_order: offs}]
  mixes: {scaled_rows_and_columns: [x, other]}
  cases:
    shapes:
      - {x: [A, N], other: [G, N, B], scale_x: *per_row, scale_other: {shape: [G, 1, B], dtype: f32}, offs: [G]}
      - {x: [A, N], other: [G, N, B], scale_x: *by_128, block_x: [1, 128], offs: [G], out_dtype: f32,
         scale_other: {shape: [G, (N+127)//128, (B+127)//128], dtype: f32}, block_other: [128, 128]}
      - {x: [A, N], other: [G, N, B], scale_x: {shape: [A, (N+31)//32], dtype: f8e8m0}, block_x: [1, 32], offs: [G],
         scale_other: {shape: [G, (N+31)//32, B], dtype: f8e8m0}, block_other: [32, 1]}
      - {x: [A, N], other: [G, N, B], scale_x: {shape: [(A+r-1)//r, (N+4*k-1)//(4*k)], dtype: f32}, block_x: [r, 4*k],
         scale_other: {shape: [G, (N+4*k-1)//(4*k), (B+c-1)//c], dtype: f32}, block_other: [4*k, c], offs: [G]}
      - {x: [A, 64], other: [G, 64, B], scale_x: {shape: [A, 2], dtype: f32}, block_x: [1, 48], scale_other: *one, offs: [G]}
      - {x: [A, N], other: [G, N, B], scale_x: *one, scale_other: {shape: [G, 1, 1], dtype: f32}, offs: [G]}
      - {x: [A, 16*N+16], other: [G, 16*N+16, B], scale_x: {shape: [A, N+1], dtype: f8e8m0}, block_x: [1, 32], offs: [G],
         scale_other: {shape: [G, N+1, B], dtype: f8e8m0}, block_other: [32, 1]}
    data: [summable, finite_codes, spike, nan]
    dtypes: [f8e4m3, f4e2m1, u8]
    work: &grouped_work {grouped_terms: [x, offs]}
    grain: 32
  assumes:
    - x is [M, K] and other is [groups, K, N]. With a block, scale_other has the axis of groups too.
    - &ends offs holds the end of each group, in order and with no leading 0. A group may be empty.
    - &left_over What lies past the last end is not read. Those rows or columns of the result may hold anything.
    - *pairs
    - *blocks
    - *sums
  examples:
    - {x: [[1], [2], [3]], other: [[[1]], [[7]], [[-2]]], scale_x: 0.5, scale_other: {f32: [[[4]], [[1]], [[3]]]},
       offs: {i32: [1, 1, 3]}, y: {bf16: [[2], [-6], [-9]]}}

grouped_mm:
  summary: Matrix products of groups of unequal size, as in a mixture of experts and its gradients.
  formula: y[group g] = x[group g] @ other[group g]
  params:
    x: &floats {type: tensor, dtypes: [floats]}
    other: *floats
    offs: *offs
    out_dtype: {type: dtype, among: [floats], default: null}
  works_in: &own {first_of: x}
  outputs:
    y: {shape: {grouped_product: [x, other]}, dtype: {first_of: [out_dtype, x]}}
  constraints: [{same_dtype: [x, other]}, {own_or_compute_type: out_dtype}]
  data_constraints: [*in_order]
  mixes: {in_groups: [x, other]}
  cases:
    shapes:
      - {x: [A, N], other: [G, N, B], offs: [G]}
      - {x: [A, N], other: [N, B], offs: [G]}
      - {x: [G, A, N], other: [N, B], offs: [G]}
    data: [summable, spike, constant, fine, tiny, huge, nan, inf]
    work: *grouped_work
    grain: 32
  assumes:
    - This is PyTorch's grouped_mm. [M, K] by [groups, K, N] splits the rows, and [groups, M, K] by [K, N] the columns.
      [M, K] by [K, N] splits K, and gives [groups, M, N], with zeros for an empty group.
    - *ends
    - *left_over
    - out_dtype is that of x, or f32 for 16-bit data.
  examples:
    - {x: [[1], [2], [3]], other: [[[1]], [[7]], [[-2]]], offs: {i32: [1, 1, 3]}, y: [[1], [-4], [-6]]}
    - {x: [[1, 2, 3, 4]], other: [[1], [10], [100], [1000]], offs: {i32: [2, 2, 3]}, y: [[[21]], [[0]], [[300]]]}
    - {x: [[[2]], [[3]]], other: [[1, 10, 100]], offs: {i32: [1, 3]}, y: [[2, 30, 300]]}
    - {x: [[1]], other: [[[1]]], offs: {i32: [2]}, raises: "offs must rise from 0 to at most 1"}

matmul_f32:
  summary: The batched product of 16-bit matrices, with a result in f32.
  formula: y = x @ other + bias
  params:
    x: &halves {type: tensor, dtypes: [bf16, f16]}
    other: *halves
    bias: {type: tensor, dtypes: [f32, bf16, f16], default: null, promoted: false, data: normal}
  works_in: *own
  outputs:
    y: {shape: {widened_product: [x, other, bias]}, dtype: {fixed: f32}}
  constraints: [{same_dtype: [x, other]}]
  mixes: {last_by_next_to_last: [x, other]}
  cases:
    shapes:
      - {x: [A, N], other: [N, B]}
      - {x: [A, N], other: [N, B], bias: {shape: [B], dtype: f32}}
      - {x: [C, A, N], other: [C, N, B]}
      - {x: [C, A, N], other: [N, B], bias: {shape: [A, B], dtype: f32}}
      - {x: [A, N], other: [N]}
    data: [sums]
  assumes:
    - This is PyTorch's mm, bmm or addmm with out_dtype=float32. Ranks and batch axes follow matmul.
    - Nothing is rounded to 16 bits on the way, whatever the profile's split_k.
  examples:
    - {x: [[256, 1]], other: [[256], [1]], bias: {f32: [0.5]}, y: [[65537.5]]}

quantize_blocks:
  summary: Quantize a matrix for scaled_mm, with a scale for each block that follows from its largest magnitude.
  formula: scale = scale_rule(max |x| in the block); y = saturate(round(x / (scale * global_scale)))
  params:
    x: {type: tensor, dtypes: [f32, bf16, f16]}
    block: {type: ints, at_least: 0, default: [0, 0], tries: [[1, 0], [1, 128], [128, 128], [1, 32], [1, 16], [32, 1]]}
    out_dtype: {type: dtype, among: [minifloats, u8, i8], default: f8e4m3}
    scale_rule: {type: enum, among: [amax, floor, ceil, rceil, even, nvfp4], default: amax}
    min_scale: {type: float, at_least: 0, default: null, derive: {usual_min_scale: []}, tries: [0.03]}
    max_amax: {type: float, default: null, tries: [1.25]}
    global_scale: {<<: *global, data: tensor_scales, tries: [0.003]}
    scale_layout: *layout
  works_in: *own
  outputs:
    y: {shape: {block_codes: x}, dtype: {first_of: out_dtype}}
    scale: {shape: {block_scales: x}, dtype: {scale_type: scale_rule}}
  constraints:
    - {only_with: [scale_rule, nvfp4, global_scale]}
    - {one_element: global_scale}
    - {positive: max_amax}
  data_constraints: [{scales_are_positive: global_scale}]
  mixes: {whole_blocks_of_rows: x}
  judge: {codes_fit_their_scales: []}
  cases:
    shapes:
      - {x: [A, N], block: [1, 128]}
      - {x: [A, N], block: [1, 32], scale_rule: floor}
      - {x: [A, N], block: [1, 32], scale_rule: rceil, scale_layout: swizzled}
      - {x: [A, 2*N], block: [1, 16], out_dtype: u8, scale_rule: nvfp4, global_scale: []}
      - {x: [A, N], block: [1, 0], out_dtype: i8}
      - {x: [A, N], block: [r, 4*k], out_dtype: f4e2m1, scale_rule: even}
    data: [spike, halves, near_ties, negative, few, wide, small, tiny, huge, zeros, nan]
    work: {quantizing: []}
    grain: 8
  assumes:
    - block is (rows, columns), where 0 means the whole axis, and the last blocks may be short. So (1, 0) gives a scale for
      each token. scale has an element for each block.
    - out_dtype u8 gives two f4e2m1 neighbours of a row in each byte, the first in the low half.
    - Let a be a block's largest magnitude, or max_amax if that is less. Let L be the largest code, and 2^E the power of
      two below it. The rule amax gives the f32 scale a / L.
    - Four rules give the f8e8m0 scales of MX. floor, which is OCP's, gives 2^(floor(log2 a) - E). ceil gives
      2^(ceil(log2 a) - E). rceil, which is cuBLAS's and DeepGEMM's, gives 2^ceil(log2(a / L)). even is floor, after a is
      rounded to the precision of the codes with halves up.
    - nvfp4 rounds a / L / global_scale to f8e4m3, and divides by that rounded scale. FlashInfer's quantizers take the
      reciprocal of global_scale.
    - No scale is under min_scale. By default that is 1e-10 / L for amax, 2^-6 for nvfp4, and 0 for the others.
    - Ties go to even. Unless the scale is a power of two, either neighbour is right near a tie. The codes must go with
      the scale that is returned.
    - Zeros alone may have any finite scale. A block that is not finite, or whose scale is under 2^-126, is not judged.
    - swizzled is the layout of that name in scaled_mm, as a vector whose padding is zero bytes.
  examples:
    - {x: [[896, 34, -3]], block: [1, 2], max_amax: 448, y: {f8e4m3: [[448, 32, -448]]}, scale: [[1, 0.00669642857]]}
    - {x: [[4], [5], [6.5], [7.5]], block: [1, 1], out_dtype: f4e2m1, scale_rule: floor, y: {f4e2m1: [[4], [4], [6], [6]]},
       scale: {f8e8m0: [[1], [1], [1], [1]]}}
    - {x: [[4], [5], [6.5], [7.5]], block: [1, 1], out_dtype: f4e2m1, scale_rule: rceil, y: {f4e2m1: [[4], [4], [3], [4]]},
       scale: {f8e8m0: [[1], [1], [2], [2]]}}
    - {x: [[4], [5], [6.5], [7.5]], block: [1, 1], out_dtype: f4e2m1, scale_rule: ceil, y: {f4e2m1: [[4], [2], [3], [4]]},
       scale: {f8e8m0: [[1], [2], [2], [2]]}}
    - {x: [[4], [5], [6.5], [7.5]], block: [1, 1], out_dtype: f4e2m1, scale_rule: even, y: {f4e2m1: [[4], [4], [6], [4]]},
       scale: {f8e8m0: [[1], [1], [1], [2]]}}
    - {x: [[3, -20]], out_dtype: u8, scale_rule: nvfp4, global_scale: 2, y: {u8: [[242]]}, scale: {f8e4m3: [[1.625]]}}

cast_minifloat:
  summary: Convert to a float of at most 8 bits, with a stated choice for what it cannot hold.
  formula: y = target(x)
  params:
    x: *floats
    target: {type: dtype, among: [minifloats, f8e8m0]}
    saturate: {type: bool, default: true}
    round_mode: {type: enum, among: [nearest, up, down], default: nearest}
  works_in: *own
  outputs:
    y: {shape: {same_as: x}, dtype: {first_of: target}}
  constraints: [{only_with: [target, f8e8m0, round_mode]}]
  mixes: {nothing: []}
  cases:
    shapes:
      - {x: [N], target: f8e4m3}
      - {x: [A, N], target: f8e8m0}
      - {x: {shape: [A, N], data: wide}, target: f8e4m3fnuz, saturate: false}
      - {x: [], target: f4e2m1}
    data: [near_ties, pointwise]
  assumes:
    - This is ONNX's Cast to these types, whose default round_mode is up. It rounds as cast does, but leaves no choice.
    - With saturate, an overflow or an infinity gives the largest value of its sign. Without, it gives infinity in
      f8e5m2 and NaN in the other 8-bit types. The smaller types have neither, and always saturate.
    - f8e8m0 takes the power of two that round_mode says, where nearest has ties up. A number under 2^-127, zero
      included, gives 2^-127 with saturate and NaN without. A negative number gives what its magnitude does, or NaN.
  examples:
    - {x: [464, 465, -.inf], target: f8e4m3, y: {f8e4m3: [448, 448, -448]}}
    - {x: [464, 465], target: f8e4m3, saturate: false, y: {f8e4m3: [448, .nan]}}
    - {x: [1.0e+6], target: f8e5m2, saturate: false, y: {f8e5m2: [.inf]}}
    - {x: [1, 1.1, 3], target: f8e8m0, round_mode: up, y: {f8e8m0: [1, 2, 4]}}
