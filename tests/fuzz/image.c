/* A libFuzzer target: an image that passes the check must run inside its image and arena. */
#include <stdlib.h>
#include <string.h>

#include "image.h"

enum { MOST_ARENA_BYTES = 1 << 16, MOST_INSTRUCTIONS = 500, MOST_ENTRIES = 4 };

/* So that mutations reach the checks behind it. */
static void repair_checksum(uint8_t *image, size_t size) {
    mote_header *header = (mote_header *)image;
    uint32_t table[256], crc = UINT32_MAX;
    for (uint32_t i = 0; i < 256; i++) {
        table[i] = i;
        for (int bit = 0; bit < 8; bit++)
            table[i] = table[i] >> 1 ^ (-(table[i] & 1) & 0xEDB88320);
    }
    header->region_bytes[MOTE_IMAGE] = (uint32_t)size;
    for (size_t at = offsetof(mote_header, family); at < size; at++)
        crc = crc >> 8 ^ table[(crc ^ image[at]) & 0xFF];
    header->checksum = ~crc;
}

static void run_entry(mote_vm *vm, uint32_t noise) {
    mote_tensor tensor;
    volatile uint8_t seen = 0;
    for (uint32_t i = 0; mote_input(vm, i, &tensor) == MOTE_OK; i++)
        for (uint32_t at = 0; at < tensor.bytes; at++) /* mostly zeros, so that indices often fit */
            ((uint8_t *)tensor.data)[at] = (noise = noise * 69069 + 1) >> 29 ? 0 : noise >> 16;
    if (mote_run(vm) != MOTE_OK)
        return;
    for (uint32_t i = 0; mote_output(vm, i, &tensor) == MOTE_OK; i++)
        for (uint32_t at = 0; at < tensor.bytes; at++)
            seen ^= ((uint8_t *)tensor.data)[at];
    (void)seen;
}

static void run(const uint8_t *image) {
    const size_t state_bytes = mote_state_bytes(image), scratch_bytes = mote_scratch_bytes(image);
    if (state_bytes + scratch_bytes > MOST_ARENA_BYTES)
        return;
    void *state = calloc(state_bytes, 1), *scratch = calloc(scratch_bytes, 1);
    mote_vm vm;
    if (mote_init(&vm, image, &mote_all_ops, state, state_bytes, scratch, scratch_bytes) ==
        MOTE_OK) {
        mote_set_limit(&vm, MOST_INSTRUCTIONS);
        for (uint32_t entry = 0; entry < MOST_ENTRIES && mote_select(&vm, entry) == MOTE_OK;
             entry++)
            run_entry(&vm, ((const mote_header *)image)->checksum);
    }
    free(state);
    free(scratch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    uint8_t *image = memcpy(malloc(size), data, size);
    if (size >= sizeof(mote_header))
        repair_checksum(image, size);
    if (mote_check(image, size, &mote_all_ops, NULL) == MOTE_OK)
        run(image);
    free(image);
    return 0;
}
