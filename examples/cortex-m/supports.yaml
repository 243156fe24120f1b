# What the kernels take. The set holds only such cases.
matmul:
  dtypes: [i8, f32]
  layouts: [contiguous]
  rank: [2]
  attrs: {bias: null}
quantize:
  dtypes: [f32]
  layouts: [contiguous]
  finite: true
  shapes: {scale: []}
  attrs: {out_dtype: i8, zero_point: null}
