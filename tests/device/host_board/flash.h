/* A model of NOR flash, behind port.h's functions. It aborts if its rules are broken. */
#include <stdbool.h>

#include "mote_update.h"

enum { FLASH_BYTES = 8192, RAM_BYTES = 2048 };

typedef struct {
    uint32_t operations; /* how many erases and writes have begun */
    uint32_t cut_at;     /* the power fails during this one; 0 for never */
    uint32_t tear;       /* seeds how far it gets */
    uint32_t is_worn;    /* writes leave a bit unchanged */
    uint8_t bytes[FLASH_BYTES];
    bool is_erased[FLASH_BYTES / MOTE_BLOCK_BYTES]; /* in full, and not written since */
} flash_model;

extern flash_model *flash;

void cut_power(void);
