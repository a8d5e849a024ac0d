/* ArgSort: the first few positions in sorted order, by a heap that lives in the result. */
#include "map.h"

typedef struct {
    const uint8_t *x;
    uint32_t *heap;
    const mote_map *map;
} sorter;

/* An integer that orders as the element does, so that sorting needs no floating point. */
static int64_t key(const sorter *s, uint32_t position) {
    /* The heap is in the arena, where x could overlap it. */
    const void *at = s->x + (position < s->map->length ? position : 0) * s->map->step;
    if (s->map->dtype[1] != MOTE_FLOAT32)
        return mote_load(at, s->map->dtype[1]);
    int32_t bits = *(const int32_t *)at, size = bits & INT32_MAX;
    return size > 0x7F800000 ? INT32_MAX : bits < 0 ? -size : size;
}

static bool precedes(const sorter *s, uint32_t a, uint32_t b) {
    int64_t first = key(s, a), second = key(s, b);
    return first == second ? a < b : (first > second) == (s->map->function == MOTE_FUNCTION_MAX);
}

/* Puts `position` at or below `slot`. The root is the entry that sorts last. */
static void sift(const sorter *s, uint32_t size, uint32_t slot, uint32_t position) {
    for (uint32_t child; (child = 2 * slot + 1) < size; slot = child) {
        child += child + 1 < size && precedes(s, s->heap[child], s->heap[child + 1]);
        if (!precedes(s, position, s->heap[child]))
            break;
        s->heap[slot] = s->heap[child];
    }
    s->heap[slot] = position;
}

static uint32_t result_count(const mote_map *map, const uint32_t *wanted) {
    return *wanted < map->length ? *wanted : map->length;
}

MOTE_MAP_OP(argsort) {
    const uint32_t count = result_count(line->map, line->parameters);
    for (uint32_t i = 0; i < line->count && count; i++) {
        const sorter s = {mote_point(line, 1, i), mote_point(line, 0, i), line->map};
        for (uint32_t slot = count; slot--;)
            sift(&s, count, slot, slot);
        for (uint32_t position = count; position < line->map->length; position++)
            if (precedes(&s, position, s.heap[0]))
                sift(&s, count, 0, position);
        for (uint32_t size = count - 1; size; size--) {
            uint32_t displaced = s.heap[size];
            s.heap[size] = s.heap[0];
            sift(&s, size, 0, displaced);
        }
    }
    return MOTE_RUNNING;
}

bool mote_check_argsort(const mote_header *image, const void *record) {
    const mote_map *map = record;
    if (!mote_map_fits(image, map, "-N", sizeof(uint32_t)))
        return false;
    uint32_t count = result_count(map, mote_constant(image, map->parameters));
    return mote_operand_fits(image, map, 0, mote_times(count, 4), 4);
}
