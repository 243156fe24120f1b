/* opgold.h: judge tensor kernels against opgold's golden folders with no Python, and serve its exec: protocol.
 *
 * C99 or C++, on a little-endian POSIX system. Link with -lcjson -lm. Write a kernel, and hand it to opgold_main:
 *
 *     static void kernel(const opgold_case *call, opgold_answer *answer) { ... }
 *     int main(int argc, char **argv) { return opgold_main(argc, argv, kernel); }
 *
 * opgold's docs/goldens.md describes the files, and docs/backends.md the protocol. Names that end in an underscore are
 * private. SPDX-License-Identifier: Apache-2.0
 */
#ifndef OPGOLD_H
#define OPGOLD_H

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef cJSON__h /* Include your own copy first, if it lies elsewhere. */
#include <cjson/cJSON.h>
#endif

#define OPGOLD_MOST_RANK 32
#define OPGOLD_TEXT_ 4096

typedef enum {
    OPGOLD_BOOL, OPGOLD_I4, OPGOLD_I8, OPGOLD_I16, OPGOLD_I32, OPGOLD_I64,
    OPGOLD_U4, OPGOLD_U8, OPGOLD_U16, OPGOLD_U32, OPGOLD_U64,
    OPGOLD_F4E2M1, OPGOLD_F8E4M3, OPGOLD_F8E5M2, OPGOLD_F16, OPGOLD_BF16, OPGOLD_F32, OPGOLD_F64,
    OPGOLD_COMPLEX64, OPGOLD_COMPLEX128
} opgold_dtype;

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

/* Inputs come in the order of the op's parameters. The tensors of a list share their name. */
typedef struct {
    const char *id, *op;
    const cJSON *attrs;
    size_t input_count;
    opgold_tensor *inputs;
} opgold_case;

/* Fill it with opgold_output, opgold_unsupported or opgold_error. */
typedef struct {
    const char *refusal_; /* NULL, "unsupported" or "error". */
    char why_[OPGOLD_TEXT_];
    size_t count_;
    opgold_tensor **outputs_;
} opgold_answer;

/* It must not print to standard output, which carries the exec: protocol. */
typedef void (*opgold_kernel)(const opgold_case *call, opgold_answer *answer);

/* As opgold's own. */
enum { OPGOLD_PASSED, OPGOLD_FAILED, OPGOLD_BAD_USAGE, OPGOLD_NOTHING_JUDGED };

/* ---- Element types ---- */

typedef struct {
    const char *name;
    size_t size;
    /* Of a float type that C lacks. `largest` is the code of the largest finite value. */
    int exponent_bits, fraction_bits;
    uint64_t largest;
    bool has_infinity;
} opgold_type_;

static inline const opgold_type_ *opgold_type_of_(opgold_dtype dtype) {
    static const opgold_type_ types[] = {
        {"bool", 1, 0, 0, 0, false},      {"i4", 1, 0, 0, 0, false},          {"i8", 1, 0, 0, 0, false},
        {"i16", 2, 0, 0, 0, false},       {"i32", 4, 0, 0, 0, false},         {"i64", 8, 0, 0, 0, false},
        {"u4", 1, 0, 0, 0, false},        {"u8", 1, 0, 0, 0, false},          {"u16", 2, 0, 0, 0, false},
        {"u32", 4, 0, 0, 0, false},       {"u64", 8, 0, 0, 0, false},         {"f4e2m1", 1, 2, 1, 0x7, false},
        {"f8e4m3", 1, 4, 3, 0x7e, false}, {"f8e5m2", 1, 5, 2, 0x7b, true},    {"f16", 2, 5, 10, 0x7bff, true},
        {"bf16", 2, 8, 7, 0x7f7f, true},  {"f32", 4, 0, 0, 0, true},          {"f64", 8, 0, 0, 0, true},
        {"complex64", 8, 0, 0, 0, true},  {"complex128", 16, 0, 0, 0, true},
    };
    return &types[dtype];
}

static inline const char *opgold_dtype_name(opgold_dtype dtype) { return opgold_type_of_(dtype)->name; }

/* Bytes in one element. A 4-bit type takes the low half of a byte. */
static inline size_t opgold_dtype_size(opgold_dtype dtype) { return opgold_type_of_(dtype)->size; }

static inline bool opgold_dtype_named(const char *name, opgold_dtype *dtype) {
    for (int each = 0; name && each <= OPGOLD_COMPLEX128; each++)
        if (!strcmp(name, opgold_dtype_name(*dtype = (opgold_dtype)each))) return true;
    return false;
}

static inline bool opgold_is_signed_(opgold_dtype dtype) { return dtype >= OPGOLD_I4 && dtype <= OPGOLD_I64; }
static inline bool opgold_is_integer_(opgold_dtype dtype) { return dtype <= OPGOLD_U64; }
static inline size_t opgold_parts_(opgold_dtype dtype) { return dtype >= OPGOLD_COMPLEX64 ? 2 : 1; }
static inline size_t opgold_width_(opgold_dtype dtype) { return opgold_dtype_size(dtype) / opgold_parts_(dtype); }

static inline double opgold_decode_(const opgold_type_ *type, uint64_t bits) {
    uint64_t sign = UINT64_C(1) << (type->exponent_bits + type->fraction_bits), code = bits & (sign - 1);
    uint64_t binade = code >> type->fraction_bits ? (code >> type->fraction_bits) - 1 : 0;
    int exponent = (int)binade + 2 - (1 << (type->exponent_bits - 1)) - type->fraction_bits;
    double size = ldexp((double)(code - (binade << type->fraction_bits)), exponent);
    if (code > type->largest) size = type->has_infinity && code == type->largest + 1 ? INFINITY : NAN;
    return bits & sign ? -size : size;
}

/* Past the largest value lies the infinity, or else NaN, or else that value itself. */
static inline uint64_t opgold_encode_(const opgold_type_ *type, double value) {
    uint64_t sign = UINT64_C(1) << (type->exponent_bits + type->fraction_bits), code = sign - 1;
    if (!isnan(value)) {
        double size = fmin(fabs(value), 1e100);
        int least = 2 - (1 << (type->exponent_bits - 1)), exponent = size < ldexp(1, least) ? least : ilogb(size);
        uint64_t significand = (uint64_t)nearbyint(ldexp(size, type->fraction_bits - exponent));
        code = ((uint64_t)(exponent - least) << type->fraction_bits) + significand;
        if (code > type->largest) code = type->largest + (type->largest < sign - 1);
    }
    return signbit(value) ? code | sign : code;
}

/* ---- Tensors. `index` counts numbers in row-major order; a complex element is two, the real part first. ---- */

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

