/* Firmware that mutates images and runs those that pass the check, between guards. In words:
 *
 *   seed count size, then the image     any number of times; a count of 0 runs it as it is
 *   0 0 0                               <- DONE tried passed stack, then each opcode's starts
 *   at a fault                          <- FAULT address size stack, then the image
 *
 * A size of 0 with another count reads just past the scratch, to show that the guards are there.
 */
#include <string.h>

#include "board.h"
#include "fuzz.h"

enum { DONE, FAULT };
enum { GENERATIONS = 4 }; /* of changes, before it starts from the original again */

static uint64_t original[REGION_BYTES / 8], changed[REGION_BYTES / 8];
static uint32_t size, tried, passed;

static void finish(uint32_t code, uint32_t a, uint32_t b, const void *rest, size_t bytes) {
    board_write((const uint32_t[]){code, a, b, deepest_stack()}, 4 * sizeof(uint32_t));
    board_write(rest, bytes);
    board_exit(0);
}

void runner_fault(uint32_t address) {
    finish(FAULT, address, size, changed, size);
    __builtin_unreachable();
}

static void *place(int region, size_t bytes, bool at_end) {
    return guarded_area(region) + (at_end ? (REGION_BYTES - bytes) & -MOTE_ALIGNMENT : 0);
}

/* Once against the guards above, and once against those below. */
static bool try_changed(void) {
    bool passes = true;
    tried++;
    for (int at_end = 1; at_end >= 0 && passes; at_end--) {
        const mote_header *image = memcpy(place(MOTE_IMAGE, size, at_end), changed, size);
        set_guards(true);
        if ((passes = !at_end || is_runnable(image, size)))
            exercise(image, place(MOTE_STATE, mote_state_bytes(image), at_end),
                     place(MOTE_SCRATCH, mote_scratch_bytes(image), at_end));
        set_guards(false);
    }
    passed += passes;
    return passes;
}

static void try_changes(uint32_t seed, uint32_t count) {
    memcpy(changed, original, size);
    try_changed();
    for (uint32_t done = 1; done <= count; done++) {
        mutate((mote_header *)changed, size, draw(&seed));
        if (!try_changed() || done % GENERATIONS == 0)
            memcpy(changed, original, size);
    }
}

int main(void) {
    for (uint32_t request[3];;) {
        board_read(request, sizeof request);
        if ((size = request[2])) {
            board_read(original, size);
            try_changes(request[0], request[1]);
            continue;
        }
        set_guards(request[1]);
        if (request[1])
            (void)((volatile uint8_t *)guarded_area(MOTE_SCRATCH))[REGION_BYTES];
        set_guards(false);
        finish(DONE, tried, passed, started, sizeof started);
    }
}
