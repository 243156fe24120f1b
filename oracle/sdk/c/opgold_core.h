/* opgold_core.h: judge tensor kernels against opgold's goldens, on any little-endian device.
 *
 * Freestanding C99 or C++. It allocates nothing, opens no file, and calls no library function, not even libm's.
 * `opgold golden write ... --c-arrays goldens.h` writes the cases:
 *
 *     #include "goldens.h"
 *     static opgold_score score;
 *     for (size_t i = 0; i < goldens_case_count; i++) {
 *         opgold_tensor x, y;
 *         opgold_verdict verdict;
 *         opgold_stored_input(&goldens_cases[i], "x", &x);
 *         opgold_lay_out(&y, x.dtype, x.rank, x.shape, buffer);
 *         kernel(&x, &y);
 *         opgold_judge(&goldens_cases[i], &y, 1, &verdict);
 *         opgold_record(&score, &goldens_cases[i], &verdict);
 *     }
 *     return opgold_exit_code(&score);
 *
 * opgold's docs/goldens.md describes the tests. Names that end in an underscore are private.
 * SPDX-License-Identifier: Apache-2.0
 */
#ifndef OPGOLD_CORE_H
#define OPGOLD_CORE_H

#include <float.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if DBL_MANT_DIG != 53 || (defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
#error "opgold needs a 64-bit double and little-endian bytes"
#endif

#ifndef OPGOLD_MISUSED_ /* opgold.h prints this and aborts. */
#define OPGOLD_MISUSED_(why) ((void)0)
#endif

#define OPGOLD_MOST_RANK 32

/* Exit codes, as opgold's own. */
enum { OPGOLD_PASSED, OPGOLD_FAILED, OPGOLD_BAD_USAGE, OPGOLD_NOTHING_JUDGED };

/* ---- Doubles by their bits, so that neither -ffast-math nor flushing to zero changes what an interval allows ---- */

#define OPGOLD_SIGN_ (UINT64_C(1) << 63)
#define OPGOLD_INFINITY_ (UINT64_C(0x7ff) << 52)
#define OPGOLD_NAN_ (UINT64_C(0xfff) << 51)

typedef union {
    double real;
    uint64_t bits;
} opgold_double_;

static inline uint64_t opgold_bits_(double real) {
    opgold_double_ both;
    both.real = real;
    return both.bits;
}

static inline double opgold_from_bits_(uint64_t bits) {
    opgold_double_ both;
    both.bits = bits;
    return both.real;
}

static inline bool opgold_is_nan_(uint64_t bits) { return (bits & ~OPGOLD_SIGN_) > OPGOLD_INFINITY_; }
static inline bool opgold_is_finite_(uint64_t bits) { return (bits & ~OPGOLD_SIGN_) < OPGOLD_INFINITY_; }
static inline bool opgold_is_zero_(uint64_t bits) { return !(bits & ~OPGOLD_SIGN_); }
static inline int opgold_exponent_(uint64_t bits) { return (int)(bits >> 52 & 0x7ff) - 1023; }
static inline double opgold_power_of_two_(int power) { return opgold_from_bits_((uint64_t)(power + 1023) << 52); }
static inline double opgold_abs_(double real) { return opgold_from_bits_(opgold_bits_(real) & ~OPGOLD_SIGN_); }

static inline bool opgold_is_same_text_(const char *left, const char *right) {
    if (!left || !right) return false;
    while (*left && *left == *right) left++, right++;
    return *left == *right;
}

/* ---- Element types ---- */

typedef enum {
    OPGOLD_BOOL, OPGOLD_I4, OPGOLD_I8, OPGOLD_I16, OPGOLD_I32, OPGOLD_I64,
    OPGOLD_U4, OPGOLD_U8, OPGOLD_U16, OPGOLD_U32, OPGOLD_U64,
    OPGOLD_F4E2M1, OPGOLD_F6E2M3, OPGOLD_F6E3M2, OPGOLD_F8E8M0, OPGOLD_F8E4M3FNUZ, OPGOLD_F8E5M2FNUZ,
    OPGOLD_F8E4M3, OPGOLD_F8E5M2, OPGOLD_F16, OPGOLD_BF16, OPGOLD_F32, OPGOLD_F64,
    OPGOLD_COMPLEX64, OPGOLD_COMPLEX128
} opgold_dtype;

typedef struct {
    const char *name;
    unsigned char size;
    /* Of a float type, or of a complex type's parts. `least` is the exponent of the smallest normal value. */
    unsigned char exponent_bits, fraction_bits;
    bool has_infinity;
    int least;
    uint32_t largest; /* The code of the largest finite value, if the type is narrower than a double. */
} opgold_type_;

