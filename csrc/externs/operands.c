#include "operands.h"

static mote_span span_of(mote_status found, const mote_tensor *tensor, uint32_t dtype) {
    if (found != MOTE_OK || tensor->dtype != dtype)
        return (mote_span){NULL, 0};
    return (mote_span){tensor->data, tensor->bytes / mote_dtype_bytes(dtype)};
}

mote_span mote_input_span(const mote_call *call, uint32_t index, uint32_t dtype) {
    mote_tensor tensor;
    return span_of(mote_call_input(call, index, &tensor), &tensor, dtype);
}

mote_span mote_output_span(const mote_call *call, uint32_t index, uint32_t dtype) {
    mote_tensor tensor;
    return span_of(mote_call_output(call, index, &tensor), &tensor, dtype);
}
