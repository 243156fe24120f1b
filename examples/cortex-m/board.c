/* Start-up for a Cortex-M with no C library. Text and the exit code go to the debugger or to QEMU, by semihosting. */

#include <stdint.h>

enum { WRITE_TEXT = 0x04, EXIT_WITH_CODE = 0x20, APPLICATION_EXIT = 0x20026, CRASHED = 70 };

extern uint32_t stack_top[], data_image[], data_start[], data_end[], bss_end[]; /* From board.ld. */
int main(void);

static void ask_host(uint32_t request, const void *argument) {
    register uint32_t r0 __asm__("r0") = request;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void print(const char *text) { ask_host(WRITE_TEXT, text); }

static void leave(int code) {
    uint32_t reason[] = {APPLICATION_EXIT, (uint32_t)code};
    for (;;) ask_host(EXIT_WITH_CODE, reason);
}

static void on_fault(void) { print("the processor took a fault\n"), leave(CRASHED); }

void on_reset(void) {
    for (uint32_t *word = data_start; word < bss_end; word++)
        *word = word < data_end ? data_image[word - data_start] : 0;
    leave(main());
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[3])(void);
} vectors = {stack_top, {on_reset, on_fault, on_fault}};