static inline const opgold_type_ *opgold_type_of_(opgold_dtype dtype) {
    static const opgold_type_ types[] = {
        {"bool", 1, 0, 0, false, 0, 0},
        {"i4", 1, 0, 0, false, 0, 0},
        {"i8", 1, 0, 0, false, 0, 0},
        {"i16", 2, 0, 0, false, 0, 0},
        {"i32", 4, 0, 0, false, 0, 0},
        {"i64", 8, 0, 0, false, 0, 0},
        {"u4", 1, 0, 0, false, 0, 0},
        {"u8", 1, 0, 0, false, 0, 0},
        {"u16", 2, 0, 0, false, 0, 0},
        {"u32", 4, 0, 0, false, 0, 0},
        {"u64", 8, 0, 0, false, 0, 0},
        {"f4e2m1", 1, 2, 1, false, 0, 0x7},
        {"f6e2m3", 1, 2, 3, false, 0, 0x1f},
        {"f6e3m2", 1, 3, 2, false, -2, 0x1f},
        {"f8e8m0", 1, 8, 0, false, -127, 0xfe},
        {"f8e4m3fnuz", 1, 4, 3, false, -7, 0x7f},
        {"f8e5m2fnuz", 1, 5, 2, false, -15, 0x7f},
        {"f8e4m3", 1, 4, 3, false, -6, 0x7e},
        {"f8e5m2", 1, 5, 2, true, -14, 0x7b},
        {"f16", 2, 5, 10, true, -14, 0x7bff},
        {"bf16", 2, 8, 7, true, -126, 0x7f7f},
        {"f32", 4, 8, 23, true, -126, 0x7f7fffff},
        {"f64", 8, 11, 52, true, -1022, 0},
        {"complex64", 8, 8, 23, true, -126, 0x7f7fffff},
        {"complex128", 16, 11, 52, true, -1022, 0},
    };
    return &types[dtype];
}

static inline const char *opgold_dtype_name(opgold_dtype dtype) { return opgold_type_of_(dtype)->name; }

/* Bytes in one element. A type of 4 or 6 bits takes the low bits of a byte. */
static inline size_t opgold_dtype_size(opgold_dtype dtype) { return opgold_type_of_(dtype)->size; }

static inline bool opgold_dtype_named(const char *name, opgold_dtype *dtype) {
    for (int each = 0; name && each <= OPGOLD_COMPLEX128; each++)
        if (opgold_is_same_text_(name, opgold_dtype_name(*dtype = (opgold_dtype)each))) return true;
    return false;
}

static inline bool opgold_is_signed_(opgold_dtype dtype) { return dtype >= OPGOLD_I4 && dtype <= OPGOLD_I64; }
static inline bool opgold_is_integer_(opgold_dtype dtype) { return dtype <= OPGOLD_U64; }
static inline size_t opgold_parts_(opgold_dtype dtype) { return dtype >= OPGOLD_COMPLEX64 ? 2 : 1; }
static inline size_t opgold_width_(opgold_dtype dtype) { return opgold_dtype_size(dtype) / opgold_parts_(dtype); }

/* f8e8m0 has no sign, no zero and no subnormals. */
static inline bool opgold_is_exponent_only_(const opgold_type_ *type) { return !type->fraction_bits; }

/* The fnuz types, the only ones whose seven low bits all count towards the largest value, have NaN in place of -0. */
static inline bool opgold_is_fnuz_(const opgold_type_ *type) { return type->largest == 0x7f; }

/* From the bits of a narrower float to those of a double. */
static inline uint64_t opgold_decode_(const opgold_type_ *type, uint32_t bits) {
    uint32_t sign = UINT32_C(1) << (type->exponent_bits + type->fraction_bits), code = bits & (sign - 1);
    uint32_t binade = code >> type->fraction_bits ? (code >> type->fraction_bits) - 1 : 0;
    double unit = opgold_power_of_two_((int)binade + type->least - type->fraction_bits);
    uint64_t size = opgold_bits_((double)(code - (binade << type->fraction_bits)) * unit);
    if (opgold_is_exponent_only_(type)) size = opgold_bits_(opgold_power_of_two_((int)code + type->least));
    if (opgold_is_fnuz_(type) && bits == sign) size = OPGOLD_NAN_;
    if (code > type->largest) size = type->has_infinity && code == type->largest + 1 ? OPGOLD_INFINITY_ : OPGOLD_NAN_;
    return bits & sign ? size | OPGOLD_SIGN_ : size;
}

/* The reverse. Past the largest value lies the infinity, or else NaN, or else that value itself. */
static inline uint64_t opgold_encode_(const opgold_type_ *type, uint64_t bits) {
    uint64_t sign = UINT64_C(1) << (type->exponent_bits + type->fraction_bits), code = sign - 1;
    bool is_fnuz = opgold_is_fnuz_(type), is_unsigned = opgold_is_exponent_only_(type);
    if (!opgold_is_nan_(bits)) {
        uint64_t one = UINT64_C(1) << 52, significand = (bits & (one - 1)) | one;
        int binade = opgold_exponent_(bits) - type->least, dropped = 52 - type->fraction_bits;
        if (binade < 0) dropped = dropped - binade < 60 ? dropped - binade : 60, binade = 0;
        significand += (UINT64_C(1) << (dropped - 1)) - 1 + (significand >> dropped & 1);
        code = ((uint64_t)binade << type->fraction_bits) + (significand >> dropped);
        if (is_unsigned && code) code--;
        if (code > type->largest) code = type->largest + (type->largest < sign - 1 || is_fnuz);
    } else if (is_fnuz) {
        code = sign;
    }
    return bits & OPGOLD_SIGN_ && !is_unsigned && (code || !is_fnuz) ? code | sign : code;
}

