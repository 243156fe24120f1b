"""Each op gives one right answer: the first of tied tokens, and one sample. A judge decides which others are right."""

import numpy as np

from opgold.reference.algorithms.extremes import either_zero
from opgold.reference.arithmetic.ball import concatenate
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.real import Real
from opgold.reference.ops.random import uniform_levels
from opgold.reference.ops.sampling.ranking import filtered, rankings
from opgold.spec.call import Call


def filter_logits(call: Call, model: Model, x: Real) -> Real:
    blocks = [filtered(call, own.x, own.kept()).move(own.unsorted) for own in rankings(call, model)]
    return either_zero(concatenate(blocks, 0).reshape(x.shape)) if blocks else x


filter_probs = filter_logits


def sample_logits(call: Call, model: Model) -> Integer:
    levels = uniform_levels(call, model).reshape(-1, 1)
    picks = np.zeros(levels.shape, np.int64)
    for own in rankings(call, model):
        totals = np.where(own.kept(), own.weights.near, 0).cumsum(1)
        ranks = (totals < levels[own.rows] * totals[:, -1:]).sum(1, keepdims=True)
        picks[own.rows] = np.take_along_axis(own.tokens, ranks, 1)
    return Integer(model, picks.reshape(call.outputs[0].shape))


sample_probs = sample_logits
