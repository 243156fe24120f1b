"""The f32 loops in which each step needs the one before, compiled with numba."""

import numba
import numpy as np

EXPONENT_BITS = 0x7FF << 52
BITS_BEYOND_F32 = (1 << 29) - 1

compiled = numba.njit(cache=True, error_model="numpy")


@compiled
def sequential_product(a, b, fused):
    result = np.zeros((len(a), b.shape[1]), np.float32)
    for row in range(len(a)):
        totals = result[row]
        for k in range(len(b)):
            factor, others = a[row, k], b[k]
            if fused:
                # The product of two f32 numbers is exact in f64.
                for j in range(len(totals)):
                    totals[j] = np.float64(factor) * others[j] + totals[j]
            else:
                for j in range(len(totals)):
                    totals[j] += factor * others[j]
    return result


@compiled
def tensor_core_product(a, b, block, fraction_bits):
    """A block's exact products and the total so far are aligned to the largest and truncated, and so is their sum."""
    width, fraction = b.shape[1], 2.0**-fraction_bits
    result = np.empty((len(a), width), np.float32)
    totals, largest, per_unit = np.empty(width), np.empty(width), np.empty(width)
    total_bits, largest_bits = totals.view(np.int64), largest.view(np.int64)
    for row in range(len(a)):
        totals[:] = 0
        for start in range(0, len(b), block):
            stop = min(start + block, len(b))
            for j in range(width):
                largest[j] = abs(totals[j]) + 1e-200
            for k in range(start, stop):
                factor = np.float64(a[row, k])
                for j in range(width):
                    largest[j] = max(largest[j], abs(factor * b[k, j]))
            for j in range(width):
                largest_bits[j] &= EXPONENT_BITS
            for j in range(width):
                per_unit[j] = 1 / (largest[j] * fraction)
                totals[j] = np.trunc(totals[j] * per_unit[j])
            for k in range(start, stop):
                factor = np.float64(a[row, k])
                for j in range(width):
                    totals[j] += np.trunc(factor * b[k, j] * per_unit[j])
            for j in range(width):
                totals[j] *= largest[j] * fraction
            for j in range(width):
                total_bits[j] &= ~BITS_BEYOND_F32
        for j in range(width):
            result[row, j] = totals[j]
    return result


@compiled
def welford(rows):
    """Each row's mean, and its sum of squared deviations."""
    means, squares = np.zeros((len(rows), 1), np.float32), np.zeros((len(rows), 1), np.float32)
    for row in range(len(rows)):
        for k, value in enumerate(rows[row]):
            step = value - means[row, 0]
            means[row, 0] += step / np.float32(k + 1)
            squares[row, 0] += step * (value - means[row, 0])
    return means, squares


@compiled
def online_denominators(rows):
    """Softmax's sums in one pass, rescaled at each new maximum."""
    totals = np.zeros((len(rows), 1), np.float32)
    for row in range(len(rows)):
        highest = np.float32(-np.inf)
        for value in rows[row]:
            if value > highest:
                totals[row, 0] *= np.exp(highest - value)
                highest = value
            totals[row, 0] += np.exp(value - highest)
    return totals
