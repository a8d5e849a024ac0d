/* The options of the built-in Externs, as their plans write them.
 * The linker reads this file too, so it holds nothing but plain declarations. */
#ifndef MOTE_EXTERN_OPTIONS_H
#define MOTE_EXTERN_OPTIONS_H

#include <stdint.h>

typedef struct {
    uint32_t shift;
} mote_shift_options;

/* Complex twiddles of the samples' type follow: `points` of them for the stages, then points / 2
 * for the step between the complex transform and the real one. */
typedef struct {
    uint32_t points;  /* half the transform's length */
    uint32_t samples; /* in one row; a shorter row than the transform is padded with zeros */
    uint32_t stages;
    uint8_t radices[20];
} mote_fft_options;

typedef struct {
    uint32_t start, end;
} mote_energy_options;

typedef struct {
    uint32_t smoothing[2], memory[2]; /* the new and the old's weights, for even and odd channels */
    uint32_t least_remaining;
    uint32_t weight_bits; /* the fraction bits of all those */
    uint32_t noise_bits;  /* those of the noise estimate */
    uint32_t clamps;      /* whether the estimate falls at once to a weaker signal */
} mote_noise_options;

typedef struct {
    uint32_t shift, scale;
    uint16_t bulge[130]; /* log2(1 + i / 128) - i / 128, in Q16 */
} mote_log_options;

/* A step brings `step` new samples, and gives the first `size` of the `kept` old ones and those. */
typedef struct {
    uint32_t rows, steps; /* independent streams, and the steps of each in one run */
    uint32_t step, size, kept;
    uint32_t first;  /* the steps up to and including the first that gives a frame */
    uint32_t period; /* the steps from one frame to the next */
} mote_stream_options;

typedef struct {
    float scale;
    int32_t zero_point;
} mote_grid;

typedef struct {
    uint32_t boxes, box_pitch; /* a box's four numbers may be followed by others */
    uint32_t classes, background;
    uint32_t detections;
    uint32_t per_class;           /* or 0, to suppress across classes */
    uint32_t labels, label_pitch; /* a detection's classes, and its rows in the results */
    int32_t least_rank;           /* the score threshold, as a rank */
    float most_overlap;
    float divisors[4];
    mote_grid grids[3];
} mote_detection_options;

/* The scratch holds a candidate for each box, then two lists of detections. */
typedef struct {
    int32_t rank; /* an integer that orders as the score does */
    uint32_t box;
} mote_candidate;

typedef struct {
    float low[2], high[2]; /* y, then x */
    mote_candidate source;
    uint32_t label;
} mote_detection;

#endif
