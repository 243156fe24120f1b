from opgold.spec.gradients.table import no_gradient

no_gradient(
    "it rounds to codes, and what training passes back through that is an estimate of its own choice",
    "quantize",
    "quantize_dequantize",
    "dynamic_quantize",
    "quantize_inplace_to_dense",
    "quantize_inplace_to_quantized",
)
no_gradient("its codes and their scales are stored constants, which are not trained", "dequantize")
no_gradient(
    "it is for inference on stored codes; training goes back through the float op, on the dequantized weights",
    *("qlinear_woq", "qlinear_woq_", "qmatmul_woq", "qmatmul_woq_", "qdeform_conv_woq", "qmoe_woq"),
    *(f"qconv{kind}{rank}_woq" for kind in ("", "_transpose") for rank in ("", "1d", "2d", "3d")),
)
