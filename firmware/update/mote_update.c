#include "mote_update.h"

#include <string.h>

/* A seal is this word, a generation and its complement. A write or an erase that is cut short has
 * moved bits one way only, so it cannot leave a generation other than the one that was meant. */
enum { SEAL = 0x544F4C53 /* "SLOT" */ };

/* 0 for a slot with no seal. */
static uint32_t generation_of(const uint8_t *slot) {
    uint32_t seal[3];
    memcpy(seal, slot, sizeof seal);
    return seal[0] == SEAL && seal[1] == ~seal[2] ? seal[1] : 0;
}

static mote_status check(const mote_slots *slots, const uint8_t *slot, size_t filled,
                         uint32_t *instruction) {
    const uint8_t *image = slot + MOTE_BLOCK_BYTES;
    mote_status status = mote_check(image, filled - MOTE_BLOCK_BYTES, slots->ops, instruction);
    return status == MOTE_OK && slots->accept ? slots->accept(image) : status;
}

static const uint8_t *current_slot(const mote_slots *slots) {
    const int newer = generation_of(slots->slots[1]) > generation_of(slots->slots[0]);
    for (int age = 0; age < 2; age++) {
        const uint8_t *slot = slots->slots[newer ^ age];
        if (generation_of(slot) && check(slots, slot, slots->slot_bytes, NULL) == MOTE_OK)
            return slot;
    }
    return NULL;
}

const void *mote_slots_image(const mote_slots *slots) {
    const uint8_t *slot = current_slot(slots);
    return slot ? slot + MOTE_BLOCK_BYTES : NULL;
}

void mote_update_begin(mote_update *update, const mote_slots *slots) {
    const uint8_t *current = current_slot(slots);
    *update = (mote_update){
        .slots = slots,
        .slot = slots->slots[current == slots->slots[0]],
        .filled = MOTE_BLOCK_BYTES,
        .generation = current ? generation_of(current) + 1 : 1,
        .is_open = true,
    };
}

/* Sectors are erased in order as they are reached, so the old seal goes before anything else. */
static bool write_block(mote_update *update, size_t offset) {
    const mote_slots *slots = update->slots;
    while (update->erased < offset + MOTE_BLOCK_BYTES) {
        const size_t room = slots->slot_bytes - update->erased;
        const size_t bytes = room ? slots->sector_bytes(update->slot + update->erased) : 0;
        if (!bytes || bytes > room)
            return false;
        slots->erase(update->slot + update->erased);
        update->erased += bytes;
    }
    slots->write(update->slot + offset, update->block);
    return !memcmp(update->slot + offset, update->block, MOTE_BLOCK_BYTES);
}

bool mote_update_write(mote_update *update, const void *piece, size_t bytes) {
    for (const uint8_t *from = piece; bytes && update->is_open; bytes--) {
        ((uint8_t *)update->block)[update->filled++ % MOTE_BLOCK_BYTES] = *from++;
        if (update->filled % MOTE_BLOCK_BYTES == 0)
            update->is_open = write_block(update, update->filled - MOTE_BLOCK_BYTES);
    }
    return update->is_open;
}

mote_status mote_update_finish(mote_update *update, uint32_t *instruction) {
    const size_t rest = update->filled % MOTE_BLOCK_BYTES;
    const bool is_written =
        update->is_open && (!rest || write_block(update, update->filled - rest));
    update->is_open = false;
    if (!is_written)
        return MOTE_BAD_CHECKSUM;
    mote_status status = check(update->slots, update->slot, update->filled, instruction);
    if (status != MOTE_OK)
        return status;
    const uint32_t seal[MOTE_BLOCK_WORDS] = {SEAL, update->generation, ~update->generation};
    update->slots->write(update->slot, seal);
    return generation_of(update->slot) == update->generation ? MOTE_OK : MOTE_BAD_CHECKSUM;
}
