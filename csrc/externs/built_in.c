/* The Externs that come with the core. A firmware for one model lists only those that it calls. */
#include "../vm/core.h"

const mote_extern *const mote_built_in_externs[] = {NULL};
