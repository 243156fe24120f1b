from opgold.spec.gradients.table import no_gradient

no_gradient(
    "a backward pass reads the merged result and its lse, as that of attention over all the keys does",
    "merge_attention_states",
    "reduce_attention_states",
)