static inline uint64_t opgold_load_(opgold_dtype dtype, const unsigned char *place) {
    uint64_t bits = 0;
    for (size_t byte = opgold_width_(dtype); byte--;) bits = bits << 8 | place[byte];
    return bits;
}

static inline void opgold_store_(opgold_dtype dtype, unsigned char *place, uint64_t bits) {
    for (size_t byte = 0; byte < opgold_width_(dtype); byte++, bits >>= 8) place[byte] = (unsigned char)bits;
}

/* A number at its widest: the bits of a 64-bit integer, or of a double. */
static inline uint64_t opgold_widened_(opgold_dtype dtype, const unsigned char *place) {
    uint64_t bits = opgold_load_(dtype, place);
    if (opgold_width_(dtype) == 8) return bits;
    if (!opgold_is_integer_(dtype)) return opgold_decode_(opgold_type_of_(dtype), (uint32_t)bits);
    uint64_t sign = UINT64_C(1) << (dtype == OPGOLD_I4 || dtype == OPGOLD_U4 ? 3 : 8 * opgold_width_(dtype) - 1);
    bits = dtype == OPGOLD_BOOL ? bits != 0 : bits & (2 * sign - 1);
    return opgold_is_signed_(dtype) ? (bits ^ sign) - sign : bits;
}

static inline double opgold_as_double_(opgold_dtype dtype, uint64_t widened) {
    if (!opgold_is_integer_(dtype)) return opgold_from_bits_(widened);
    return dtype == OPGOLD_U64 ? (double)widened : (double)(int64_t)widened;
}

/* ---- Tensors. `index` counts numbers in row-major order; a complex element is two, the real part first. ---- */

/* A view of `data`, which has `bytes` bytes. Strides and offset count elements. An input's gaps hold poison. */
typedef struct {
    const char *name;
    opgold_dtype dtype;
    int rank;
    size_t shape[OPGOLD_MOST_RANK];
    int64_t strides[OPGOLD_MOST_RANK];
    size_t offset, bytes;
    unsigned char *data;
} opgold_tensor;

/* Describe a row-major tensor at `data`. It returns how many bytes that takes, and touches none of them. */
static inline size_t opgold_lay_out(opgold_tensor *tensor, opgold_dtype dtype, int rank, const size_t *shape,
                                    void *data) {
    size_t stride = 1;
    tensor->name = NULL, tensor->dtype = dtype, tensor->offset = 0, tensor->data = (unsigned char *)data;
    tensor->rank = rank < OPGOLD_MOST_RANK ? rank : OPGOLD_MOST_RANK;
    for (int axis = tensor->rank; axis--; stride *= shape[axis])
        tensor->shape[axis] = shape[axis], tensor->strides[axis] = (int64_t)stride;
    return tensor->bytes = stride * opgold_dtype_size(dtype);
}

static inline size_t opgold_count(const opgold_tensor *tensor) {
    size_t count = opgold_parts_(tensor->dtype);
    for (int axis = 0; axis < tensor->rank; axis++) count *= tensor->shape[axis];
    return count;
}

static inline unsigned char *opgold_place_(const opgold_tensor *tensor, size_t index) {
    size_t parts = opgold_parts_(tensor->dtype), rest = index / parts;
    int64_t element = (int64_t)tensor->offset;
    for (int axis = tensor->rank; axis--; rest /= tensor->shape[axis])
        element += (int64_t)(rest % tensor->shape[axis]) * tensor->strides[axis];
    return tensor->data + ((size_t)element * parts + index % parts) * opgold_width_(tensor->dtype);
}

static inline uint64_t opgold_got_(const opgold_tensor *tensor, size_t index) {
    return opgold_widened_(tensor->dtype, opgold_place_(tensor, index));
}

/* Of a bool or integer tensor. Cast the result for u64. */
static inline int64_t opgold_get_integer(const opgold_tensor *tensor, size_t index) {
    return (int64_t)opgold_got_(tensor, index);
}

/* Of a bool or integer tensor. A number that the type cannot hold wraps. */
static inline void opgold_set_integer(opgold_tensor *tensor, size_t index, int64_t value) {
    if (tensor->dtype == OPGOLD_BOOL) value = value != 0;
    if (tensor->dtype == OPGOLD_I4 || tensor->dtype == OPGOLD_U4) value &= 15;
    opgold_store_(tensor->dtype, opgold_place_(tensor, index), (uint64_t)value);
}

