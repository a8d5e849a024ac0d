/* What the Python extension offers beyond mote.h. */
#ifndef MOTE_EXTENSION_H
#define MOTE_EXTENSION_H

#include "mote.h"

/* What differs between kernel families. The rest of mote.h serves a VM of any of them. */
typedef struct {
    const char *family;
    const mote_ops *ops;
    mote_status (*check)(const void *, size_t, const mote_ops *, uint32_t *);
    mote_status (*init)(mote_vm *, const void *, const mote_ops *, void *, size_t, void *, size_t);
} mote_core;

extern const mote_core mote_this_core;

/* The cores that this processor can run, fastest first, and NULL past the last. */
const mote_core *mote_usable_core(uint32_t index);

/* One input or output of every sample, side by side. */
typedef struct {
    uint8_t *data;
    uint32_t shape[MOTE_MAX_RANK]; /* of one sample */
} mote_column;

/* Runs the samples from *next up to `end`. After a failure, *next is the sample that failed.
 * The inputs have their columns' shapes already. An output that has not ends the batch with
 * MOTE_BAD_ARGUMENT. */
mote_status mote_run_batch(mote_vm *vm, const mote_column *inputs, const mote_column *outputs,
                           size_t *next, size_t end);

#endif
