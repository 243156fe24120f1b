from itertools import product

import numpy as np
import pytest
import torch

import opgold
from opgold.oracle.cases.case import build
from opgold.oracle.cases.data.layouts import CONTIGUOUS
from opgold.spec.registry import names_in
from small_cases import small_recipes

VIEWS = [name for name, op in names_in("shape").items() if op.view and name == op.name]


@pytest.mark.parametrize("name", VIEWS)
def test_a_view_shares_the_memory_of_x(name):
    for recipe in small_recipes(name, "f32")[:20]:
        possible = recipe.slots[0].layout == CONTIGUOUS and not recipe.attrs.get("force_copy")
        if recipe.op.view == "always" or possible:
            arguments = build(recipe).arguments()
            result = opgold.evaluate(name, backend="cpu", **arguments)
            for y in result if isinstance(result, tuple) else [result]:
                assert not y.size or np.shares_memory(y, arguments["x"]), recipe


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
def test_every_mix_of_padding_and_cropping(mode):
    x = np.array([[1.0, 2, 3, 4]])
    for pad in product(range(-5, 6), repeat=2):
        try:
            y = opgold.evaluate("pad", x, pad, mode)
        except opgold.OpError:
            assert max(pad) > 3 or min(pad) < 0
            continue
        np.testing.assert_array_equal(opgold.evaluate("pad", x, pad, mode, backend="cpu"), y, strict=True)
        if y.size and min(pad) > -4:  # PyTorch refuses some of the rest.
            np.testing.assert_array_equal(y, torch.nn.functional.pad(torch.tensor(x), pad, mode))
