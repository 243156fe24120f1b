from opgold.spec.gradients.table import no_gradient

no_gradient(
    "it draws random numbers",
    *(
        "rand_like",
        "uniform_",
        "randn_like",
        "normal_",
        "exponential_",
        "randint_like",
        "random_",
        "bernoulli",
        "poisson",
    ),
)