/* Of a bool or integer tensor. Cast the result for u64. */
static inline int64_t opgold_get_integer(const opgold_tensor *tensor, size_t index) {
    opgold_dtype dtype = tensor->dtype;
    uint64_t bits = 0;
    uint64_t sign = UINT64_C(1) << (dtype == OPGOLD_I4 || dtype == OPGOLD_U4 ? 3 : 8 * opgold_width_(dtype) - 1);
    memcpy(&bits, opgold_place_(tensor, index), opgold_width_(dtype));
    bits = dtype == OPGOLD_BOOL ? bits != 0 : bits & (2 * sign - 1);
    return (int64_t)(opgold_is_signed_(dtype) ? (bits ^ sign) - sign : bits);
}

/* Of a bool or integer tensor. A number that the type cannot hold wraps. */
static inline void opgold_set_integer(opgold_tensor *tensor, size_t index, int64_t value) {
    if (tensor->dtype == OPGOLD_BOOL) value = value != 0;
    if (tensor->dtype == OPGOLD_I4 || tensor->dtype == OPGOLD_U4) value &= 15;
    memcpy(opgold_place_(tensor, index), &value, opgold_width_(tensor->dtype));
}

/* Of any tensor. It is exact, except for integers past 2^53. */
static inline double opgold_get(const opgold_tensor *tensor, size_t index) {
    size_t width = opgold_width_(tensor->dtype);
    if (tensor->dtype == OPGOLD_U64) return (double)(uint64_t)opgold_get_integer(tensor, index);
    if (opgold_is_integer_(tensor->dtype)) return (double)opgold_get_integer(tensor, index);
    uint64_t bits = 0;
    float single;
    double wide;
    void *into = width == 8 ? (void *)&wide : width == 4 ? (void *)&single : (void *)&bits;
    memcpy(into, opgold_place_(tensor, index), width);
    return width == 8 ? wide : width == 4 ? single : opgold_decode_(opgold_type_of_(tensor->dtype), bits);
}

/* Of a float or complex tensor. It rounds once, to nearest with ties to even. */
static inline void opgold_set(opgold_tensor *tensor, size_t index, double value) {
    size_t width = opgold_width_(tensor->dtype);
    if (opgold_is_integer_(tensor->dtype)) {
        fputs("opgold: opgold_set is for floats; use opgold_set_integer\n", stderr);
        abort();
    }
    uint64_t bits = width < 4 ? opgold_encode_(opgold_type_of_(tensor->dtype), value) : 0;
    float single = (float)value;
    void *from = width == 8 ? (void *)&value : width == 4 ? (void *)&single : (void *)&bits;
    memcpy(opgold_place_(tensor, index), from, width);
}

/* ---- Cases and answers ---- */

static inline const cJSON *opgold_field_(const cJSON *object, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

static inline const char *opgold_text_(const cJSON *object, const char *key) {
    const cJSON *item = opgold_field_(object, key);
    return cJSON_IsString(item) ? item->valuestring : NULL;
}

static inline bool opgold_says_(const cJSON *object, const char *key, const char *text) {
    return opgold_text_(object, key) && !strcmp(opgold_text_(object, key), text);
}

/* NULL for an optional tensor that is not given, and for an operand that is a scalar among the attributes. */
static inline const opgold_tensor *opgold_input(const opgold_case *call, const char *name) {
    for (size_t i = 0; i < call->input_count; i++)
        if (!strcmp(call->inputs[i].name, name)) return &call->inputs[i];
    return NULL;
}

static inline const cJSON *opgold_attr(const opgold_case *call, const char *name) {
    return opgold_field_(call->attrs, name);
}

/* An attribute, or an item of one, as a real number, NaN and the infinities included. */
static inline double opgold_float(const cJSON *item) {
    if (cJSON_IsString(item)) return strtod(item->valuestring, NULL);
    return cJSON_IsNumber(item) ? item->valuedouble : cJSON_IsTrue(item);
}

/* The same as an integer of any size. Cast the result for u64. */
static inline int64_t opgold_integer(const cJSON *item) {
    return cJSON_IsString(item) ? (int64_t)strtoull(item->valuestring, NULL, 10) : (int64_t)opgold_float(item);
}

static inline void *opgold_held_(void *memory) {
    if (memory) return memory;
    fputs("opgold: out of memory\n", stderr);
    exit(OPGOLD_BAD_USAGE);
}

static inline void opgold_make_row_major_(opgold_tensor *tensor) {
    int64_t stride = 1;
    for (int axis = tensor->rank; axis--; stride *= (int64_t)tensor->shape[axis]) tensor->strides[axis] = stride;
    tensor->offset = 0;
    tensor->bytes = (size_t)stride * opgold_dtype_size(tensor->dtype);
}

/* Add a row-major output of zeros, to be filled. Give every output in order, those written into an input included. */
static inline opgold_tensor *opgold_output(opgold_answer *answer, opgold_dtype dtype, int rank, const size_t *shape) {
    opgold_tensor *output = (opgold_tensor *)opgold_held_(calloc(1, sizeof *output));
    output->dtype = dtype;
    for (; output->rank < rank && output->rank < OPGOLD_MOST_RANK; output->rank++)
        output->shape[output->rank] = shape[output->rank];
    opgold_make_row_major_(output);
    output->data = (unsigned char *)opgold_held_(calloc(output->bytes + 1, 1));
    answer->outputs_ = (opgold_tensor **)opgold_held_(realloc(answer->outputs_, ++answer->count_ * sizeof output));
    return answer->outputs_[answer->count_ - 1] = output;
}

static inline void opgold_refuse_(opgold_answer *answer, const char *refusal, const char *why) {
    size_t length = strlen(why);
    if (length >= OPGOLD_TEXT_) /* Cut it between two UTF-8 characters. */
        for (length = OPGOLD_TEXT_ - 1; length && (why[length] & 0xc0) == 0x80;) length--;
    memcpy(answer->why_, why, length);
    answer->why_[length] = 0;
    answer->refusal_ = refusal;
}

/* The kernel does not claim this case, which neither passes nor fails. */
static inline void opgold_unsupported(opgold_answer *answer, const char *why) {
    opgold_refuse_(answer, "unsupported", why);
}

/* The right answer to an invalid call, and a failure otherwise. */
static inline void opgold_error(opgold_answer *answer, const char *why) { opgold_refuse_(answer, "error", why); }

static inline void opgold_clear_(opgold_case *call, opgold_answer *answer) {
    for (size_t i = 0; i < call->input_count; i++) free(call->inputs[i].data);
    for (size_t i = 0; i < answer->count_; i++) {
        free(answer->outputs_[i]->data);
        free(answer->outputs_[i]);
    }
    free(call->inputs);
    free(answer->outputs_);
    memset(call, 0, sizeof *call);
    memset(answer, 0, sizeof *answer);
}

/* ---- Reading and writing. A function that returns false has said why. ---- */

static inline void opgold_print_(FILE *stream, const char *text) {
    for (; *text; text++) fputc((unsigned char)*text < ' ' || *text == 0x7f ? '?' : *text, stream);
}

static inline bool opgold_cannot_(const char *verb, const char *what, const char *cause) {
    fprintf(stderr, "opgold: cannot %s ", verb);
    opgold_print_(stderr, what);
    fprintf(stderr, ": %s\n", cause);
    return false;
}

static inline bool opgold_whole_(const cJSON *item, double least, int64_t *number) {
    if (!cJSON_IsNumber(item) || !(item->valuedouble >= least && item->valuedouble <= ldexp(1, 40))) return false;
    *number = (int64_t)item->valuedouble;
    return (double)*number == item->valuedouble;
}

static inline bool opgold_size_(const cJSON *item, size_t *size) {
    int64_t number = 0;
    bool is_valid = opgold_whole_(item, 0, &number);
    *size = (size_t)number;
    return is_valid && (int64_t)*size == number;
}

/* Fill in all but `data`, and say whether the description is sound. One with no strides is row-major. */
static inline bool opgold_described_(const cJSON *object, opgold_tensor *tensor) {
    const cJSON *shape = opgold_field_(object, "shape"), *strides = opgold_field_(object, "strides"), *item;
    size_t bytes;
    double room = 1, first = 0, last = 0;
    memset(tensor, 0, sizeof *tensor);
    tensor->name = opgold_text_(object, "name");
    if (!opgold_dtype_named(opgold_text_(object, "dtype"), &tensor->dtype) || !cJSON_IsArray(shape) ||
        cJSON_GetArraySize(shape) > OPGOLD_MOST_RANK || !opgold_size_(opgold_field_(object, "bytes"), &bytes))
        return false;
    cJSON_ArrayForEach(item, shape) {
        if (!opgold_size_(item, &tensor->shape[tensor->rank++])) return false;
        room *= fmax(item->valuedouble, 1);
    }
    if (room > ldexp(1, strides ? 28 : 40)) return false;
    opgold_make_row_major_(tensor);
    if (!strides) return tensor->bytes == bytes;
    tensor->bytes = bytes;
    if (cJSON_GetArraySize(strides) != tensor->rank || !opgold_size_(opgold_field_(object, "offset"), &tensor->offset))
        return false;
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (!opgold_whole_(cJSON_GetArrayItem(strides, axis), -ldexp(1, 40), &tensor->strides[axis])) return false;
        double reach = ((double)tensor->shape[axis] - 1) * (double)tensor->strides[axis];
        *(reach < 0 ? &first : &last) += reach;
    }
    double offset = (double)tensor->offset, elements = (double)(bytes / opgold_dtype_size(tensor->dtype));
    return !opgold_count(tensor) || (offset + first >= 0 && offset + last < elements);
}

