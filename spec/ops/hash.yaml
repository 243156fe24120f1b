hash_64:
  summary: The XXH64 hash of a tensor's bytes.
  formula: y = XXH64(bytes(x), seed)
  params: &params
    x: &bytes {type: tensor, dtypes: [all], promoted: false}
    seed: &seed {type: int, default: 0, tries: [1, 4294967303, -1]}
  works_in: &of_x {first_of: x}
  outputs:
    y: {shape: {digest_shape: []}, dtype: {fixed: u64}}
  cases: &cases {shapes: [unary], data: [bits, zeros, specials], dtypes: [f32, bf16, u8, i64], grain: 2}
  assumes:
    - &unknown ClikaRT's own algorithm is not public, so its hashes will differ from these.
    - &stream The bytes are those of the elements, little-endian and in row-major order. The shape, the dtype and the
      strides are not hashed.
    - &unsigned A seed of 2^63 or more is written as the negative number with the same 64 bits.
  examples:
    - {x: {u8: []}, y: 17241709254077376921}
    - {x: {u8: [97, 98, 99]}, y: 4952883123889572249}

hash_128:
  summary: The 128-bit XXH3 hash of a tensor's bytes, as its low and high halves.
  formula: y = XXH3_128(bytes(x), seed)
  params: *params
  works_in: *of_x
  outputs:
    y: {shape: {digest_shape: 2}, dtype: {fixed: u64}}
  cases: *cases
  assumes: [*unknown, *stream, *unsigned]
  examples:
    - {x: {u8: []}, y: [6918025063187695999, 11072670137173121240]}

hash_256:
  summary: The 32 bytes of the BLAKE2s hash of a tensor's bytes.
  formula: y = BLAKE2s(bytes(x), salt=seed)
  params: *params
  works_in: *of_x
  outputs: &digest
    y: {shape: {digest_shape: 32}, dtype: {fixed: u8}}
  cases: *cases
  assumes:
    - *unknown
    - *stream
    - &salt The salt is the seed's eight little-endian bytes, so seed 0 gives the plain hash of RFC 7693.
    - *unsigned
  examples:
    - x: {u8: [97, 98, 99]}
      y: &abc [80, 140, 94, 140, 50, 124, 20, 226, 225, 167, 43, 163, 78, 235, 69, 47,
               55, 69, 139, 32, 158, 214, 58, 41, 77, 153, 155, 76, 134, 103, 89, 130]

hash_chain:
  summary: Hash a tensor together with the hash of what came before it, as a prefix cache does for blocks of tokens.
  formula: y = BLAKE2s(bytes(parent) followed by bytes(x), salt=seed)
  params:
    x: *bytes
    parent: {type: tensor, dtypes: [u8, u64, i64], promoted: false, data: bits}
    seed: *seed
  works_in: *of_x
  outputs: *digest
  cases:
    <<: *cases
    shapes:
      - {x: [N], parent: {shape: [32], dtype: u8}}
      - {x: [A, N], parent: {shape: [], dtype: u64}}
      - {x: [N], parent: [0]}
  assumes: [*unknown, *stream, "parent is any earlier hash, or is empty at the start of a chain.", *salt, *unsigned]
  examples:
    - {x: {u8: [98, 99]}, parent: {u8: [97]}, y: *abc}

hash_tensor:
  summary: Combine the bits of the elements along some axes by exclusive or.
  formula: y = xor_i bits(x[i] widened to 64 bits)
  params:
    x: {type: tensor, dtypes: [reals, bool]}
    dims: {type: axes, of: x, default: []}
    keepdim: {type: bool, default: false}
    mode: {type: enum, among: [xor], default: null, inert: There is only one mode.}
  works_in: *of_x
  outputs:
    y: {shape: {reduced: [x, dims, keepdim]}, dtype: {fixed: u64}}
  mixes: {along: [x, dims]}
  cases: {shapes: [reduce], data: [wide, tiny, infs, zeros, specials]}
  assumes:
    - This is torch.hash_tensor. Floats widen to f64, and integers and bool to 64 bits. Empty dims means every axis.
    - Order does not matter, equal elements cancel in pairs, and no elements give 0.
    - Machines widen a NaN's payload differently, so the cases hold none.
  examples:
    - {as: i32, x: [[1, 2], [7, -1]], dims: [1], y: [3, 18446744073709551608]}
    - {x: [1, -0.0], y: 13830554455654793216}
