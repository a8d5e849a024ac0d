/* What the libFuzzer target (host.c) and the firmware (device.c) share. */
#ifndef FUZZ_H
#define FUZZ_H

#include "core.h"

/* The most that an image, its state or its scratch may take. */
enum { REGION_BYTES = 1 << 14 };

static inline uint32_t draw(uint32_t *seed) {
    uint32_t x = *seed += 0x9E3779B9;
    x = (x ^ x >> 16) * 0x21F0AAAD;
    x = (x ^ x >> 15) * 0x735A2D97;
    return x ^ x >> 15;
}

/* ---- mutate.c. The image is aligned, and at least a header long. ---- */

/* Sets the size and the checksum, so that changes reach the checks behind them. */
void seal(mote_header *image, uint32_t size);

/* Makes a few changes, most of them such that the image still passes the check. */
void mutate(mote_header *image, uint32_t size, uint32_t seed);

/* ---- exercise.c ---- */

/* How often each opcode has started. */
extern uint32_t started[MOTE_OPCODES];

bool is_runnable(const mote_header *image, size_t size);

/* Makes every call of mote.h. It traps if a run passes its limit. */
void exercise(const mote_header *image, void *state, void *scratch);

/* ---- guards.c ---- */

/* REGION_BYTES for one region, between addresses that fault while the guards are up. */
uint8_t *guarded_area(int region);

/* While they are up, the image's area is also read-only. */
void set_guards(bool up);

/* The most stack in use since the first call of set_guards, on a Cortex-M; elsewhere 0. */
uint32_t deepest_stack(void);

#endif
