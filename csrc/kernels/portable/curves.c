#include "../lines.h"

#define CURVE(name, function)                                                                    \
    mote_status name(const mote_line *line) {                                                    \
        const mote_curve *curve = line->parameters;                                              \
        const int32_t factor = (int16_t)curve->scale.multiplier, bits = curve->scale.shift & 31; \
        const int32_t half = (int32_t)(1u << bits >> 1);                                         \
        MOTE_UNARY_LINE(int16_t, int16_t, ,                                                      \
                        function(curve->sigmoid, mote_wrapping_add(a *factor, half) >> bits))    \
    }

CURVE(mote_sigmoid_s16_line, mote_sigmoid_q15)
CURVE(mote_tanh_s16_line, mote_tanh_q15)
