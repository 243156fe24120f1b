/* An example backend: softmax in four float types, and casts between all the real float types. */

#include "opgold.h"

static bool is_float(opgold_dtype dtype) { return dtype >= OPGOLD_F4E2M1 && dtype <= OPGOLD_F64; }

static void softmax(const opgold_tensor *x, int64_t axis, opgold_tensor *y) {
    size_t length = x->rank ? x->shape[axis] : 1, step = x->rank ? (size_t)y->strides[axis] : 1;
    for (size_t row = 0; length && row < opgold_count(x) / length; row++) {
        size_t start = row / step * step * length + row % step;
        double largest = -INFINITY, total = 0;
        for (size_t i = 0; i < length; i++) largest = fmax(largest, opgold_get(x, start + i * step));
        for (size_t i = 0; i < length; i++) total += exp(opgold_get(x, start + i * step) - largest);
        for (size_t i = 0; i < length; i++)
            opgold_set(y, start + i * step, exp(opgold_get(x, start + i * step) - largest) / total);
    }
}

static void cast(const opgold_tensor *x, opgold_tensor *y) {
    for (size_t i = 0; i < opgold_count(x); i++) opgold_set(y, i, opgold_get(x, i));
}

static void kernel(const opgold_case *call, opgold_answer *answer) {
    const opgold_tensor *x = opgold_input(call, "x");
    opgold_dtype target;
    if (!x || !is_float(x->dtype)) {
        opgold_unsupported(answer, "the input is not a real float");
    } else if (!strcmp(call->op, "softmax") && cJSON_IsNull(opgold_attr(call, "dtype"))) {
        int64_t dim = opgold_integer(opgold_attr(call, "dim")), axes = x->rank ? x->rank : 1;
        if (dim < -axes || dim >= axes)
            opgold_error(answer, "dim is out of range");
        else
            softmax(x, dim < 0 ? dim + axes : dim, opgold_output(answer, x->dtype, x->rank, x->shape));
    } else if (!strcmp(call->op, "cast") &&
               opgold_dtype_named(cJSON_GetStringValue(opgold_attr(call, "target")), &target) && is_float(target)) {
        cast(x, opgold_output(answer, target, x->rank, x->shape));
    } else {
        opgold_unsupported(answer, "only softmax without `dtype`, and casts to real floats");
    }
}

int main(int argc, char **argv) { return opgold_main(argc, argv, kernel); }