/* Of any tensor. It is exact, except for integers past 2^53. */
static inline double opgold_get(const opgold_tensor *tensor, size_t index) {
    return opgold_as_double_(tensor->dtype, opgold_got_(tensor, index));
}

/* Of a float or complex tensor. It rounds once, to nearest with ties to even. */
static inline void opgold_set(opgold_tensor *tensor, size_t index, double value) {
    uint64_t bits = opgold_bits_(value);
    if (opgold_is_integer_(tensor->dtype)) {
        OPGOLD_MISUSED_("opgold_set is for floats; use opgold_set_integer");
        return;
    }
    if (opgold_width_(tensor->dtype) < 8) bits = opgold_encode_(opgold_type_of_(tensor->dtype), bits);
    opgold_store_(tensor->dtype, opgold_place_(tensor, index), bits);
}

/* ---- Goldens. The fields are those of a case in manifest.json, with pointers in the place of positions. ---- */

typedef enum { OPGOLD_NULL, OPGOLD_NUMBER, OPGOLD_STRING, OPGOLD_LIST } opgold_attribute_type;

/* A bool is the number 0 or 1. A complex number and a slice are lists whose items have names. */
typedef struct opgold_attribute {
    const char *name;
    opgold_attribute_type type;
    const char *text;
    size_t count;
    const struct opgold_attribute *items;
    int64_t integer; /* Of a whole number. Cast it for u64. */
    uint64_t real_;  /* Read it with opgold_real. */
} opgold_attribute;

typedef struct {
    const char *name;
    opgold_dtype dtype;
    int rank;
    const size_t *shape;
    const int64_t *strides;
    size_t offset, bytes;
    const void *data;
} opgold_golden_input;

typedef struct {
    const size_t *box;          /* A start and a stop for each axis, or NULL for the whole output. */
    const void *centre, *scale; /* Without `scale` there is no noise test, and without `centre` the value serves. */
    double largest, squares, slope; /* 0 is no limit. */
} opgold_golden_slab;

typedef struct {
    const char *name;
    opgold_dtype dtype;
    int rank;
    const size_t *shape;
    const void *value, *lo, *hi;
    const void *flags, *marks;       /* They may be NULL. */
    const opgold_golden_slab *slabs; /* NULL if the output is one slab, with no noise test. */
    bool lacks_marks;                /* The set is too old to say whether this output may be truncated. */
} opgold_golden_output;

typedef enum { OPGOLD_BY_INTERVALS, OPGOLD_BY_REFUSAL, OPGOLD_BY_VERIFY } opgold_judged_by;

typedef struct {
    const char *id, *op;
    opgold_dtype dtype;
    opgold_judged_by judge;
    bool is_unjudged, is_op_required;
    size_t attribute_count, input_count, output_count, slab_count;
    const opgold_attribute *attributes;
    const opgold_golden_input *inputs;
    const opgold_golden_output *outputs; /* Only of a case that is judged by intervals. */
} opgold_golden;

/* NULL if the op has no such parameter, or if the case gives a tensor for it. */
static inline const opgold_attribute *opgold_stored_attribute(const opgold_golden *golden, const char *name) {
    for (size_t i = 0; i < golden->attribute_count; i++)
        if (opgold_is_same_text_(golden->attributes[i].name, name)) return &golden->attributes[i];
    return NULL;
}

/* Of any number, NaN and the infinities included. */
static inline double opgold_real(const opgold_attribute *number) { return opgold_from_bits_(number->real_); }

/* The view's bytes are constant, and cases share them. For a kernel that writes to it, point `data` at a copy. */
static inline void opgold_view(const opgold_golden_input *input, opgold_tensor *view) {
    opgold_lay_out(view, input->dtype, input->rank, input->shape, (void *)(uintptr_t)input->data);
    for (int axis = 0; axis < input->rank; axis++) view->strides[axis] = input->strides[axis];
    view->name = input->name, view->offset = input->offset, view->bytes = input->bytes;
}

/* The same by name. It is false for an optional tensor that is not given, and for an operand that is a scalar. */
static inline bool opgold_stored_input(const opgold_golden *golden, const char *name, opgold_tensor *view) {
    for (size_t i = 0; i < golden->input_count; i++)
        if (opgold_is_same_text_(golden->inputs[i].name, name)) return opgold_view(&golden->inputs[i], view), true;
    return false;
}

/* ---- Verdicts ---- */

typedef enum { OPGOLD_PASS, OPGOLD_FAIL, OPGOLD_UNSUPPORTED, OPGOLD_UNJUDGED, OPGOLD_DEFERRED } opgold_status;

/* The test that failed an answer's numbers. The last three are the limits of the noise test. */
typedef enum {
    OPGOLD_NO_TEST, OPGOLD_INTERVAL, OPGOLD_TRUNCATION, OPGOLD_LARGEST, OPGOLD_SQUARES, OPGOLD_SLOPE
} opgold_test;

