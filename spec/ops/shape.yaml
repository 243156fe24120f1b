transpose:
  summary: Swap two axes.
  formula: y[..., j, ..., i, ...] = x[..., i, ..., j, ...]
  params:
    x: {type: tensor, dtypes: [all]}
    dim0: {type: axis, of: x}
    dim1: {type: axis, of: x}
  outputs:
    y: {shape: {swapped: [x, dim0, dim1]}, dtype: {first_of: x}}
  cases:
    shapes:
      - {x: [A, N], dim0: 0, dim1: 1}
      - {x: [A, B, N], dim0: -1, dim1: -2}
      - {x: [A, B, N], dim0: 0, dim1: 2}
      - {x: [A, B, C, N], dim0: 1, dim1: 2}
      - {x: [A, A], dim0: 1, dim1: 0}
      - {x: [A, N], dim0: 1, dim1: -1}
      - {x: [], dim0: 0, dim1: -1}
    data: [movement]
  examples:
    - {x: [[1, 2, 3]], dim0: 0, dim1: 1, y: [[1], [2], [3]]}

concat:
  summary: Join tensors along an existing axis.
  formula: y = [tensors[0], tensors[1], ...] along dim
  params:
    tensors: {type: tensors, dtypes: [all]}
    dim: {type: axis, of: tensors, default: 0}
  outputs:
    y: {shape: {joined: [tensors, dim]}, dtype: {promote: tensors}}
  cases:
    shapes:
      - {tensors: [[A, N], [B, N]]}
      - {tensors: [[A, N], [A, B], [A, C]], dim: -1}
      - {tensors: [[N], [A]]}
      - {tensors: [[A, B, C, N], [A, D, C, N]], dim: 1}
      - {tensors: [[A, N], [0, N], [A, N]]}
      - {tensors: [[A, N]], dim: 1}
      - {tensors: [[N], [1], [A], [2], [B], [3], [C], [N], [1]]}
    data: [movement]
  examples:
    - {tensors: [[[1, 2]], [[3]]], dim: 1, y: [[1, 2, 3]]}
    - {tensors: [{i8: [1]}, {f16: [2.5]}], y: {f16: [1, 2.5]}}
    - {tensors: [[[1, 2]], [[3]]], raises: tensors must agree in shape off axis 0}
