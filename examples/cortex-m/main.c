/* Run the kernels on every golden, and judge them. It needs only `print`, from board.c or host.c. */

#include "goldens.h"
#include "kernels.h"

void print(const char *text);

static union {
    int8_t i8[1 << 16];
    float f32[1 << 14];
} output;

static const void *start_of(const opgold_tensor *x) { return x->data + x->offset * opgold_dtype_size(x->dtype); }

/* False if the case is unsupported. */
static bool run(const opgold_golden *golden, opgold_tensor *y) {
    opgold_tensor x, other;
    opgold_stored_input(golden, "x", &x);
    if (opgold_stored_input(golden, "other", &other)) {
        size_t rows = x.shape[0], terms = x.shape[1], columns = other.shape[1], shape[] = {rows, columns};
        if (opgold_lay_out(y, x.dtype, 2, shape, &output) > sizeof output) return false;
        if (x.dtype == OPGOLD_I8) matmul_i8(start_of(&x), start_of(&other), output.i8, rows, terms, columns);
        else matmul_f32(start_of(&x), start_of(&other), output.f32, rows, terms, columns);
        return true;
    }
    bool is_tensor = opgold_stored_input(golden, "scale", &other);
    double scale = is_tensor ? opgold_get(&other, 0) : opgold_real(opgold_stored_attribute(golden, "scale"));
    if (opgold_lay_out(y, OPGOLD_I8, x.rank, x.shape, &output) > sizeof output) return false;
    quantize_i8(start_of(&x), (float)scale, output.i8, opgold_count(&x));
    return true;
}

static void print_number(size_t number, size_t base, int least_digits) {
    char text[24], *first = &text[sizeof text - 1];
    for (*first = 0; least_digits-- > 0 || number; number /= base) *--first = "0123456789abcdef"[number % base];
    print(first);
}

static void print_verdict(const opgold_golden *golden, const opgold_verdict *verdict) {
    print(opgold_status_name(verdict->status)), print(" "), print(golden->id), print(" ");
    if (*verdict->kind) print(verdict->kind), print(": ");
    if (verdict->output) print(verdict->output), print(" ");
    print(verdict->why);
    if (verdict->test == OPGOLD_INTERVAL) print(", at index "), print_number(verdict->index, 10, 1);
    print("\n");
}

int main(void) {
    static opgold_score score;
    for (const opgold_golden *golden = goldens_cases; golden < goldens_cases + goldens_case_count; golden++) {
        opgold_tensor y;
        opgold_verdict verdict;
        if (run(golden, &y)) opgold_judge(golden, &y, 1, &verdict);
        else opgold_conclude(&verdict, OPGOLD_UNSUPPORTED, "", "its output is too large");
        opgold_record(&score, golden, &verdict);
        if (verdict.status != OPGOLD_PASS) print_verdict(golden, &verdict);
#ifdef SHOW_ANSWERS /* For a host that wants to judge the same bytes. */
        print("answer "), print(golden->id), print(" ");
        for (size_t i = 0; verdict.status != OPGOLD_UNSUPPORTED && i < y.bytes; i++) print_number(y.data[i], 16, 2);
        print("\n");
#endif
    }
    for (opgold_status status = OPGOLD_PASS; status <= OPGOLD_DEFERRED; status++) {
        print_number(score.counts[status], 10, 1), print(" "), print(opgold_status_name(status));
        print(status < OPGOLD_DEFERRED ? ", " : "\n");
    }
    return opgold_exit_code(&score);
}
