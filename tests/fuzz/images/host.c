/* The libFuzzer target. Each region is an allocation of its exact size, for ASan to watch. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

static unsigned long tried, passed;

static void *copy_of(const void *data, size_t size) {
    return memcpy(malloc(size), data, size);
}

/* The same numbers as device.c gives. */
__attribute__((destructor)) static void report(void) {
    printf("%lu %lu 0", tried, passed);
    for (int opcode = 0; opcode < MOTE_OPCODES; opcode++)
        printf(" %u", started[opcode]);
    fflush(stdout);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    if (size < sizeof(mote_header) || seed % 8 == 0)
        return LLVMFuzzerMutate(data, size, most);
    mote_header *image = copy_of(data, size);
    mutate(image, (uint32_t)size, seed);
    memcpy(data, image, size);
    free(image);
    return size;
}

static void run(const mote_header *image, size_t size) {
    void *state = malloc(mote_state_bytes(image)), *scratch = malloc(mote_scratch_bytes(image));
    void *before = copy_of(image, size);
    exercise(image, state, scratch);
    if (memcmp(image, before, size))
        abort();
    free(state), free(scratch), free(before);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    mote_header *image = copy_of(data, size);
    if (size >= sizeof *image)
        seal(image, (uint32_t)size);
    tried++;
    if (is_runnable(image, size))
        passed++, run(image, size);
    free(image);
    return 0;
}
