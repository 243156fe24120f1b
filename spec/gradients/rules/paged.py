from opgold.spec.gradients.table import no_gradient

no_gradient(
    "it works on the cache of a server, which no training goes back through",
    "paged_attention",
    "paged_mla_attention",
    "sparse_attention",
    "sparse_mla_attention",
    "write_paged_cache",
)
