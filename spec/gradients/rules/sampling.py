from opgold.spec.gradients.table import no_gradient

no_gradient("it chooses tokens at inference, which no training goes back through", "filter_logits", "filter_probs")