/* Fill in all but the inputs' `data`, and say whether the description is sound. */
static inline bool opgold_case_described_(const cJSON *object, opgold_case *call) {
    const cJSON *inputs = opgold_field_(object, "inputs"), *item;
    call->id = opgold_text_(object, "case");
    call->op = opgold_text_(object, "op");
    call->attrs = opgold_field_(object, "attrs");
    if (!call->id || !call->op || !cJSON_IsArray(inputs)) return false;
    call->inputs = (opgold_tensor *)opgold_held_(calloc((size_t)cJSON_GetArraySize(inputs) + 1, sizeof *call->inputs));
    cJSON_ArrayForEach(item, inputs) {
        opgold_tensor *input = &call->inputs[call->input_count++];
        if (!opgold_described_(item, input) || !input->name) return false;
    }
    return true;
}

/* `is_cut` tells a stream that ends before the line does from a line that is too long or is not JSON. */
static inline cJSON *opgold_read_line_(FILE *stream, bool *is_cut) {
    enum { MOST = 1 << 20 };
    char *text = (char *)opgold_held_(malloc(MOST + 1));
    bool is_read = fgets(text, MOST + 1, stream) != NULL;
    *is_cut = !is_read || feof(stream);
    cJSON *line = *is_cut || !strchr(text, '\n') ? NULL : cJSON_ParseWithOpts(text, NULL, true);
    free(text);
    return line;
}

/* Add the answer to the object `line`, which this frees, and write it with the bytes. */
static inline bool opgold_write_answer_(FILE *stream, cJSON *line, const opgold_answer *answer) {
    size_t count = answer->refusal_ ? 0 : answer->count_;
    cJSON *outputs = answer->refusal_ ? NULL : cJSON_AddArrayToObject(line, "outputs");
    if (answer->refusal_) cJSON_AddStringToObject(line, answer->refusal_, answer->why_);
    for (size_t i = 0; i < count; i++) {
        const opgold_tensor *tensor = answer->outputs_[i];
        cJSON *output = cJSON_CreateObject(), *shape = cJSON_AddArrayToObject(output, "shape");
        for (int axis = 0; axis < tensor->rank; axis++)
            cJSON_AddItemToArray(shape, cJSON_CreateNumber((double)tensor->shape[axis]));
        cJSON_AddStringToObject(output, "dtype", opgold_dtype_name(tensor->dtype));
        cJSON_AddNumberToObject(output, "bytes", (double)tensor->bytes);
        cJSON_AddItemToArray(outputs, output);
    }
    char *text = (char *)opgold_held_(cJSON_PrintUnformatted(line));
    fprintf(stream, "%s\n", text);
    cJSON_free(text);
    cJSON_Delete(line);
    for (size_t i = 0; i < count; i++) fwrite(answer->outputs_[i]->data, 1, answer->outputs_[i]->bytes, stream);
    return !fflush(stream) && !ferror(stream);
}

/* A process that the kernel forks must not come back here, where it would answer too. */
static inline void opgold_put_(opgold_kernel kernel, const opgold_case *call, opgold_answer *answer) {
    long parent = getpid();
    kernel(call, answer);
    if (getpid() != parent) _exit(0);
}

/* Answer `opgold check --backend exec:PROGRAM` until standard input ends. */
static inline int opgold_serve(opgold_kernel kernel) {
    opgold_case call;
    opgold_answer answer;
    memset(&call, 0, sizeof call);
    memset(&answer, 0, sizeof answer);
    for (bool is_cut;;) {
        cJSON *request = opgold_read_line_(stdin, &is_cut);
        if (is_cut) return OPGOLD_PASSED;
        bool is_sound = opgold_case_described_(request, &call);
        for (size_t i = 0; is_sound && i < call.input_count; i++) {
            opgold_tensor *input = &call.inputs[i];
            input->data = (unsigned char *)opgold_held_(malloc(input->bytes + !input->bytes));
            is_sound = fread(input->data, 1, input->bytes, stdin) == input->bytes;
        }
        if (is_sound) opgold_put_(kernel, &call, &answer);
        is_sound = is_sound && opgold_write_answer_(stdout, cJSON_CreateObject(), &answer);
        opgold_clear_(&call, &answer);
        cJSON_Delete(request);
        if (!is_sound && !opgold_cannot_("serve", "a request", "it is cut or invalid")) return OPGOLD_BAD_USAGE;
    }
}

/* ---- Golden folders ---- */

typedef enum { OPGOLD_PASS_, OPGOLD_FAIL_, OPGOLD_UNSUPPORTED_, OPGOLD_UNJUDGED_, OPGOLD_DEFERRED_ } opgold_status_;

