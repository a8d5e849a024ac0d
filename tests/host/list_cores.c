/* Prints what csrc/python/cores.c finds. The cores here have only their names. */
#include <stdio.h>

#include "extension.h"

const mote_core mote_this_core = {.family = "portable"};
const mote_core avx2_mote_this_core = {.family = "avx2"};
const mote_core avx512_mote_this_core = {.family = "avx512"};
const mote_core neon_mote_this_core = {.family = "neon"};
const mote_core neon_dot_mote_this_core = {.family = "neon_dot"};

int main(void) {
    for (uint32_t index = 0; mote_usable_core(index); index++)
        puts(mote_usable_core(index)->family);
    return 0;
}
