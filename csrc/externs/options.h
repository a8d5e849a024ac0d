/* The options of the built-in Externs, as their plans write them.
 * The linker reads this file too, so it holds nothing but plain declarations. */
#ifndef MOTE_EXTERN_OPTIONS_H
#define MOTE_EXTERN_OPTIONS_H

#include "mote.h"

#endif
