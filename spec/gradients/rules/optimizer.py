from opgold.spec.gradients.table import no_gradient

no_gradient("it applies gradients, and updates its tensors in place", "adamw_step", "sgd_step")
