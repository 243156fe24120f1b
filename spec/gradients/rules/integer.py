from opgold.spec.gradients.table import GIVES_NO_FLOAT, no_gradient

no_gradient(GIVES_NO_FLOAT, "qlinear_matmul", "qlinear_conv")
