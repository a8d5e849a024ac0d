/* Operators that carry samples from one run to the next. */
#include "operands.h"

typedef struct {
    mote_stream_options shape;
    uint8_t *x, *y;
    uint8_t *kept;       /* the state: shape.kept samples for each row */
    uint32_t *countdown; /* before them: the steps up to the next frame, or 0 before any step */
} stream;

/* Takes `step` samples and gives `size` at each step, or the other way round if it `joins`. */
static bool open_stream(stream *s, const mote_call *call, uint32_t dtype, bool joins) {
    const mote_stream_options *o = MOTE_OPTIONS(call, mote_stream_options);
    const mote_span x = mote_input_span(call, 0, dtype), y = mote_output_span(call, 0, dtype);
    if (!o || (uint64_t)o->rows * o->steps > x.count || call->state_bytes < sizeof *s->countdown)
        return false;
    *s = (stream){*o, x.data, y.data, (uint8_t *)call->state + sizeof *s->countdown, call->state};
    const uint32_t room = (call->state_bytes - sizeof *s->countdown) / mote_dtype_bytes(dtype);
    return mote_has_rows(joins ? y : x, o->rows * o->steps, o->step) &&
           mote_has_rows(joins ? x : y, o->rows * o->steps, o->size) &&
           (uint64_t)o->rows * o->kept <= room && o->size <= (uint64_t)o->kept + o->step;
}

static uint32_t smaller(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

/* Forgets the oldest `step` bytes, and appends the new. No copy overlaps itself. */
static void remember(uint8_t *old, uint32_t kept, const uint8_t *x, uint32_t step) {
    const uint32_t fresh = smaller(step, kept), staying = kept - fresh;
    for (uint32_t at = 0; at < staying; at += step)
        mote_copy_bytes(old + at, old + at + step, smaller(step, staying - at));
    mote_copy_bytes(old + staying, x + step - fresh, fresh);
}

/* Gives zeros where no frame is due. The result is whether all were. */
static bool cut_frames(stream *s) {
    const uint32_t step = 2 * s->shape.step, size = 2 * s->shape.size, kept = 2 * s->shape.kept;
    const uint32_t start = *s->countdown ? *s->countdown : s->shape.first,
                   old = smaller(size, kept);
    bool all_due = true;
    for (uint32_t row = 0; row < s->shape.rows; row++, s->kept += kept) {
        uint32_t countdown = start;
        for (uint32_t i = 0; i < s->shape.steps; i++, s->x += step, s->y += size) {
            if (--countdown == 0) {
                mote_copy_bytes(s->y, s->kept, old);
                mote_copy_bytes(s->y + old, s->x, size - old);
                countdown = s->shape.period;
            } else {
                __builtin_memset(s->y, 0, size);
                all_due = false;
            }
            remember(s->kept, kept, s->x, step);
        }
        *s->countdown = countdown;
    }
    return all_due;
}

static mote_status delay(const mote_call *call) {
    stream s;
    if (!open_stream(&s, call, MOTE_INT16, false))
        return MOTE_EXTERN_FAILED;
    cut_frames(&s);
    return MOTE_OK;
}

/* With `repeats_first`, the time before the first step is filled with copies of it. */
static mote_status frame(const mote_call *call, bool repeats_first) {
    const mote_span valid = mote_output_span(call, 1, MOTE_BOOL);
    stream s;
    if (!open_stream(&s, call, MOTE_INT16, false) || valid.count != 1)
        return MOTE_EXTERN_FAILED;
    if (repeats_first && !*s.countdown)
        mote_copy_rows(s.kept, (int32_t)(2 * s.shape.step), s.x, 0, s.shape.kept / s.shape.step,
                       2 * s.shape.step);
    *(uint8_t *)valid.data = cut_frames(&s);
    return MOTE_OK;
}

static mote_status framer(const mote_call *call) {
    return frame(call, false);
}

static mote_status stacker(const mote_call *call) {
    return frame(call, true);
}

/* Adds each frame to what is kept of the sum. Its first step is then final, and the rest is kept.
 */
#define OVERLAP_ADD(name, sample, dtype, finish)                                      \
    static mote_status name(const mote_call *call) {                                  \
        stream s;                                                                     \
        if (!open_stream(&s, call, dtype, true) ||                                    \
            s.shape.size != (uint64_t)s.shape.kept + s.shape.step)                    \
            return MOTE_EXTERN_FAILED;                                                \
        const uint32_t step = s.shape.step, size = s.shape.size, kept = s.shape.kept; \
        sample *x = (sample *)s.x, *y = (sample *)s.y, *sums = (sample *)s.kept;      \
        for (uint32_t row = 0; row < s.shape.rows; row++, sums += kept)               \
            for (uint32_t n = 0; n < s.shape.steps; n++, x += size, y += step)        \
                for (uint32_t i = 0; i < size; i++) {                                 \
                    const sample sum = i < kept ? finish(sums[i] + x[i]) : x[i];      \
                    *(i < step ? y + i : sums + (i - step)) = sum;                    \
                }                                                                     \
        return MOTE_OK;                                                               \
    }

OVERLAP_ADD(overlap_add_int16, int16_t, MOTE_INT16, mote_saturate_16)
OVERLAP_ADD(overlap_add_float32, float, MOTE_FLOAT32, (float))

const mote_extern mote_signal_delay = {"SignalDelay", NULL, delay, NULL};
const mote_extern mote_signal_framer = {"SignalFramer", NULL, framer, NULL};
const mote_extern mote_signal_stacker = {"SignalStacker", NULL, stacker, NULL};
const mote_extern mote_signal_overlap_add_int16 = {"SignalOverlapAdd/int16", NULL,
                                                   overlap_add_int16, NULL};
const mote_extern mote_signal_overlap_add_float32 = {"SignalOverlapAdd/float32", NULL,
                                                     overlap_add_float32, NULL};
