/* What an Extern may ask about its call. This file needs no other of the core's. */
#include "core.h"

static mote_status describe(const mote_call *call, uint32_t index, mote_tensor *tensor) {
    const mote_operand *operand = &((const mote_external *)call->record)->operands[index];
    const uint32_t too_large = MOTE_OFFSET_MASK + 1u;
    *tensor = (mote_tensor){
        .data = mote_at(call->vm, operand->data),
        .name = "",
        .bytes = operand->element_bytes,
        .dtype = operand->dtype,
        .rank = operand->rank,
        .scale = operand->scale,
        .zero_point = operand->zero_point,
    };
    for (uint32_t axis = 0; axis < operand->rank; axis++) {
        uint32_t size = operand->shape[axis];
        if (operand->run_time_axes >> axis & 1)
            size = *(const uint32_t *)mote_at(call->vm, size);
        if (size >= too_large)
            return MOTE_BAD_SHAPE;
        const uint64_t bytes = (uint64_t)tensor->bytes * size;
        tensor->bytes = bytes < too_large ? (uint32_t)bytes : too_large;
        tensor->shape[axis] = size;
    }
    return tensor->bytes <= operand->room ? MOTE_OK : MOTE_BAD_SHAPE;
}

mote_status mote_call_input(const mote_call *call, uint32_t index, mote_tensor *tensor) {
    return index < call->input_count ? describe(call, index, tensor) : MOTE_BAD_ARGUMENT;
}

mote_status mote_call_output(const mote_call *call, uint32_t index, mote_tensor *tensor) {
    return index < call->output_count ? describe(call, call->input_count + index, tensor)
                                      : MOTE_BAD_ARGUMENT;
}

mote_status mote_call_subset(const mote_call *call, mote_subset *subset) {
    const mote_subset_head *head = call->options;
    if (call->option_bytes < sizeof *head)
        return MOTE_BAD_ARGUMENT;
    const uint64_t listed = (uint64_t)head->node_count + head->input_count + head->output_count;
    const uint64_t blob = sizeof *head + 4 * (listed + listed % 2);
    if (blob + head->blob_bytes != call->option_bytes)
        return MOTE_BAD_ARGUMENT;
    *subset = (mote_subset){
        .nodes = head->numbers,
        .inputs = head->numbers + head->node_count,
        .outputs = head->numbers + head->node_count + head->input_count,
        .blob = (const uint8_t *)head + (size_t)blob,
        .node_count = head->node_count,
        .input_count = head->input_count,
        .output_count = head->output_count,
        .blob_bytes = head->blob_bytes,
    };
    return MOTE_OK;
}