typedef struct {
    opgold_status status;
    const char *kind; /* Of a failure, as opgold's reports call it, such as "value" or "imprecise". Otherwise "". */
    const char *why;
    const char *output; /* The name of the one that is wrong, or NULL. */
    opgold_test test;
    /* Unless the test is OPGOLD_NO_TEST or OPGOLD_TRUNCATION: the first number that is outside its interval, or the
     * one that is furthest off for its noise. */
    size_t index;
    double got, expected, lo, hi;
    double times; /* The error over the noise: its largest, its mean square, or the slope over its limit. */
} opgold_verdict;

static inline const char *opgold_status_name(opgold_status status) {
    static const char *const names[] = {"pass", "fail", "unsupported", "unjudged", "deferred"};
    return names[status];
}

/* Give a verdict of your own, such as OPGOLD_UNSUPPORTED for a case that the kernel does not take. */
static inline opgold_status opgold_conclude(opgold_verdict *verdict, opgold_status status, const char *kind,
                                            const char *why) {
    verdict->kind = kind, verdict->why = why, verdict->output = NULL, verdict->test = OPGOLD_NO_TEST;
    verdict->index = 0, verdict->got = verdict->expected = verdict->lo = verdict->hi = verdict->times = 0;
    return verdict->status = status;
}

/* One slab of one output, under test. It is a box of `count` numbers. */
typedef struct {
    const opgold_golden_output *wanted;
    const opgold_golden_slab *slab;
    const opgold_tensor *output;
    size_t count;
    opgold_verdict *verdict;
    bool is_in_doubt;
} opgold_trial_;

static inline size_t opgold_start_(const opgold_trial_ *trial, int axis) {
    return trial->slab->box ? trial->slab->box[2 * axis] : 0;
}

static inline size_t opgold_length_(const opgold_trial_ *trial, int axis) {
    return trial->slab->box ? trial->slab->box[2 * axis + 1] - opgold_start_(trial, axis) : trial->wanted->shape[axis];
}

/* The index in the whole output of a slab's number. */
static inline size_t opgold_index_(const opgold_trial_ *trial, size_t number) {
    if (!trial->slab->box) return number;
    size_t stride = opgold_parts_(trial->wanted->dtype), rest = number / stride, index = number % stride;
    for (int axis = trial->wanted->rank; axis--; stride *= trial->wanted->shape[axis]) {
        index += (opgold_start_(trial, axis) + rest % opgold_length_(trial, axis)) * stride;
        rest /= opgold_length_(trial, axis);
    }
    return index;
}

static inline const unsigned char *opgold_at_(opgold_dtype dtype, const void *numbers, size_t index) {
    return (const unsigned char *)numbers + index * opgold_width_(dtype);
}

static inline uint64_t opgold_wanted_(const opgold_trial_ *trial, const void *numbers, size_t index) {
    return opgold_widened_(trial->wanted->dtype, opgold_at_(trial->wanted->dtype, numbers, index));
}

static inline int opgold_byte_(const void *bytes, size_t index) {
    return bytes ? ((const unsigned char *)bytes)[index] : 0;
}

/* It returns true, as a test does that has found a fault. */
static inline bool opgold_fail_(opgold_trial_ *trial, opgold_test test, const char *kind, const char *why) {
    opgold_conclude(trial->verdict, OPGOLD_FAIL, kind, why);
    trial->verdict->output = trial->wanted->name, trial->verdict->test = test;
    return true;
}

static inline bool opgold_fail_at_(opgold_trial_ *trial, size_t index, opgold_test test, const char *kind,
                                   const char *why) {
    const opgold_golden_output *wanted = trial->wanted;
    opgold_verdict *verdict = trial->verdict;
    opgold_fail_(trial, test, kind, why);
    verdict->index = index, verdict->got = opgold_get(trial->output, index);
    verdict->expected = opgold_as_double_(wanted->dtype, opgold_wanted_(trial, wanted->value, index));
    verdict->lo = opgold_as_double_(wanted->dtype, opgold_wanted_(trial, wanted->lo, index));
    verdict->hi = opgold_as_double_(wanted->dtype, opgold_wanted_(trial, wanted->hi, index));
    return true;
}

/* ---- The tests ---- */

static inline bool opgold_misfits_(opgold_trial_ *trial) {
    bool fits = trial->output->rank == trial->wanted->rank;
    for (int axis = 0; fits && axis < trial->wanted->rank; axis++)
        fits = trial->output->shape[axis] == trial->wanted->shape[axis];
    if (!fits) return opgold_fail_(trial, OPGOLD_NO_TEST, "shape", "has the wrong shape");
    return trial->output->dtype != trial->wanted->dtype &&
           opgold_fail_(trial, OPGOLD_NO_TEST, "dtype", "has the wrong dtype");
}

/* It orders the numbers of any type. The two zeros are equal. */
static inline uint64_t opgold_order_(opgold_dtype dtype, uint64_t widened) {
    if (opgold_is_integer_(dtype)) return opgold_is_signed_(dtype) ? widened ^ OPGOLD_SIGN_ : widened;
    return widened & OPGOLD_SIGN_ ? 0 - (widened ^ OPGOLD_SIGN_) + OPGOLD_SIGN_ : widened + OPGOLD_SIGN_;
}

