/* Model updates in two flash slots. The new image goes into the slot that is not in use, and
 * becomes the current one only when it has passed mote_check. A reset at any point leaves the old
 * image or the new one.
 *
 *     image = mote_slots_image(&slots);            at start, and after an update
 *
 *     mote_update_begin(&update, &slots);
 *     mote_update_write(&update, piece, bytes);    as the pieces arrive
 *     mote_update_finish(&update, NULL);
 */
#ifndef MOTE_UPDATE_H
#define MOTE_UPDATE_H

#include <stdbool.h>

#include "mote.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Flash is written in blocks. A slot's first block is its seal, and the image follows. */
enum { MOTE_BLOCK_WORDS = 8, MOTE_BLOCK_BYTES = 4 * MOTE_BLOCK_WORDS };

typedef struct {
    const uint8_t *slots[2]; /* readable as memory; each is a whole number of sectors */
    size_t slot_bytes;

    /* The size of the sector that starts at an address, or 0 if none does. */
    size_t (*sector_bytes)(const uint8_t *address);
    void (*erase)(const uint8_t *sector);
    /* Each block is aligned, is written once after its erase, and is then read back. */
    void (*write)(const uint8_t *block, const uint32_t words[MOTE_BLOCK_WORDS]);

    const mote_ops *ops; /* with checks */
    /* NULL, or your own conditions for an image that is sound, such as that its arena fits. */
    mote_status (*accept)(const void *image);
} mote_slots;

/* Declared here so that callers can allocate it. Its fields are private. */
typedef struct {
    const mote_slots *slots;
    const uint8_t *slot;
    size_t filled, erased;
    uint32_t generation, block[MOTE_BLOCK_WORDS];
    bool is_open;
} mote_update;

/* The newest image that is sealed and passes the check, or NULL. */
const void *mote_slots_image(const mote_slots *slots);

/* The current image may go on running throughout. To give an update up, just stop. */
void mote_update_begin(mote_update *update, const mote_slots *slots);

/* Takes pieces of any size. False if the slot is full or the flash failed, now or earlier. */
bool mote_update_write(mote_update *update, const void *piece, size_t bytes);

/* Checks the new image, and on MOTE_OK has switched to it: stop using the old one before the next
 * update. `instruction` is as for mote_check. Flash that failed gives MOTE_BAD_CHECKSUM. */
mote_status mote_update_finish(mote_update *update, uint32_t *instruction);

#ifdef __cplusplus
}
#endif

#endif
