/* The kernels under test: matrix products in i8 and f32, and quantization to i8. They know nothing of opgold. */

#include "kernels.h"

/* The sum wraps, as opgold's integer matmul does. */
void matmul_i8(const int8_t *x, const int8_t *other, int8_t *y, size_t rows, size_t terms, size_t columns) {
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = 0; column < columns; column++) {
            uint32_t total = 0;
            for (size_t i = 0; i < terms; i++) total += (uint32_t)(x[row * terms + i] * other[i * columns + column]);
            y[row * columns + column] = (int8_t)total;
        }
    }
}

void matmul_f32(const float *x, const float *other, float *y, size_t rows, size_t terms, size_t columns) {
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = 0; column < columns; column++) {
            float total = 0;
            for (size_t i = 0; i < terms; i++) total += x[row * terms + i] * other[i * columns + column];
            y[row * columns + column] = total;
        }
    }
}

void quantize_i8(const float *x, float scale, int8_t *y, size_t count) {
    const float rounder = 12582912; /* Adding 1.5 * 2^23 rounds to a whole number, with ties to even. */
    for (size_t i = 0; i < count; i++) {
        float code = x[i] / scale;
        y[i] = code >= 127 ? 127 : code > -128 ? (int8_t)(code + rounder - rounder) : -128;
    }
}