/* One pass over a set. It holds one data file at a time. */
typedef struct {
    const char *folder, *outputs, *backend, *file;
    opgold_kernel kernel;
    char manifest_path[OPGOLD_TEXT_];
    cJSON *manifest;
    const cJSON *entry;
    unsigned char *data;
    size_t bytes, number, counts[OPGOLD_DEFERRED_ + 1];
    bool has_valid, has_answered; /* Of this op in this dtype, so far. */
    bool is_op_required, is_op_judged, is_in_doubt, is_case_in_doubt;
    opgold_case call;
    opgold_answer answer;
} opgold_walk_;

static inline bool opgold_join_(char *path, const char *folder, const char *name) {
    int length = snprintf(path, OPGOLD_TEXT_, "%s/%s", folder, name);
    return length < OPGOLD_TEXT_ || opgold_cannot_("use", folder, "its path is too long");
}

/* With a zero after its bytes. */
static inline unsigned char *opgold_read_file_(const char *path, size_t most, const char *if_larger, size_t *bytes) {
    struct stat found;
    const char *cause = stat(path, &found) ? strerror(errno) : !S_ISREG(found.st_mode) ? "it is not a file" : NULL;
    if (!cause && (uint64_t)found.st_size > most) cause = if_larger;
    FILE *file = cause ? NULL : fopen(path, "rb");
    if (!file) {
        opgold_cannot_("read", path, cause ? cause : strerror(errno));
        return NULL;
    }
    unsigned char *data = (unsigned char *)opgold_held_(malloc((size_t)found.st_size + 1));
    data[*bytes = fread(data, 1, (size_t)found.st_size, file)] = 0;
    fclose(file);
    return data;
}

static inline uint32_t opgold_crc32_(const unsigned char *data, size_t bytes) {
    uint32_t table[256], crc = UINT32_MAX;
    for (uint32_t byte = 0; byte < 256; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++) table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xedb88320u : 0);
    }
    for (size_t i = 0; i < bytes; i++) crc = crc >> 8 ^ table[(crc ^ data[i]) & 255];
    return ~crc;
}

static inline bool opgold_has_format_(const cJSON *object, const char *path, size_t newest) {
    char cause[96];
    size_t format;
    if (!object) return opgold_cannot_("read", path, "it is cut or damaged: it is not JSON within the limits");
    if (opgold_size_(opgold_field_(object, "format"), &format) && format >= 1 && format <= newest) return true;
    snprintf(cause, sizeof cause, "its format is unknown: this header reads up to %zu", newest);
    return opgold_cannot_("read", path, cause);
}

static inline bool opgold_open_(opgold_walk_ *walk) {
    const char *path = walk->manifest_path;
    size_t bytes;
    if (!opgold_join_(walk->manifest_path, walk->folder, "manifest.json")) return false;
    char *text = (char *)opgold_read_file_(path, (size_t)1 << 28, "it is larger than 256 MiB", &bytes);
    if (!text) return false;
    walk->manifest = cJSON_ParseWithOpts(text, NULL, true);
    free(text);
    if (!opgold_has_format_(walk->manifest, path, 2)) return false;
    if (!opgold_text_(walk->manifest, "id")) return opgold_cannot_("read", path, "it has no `id`");
    const cJSON *cases = opgold_field_(walk->manifest, "cases");
    walk->entry = cJSON_IsArray(cases) ? cases->child : NULL;
    return walk->entry || opgold_cannot_("read", path, "it holds no cases");
}