static inline bool opgold_allows_(const opgold_trial_ *trial, size_t index) {
    enum { IS_NAN = 1, POSITIVE_INFINITY = 2, NEGATIVE_INFINITY = 4, SIGNED_ZERO = 16 };
    const opgold_golden_output *wanted = trial->wanted;
    uint64_t got = opgold_got_(trial->output, index), order = opgold_order_(wanted->dtype, got);
    uint64_t lo = opgold_wanted_(trial, wanted->lo, index), hi = opgold_wanted_(trial, wanted->hi, index);
    bool is_inside = opgold_order_(wanted->dtype, lo) <= order && order <= opgold_order_(wanted->dtype, hi);
    if (opgold_is_integer_(wanted->dtype)) return is_inside;
    int flags = opgold_byte_(wanted->flags, index);
    if (opgold_is_nan_(got)) return (flags & IS_NAN) != 0;
    if (flags & SIGNED_ZERO && opgold_is_zero_(got) && (got ^ opgold_wanted_(trial, wanted->value, index)) >> 63)
        return false;
    if (!opgold_is_finite_(got) && flags & (got & OPGOLD_SIGN_ ? NEGATIVE_INFINITY : POSITIVE_INFINITY)) return true;
    return is_inside && !opgold_is_nan_(lo) && !opgold_is_nan_(hi);
}

static inline const char *opgold_kind_of_miss_(uint64_t got, uint64_t value) {
    if (opgold_is_nan_(got) || opgold_is_nan_(value)) return "nan";
    if (!opgold_is_finite_(got) || !opgold_is_finite_(value)) return "inf";
    return opgold_is_zero_(got) && opgold_is_zero_(value) ? "zero-sign" : "value";
}

static inline bool opgold_is_outside_(opgold_trial_ *trial) {
    for (size_t number = 0; number < trial->count; number++) {
        size_t index = opgold_index_(trial, number);
        if (opgold_allows_(trial, index)) continue;
        uint64_t got = opgold_got_(trial->output, index), value = opgold_wanted_(trial, trial->wanted->value, index);
        const char *kind = opgold_is_integer_(trial->wanted->dtype) ? "value" : opgold_kind_of_miss_(got, value);
        return opgold_fail_at_(trial, index, OPGOLD_INTERVAL, kind, "has a number that is not allowed");
    }
    return false;
}

static inline bool opgold_is_most_(size_t count, size_t total) { return (uint64_t)100 * count >= (uint64_t)95 * total; }

/* Of a 16-bit number, without its sign. */
static inline int32_t opgold_magnitude_(const unsigned char *bytes) { return bytes[0] | (bytes[1] & 0x7f) << 8; }

/* How far a number is from its true value, in steps away from zero. `is_number` is false if either is NaN. */
static inline int32_t opgold_steps_(const opgold_trial_ *trial, size_t index, bool *is_number) {
    opgold_dtype dtype = trial->wanted->dtype;
    int32_t got = opgold_magnitude_(opgold_place_(trial->output, index));
    int32_t value = opgold_magnitude_(opgold_at_(dtype, trial->wanted->value, index));
    int32_t infinity = (int32_t)opgold_type_of_(dtype)->largest + 1;
    *is_number = got <= infinity && value <= infinity;
    return got - value;
}

/* -1 if the errors lean towards zero, 1 if they lean away from it, and otherwise 0. */
static inline int opgold_lean_(const opgold_trial_ *trial) {
    size_t inner = 0, outer = 0;
    for (size_t number = 0; number < trial->count; number++) {
        bool is_number;
        int32_t steps = opgold_steps_(trial, opgold_index_(trial, number), &is_number);
        inner += is_number && steps < 0, outer += is_number && steps > 0;
    }
    size_t most = outer > inner ? outer : inner;
    return most < 128 || !opgold_is_most_(most, inner + outer) ? 0 : outer > inner ? 1 : -1;
}

/* Whether the numbers with this mark are those that rounding to one side would give. */
static inline bool opgold_group_agrees_(const opgold_trial_ *trial, int group, int moves, int side) {
    size_t witnesses = 0, agreeing = 0;
    for (size_t number = 0; number < trial->count; number++) {
        size_t index = opgold_index_(trial, number);
        int marks = opgold_byte_(trial->wanted->marks, index);
        bool is_number;
        if (!(marks & group)) continue;
        witnesses++, agreeing += opgold_steps_(trial, index, &is_number) == (marks & moves ? side : 0);
    }
    return witnesses >= 24 && opgold_is_most_(agreeing, witnesses);
}

