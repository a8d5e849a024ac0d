/* Gathering patches is mostly short runs, so each range of lengths has a loop of its own. */
#include <stdbool.h>

#include "helium.h"

typedef struct {
    uint8_t *y;
    const uint8_t *x;
    int32_t y_stride, x_stride;
    uint32_t rows, bytes;
} runs;

enum { TINY_BYTES = 4, TINY_ROWS = 8 };

/* For runs of 1 to 4 bytes laid end to end: the run that each lane of a vector falls in. */
static const uint8_t run_of_lane[TINY_BYTES][MOTE_VECTOR_BYTES] = {
    {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
    {0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7},
    {0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5},
    {0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3},
};

/* Gathers and scatters take offsets of 0 to 255. */
MOTE_INLINE bool is_within_reach(int32_t stride, uint32_t bytes) {
    return (uint32_t)stride <= MOTE_VECTOR_BYTES * bytes;
}

/* As many runs at once as fit a vector. */
MOTE_INLINE void copy_tiny(runs r) {
    const uint32_t at_once = MOTE_VECTOR_BYTES / r.bytes;
    uint32_t left = r.rows * r.bytes;
    /* clang-format off */
    __asm__ volatile(
        "    vldrb.8 q0, [%[lanes]]\n"
        "    vldrb.8 q1, [%[lanes]]\n"
        "    vldrb.8 q2, [%[runs]]\n"
        "    vmla.s8 q0, q2, %[x_gap]\n"
        "    vmla.s8 q1, q2, %[y_gap]\n"
        "1:  vctp.8  %[left]\n"
        "    vpstt\n"
        "    vldrbt.8 q2, [%[x], q0]\n"
        "    vstrbt.8 q2, [%[y], q1]\n"
        "    add     %[x], %[x_step]\n"
        "    add     %[y], %[y_step]\n"
        "    subs    %[left], %[step]\n"
        "    bhi     1b\n"
        : [y] "+&r"(r.y), [x] "+&r"(r.x), [left] "+&r"(left)
        : [lanes] "r"(run_of_lane[0]), [runs] "r"(run_of_lane[r.bytes - 1]),
          [x_gap] "r"(r.x_stride - r.bytes), [y_gap] "r"(r.y_stride - r.bytes),
          [x_step] "r"(at_once * r.x_stride), [y_step] "r"(at_once * r.y_stride),
          [step] "r"(at_once * r.bytes)
        : "q0", "q1", "q2", "cc", "memory");
    /* clang-format on */
}

/* clang-format off */
#define EACH_RUN(r, setup, body)                                                       \
    __asm__ volatile(                                                                  \
        setup                                                                          \
        "    wls     lr, %[rows], 2f\n"                                                \
        "1:\n" body                                                                    \
        "    add     %[x], %[x_stride]\n"                                              \
        "    add     %[y], %[y_stride]\n"                                              \
        "    le      lr, 1b\n"                                                         \
        "2:\n"                                                                         \
        : [y] "+&r"(r.y), [x] "+&r"(r.x)                                               \
        : [y_stride] "r"(r.y_stride), [x_stride] "r"(r.x_stride), [rows] "r"(r.rows),  \
          [bytes] "r"(r.bytes)                                                         \
        : MOTE_LOOP_CLOBBERS)

MOTE_INLINE void copy_part_vectors(runs r) {
    EACH_RUN(r, "vctp.8 %[bytes]\n", "vpstt\n vldrbt.8 q0, [%[x]]\n vstrbt.8 q0, [%[y]]\n");
}

MOTE_INLINE void copy_vectors(runs r) {
    EACH_RUN(r, "", "vldrb.8 q0, [%[x]]\n vstrb.8 q0, [%[y]]\n");
}

MOTE_INLINE void copy_vector_pairs(runs r) {
    EACH_RUN(r, "", "vldrb.8 q0, [%[x]]\n      vstrb.8 q0, [%[y]]\n"
                    "vldrb.8 q0, [%[x], #16]\n vstrb.8 q0, [%[y], #16]\n");
}

MOTE_INLINE void copy_one_run(uint8_t *y, const uint8_t *x, uint32_t bytes) {
    __asm__ volatile(
        "    dlstp.8 lr, %[bytes]\n"
        "1:  vldrb.8 q0, [%[x]], #16\n"
        "    vstrb.8 q0, [%[y]], #16\n"
        "    letp    lr, 1b\n"
        : [y] "+r"(y), [x] "+r"(x)
        : [bytes] "r"(bytes)
        : MOTE_LOOP_CLOBBERS);
}
/* clang-format on */

void mote_copy_rows(void *to, int32_t to_stride, const void *from, int32_t from_stride,
                    uint32_t rows, uint32_t bytes) {
    runs r = {to, from, to_stride, from_stride, rows, bytes};
    if (bytes == MOTE_VECTOR_BYTES)
        copy_vectors(r);
    else if (bytes == 2 * MOTE_VECTOR_BYTES)
        copy_vector_pairs(r);
    else if (bytes > MOTE_VECTOR_BYTES)
        for (; r.rows; r.rows--, r.y += to_stride, r.x += from_stride)
            copy_one_run(r.y, r.x, bytes);
    else if (rows >= TINY_ROWS && bytes - 1 < TINY_BYTES && is_within_reach(to_stride, bytes) &&
             is_within_reach(from_stride, bytes))
        copy_tiny(r);
    else
        copy_part_vectors(r);
}
