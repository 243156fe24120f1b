#include <stddef.h>
#include <stdint.h>

void matmul_i8(const int8_t *x, const int8_t *other, int8_t *y, size_t rows, size_t terms, size_t columns);
void matmul_f32(const float *x, const float *other, float *y, size_t rows, size_t terms, size_t columns);
void quantize_i8(const float *x, float scale, int8_t *y, size_t count);