static inline bool opgold_is_truncated_(opgold_trial_ *trial) {
    const opgold_golden_output *wanted = trial->wanted;
    bool is_tested = (wanted->dtype == OPGOLD_F16 || wanted->dtype == OPGOLD_BF16) && trial->count >= 512;
    int side = is_tested && (wanted->marks || wanted->lacks_marks) ? opgold_lean_(trial) : 0, moves = side < 0 ? 2 : 16;
    trial->is_in_doubt |= side && !wanted->marks;
    if (!side || !wanted->marks || !opgold_group_agrees_(trial, 1, moves, side)) return false;
    if (!opgold_group_agrees_(trial, 2 * moves, moves, side) || !opgold_group_agrees_(trial, 4 * moves, moves, side))
        return false;
    return opgold_fail_(trial, OPGOLD_TRUNCATION, "value",
                        side < 0 ? "is rounded towards zero, not to the nearest"
                                 : "is rounded away from zero, not to the nearest");
}

/* At a finite number, of a float or complex type. */
static inline double opgold_half_ulp_(opgold_dtype dtype, double x) {
    const opgold_type_ *type = opgold_type_of_(dtype);
    int exponent = opgold_exponent_(opgold_bits_(x));
    return opgold_power_of_two_(exponent < type->least ? type->least : exponent) *
           opgold_power_of_two_(-1 - type->fraction_bits);
}

/* The type in which a slab's `centre` and `scale` are stored. */
static inline opgold_dtype opgold_noise_dtype_(opgold_dtype dtype) {
    return opgold_width_(dtype) == 8 ? OPGOLD_F64 : OPGOLD_F32;
}

static inline uint64_t opgold_noise_(const opgold_trial_ *trial, const void *numbers, size_t number) {
    opgold_dtype dtype = opgold_noise_dtype_(trial->wanted->dtype);
    return opgold_widened_(dtype, opgold_at_(dtype, numbers, number));
}

static inline double opgold_centre_(const opgold_trial_ *trial, size_t number) {
    if (trial->slab->centre) return opgold_from_bits_(opgold_noise_(trial, trial->slab->centre, number));
    return opgold_from_bits_(opgold_wanted_(trial, trial->wanted->value, opgold_index_(trial, number)));
}

static inline bool opgold_is_imprecise_(opgold_trial_ *trial) {
    const opgold_golden_slab *slab = trial->slab;
    double largest = 0, squares = 0, shared = 0, signals = 0, furthest = -1;
    size_t worst = 0;
    for (size_t number = 0; slab->scale && number < trial->count; number++) {
        size_t index = opgold_index_(trial, number);
        uint64_t got_bits = opgold_got_(trial->output, index), scale_bits = opgold_noise_(trial, slab->scale, number);
        if (!opgold_is_finite_(scale_bits)) continue;
        if (!opgold_is_finite_(got_bits))
            return opgold_fail_at_(trial, index, OPGOLD_INTERVAL, opgold_is_nan_(got_bits) ? "nan" : "inf",
                                   "has a number that is not finite");
        double got = opgold_from_bits_(got_bits), scale = opgold_from_bits_(scale_bits);
        double centre = opgold_centre_(trial, number), error = got - centre;
        double excess = opgold_abs_(error) - opgold_half_ulp_(trial->wanted->dtype, got);
        double ratio = (excess > 0 ? excess : 0) / scale;
        double doubt = scale + opgold_half_ulp_(trial->wanted->dtype, centre), signal = centre / doubt;
        if (ratio > largest || (largest <= 0 && opgold_abs_(error) / scale > furthest))
            largest = ratio, furthest = opgold_abs_(error) / scale, worst = number;
        squares += ratio * ratio;
        shared += signal * (error / doubt);
        signals += signal * signal;
    }
    double slope = opgold_abs_(shared) / (signals > 1 ? signals : 1), times;
    opgold_test test;
    if (slab->squares > 0 && squares > slab->squares) test = OPGOLD_SQUARES, times = squares / (double)trial->count;
    else if (slab->largest > 0 && largest > slab->largest) test = OPGOLD_LARGEST, times = largest;
    else if (slab->slope > 0 && slope > slab->slope) test = OPGOLD_SLOPE, times = slope / slab->slope;
    else return false;
    opgold_fail_at_(trial, opgold_index_(trial, worst), test, "imprecise", "is further off than rounding explains");
    trial->verdict->expected = opgold_centre_(trial, worst), trial->verdict->times = times;
    return true;
}

/* ---- Judging ---- */

/* Whether a test finds a fault in this slab of any output. */
static inline bool opgold_finds_(bool (*test)(opgold_trial_ *), opgold_trial_ *trial, const opgold_golden *golden,
                                 const opgold_tensor *outputs, size_t slab) {
    static const opgold_golden_slab whole = {NULL, NULL, NULL, 0, 0, 0};
    for (size_t i = 0; i < golden->output_count; i++) {
        trial->wanted = &golden->outputs[i], trial->output = &outputs[i];
        trial->slab = trial->wanted->slabs ? &trial->wanted->slabs[slab] : &whole;
        trial->count = opgold_parts_(trial->wanted->dtype);
        for (int axis = 0; axis < trial->wanted->rank; axis++) trial->count *= opgold_length_(trial, axis);
        if (test(trial)) return true;
    }
    return false;
}

