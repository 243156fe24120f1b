/* opgold.h: judge tensor kernels against opgold's golden folders with no Python, and serve its exec: protocol.
 *
 * C99 or C++, on a little-endian POSIX system. Link with -lcjson -lm. Write a kernel, and hand it to opgold_main:
 *
 *     static void kernel(const opgold_case *call, opgold_answer *answer) { ... }
 *     int main(int argc, char **argv) { return opgold_main(argc, argv, kernel); }
 *
 * The tensors and the judge are in opgold_core.h, which must lie beside this file. opgold's docs/goldens.md describes
 * the files, and docs/backends.md the protocol. Names that end in an underscore are private.
 * SPDX-License-Identifier: Apache-2.0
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

#ifndef OPGOLD_MISUSED_
#define OPGOLD_MISUSED_(why) (fputs("opgold: " why "\n", stderr), abort())
#endif
#include "opgold_core.h"

#define OPGOLD_TEXT_ 4096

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
    opgold_tensor **outputs_; /* Each stays where it is when another is added. */
} opgold_answer;

/* It must not print to standard output, which carries the exec: protocol. */
typedef void (*opgold_kernel)(const opgold_case *call, opgold_answer *answer);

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

static inline void *opgold_zeros_(size_t count, size_t size) { return opgold_held_(calloc(count + 1, size)); }

