"""Matrix products, convolutions and attention in f16 and bf16, on tensor cores. Sums are kept in f32."""
