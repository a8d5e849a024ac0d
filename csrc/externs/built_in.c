/* The Externs that come with the core. A firmware for one model lists only those that it calls. */
#include "../vm/core.h"

#define EACH_BUILT_IN(DO)             \
    DO(mote_detection_post_process)   \
    DO(mote_signal_rfft_float32)      \
    DO(mote_signal_irfft_float32)     \
    DO(mote_signal_rfft_int16)        \
    DO(mote_signal_irfft_int16)       \
    DO(mote_signal_rfft_int32)        \
    DO(mote_signal_irfft_int32)       \
    DO(mote_signal_filter_bank)       \
    DO(mote_signal_square_root)       \
    DO(mote_signal_subtract_noise)    \
    DO(mote_signal_pcan)              \
    DO(mote_signal_log)               \
    DO(mote_signal_window)            \
    DO(mote_signal_auto_scale)        \
    DO(mote_signal_energy)            \
    DO(mote_signal_delay)             \
    DO(mote_signal_framer)            \
    DO(mote_signal_stacker)           \
    DO(mote_signal_overlap_add_int16) \
    DO(mote_signal_overlap_add_float32)

#define DECLARE(symbol) extern const mote_extern symbol;
#define LIST(symbol) &symbol,

EACH_BUILT_IN(DECLARE)

const mote_extern *const mote_built_in_externs[] = {EACH_BUILT_IN(LIST) NULL};
