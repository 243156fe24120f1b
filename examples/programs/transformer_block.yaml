# One Llama-style block on 8 tokens of width 16, with 2 heads: attention, then a gated feed-forward layer.
format: 1
inputs:
  x: {dtype: f32, shape: [8, 16]}
  attention_norm: {dtype: f32, shape: [16], between: [0.5, 1.5]}
  w_qkv: {dtype: f32, shape: [16, 48], between: [-0.5, 0.5]}
  w_out: {dtype: f32, shape: [16, 16], between: [-0.5, 0.5]}
  mlp_norm: {dtype: f32, shape: [16], between: [0.5, 1.5]}
  w_gate: {dtype: f32, shape: [16, 32], between: [-0.5, 0.5]}
  w_up: {dtype: f32, shape: [16, 32], between: [-0.5, 0.5]}
  w_down: {dtype: f32, shape: [32, 16], between: [-0.5, 0.5]}
instructions:
  - {op: rms_norm, inputs: [x, attention_norm], attrs: {eps: 1e-5}, outputs: [normed]}
  - {op: matmul, inputs: [normed, w_qkv], outputs: [qkv]}
  - {op: reshape, inputs: [qkv], attrs: {shape: [8, 6, 8]}, outputs: [by_token]}
  - {op: transpose, inputs: [by_token], attrs: {dim0: 0, dim1: 1}, outputs: [by_head]}
  - {op: chunk, inputs: [by_head], attrs: {num_chunks: 3, dim: 0}, outputs: [q, k, v]}
  - {op: scaled_dot_product_attention, inputs: [q, k, v], attrs: {is_causal: true}, outputs: [heads]}
  - {op: transpose, inputs: [heads], attrs: {dim0: 0, dim1: 1}, outputs: [tokens]}
  - {op: reshape, inputs: [tokens], attrs: {shape: [8, 16]}, outputs: [attended]}
  - {op: matmul, inputs: [attended, w_out], outputs: [projected]}
  - {op: add, inputs: [x, projected], outputs: [residual]}
  - {op: rms_norm, inputs: [residual, mlp_norm], attrs: {eps: 1e-5}, outputs: [renormed]}
  - {op: matmul, inputs: [renormed, w_gate], outputs: [gate]}
  - {op: matmul, inputs: [renormed, w_up], outputs: [up]}
  - {op: silu, inputs: [gate], outputs: [activated]}
  - {op: mul, inputs: [activated, up], outputs: [hidden]}
  - {op: matmul, inputs: [hidden, w_down], outputs: [down]}
  - {op: add, inputs: [residual, down], outputs: [y]}
outputs: [y]