/* Add a row-major output of zeros, to be filled. Give every output in order, those written into an input included. */
static inline opgold_tensor *opgold_output(opgold_answer *answer, opgold_dtype dtype, int rank, const size_t *shape) {
    opgold_tensor *output = (opgold_tensor *)opgold_held_(calloc(1, sizeof *output));
    output->data = (unsigned char *)opgold_zeros_(opgold_lay_out(output, dtype, rank, shape, NULL), 1);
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
    if (!opgold_dtype_named(opgold_text_(object, "dtype"), &tensor->dtype) || !cJSON_IsArray(shape) ||
        cJSON_GetArraySize(shape) > OPGOLD_MOST_RANK || !opgold_size_(opgold_field_(object, "bytes"), &bytes))
        return false;
    cJSON_ArrayForEach(item, shape) {
        if (!opgold_size_(item, &tensor->shape[tensor->rank++])) return false;
        room *= fmax(item->valuedouble, 1);
    }
    if (room > ldexp(1, strides ? 28 : 40)) return false;
    opgold_lay_out(tensor, tensor->dtype, tensor->rank, tensor->shape, NULL);
    tensor->name = opgold_text_(object, "name");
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
    call->inputs = (opgold_tensor *)opgold_zeros_((size_t)cJSON_GetArraySize(inputs), sizeof *call->inputs);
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

/* One pass over a set. It holds one data file at a time. */
typedef struct {
    const char *folder, *outputs, *backend, *file;
    opgold_kernel kernel;
    char manifest_path[OPGOLD_TEXT_];
    cJSON *manifest;
    const cJSON *entry;
    unsigned char *data;
    size_t bytes, number;
    opgold_golden golden; /* Without the inputs and attributes, which `call` has. */
    void **owned;         /* The memory that `golden` points into. */
    size_t owned_count;
    opgold_score score;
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

/* ---- What judges a case. Each function says whether the manifest's description is sound. ---- */

static inline void *opgold_own_(opgold_walk_ *walk, size_t count, size_t size) {
    walk->owned = (void **)opgold_held_(realloc(walk->owned, ++walk->owned_count * sizeof *walk->owned));
    return walk->owned[walk->owned_count - 1] = opgold_zeros_(count, size);
}

static inline bool opgold_is_given_(const cJSON *item) { return item && !cJSON_IsNull(item); }

static inline size_t opgold_slab_count_(const cJSON *output) {
    int count = cJSON_GetArraySize(opgold_field_(output, "slabs"));
    return count ? (size_t)count : 1;
}

/* Without a box, the slab is the whole output. `count` gets how many numbers it has. */
static inline bool opgold_load_box_(const cJSON *box, const opgold_tensor *whole, size_t *ends, size_t *count) {
    *count = opgold_parts_(whole->dtype);
    for (int axis = 0; axis < whole->rank; axis++, ends += 2) {
        const cJSON *pair = cJSON_GetArrayItem(box, axis);
        ends[1] = whole->shape[axis];
        if (box && !opgold_size_(cJSON_GetArrayItem(pair, 0), &ends[0])) return false;
        if (box && !opgold_size_(cJSON_GetArrayItem(pair, 1), &ends[1])) return false;
        if (ends[0] > ends[1] || ends[1] > whole->shape[axis]) return false;
        *count *= ends[1] - ends[0];
    }
    return !box || cJSON_GetArraySize(box) == whole->rank;
}

static inline bool opgold_limit_(const cJSON *noise, const char *key, double *limit) {
    const cJSON *item = opgold_field_(noise, key);
    *limit = cJSON_IsNumber(item) ? item->valuedouble : 0;
    return cJSON_IsNull(item) || *limit > 0;
}

static inline bool opgold_load_noise_(const opgold_walk_ *walk, const cJSON *noise, opgold_dtype dtype, size_t count,
                                      opgold_golden_slab *slab) {
    size_t bytes = count * opgold_dtype_size(opgold_noise_dtype_(dtype));
    slab->centre = opgold_stored_(walk, noise, "centre", bytes);
    slab->scale = opgold_stored_(walk, noise, "scale", bytes);
    return !opgold_is_integer_(dtype) && slab->scale &&
           (slab->centre || cJSON_IsNull(opgold_field_(noise, "centre"))) &&
           opgold_limit_(noise, "largest", &slab->largest) && opgold_limit_(noise, "squares", &slab->squares) &&
           opgold_limit_(noise, "slope", &slab->slope);
}

static inline bool opgold_load_slabs_(opgold_walk_ *walk, const cJSON *output, const opgold_tensor *whole,
                                      opgold_golden_output *wanted) {
    const cJSON *noises = opgold_field_(output, "noise"), *noise = cJSON_GetArrayItem(noises, 0);
    const cJSON *box = cJSON_GetArrayItem(opgold_field_(output, "slabs"), 0);
    size_t slab_count = walk->golden.slab_count, end_count = 2 * (size_t)whole->rank, count;
    if (opgold_slab_count_(output) != slab_count) return false;
    if (opgold_is_given_(noises) && (size_t)cJSON_GetArraySize(noises) != slab_count) return false;
    opgold_golden_slab *slab = (opgold_golden_slab *)opgold_own_(walk, slab_count, sizeof *slab);
    size_t *ends = (size_t *)opgold_own_(walk, slab_count * end_count, sizeof *ends);
    for (wanted->slabs = slab; slab_count--; slab++, ends += end_count) {
        slab->box = box ? ends : NULL;
        if (!opgold_load_box_(box, whole, ends, &count)) return false;
        if (opgold_is_given_(noise) && !opgold_load_noise_(walk, noise, whole->dtype, count, slab)) return false;
        box = box ? box->next : NULL, noise = noise ? noise->next : NULL;
    }
    return true;
}

static inline bool opgold_load_output_(opgold_walk_ *walk, const cJSON *output, opgold_golden_output *wanted) {
    const cJSON *marks = opgold_field_(output, "marks");
    opgold_tensor *whole = (opgold_tensor *)opgold_own_(walk, 1, sizeof *whole);
    if (opgold_field_(output, "strides") || !opgold_described_(output, whole)) return false;
    wanted->name = whole->name, wanted->dtype = whole->dtype, wanted->rank = whole->rank, wanted->shape = whole->shape;
    wanted->value = opgold_stored_(walk, output, "value", whole->bytes);
    wanted->lo = opgold_stored_(walk, output, "lo", whole->bytes);
    wanted->hi = opgold_stored_(walk, output, "hi", whole->bytes);
    wanted->flags = opgold_stored_(walk, output, "flags", opgold_count(whole));
    wanted->marks = opgold_stored_(walk, output, "marks", opgold_count(whole));
    wanted->lacks_marks = !marks && !opgold_says_(opgold_field_(walk->manifest, "settings"), "profile", "relaxed");
    return wanted->name && wanted->value && wanted->lo && wanted->hi &&
           (wanted->flags || cJSON_IsNull(opgold_field_(output, "flags"))) &&
           (wanted->marks || !opgold_is_given_(marks)) && opgold_load_slabs_(walk, output, whole, wanted);
}

static inline bool opgold_load_golden_(opgold_walk_ *walk) {
    const cJSON *entry = walk->entry, *outputs = opgold_field_(entry, "outputs"), *item;
    const cJSON *named = opgold_field_(opgold_field_(walk->manifest, "settings"), "named");
    opgold_golden *golden = &walk->golden;
    memset(golden, 0, sizeof *golden);
    golden->id = walk->call.id, golden->op = walk->call.op;
    golden->is_unjudged = cJSON_IsTrue(opgold_field_(entry, "unjudged"));
    cJSON_ArrayForEach(item, named) {
        golden->is_op_required |= opgold_is_same_text_(cJSON_GetStringValue(item), golden->op);
    }
    if (!opgold_dtype_named(opgold_text_(entry, "dtype"), &golden->dtype) || !cJSON_IsArray(outputs) ||
        !cJSON_IsBool(opgold_field_(entry, "unjudged")))
        return false;
    if (opgold_says_(entry, "judge", "refusal")) return golden->judge = OPGOLD_BY_REFUSAL, true;
    if (opgold_says_(entry, "judge", "verify")) return golden->judge = OPGOLD_BY_VERIFY, true;
    golden->output_count = (size_t)cJSON_GetArraySize(outputs), golden->slab_count = opgold_slab_count_(outputs->child);
    opgold_golden_output *wanted = (opgold_golden_output *)opgold_own_(walk, golden->output_count, sizeof *wanted);
    golden->outputs = wanted;
    cJSON_ArrayForEach(item, outputs) {
        if (!opgold_load_output_(walk, item, wanted++)) return false;
    }
    return opgold_says_(entry, "judge", "intervals");
}

/* ---- Verdicts ---- */

static inline void opgold_describe_(const opgold_verdict *verdict, char *text) {
    opgold_test test = verdict->test;
    const char *measure = test == OPGOLD_SLOPE ? "the most that noise explains" : "the expected noise";
    const char *subject = test == OPGOLD_SLOPE     ? "the error that the elements share is"
                          : test == OPGOLD_SQUARES ? "on average the error is"
                                                   : "the error is";
    if (!verdict->output)
        snprintf(text, OPGOLD_TEXT_, "%s", verdict->why);
    else if (test == OPGOLD_NO_TEST || test == OPGOLD_TRUNCATION)
        snprintf(text, OPGOLD_TEXT_, "%s %s", verdict->output, verdict->why);
    else if (test == OPGOLD_INTERVAL)
        snprintf(text, OPGOLD_TEXT_, "number %zu of %s: got %.17g, expected %.17g, allowed [%.17g, %.17g]",
                 verdict->index, verdict->output, verdict->got, verdict->expected, verdict->lo, verdict->hi);
    else
        snprintf(text, OPGOLD_TEXT_, "number %zu of %s: got %.17g, expected %.17g; %s %.3g times %s", verdict->index,
                 verdict->output, verdict->got, verdict->expected, subject,
                 test == OPGOLD_SQUARES ? sqrt(verdict->times) : verdict->times, measure);
}

/* `told` is the score's `unjudged_op` from before its last change. */
static inline void opgold_tell_unjudged_op_(const opgold_score *score, const char *told) {
    if (score->unjudged_op == told) return;
    fputs("no case was judged of ", stdout);
    opgold_print_(stdout, score->unjudged_op);
    putchar('\n');
}

/* Count a verdict, and print it unless it is a pass or a further unsupported case. It returns true. */
static inline bool opgold_report_(opgold_walk_ *walk, opgold_verdict *verdict) {
    char why[OPGOLD_TEXT_];
    const char *told = walk->score.unjudged_op;
    opgold_record(&walk->score, &walk->golden, verdict);
    opgold_tell_unjudged_op_(&walk->score, told);
    opgold_status status = verdict->status;
    if (status == OPGOLD_PASS || (status == OPGOLD_UNSUPPORTED && walk->score.counts[status] > 1)) return true;
    opgold_describe_(verdict, why);
    printf("%s ", opgold_status_name(status));
    opgold_print_(stdout, walk->call.id);
    putchar(' ');
    opgold_print_(stdout, verdict->kind);
    fputs(*verdict->kind ? ": " : "", stdout);
    opgold_print_(stdout, why);
    putchar('\n');
    return true;
}

static inline bool opgold_report_as_(opgold_walk_ *walk, opgold_status status, const char *kind, const char *why) {
    opgold_verdict verdict;
    opgold_conclude(&verdict, status, kind, why);
    return opgold_report_(walk, &verdict);
}

static inline bool opgold_judge_answer_(opgold_walk_ *walk) {
    const opgold_answer *answer = &walk->answer;
    opgold_tensor *outputs = (opgold_tensor *)opgold_own_(walk, answer->count_, sizeof *outputs);
    opgold_verdict verdict;
    for (size_t i = 0; i < answer->count_; i++) outputs[i] = *answer->outputs_[i];
    if (!answer->refusal_) opgold_judge(&walk->golden, outputs, answer->count_, &verdict);
    else if (!strcmp(answer->refusal_, "error")) opgold_judge_error(&walk->golden, answer->why_, &verdict);
    else opgold_conclude(&verdict, OPGOLD_UNSUPPORTED, "", answer->why_);
    return opgold_report_(walk, &verdict);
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
    char why[OPGOLD_TEXT_ + 32];
    snprintf(why, sizeof why, "%s is absent or cut short", path);
    return opgold_report_as_(walk, OPGOLD_FAIL, "missing", why);
}

/* Judge the answer that `line` begins, of which `left` bytes remain in the file. */
static inline bool opgold_judge_saved_(opgold_walk_ *walk, const char *path, const cJSON *line, FILE *file,
                                       size_t left) {
    const cJSON *outputs = opgold_field_(line, "outputs"), *item;
    const char *error = opgold_text_(line, "error"), *kind = opgold_text_(line, "kind");
    if (!opgold_has_format_(line, path, 1)) return false;
    if (!opgold_says_(line, "set", opgold_text_(walk->manifest, "id")) || !opgold_says_(line, "case", walk->call.id))
        return opgold_cannot_("read", path, "it was made from another golden set, or answers another case");
    if (cJSON_IsTrue(opgold_field_(line, "defined"))) walk->golden.is_op_required = true;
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
    if (error && kind && strcmp(kind, "error")) return opgold_report_as_(walk, OPGOLD_FAIL, kind, error);
    if (error && cJSON_IsTrue(opgold_field_(line, "overlap"))) return opgold_report_as_(walk, OPGOLD_PASS, "", error);
    return opgold_judge_answer_(walk);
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
    return opgold_judge_answer_(walk);
}

static inline int opgold_sum_up_(opgold_score *score) {
    const char *told = score->unjudged_op;
    int code = opgold_exit_code(score);
    opgold_tell_unjudged_op_(score, told);
    for (int status = 0; status <= OPGOLD_DEFERRED; status++)
        printf("%zu %s%s", score->counts[status], opgold_status_name((opgold_status)status),
               status < OPGOLD_DEFERRED ? ", " : "\n");
    return code;
}

static inline int opgold_each_(bool (*step)(opgold_walk_ *), const char *folder, const char *outputs,
                               const char *backend, opgold_kernel kernel) {
    opgold_walk_ walk;
    memset(&walk, 0, sizeof walk);
    walk.folder = folder, walk.outputs = outputs, walk.backend = backend, walk.kernel = kernel;
    bool is_sound = opgold_open_(&walk);
    for (; is_sound && walk.entry; walk.entry = walk.entry->next, walk.number++) {
        is_sound = opgold_load_case_(&walk) && (opgold_load_golden_(&walk) || opgold_invalid_case_(&walk));
        is_sound = is_sound && step(&walk);
        opgold_clear_(&walk.call, &walk.answer);
        while (walk.owned_count) free(walk.owned[--walk.owned_count]);
    }
    int code = !is_sound ? OPGOLD_BAD_USAGE : backend ? OPGOLD_PASSED : opgold_sum_up_(&walk.score);
    free(walk.owned);
    free(walk.data);
    cJSON_Delete(walk.manifest);
    return code;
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
