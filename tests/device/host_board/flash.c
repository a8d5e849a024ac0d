#include "flash.h"

#include <assert.h>
#include <stdlib.h>

#include "port.h"

flash_model *flash;

/* Sectors differ in size, and so do the two slots' layouts. */
static const size_t starts[] = {0, 64, 128, 256, 1024, 4096, 4352, 4608, 5120, FLASH_BYTES};

size_t port_sector_bytes(const uint8_t *address) {
    for (size_t i = 0; starts[i] < FLASH_BYTES; i++)
        if (address == flash->bytes + starts[i])
            return starts[i + 1] - starts[i];
    return 0;
}

/* The bits of one byte that an operation had reached when the power failed. */
static uint8_t reached(size_t at, size_t bytes, size_t front) {
    switch (flash->tear % 7) {
    case 0: return 0;
    case 1: return 0xFF;
    case 2: return at < front ? 0xFF : 0;
    case 3: return at < front ? 0 : 0xFF;
    case 4: return (uint8_t)rand();
    case 5: return rand() % (bytes / 4) ? 0 : 1 << rand() % 8;
    default: return rand() % (bytes / 4) ? 0xFF : ~(1 << rand() % 8);
    }
}

/* With no `data` it sets bits, and otherwise it clears them. */
static void operate(size_t start, size_t bytes, const uint8_t *data) {
    const bool is_cut = ++flash->operations == flash->cut_at;
    srand(flash->tear + flash->operations);
    const size_t front = (size_t)rand() % bytes;
    for (size_t at = 0; at < bytes; at++) {
        const uint8_t bits = is_cut ? reached(at, bytes, front) : 0xFF;
        if (data)
            flash->bytes[start + at] &= data[at] | ~bits | (flash->is_worn && at == 3);
        else
            flash->bytes[start + at] |= bits;
        flash->is_erased[(start + at) / MOTE_BLOCK_BYTES] = !data && !is_cut;
    }
    if (is_cut)
        cut_power();
}

void port_erase(const uint8_t *sector) {
    assert(port_sector_bytes(sector));
    operate((size_t)(sector - flash->bytes), port_sector_bytes(sector), NULL);
}

void port_write(const uint8_t *block, const uint32_t words[8]) {
    const size_t start = (size_t)(block - flash->bytes);
    assert(start < FLASH_BYTES && start % MOTE_BLOCK_BYTES == 0);
    assert(flash->is_erased[start / MOTE_BLOCK_BYTES]);
    operate(start, MOTE_BLOCK_BYTES, (const uint8_t *)words);
}
