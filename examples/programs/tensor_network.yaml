# One step of time evolution on a matrix product state, as a tenferro ExecProgram: apply a gate to two neighbouring
# sites, split them again by an SVD, and keep the 4 largest singular values.
format: 1
dialect: exec
n_slots: 17
inputs:
  0: {dtype: f64, shape: [3, 2, 5]}     # The left site: [left bond, spin, middle bond]
  1: {dtype: f64, shape: [5, 2, 3]}     # The right site: [middle bond, spin, right bond]
  2: {dtype: f64, shape: [2, 2, 2, 2]}  # The gate: [new spins, old spins]
instructions:
  - op: DotGeneral
    inputs: [0, 1]
    attrs: {lhs_contracting_dims: [2], rhs_contracting_dims: [0]}
    outputs: [3]
    last_use: [true, true]
  - op: NaryEinsum
    inputs: [3, 2]
    attrs: {subscripts: "aijb,klij->aklb"}
    outputs: [4]
    last_use: [true, true]
  - op: Reshape
    inputs: [4]
    attrs:
      shape:
        - {Mul: [{InputDim: [0, 0]}, {InputDim: [0, 1]}]}
        - {Mul: [{InputDim: [0, 2]}, {InputDim: [0, 3]}]}
    outputs: [5]
    last_use: [true]
  - op: Svd
    inputs: [5]
    outputs: [6, 7, 8]
    dtype: f64
    output_shapes: [[{InputDim: [0, 0]}, 6], [6], [6, {InputDim: [0, 1]}]]
    last_use: [true]
  - {op: Slice, inputs: [6], attrs: {starts: [0, 0], limits: [6, 4], strides: [1, 1]}, outputs: [9], last_use: [true]}
  - {op: Slice, inputs: [7], attrs: {starts: [0], limits: [4], strides: [1]}, outputs: [10], last_use: [true]}
  - {op: Slice, inputs: [8], attrs: {starts: [0, 0], limits: [4, 6], strides: [1, 1]}, outputs: [11], last_use: [true]}
  - {op: BroadcastInDim, inputs: [10], attrs: {shape: [4, 6], dims: [0]}, outputs: [12], last_use: [false]}
  - {op: Multiply, inputs: [12, 11], outputs: [13], last_use: [true, true]}
  - {op: Reshape, inputs: [9], attrs: {shape: [3, 2, 4]}, outputs: [14], last_use: [true]}
  - {op: Reshape, inputs: [13], attrs: {shape: [4, 2, 3]}, outputs: [15], last_use: [true]}
  - {op: DotGeneral, inputs: [10, 10], attrs: {lhs_contracting_dims: [0], rhs_contracting_dims: [0]}, outputs: [16]}
# The new sites, the singular values that are kept, and the sum of their squares.
outputs: [14, 15, 10, 16]
