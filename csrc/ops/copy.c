/* The strided copy that slices, pads, transposes, tiles and concatenations lower to. */
#include "map.h"

MOTE_MAP_OP(copy) {
    mote_copy_rows(line->at[0], line->stride[0], line->at[1], line->stride[1], line->count,
                   line->map->length);
    return MOTE_RUNNING;
}
MOTE_MAP_CHECK(copy, "xx", 0)

MOTE_MAP_OP(select) {
    for (uint32_t i = 0; i < line->count; i++) {
        int source = *(const uint8_t *)mote_point(line, 1, i) ? 2 : 3;
        mote_copy_rows(mote_point(line, 0, i), 0, mote_point(line, source, i), 0, 1,
                       line->map->length);
    }
    return MOTE_RUNNING;
}
MOTE_MAP_CHECK(select, "xixx", 0)
