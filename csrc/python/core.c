/* Compiled once for each kernel family, under that family's prefix. */
#include "extension.h"

const mote_core mote_this_core = {MOTE_FAMILY_NAME, &mote_all_ops, mote_check, mote_init};
