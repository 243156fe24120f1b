/* Judges answers from standard input against a set's C arrays. With an argument, it prints the cases' attributes. */

#include <stdio.h>
#include <stdlib.h>

#include "set.h"

static size_t next_number(void) {
    uint64_t number;
    if (fread(&number, sizeof number, 1, stdin) != 1) abort();
    return (size_t)number;
}

static void show(const opgold_attribute *items, size_t count) {
    for (const opgold_attribute *item = items; count--; item++) {
        printf("[\"%s\", ", item->name ? item->name : "");
        if (item->type == OPGOLD_NUMBER) printf("\"%a\", %lld", opgold_real(item), (long long)item->integer);
        else if (item->type == OPGOLD_LIST) printf("["), show(item->items, item->count), printf("]");
        else if (item->type == OPGOLD_STRING) printf("\"%s\"", item->text);
        else printf("null");
        printf(count ? "], " : "]");
    }
}

/* An answer is 0 if it is unsupported, 1 if it is an error, and otherwise 2 more than the count of its outputs. */
static void judge(const opgold_golden *golden, opgold_verdict *verdict) {
    opgold_tensor outputs[8];
    size_t answer = next_number(), shape[OPGOLD_MOST_RANK];
    for (opgold_tensor *y = outputs; y + 2 < outputs + answer; y++) {
        char name[16];
        opgold_dtype dtype;
        if (fread(name, sizeof name, 1, stdin) != 1 || !opgold_dtype_named(name, &dtype)) abort();
        int rank = (int)next_number();
        for (int axis = 0; axis < rank; axis++) shape[axis] = next_number();
        y->data = (unsigned char *)malloc(opgold_lay_out(y, dtype, rank, shape, NULL));
        if (fread(y->data, 1, y->bytes, stdin) != y->bytes) abort();
    }
    if (answer == 0) opgold_conclude(verdict, OPGOLD_UNSUPPORTED, "", "");
    else if (answer == 1) opgold_judge_error(golden, "", verdict);
    else opgold_judge(golden, outputs, answer - 2, verdict);
    for (size_t i = 2; i < answer; i++) free(outputs[i - 2].data);
}

int main(int argc, char **argv) {
    static opgold_score score;
    (void)argv;
    for (const opgold_golden *golden = set_cases; golden < set_cases + set_case_count; golden++) {
        opgold_verdict verdict;
        if (argc > 1) {
            printf("["), show(golden->attributes, golden->attribute_count), printf("]\n");
            continue;
        }
        judge(golden, &verdict);
        opgold_record(&score, golden, &verdict);
        printf("%s %s %s: %s\n", opgold_status_name(verdict.status), golden->id, verdict.kind, verdict.why);
    }
    for (int status = 0; argc == 1 && status <= OPGOLD_DEFERRED; status++)
        printf("%s%zu %s", status ? ", " : "", score.counts[status], opgold_status_name((opgold_status)status));
    return opgold_exit_code(&score);
}
