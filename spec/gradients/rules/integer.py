from opgold.spec.gradients.table import no_gradient

no_gradient("it gives no floating-point tensor", "qlinear_matmul", "qlinear_conv")