static inline bool opgold_hold_file_(opgold_walk_ *walk) {
    const char *name = opgold_text_(walk->entry, "file"), *damaged = "it is cut or damaged: manifest.json disagrees";
    if (!name || strcmp(name + strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-"), ".safetensors"))
        return opgold_cannot_("read", walk->manifest_path, "a case points outside the folder, or to no golden file");
    if (walk->file && !strcmp(name, walk->file)) return true;
    const cJSON *stated = opgold_field_(opgold_field_(walk->manifest, "files"), walk->file = name);
    char path[OPGOLD_TEXT_];
    size_t bytes, crc;
    if (!opgold_size_(opgold_field_(stated, "bytes"), &bytes) || !opgold_size_(opgold_field_(stated, "crc32"), &crc))
        return opgold_cannot_("read", walk->manifest_path, "a case's file is not among the files");
    free(walk->data);
    walk->data = opgold_join_(path, walk->folder, name) ? opgold_read_file_(path, bytes, damaged, &walk->bytes) : NULL;
    if (!walk->data) return false;
    return (walk->bytes == bytes && opgold_crc32_(walk->data, bytes) == crc) || opgold_cannot_("read", path, damaged);
}

/* NULL unless so many bytes lie in the held file, at the position that `key` gives. */
static inline unsigned char *opgold_stored_(const opgold_walk_ *walk, const cJSON *object, const char *key, size_t n) {
    size_t at;
    bool fits = opgold_size_(opgold_field_(object, key), &at) && at <= walk->bytes && n <= walk->bytes - at;
    return fits ? walk->data + at : NULL;
}

static inline bool opgold_invalid_case_(const opgold_walk_ *walk) {
    char cause[64];
    snprintf(cause, sizeof cause, "case %zu is invalid", walk->number);
    return opgold_cannot_("read", walk->manifest_path, cause);
}

/* Inputs are copied, since cases share stored tensors and a kernel may write to its own. */
static inline bool opgold_load_case_(opgold_walk_ *walk) {
    if (!opgold_hold_file_(walk)) return false;
    if (!opgold_case_described_(walk->entry, &walk->call)) return opgold_invalid_case_(walk);
    opgold_tensor *input = walk->call.inputs;
    for (const cJSON *item = opgold_field_(walk->entry, "inputs")->child; item; item = item->next, input++) {
        const unsigned char *stored = opgold_stored_(walk, item, "at", input->bytes);
        if (!stored) return opgold_invalid_case_(walk);
        input->data = (unsigned char *)memcpy(opgold_held_(malloc(input->bytes + !input->bytes)), stored, input->bytes);
    }
    return true;
}

/* ---- Judging ---- */

static inline const char *opgold_word_(int status) {
    static const char *const words[] = {"pass", "fail", "unsupported", "unjudged", "deferred"};
    return words[status];
}

/* Count a verdict, and print it unless it is a pass or a further unsupported case. It returns true. */
static inline bool opgold_verdict_(opgold_walk_ *walk, opgold_status_ status, const char *format, ...) {
    char why[OPGOLD_TEXT_];
    va_list values;
    walk->counts[status]++;
    walk->is_op_judged |= status == OPGOLD_PASS_ || status == OPGOLD_FAIL_;
    walk->has_answered |= status != OPGOLD_UNSUPPORTED_ && status != OPGOLD_UNJUDGED_;
    if (status == OPGOLD_PASS_ || (status == OPGOLD_UNSUPPORTED_ && walk->counts[status] > 1)) return true;
    va_start(values, format);
    vsnprintf(why, sizeof why, format, values);
    va_end(values);
    printf("%s ", opgold_word_(status));
    opgold_print_(stdout, walk->call.id);
    putchar(' ');
    opgold_print_(stdout, why);
    putchar('\n');
    return true;
}

/* What a set stores of one slab of an output. The slab is a box of `count` numbers. */
typedef struct {
    opgold_tensor value, lo, hi;        /* Of the whole output, as are the flags and the marks. */
    const unsigned char *flags, *marks; /* They may be NULL. */
    bool may_be_truncated;
    size_t start[OPGOLD_MOST_RANK], shape[OPGOLD_MOST_RANK], count;
    opgold_tensor centre, scale; /* Of the slab alone. Either may have no data. */
    double largest, squares, slope;
} opgold_slab_;

/* The index in the whole output of a slab's number. */
static inline size_t opgold_index_(const opgold_slab_ *slab, size_t number) {
    size_t parts = opgold_parts_(slab->value.dtype), rest = number / parts, element = 0;
    for (int axis = slab->value.rank; axis--; rest /= slab->shape[axis])
        element += (slab->start[axis] + rest % slab->shape[axis]) * (size_t)slab->value.strides[axis];
    return element * parts + number % parts;
}

static inline bool opgold_is_given_(const cJSON *item) { return item && !cJSON_IsNull(item); }

static inline int opgold_slab_count_(const cJSON *output) {
    const cJSON *slabs = opgold_field_(output, "slabs");
    return cJSON_GetArraySize(slabs) ? cJSON_GetArraySize(slabs) : 1;
}

/* Without a box, the slab is the whole output. */
static inline bool opgold_load_box_(const cJSON *box, opgold_slab_ *slab) {
    slab->count = opgold_parts_(slab->value.dtype);
    for (int axis = 0; axis < slab->value.rank; axis++) {
        const cJSON *ends = cJSON_GetArrayItem(box, axis);
        size_t start = 0, stop = slab->value.shape[axis];
        if (box && !opgold_size_(cJSON_GetArrayItem(ends, 0), &start)) return false;
        if (box && !opgold_size_(cJSON_GetArrayItem(ends, 1), &stop)) return false;
        if (start > stop || stop > slab->value.shape[axis]) return false;
        slab->start[axis] = start;
        slab->count *= slab->shape[axis] = stop - start;
    }
    return !box || cJSON_GetArraySize(box) == slab->value.rank;
}

static inline bool opgold_limit_(const cJSON *noise, const char *key, double *limit) {
    const cJSON *item = opgold_field_(noise, key);
    *limit = cJSON_IsNumber(item) ? item->valuedouble : INFINITY;
    return (cJSON_IsNumber(item) || cJSON_IsNull(item)) && *limit > 0;
}

static inline bool opgold_load_noise_(const opgold_walk_ *walk, const cJSON *noise, opgold_slab_ *slab) {
    slab->scale.dtype = opgold_width_(slab->value.dtype) == 8 ? OPGOLD_F64 : OPGOLD_F32;
    slab->scale.rank = 1;
    slab->scale.shape[0] = slab->count;
    opgold_make_row_major_(&slab->scale);
    slab->centre = slab->scale;
    slab->centre.data = opgold_stored_(walk, noise, "centre", slab->centre.bytes);
    slab->scale.data = opgold_stored_(walk, noise, "scale", slab->scale.bytes);
    return !opgold_is_integer_(slab->value.dtype) && slab->scale.data &&
           (slab->centre.data || cJSON_IsNull(opgold_field_(noise, "centre"))) &&
           opgold_limit_(noise, "largest", &slab->largest) && opgold_limit_(noise, "squares", &slab->squares) &&
           opgold_limit_(noise, "slope", &slab->slope);
}

static inline bool opgold_load_slab_(const opgold_walk_ *walk, const cJSON *output, int number, opgold_slab_ *slab) {
    const cJSON *marks = opgold_field_(output, "marks"), *noises = opgold_field_(output, "noise");
    const cJSON *noise = cJSON_GetArrayItem(noises, number);
    memset(slab, 0, sizeof *slab);
    if (opgold_field_(output, "strides") || !opgold_described_(output, &slab->value)) return false;
    slab->lo = slab->hi = slab->value;
    slab->value.data = opgold_stored_(walk, output, "value", slab->value.bytes);
    slab->lo.data = opgold_stored_(walk, output, "lo", slab->value.bytes);
    slab->hi.data = opgold_stored_(walk, output, "hi", slab->value.bytes);
    slab->flags = opgold_stored_(walk, output, "flags", opgold_count(&slab->value));
    slab->marks = opgold_stored_(walk, output, "marks", opgold_count(&slab->value));
    slab->may_be_truncated =
        marks ? slab->marks != NULL : !opgold_says_(opgold_field_(walk->manifest, "settings"), "profile", "relaxed");
    return slab->value.name && slab->value.data && slab->lo.data && slab->hi.data &&
           (slab->flags || cJSON_IsNull(opgold_field_(output, "flags"))) && (slab->marks || !opgold_is_given_(marks)) &&
           opgold_load_box_(cJSON_GetArrayItem(opgold_field_(output, "slabs"), number), slab) &&
           (!opgold_is_given_(noises) || cJSON_GetArraySize(noises) == opgold_slab_count_(output)) &&
           (!opgold_is_given_(noise) || opgold_load_noise_(walk, noise, slab));
}

/* Integers of every type, in their order. */
static inline uint64_t opgold_rank_(const opgold_tensor *tensor, size_t index) {
    return (uint64_t)opgold_get_integer(tensor, index) ^ (uint64_t)opgold_is_signed_(tensor->dtype) << 63;
}

static inline bool opgold_allows_(const opgold_slab_ *interval, const opgold_tensor *output, size_t i) {
    enum { IS_NAN = 1, POSITIVE_INFINITY = 2, NEGATIVE_INFINITY = 4, SIGNED_ZERO = 16 };
    if (opgold_is_integer_(output->dtype)) {
        uint64_t got = opgold_rank_(output, i);
        return opgold_rank_(&interval->lo, i) <= got && got <= opgold_rank_(&interval->hi, i);
    }
    double got = opgold_get(output, i);
    int flags = interval->flags ? interval->flags[i] : 0;
    if (flags & SIGNED_ZERO && got == 0 && !signbit(got) != !signbit(opgold_get(&interval->value, i))) return false;
    return (opgold_get(&interval->lo, i) <= got && got <= opgold_get(&interval->hi, i)) ||
           (flags & IS_NAN && isnan(got)) || (flags & POSITIVE_INFINITY && got == INFINITY) ||
           (flags & NEGATIVE_INFINITY && got == -INFINITY);
}

/* A test counts a failure and returns true, if it finds a fault in this slab of the output. */
typedef bool (*opgold_test_)(opgold_walk_ *walk, const opgold_slab_ *slab, const opgold_tensor *output);

static inline bool opgold_misfits_(opgold_walk_ *walk, const opgold_slab_ *slab, const opgold_tensor *output) {
    const opgold_tensor *wanted = &slab->value;
    if (output->rank != wanted->rank || memcmp(output->shape, wanted->shape, (size_t)wanted->rank * sizeof(size_t)))
        return opgold_verdict_(walk, OPGOLD_FAIL_, "shape: %s has the wrong shape", wanted->name);
    return output->dtype != wanted->dtype &&
           opgold_verdict_(walk, OPGOLD_FAIL_, "dtype: %s has dtype %s, expected %s", wanted->name,
                           opgold_dtype_name(output->dtype), opgold_dtype_name(wanted->dtype));
}

static inline bool opgold_is_outside_(opgold_walk_ *walk, const opgold_slab_ *slab, const opgold_tensor *output) {
    for (size_t number = 0; number < slab->count; number++) {
        size_t i = opgold_index_(slab, number);
        if (opgold_allows_(slab, output, i)) continue;
        double got = opgold_get(output, i), value = opgold_get(&slab->value, i);
        const char *kind = isnan(got) || isnan(value) ? "nan" : isinf(got) || isinf(value) ? "inf" : "value";
        return opgold_verdict_(walk, OPGOLD_FAIL_,
                               "%s: number %zu of %s: got %.17g, expected %.17g, allowed [%.17g, %.17g]",
                               got == 0 && value == 0 ? "zero-sign" : kind, i, slab->value.name, got, value,
                               opgold_get(&slab->lo, i), opgold_get(&slab->hi, i));
    }
    return false;
}

/* Of one slab of a 16-bit output. Each pair is for the inner side, and then the outer. */
typedef struct {
    size_t misses[2], witnesses[2][3], agreeing[2][3];
} opgold_tally_;

static inline bool opgold_is_most_(size_t count, size_t total) { return (uint64_t)100 * count >= (uint64_t)95 * total; }

static inline void opgold_tally_up_(opgold_tally_ *tally, int got, int value, int marks) {
    for (int side = 0; side < 2; side++) {
        int own = marks >> (1 + 3 * side), groups[3] = {marks & 1, own & 2, own & 4};
        for (int group = 0; group < 3; group++) {
            tally->witnesses[side][group] += groups[group] != 0;
            tally->agreeing[side][group] += groups[group] && got == value + (own & 1) * (side ? 1 : -1);
        }
    }
}

/* The side to which it leans, and with marks to which it is plainly rounded; or -1. */
static inline int opgold_side_(const opgold_tally_ *tally, bool has_marks) {
    int side = tally->misses[1] > tally->misses[0];
    if (tally->misses[side] < 128 || !opgold_is_most_(tally->misses[side], tally->misses[0] + tally->misses[1]))
        return -1;
    for (int group = 0; has_marks && group < 3; group++) {
        size_t total = tally->witnesses[side][group];
        if (total < 24 || !opgold_is_most_(tally->agreeing[side][group], total)) return -1;
    }
    return side;
}

static inline int opgold_magnitude_(const opgold_tensor *tensor, size_t index) {
    const unsigned char *bytes = opgold_place_(tensor, index);
    return (bytes[0] | bytes[1] << 8) & 0x7fff;
}

/* An output that leans, in a set without marks, leaves the case in doubt. */
static inline bool opgold_is_truncated_(opgold_walk_ *walk, const opgold_slab_ *slab, const opgold_tensor *output) {
    if ((output->dtype != OPGOLD_F16 && output->dtype != OPGOLD_BF16) || slab->count < 512 || !slab->may_be_truncated)
        return false;
    opgold_tally_ tally;
    memset(&tally, 0, sizeof tally);
    int infinity = (int)opgold_type_of_(output->dtype)->largest + 1;
    for (size_t number = 0; number < slab->count; number++) {
        size_t i = opgold_index_(slab, number);
        int got = opgold_magnitude_(output, i), value = opgold_magnitude_(&slab->value, i);
        if (got != value && got <= infinity && value <= infinity) tally.misses[got > value]++;
        opgold_tally_up_(&tally, got, value, slab->marks ? slab->marks[i] : 0);
    }
    int side = opgold_side_(&tally, slab->marks != NULL);
    walk->is_case_in_doubt |= side >= 0 && !slab->marks;
    return side >= 0 && slab->marks &&
           opgold_verdict_(walk, OPGOLD_FAIL_, "value: %s is rounded %s zero, not to the nearest", slab->value.name,
                           side ? "away from" : "towards");
}

/* At a finite number, of a float or complex type. */
static inline double opgold_half_ulp_(opgold_dtype dtype, double x) {
    size_t width = opgold_width_(dtype);
    int exponent_bits = width == 8 ? 11 : width == 4 ? 8 : opgold_type_of_(dtype)->exponent_bits;
    int fraction_bits = width == 8 ? 52 : width == 4 ? 23 : opgold_type_of_(dtype)->fraction_bits;
    int least = 2 - (1 << (exponent_bits - 1));
    return ldexp(1, (fabs(x) < ldexp(1, least) ? least : ilogb(x)) - fraction_bits) / 2;
}

static inline double opgold_centre_(const opgold_slab_ *slab, size_t number) {
    if (slab->centre.data) return opgold_get(&slab->centre, number);
    return opgold_get(&slab->value, opgold_index_(slab, number));
}

static inline bool opgold_is_imprecise_(opgold_walk_ *walk, const opgold_slab_ *slab, const opgold_tensor *output) {
    double largest = 0, squares = 0, shared = 0, signals = 0, furthest = -1;
    size_t worst = 0;
    if (!slab->scale.data) return false;
    for (size_t number = 0; number < slab->count; number++) {
        size_t i = opgold_index_(slab, number);
        double got = opgold_get(output, i), centre = opgold_centre_(slab, number);
        double scale = opgold_get(&slab->scale, number), error = got - centre;
        if (!(scale < INFINITY)) continue;
        if (!isfinite(got))
            return opgold_verdict_(walk, OPGOLD_FAIL_, "%s: number %zu of %s: got %g, expected %.17g",
                                   isnan(got) ? "nan" : "inf", i, slab->value.name, got, centre);
        double ratio = fmax(fabs(error) - opgold_half_ulp_(output->dtype, got), 0) / scale;
        double doubt = scale + opgold_half_ulp_(output->dtype, centre), signal = centre / doubt;
        if (ratio > largest || (largest == 0 && fabs(error) / scale > furthest))
            largest = ratio, furthest = fabs(error) / scale, worst = number;
        squares += ratio * ratio;
        shared += signal * (error / doubt);
        signals += signal * signal;
    }
    const char *subject = "the error is", *measure = "the expected noise";
    double times = largest;
    if (squares > slab->squares) {
        subject = "on average the error is", times = sqrt(squares / (double)slab->count);
    } else if (!(largest > slab->largest)) {
        subject = "the error that the elements share is", measure = "the most that noise explains";
        times = fabs(shared) / fmax(signals, 1) / slab->slope;
        if (!(times > 1)) return false;
    }
    size_t i = opgold_index_(slab, worst);
    double centre = opgold_centre_(slab, worst);
    return opgold_verdict_(walk, OPGOLD_FAIL_,
                           "imprecise: number %zu of %s: got %.17g, expected %.17g; %s %.3g times %s", i,
                           slab->value.name, opgold_get(output, i), centre, subject, times, measure);
}

/* Of an answer that has as many outputs as `outputs` lists. Each slab in turn meets every test. */
static inline bool opgold_judge_outputs_(opgold_walk_ *walk, const cJSON *outputs) {
    const opgold_test_ tests[] = {opgold_misfits_, opgold_is_outside_, opgold_is_truncated_, opgold_is_imprecise_};
    int slabs = opgold_slab_count_(outputs->child);
    walk->is_case_in_doubt = false;
    for (int number = 0; number < slabs; number++) {
        for (size_t test = 0; test < sizeof tests / sizeof *tests; test++) {
            opgold_tensor **got = walk->answer.outputs_;
            for (const cJSON *output = outputs->child; output; output = output->next) {
                opgold_slab_ slab;
                if (opgold_slab_count_(output) != slabs || !opgold_load_slab_(walk, output, number, &slab))
                    return opgold_invalid_case_(walk);
                if (tests[test](walk, &slab, *got++)) return true;
            }
        }
    }
    walk->is_in_doubt |= walk->is_case_in_doubt;
    if (walk->is_case_in_doubt)
        return opgold_verdict_(walk, OPGOLD_DEFERRED_, "it may be truncated; only `opgold golden verify` can judge it");
    bool is_too_wide = cJSON_IsTrue(opgold_field_(walk->entry, "unjudged"));
    return opgold_verdict_(walk, is_too_wide ? OPGOLD_UNJUDGED_ : OPGOLD_PASS_, "too much of it could be anything");
}

static inline bool opgold_judge_(opgold_walk_ *walk) {
    const opgold_answer *answer = &walk->answer;
    const cJSON *entry = walk->entry, *outputs = opgold_field_(entry, "outputs");
    bool is_invalid = opgold_says_(entry, "judge", "refusal"), needs_python = opgold_says_(entry, "judge", "verify");
    size_t wanted = (size_t)cJSON_GetArraySize(outputs);
    if (!(is_invalid || needs_python || opgold_says_(entry, "judge", "intervals")) || !cJSON_IsArray(outputs) ||
        !cJSON_IsBool(opgold_field_(entry, "unjudged")))
        return opgold_invalid_case_(walk);
    walk->has_valid |= !is_invalid;
    if (answer->refusal_ && !strcmp(answer->refusal_, "unsupported"))
        return opgold_verdict_(walk, OPGOLD_UNSUPPORTED_, "%s", answer->why_);
    if (answer->refusal_ && is_invalid && walk->has_valid && !walk->has_answered) /* Refusing everything is no pass. */
        return opgold_verdict_(walk, OPGOLD_UNSUPPORTED_, "it refused an invalid call, but answered no valid one");
    if (answer->refusal_)
        return opgold_verdict_(walk, is_invalid ? OPGOLD_PASS_ : OPGOLD_FAIL_, "error: %s", answer->why_);
    if (is_invalid) return opgold_verdict_(walk, OPGOLD_FAIL_, "no-error: accepted an invalid call");
    if (needs_python) return opgold_verdict_(walk, OPGOLD_DEFERRED_, "only `opgold golden verify` can judge it");
    if (answer->count_ != wanted)
        return opgold_verdict_(walk, OPGOLD_FAIL_, "%s: got %zu outputs, not %zu",
                               answer->count_ < wanted ? "missing" : "shape", answer->count_, wanted);
    return opgold_judge_outputs_(walk, outputs);
}

/* ---- OUTPUTS folders ---- */

static inline bool opgold_output_path_(const opgold_walk_ *walk, char *path) {
    char name[32];
    snprintf(name, sizeof name, "%06zu.out", walk->number);
    return opgold_join_(path, walk->outputs, name);
}

/* Whether a file is empty or an answer to any set, and so not the user's own. */
static inline bool opgold_is_answer_(const char *path) {
    struct stat found;
    FILE *file = stat(path, &found) || !S_ISREG(found.st_mode) ? NULL : fopen(path, "rb");
    if (!file) return false;
    bool is_cut;
    cJSON *line = opgold_read_line_(file, &is_cut);
    bool is_answer = opgold_field_(line, "format") && opgold_field_(line, "set") && opgold_field_(line, "case");
    cJSON_Delete(line);
    fclose(file);
    return is_answer || !found.st_size;
}

/* Remove old answers, so that an interrupted run cannot leave them to be judged as its own. */
static inline bool opgold_prepare_(const char *outputs) {
    char path[OPGOLD_TEXT_];
    DIR *folder = mkdir(outputs, 0777) && errno != EEXIST ? NULL : opendir(outputs);
    const char *cause = folder ? NULL : strerror(errno);
    for (int is_removing = 0; is_removing < 2 && !cause; is_removing++) {
        rewinddir(folder);
        for (struct dirent *found; !cause && (found = readdir(folder));) {
            size_t digits = strspn(found->d_name, "0123456789");
            if (found->d_name[0] == '.') continue;
            if (digits < 6 || strcmp(found->d_name + digits, ".out") || !opgold_join_(path, outputs, found->d_name) ||
                !opgold_is_answer_(path))
                cause = "it is not a folder of outputs";
            else if (is_removing && remove(path))
                cause = strerror(errno);
        }
    }
    if (folder) closedir(folder);
    return !cause || opgold_cannot_("write", outputs, cause);
}

static inline bool opgold_save_(opgold_walk_ *walk) {
    char draft[OPGOLD_TEXT_], path[OPGOLD_TEXT_];
    if (!walk->number && !opgold_prepare_(walk->outputs)) return false;
    if (!opgold_join_(draft, walk->outputs, ".opgold-draft") || !opgold_output_path_(walk, path)) return false;
    opgold_put_(walk->kernel, &walk->call, &walk->answer);
    FILE *file = fopen(draft, "wb");
    if (!file) return opgold_cannot_("write", path, strerror(errno));
    cJSON *line = cJSON_CreateObject();
    cJSON_AddNumberToObject(line, "format", 1);
    cJSON_AddStringToObject(line, "set", opgold_text_(walk->manifest, "id"));
    cJSON_AddStringToObject(line, "case", walk->call.id);
    cJSON_AddStringToObject(line, "backend", walk->backend);
    bool is_written = opgold_write_answer_(file, line, &walk->answer);
    return (!fclose(file) && is_written && !rename(draft, path)) || opgold_cannot_("write", path, strerror(errno));
}

static inline bool opgold_missing_(opgold_walk_ *walk, const char *path) {
    return opgold_verdict_(walk, OPGOLD_FAIL_, "missing: %s is absent or cut short", path);
}

/* Judge the answer that `line` begins, of which `left` bytes remain in the file. */
static inline bool opgold_judge_saved_(opgold_walk_ *walk, const char *path, const cJSON *line, FILE *file,
                                       size_t left) {
    const cJSON *outputs = opgold_field_(line, "outputs"), *item;
    const char *error = opgold_text_(line, "error"), *kind = opgold_text_(line, "kind");
    if (!opgold_has_format_(line, path, 1)) return false;
    if (!opgold_says_(line, "set", opgold_text_(walk->manifest, "id")) || !opgold_says_(line, "case", walk->call.id))
        return opgold_cannot_("read", path, "it was made from another golden set, or answers another case");
    if (cJSON_IsTrue(opgold_field_(line, "defined"))) walk->is_op_required = true;
    if (opgold_text_(line, "unsupported")) opgold_unsupported(&walk->answer, opgold_text_(line, "unsupported"));
    else if (error) opgold_error(&walk->answer, error);
    else if (!cJSON_IsArray(outputs)) return opgold_cannot_("read", path, "it holds no answer");
    cJSON_ArrayForEach(item, outputs) {
        opgold_tensor stated;
        if (opgold_field_(item, "strides") || !opgold_described_(item, &stated))
            return opgold_cannot_("read", path, "an output's dtype, shape and bytes do not agree");
        if (stated.bytes > left) return opgold_missing_(walk, path);
        opgold_tensor *output = opgold_output(&walk->answer, stated.dtype, stated.rank, stated.shape);
        left -= fread(output->data, 1, output->bytes, file);
    }
    if (left) return opgold_cannot_("read", path, "it is damaged: it has more bytes than its line states");
    if (error && kind && strcmp(kind, "error")) return opgold_verdict_(walk, OPGOLD_FAIL_, "%s: %s", kind, error);
    if (error && cJSON_IsTrue(opgold_field_(line, "overlap"))) return opgold_verdict_(walk, OPGOLD_PASS_, "refused");
    return opgold_judge_(walk);
}

static inline bool opgold_judge_file_(opgold_walk_ *walk) {
    char path[OPGOLD_TEXT_];
    struct stat found;
    bool is_cut;
    if (stat(walk->outputs, &found)) return opgold_cannot_("read", walk->outputs, strerror(errno));
    if (!opgold_output_path_(walk, path)) return false;
    if (stat(path, &found) || !S_ISREG(found.st_mode)) return opgold_missing_(walk, path);
    FILE *file = fopen(path, "rb");
    if (!file) return opgold_cannot_("read", path, strerror(errno));
    cJSON *line = opgold_read_line_(file, &is_cut);
    size_t left = (size_t)(found.st_size - ftell(file));
    bool goes_on = is_cut ? opgold_missing_(walk, path) : opgold_judge_saved_(walk, path, line, file, left);
    cJSON_Delete(line);
    fclose(file);
    return goes_on;
}

/* ---- Whole sets. Each function returns an exit code. ---- */

static inline bool opgold_judge_kernel_(opgold_walk_ *walk) {
    opgold_put_(walk->kernel, &walk->call, &walk->answer);
    return opgold_judge_(walk);
}

static inline bool opgold_is_last_of_(const cJSON *entry, const char *key) {
    return !cJSON_Compare(opgold_field_(entry, key), opgold_field_(entry->next, key), true);
}

/* After the last case of an op in a dtype, and of an op. */
static inline void opgold_close_group_(opgold_walk_ *walk) {
    const cJSON *name, *named = opgold_field_(opgold_field_(walk->manifest, "settings"), "named");
    bool ends_op = opgold_is_last_of_(walk->entry, "op");
    if (ends_op || opgold_is_last_of_(walk->entry, "dtype")) walk->has_valid = walk->has_answered = false;
    if (!ends_op) return;
    cJSON_ArrayForEach(name, named) {
        if (cJSON_Compare(name, opgold_field_(walk->entry, "op"), true)) walk->is_op_required = true;
    }
    if (walk->is_op_required && !walk->is_op_judged) {
        walk->is_in_doubt = true;
        fputs("no case was judged of ", stdout);
        opgold_print_(stdout, walk->call.op);
        putchar('\n');
    }
    walk->is_op_required = walk->is_op_judged = false;
}

static inline int opgold_each_(bool (*step)(opgold_walk_ *), const char *folder, const char *outputs,
                               const char *backend, opgold_kernel kernel) {
    opgold_walk_ walk;
    memset(&walk, 0, sizeof walk);
    walk.folder = folder, walk.outputs = outputs, walk.backend = backend, walk.kernel = kernel;
    bool is_sound = opgold_open_(&walk);
    for (; is_sound && walk.entry; walk.entry = walk.entry->next, walk.number++) {
        is_sound = opgold_load_case_(&walk) && step(&walk);
        if (is_sound && !backend) opgold_close_group_(&walk);
        opgold_clear_(&walk.call, &walk.answer);
    }
    free(walk.data);
    cJSON_Delete(walk.manifest);
    if (!is_sound || backend) return is_sound ? OPGOLD_PASSED : OPGOLD_BAD_USAGE;
    for (int status = 0; status <= OPGOLD_DEFERRED_; status++)
        printf("%zu %s%s", walk.counts[status], opgold_word_(status), status < OPGOLD_DEFERRED_ ? ", " : "\n");
    if (walk.counts[OPGOLD_FAIL_]) return OPGOLD_FAILED;
    return walk.counts[OPGOLD_PASS_] && !walk.is_in_doubt ? OPGOLD_PASSED : OPGOLD_NOTHING_JUDGED;
}

/* Run a kernel on every case, and judge it. It prints what did not pass, and then the counts. */
static inline int opgold_check(const char *folder, opgold_kernel kernel) {
    return opgold_each_(opgold_judge_kernel_, folder, NULL, NULL, kernel);
}

/* Write an OUTPUTS folder for `opgold golden verify`, whose reports call the kernel `backend`. */
static inline int opgold_run(const char *folder, const char *outputs, const char *backend, opgold_kernel kernel) {
    return opgold_each_(opgold_save_, folder, outputs, backend ? backend : "", kernel);
}

/* Judge an OUTPUTS folder, whatever wrote it. */
static inline int opgold_verify(const char *folder, const char *outputs) {
    return opgold_each_(opgold_judge_file_, folder, outputs, NULL, NULL);
}

/* A whole program. With no arguments it serves exec:, and it also takes the three commands below. */
static inline int opgold_main(int argc, char **argv, opgold_kernel kernel) {
    char backend[OPGOLD_TEXT_];
    if (argc <= 1) return opgold_serve(kernel);
    snprintf(backend, sizeof backend, "exec:%s", argv[0]);
    if (argc == 3 && !strcmp(argv[1], "check")) return opgold_check(argv[2], kernel);
    if (argc == 4 && !strcmp(argv[1], "run")) return opgold_run(argv[2], argv[3], backend, kernel);
    if (argc == 4 && !strcmp(argv[1], "verify")) return opgold_verify(argv[2], argv[3]);
    fputs("opgold: say `check DIR`, `run DIR OUTPUTS`, `verify DIR OUTPUTS`, or nothing to serve exec:\n", stderr);
    return OPGOLD_BAD_USAGE;
}

#endif
