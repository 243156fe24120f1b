cholesky:
  summary: Factor a Hermitian positive definite matrix.
  formula: x = y @ conj(y).T for a lower y, or conj(y).T @ y for an upper one
  params:
    x: {type: tensor, dtypes: &dtypes [f32, f64, complexes], data: positive_definite}
    upper: {type: bool, default: false}
  outputs:
    y: {shape: {square: x}, dtype: {first_of: x}}
  data_constraints:
    - is_positive_definite: x
  judge: {cholesky: []}
  cases: &square
    shapes: [{x: [N, N]}, {x: [A, N, N]}, {x: [A, B, N, N]}]
    data: [ill_conditioned, repeated, scaled]
    work: {factorization: x}
  assumes:
    - &batch The last two axes hold the matrix, and the others are a batch. Results are judged by residual and structure.
    - Only the triangle that the result occupies is read. The other one is zero in the result.
  examples:
    - {x: [[4, 99], [2, 10]], y: [[2, 0], [1, 3]]}
    - {x: [[[4, 2], [0, 10]]], upper: true, y: [[[2, 1], [0, 3]]]}
    - {x: [[1, 2], [2, 1]], raises: x must be positive definite}

qr:
  summary: Factor a matrix into orthonormal columns and an upper triangle.
  formula: x = q @ r
  params:
    x: &matrix {type: tensor, dtypes: *dtypes}
    mode: {type: enum, among: [reduced, complete], default: reduced}
  outputs:
    q: {shape: {left_factor: [x, mode]}, dtype: {first_of: x}}
    r: {shape: {upper_factor: [x, mode]}, dtype: {first_of: x}}
  data_constraints: &finite
    - is_finite_matrix: x
  judge: {qr: []}
  cases: &rectangular
    shapes: [{x: [N, N]}, {x: [A, N+2, N]}, {x: [N, A]}, {x: [B, A, N]}, {x: [A, B, C, N]}]
    data: [ill_conditioned, rank_deficient, repeated, zero_column, small_pivots, scaled]
    work: {factorization: x}
  assumes: [*batch, The signs on the diagonal of r are free.]
  examples:
    - {x: [[3], [4]], q: [[0.6], [0.8]], r: [[5]]}
    - {x: [[0, 3], [0, 4]], q: [[1, 0], [0, 1]], r: [[0, 3], [0, 4]]}

lu:
  summary: Factor a matrix into triangles, with row pivoting.
  formula: x = p @ l @ u
  params:
    x: *matrix
  outputs:
    p: {shape: {row_permutation: x}, dtype: {first_of: x}}
    l: {shape: {left_factor: x}, dtype: {first_of: x}}
    u: {shape: {upper_factor: x}, dtype: {first_of: x}}
  data_constraints: *finite
  judge: {lu: []}
  cases: *rectangular
  assumes:
    - *batch
    - l has a unit diagonal, and no element above 1 in size (above the root of 2 if complex). x may be singular.
  examples:
    - {x: [[1, 2], [2, 6]], p: [[0, 1], [1, 0]], l: [[1, 0], [0.5, 1]], u: [[2, 6], [0, -1]]}

svd:
  summary: The singular value decomposition.
  formula: x = u @ diag(s) @ vh
  params:
    x: *matrix
    full_matrices: {type: bool, default: true}
  outputs:
    u: {shape: {left_factor: [x, full_matrices]}, dtype: {first_of: x}}
    s: {shape: {spectrum: x}, dtype: {real_of: x}}
    vh: {shape: {right_factor: [x, full_matrices]}, dtype: {first_of: x}}
  data_constraints: *finite
  judge: {svd: []}
  cases: *rectangular
  assumes: [*batch, s descends.]
  examples:
    - {x: [[0, 2], [-3, 0]], u: [[0, 1], [-1, 0]], s: [3, 2], vh: [[1, 0], [0, 1]]}
    - {x: [[3, 4]], full_matrices: false, u: [[1]], s: [5], vh: [[0.6, 0.8]]}
    - {x: [[.nan]], raises: x must be finite}

eigh:
  summary: The eigenvalues and orthonormal eigenvectors of a Hermitian matrix.
  formula: x = eigenvectors @ diag(eigenvalues) @ conj(eigenvectors).T
  params:
    x: {type: tensor, dtypes: *dtypes, data: hermitian}
    uplo: {type: enum, among: [l, u], default: l}
  outputs:
    eigenvalues: {shape: {spectrum: x}, dtype: {real_of: x}}
    eigenvectors: {shape: {square: x}, dtype: {first_of: x}}
  works_in: {first_of: x}
  data_constraints:
    - is_finite_triangle: x
  judge: {eigh: []}
  cases: &spectra
    <<: *square
    data: [ill_conditioned, repeated, rank_deficient, scaled]
  assumes: [*batch, "Only the triangle that uplo names is read. The eigenvalues ascend."]
  examples:
    - {x: [[2, 99], [1, 2]], eigenvalues: [1, 3], eigenvectors: [[-0.707106781, 0.707106781], [0.707106781, 0.707106781]]}

eig:
  summary: The eigenvalues and right eigenvectors of a square matrix.
  formula: x @ eigenvectors = eigenvectors @ diag(eigenvalues)
  params:
    x: *matrix
  outputs:
    eigenvalues: {shape: {spectrum: x}, dtype: {as_complex: x}}
    eigenvectors: {shape: {square: x}, dtype: {as_complex: x}}
  works_in: {first_of: x}
  data_constraints: *finite
  judge: {eig: []}
  cases: *spectra
  assumes: [*batch, "The eigenvalues come in any order, and each eigenvector has length 1."]
  examples:
    - x: [[0, -1], [1, 0]]
      eigenvalues: {complex64: [1j, -1j]}
      eigenvectors: {complex64: [[0.707106781, 0.707106781], [-0.707106781j, 0.707106781j]]}

solve_triangular:
  summary: Solve a triangular system.
  formula: x @ y = other, or y @ x = other unless left
  params:
    x: {type: tensor, dtypes: *dtypes, data: triangular}
    other: {type: tensor, dtypes: *dtypes, data: normal}
    upper: {type: bool}
    left: {type: bool, default: true}
    unitriangular: {type: bool, default: false}
  outputs:
    y: {shape: {solution: [x, other, left]}, dtype: {first_of: x}}
  constraints:
    - same_dtype: [x, other]
  judge: {solve_triangular: []}
  cases:
    shapes:
      - {x: [N, N], other: [N, A]}
      - {x: [B, N, N], other: [B, A, N], left: false}
      - {x: [A, A], other: [B, A, N]}
      - {x: [C, 1, N, N], other: [B, N, A]}
    data: [ill_conditioned, scaled]
    work: {factorization: x}
  corners:
    - {x: [A, A], other: {shape: [A, N], data: nan}}
    - {x: [A, A], other: {shape: [A, N], data: inf}}
    - {x: {shape: [9, 9], data: nan}, other: [9, A]}
  assumes:
    - *batch
    - Only the triangle that upper names is read, and with unitriangular not its diagonal. Batch axes broadcast.
    - A singular system gives infinities or NaN, and is not judged.
    - Where an equation has a NaN, or an infinite right side, its unknown must not be finite.
  examples:
    - {x: [[2, 99], [1, 4]], other: [[2], [9]], upper: false, y: [[1], [2]]}
    - {x: [[99, 3], [99, 99]], other: [[1, 5]], upper: true, left: false, unitriangular: true, y: [[1, 2]]}