/* Judge a kernel's `count` outputs for a case. Give every one in order, those written into an input included. */
static inline opgold_status opgold_judge(const opgold_golden *golden, const opgold_tensor *outputs, size_t count,
                                         opgold_verdict *verdict) {
    opgold_trial_ trial;
    trial.verdict = verdict, trial.is_in_doubt = false;
    if (golden->judge == OPGOLD_BY_REFUSAL)
        return opgold_conclude(verdict, OPGOLD_FAIL, "no-error", "accepted an invalid call");
    if (golden->judge == OPGOLD_BY_VERIFY)
        return opgold_conclude(verdict, OPGOLD_DEFERRED, "", "only `opgold golden verify` can judge it");
    if (count < golden->output_count) return opgold_conclude(verdict, OPGOLD_FAIL, "missing", "got too few outputs");
    if (count > golden->output_count) return opgold_conclude(verdict, OPGOLD_FAIL, "shape", "got too many outputs");
    if (opgold_finds_(opgold_misfits_, &trial, golden, outputs, 0)) return OPGOLD_FAIL;
    for (size_t slab = 0; slab < golden->slab_count; slab++)
        if (opgold_finds_(opgold_is_outside_, &trial, golden, outputs, slab) ||
            opgold_finds_(opgold_is_truncated_, &trial, golden, outputs, slab) ||
            opgold_finds_(opgold_is_imprecise_, &trial, golden, outputs, slab))
            return OPGOLD_FAIL;
    if (trial.is_in_doubt) {
        opgold_conclude(verdict, OPGOLD_DEFERRED, "", "it may be truncated; only `opgold golden verify` can judge it");
        verdict->test = OPGOLD_TRUNCATION;
        return OPGOLD_DEFERRED;
    }
    if (golden->is_unjudged) return opgold_conclude(verdict, OPGOLD_UNJUDGED, "", "too much of it could be anything");
    return opgold_conclude(verdict, OPGOLD_PASS, "", "");
}

/* For a kernel that refused the call as invalid. */
static inline opgold_status opgold_judge_error(const opgold_golden *golden, const char *why, opgold_verdict *verdict) {
    if (golden->judge == OPGOLD_BY_REFUSAL) return opgold_conclude(verdict, OPGOLD_PASS, "", why);
    return opgold_conclude(verdict, OPGOLD_FAIL, "error", why);
}

/* ---- Whole sets ---- */

/* It starts as zeros. */
typedef struct {
    size_t counts[OPGOLD_DEFERRED + 1]; /* By status. */
    const char *unjudged_op;            /* The last op that had to be judged and was not, or NULL. */
    const char *op_;
    opgold_dtype dtype_;
    bool has_valid_, has_answered_; /* Of this op in this dtype, so far. */
    bool is_op_required_, is_op_judged_, is_in_doubt_;
} opgold_score;

static inline void opgold_close_op_(opgold_score *score) {
    if (score->is_op_required_ && !score->is_op_judged_) score->unjudged_op = score->op_;
    score->is_op_required_ = score->is_op_judged_ = false;
}

/* Count the cases' verdicts in the set's order. It may take a pass back: refusing every call is not one. */
static inline void opgold_record(opgold_score *score, const opgold_golden *golden, opgold_verdict *verdict) {
    bool is_new_op = !opgold_is_same_text_(score->op_, golden->op), is_valid = golden->judge != OPGOLD_BY_REFUSAL;
    if (is_new_op) opgold_close_op_(score);
    if (is_new_op || score->dtype_ != golden->dtype) score->has_valid_ = score->has_answered_ = false;
    if (!is_valid && verdict->status == OPGOLD_PASS && score->has_valid_ && !score->has_answered_)
        opgold_conclude(verdict, OPGOLD_UNSUPPORTED, "", "it refused an invalid call, but answered no valid one");
    opgold_status status = verdict->status;
    score->counts[status]++, score->op_ = golden->op, score->dtype_ = golden->dtype;
    score->has_valid_ |= is_valid;
    score->has_answered_ |= status != OPGOLD_UNSUPPORTED && status != OPGOLD_UNJUDGED;
    score->is_op_required_ |= golden->is_op_required;
    score->is_op_judged_ |= status == OPGOLD_PASS || status == OPGOLD_FAIL;
    score->is_in_doubt_ |= status == OPGOLD_DEFERRED && verdict->test == OPGOLD_TRUNCATION;
}

/* Once every case is recorded. */
static inline int opgold_exit_code(opgold_score *score) {
    opgold_close_op_(score);
    if (score->counts[OPGOLD_FAIL]) return OPGOLD_FAILED;
    bool is_judged = score->counts[OPGOLD_PASS] && !score->unjudged_op && !score->is_in_doubt_;
    return is_judged ? OPGOLD_PASSED : OPGOLD_NOTHING_JUDGED;
}

#endif
