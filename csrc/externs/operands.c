#include "operands.h"

/* Built-in operators take no run-time shapes, so the room that the check proved is the tensor. */
static mote_span span_of(const mote_call *call, uint32_t index, uint32_t dtype) {
    const mote_operand *operand = &((const mote_external *)call->record)->operands[index];
    if (operand->dtype != dtype)
        return (mote_span){NULL, 0};
    return (mote_span){mote_at(call->vm, operand->data), operand->room / operand->element_bytes};
}

mote_span mote_input_span(const mote_call *call, uint32_t index, uint32_t dtype) {
    return index < call->input_count ? span_of(call, index, dtype) : (mote_span){NULL, 0};
}

mote_span mote_output_span(const mote_call *call, uint32_t index, uint32_t dtype) {
    return index < call->output_count ? span_of(call, call->input_count + index, dtype)
                                      : (mote_span){NULL, 0};
}
