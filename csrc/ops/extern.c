/* Calls to code outside the instruction set, which is found by name. */
#include "../vm/core.h"

static const mote_extern *find_in(const mote_extern *const *table, const char *name) {
    for (; table && *table; table++) {
        const char *a = (*table)->name, *b = name;
        while (*a && *a == *b)
            a++, b++;
        if (*a == *b)
            return *table;
    }
    return NULL;
}

static const mote_extern *find(const mote_ops *ops, const char *name) {
    const mote_extern *found = find_in(ops->externs, name);
    return found ? found : find_in(ops->built_in, name);
}

const char *mote_missing_extern(const void *image, const mote_ops *ops) {
    const mote_header *header = image;
    for (uint32_t at = sizeof *header; at < header->code_end;) {
        const mote_head *head = mote_constant(header, at);
        if (head->opcode == MOTE_OP_EXTERN || head->opcode == MOTE_OP_EXTERN_INIT) {
            const char *name = mote_constant(header, ((const mote_external *)head)->name);
            if (!find(ops, name))
                return name;
        }
        at += head->bytes;
    }
    return NULL;
}

mote_status mote_op_extern(mote_vm *vm, const void *record) {
    const mote_external *external = record;
    const mote_extern *callee = find(vm->ops, mote_at(vm, external->name));
    if (!callee)
        return MOTE_MISSING_EXTERN;
    const mote_call call = {
        .context = callee->context,
        .options = mote_at(vm, external->options),
        .state = mote_at(vm, external->state),
        .scratch = mote_at(vm, external->scratch),
        .option_bytes = external->option_bytes,
        .state_bytes = external->state_bytes,
        .scratch_bytes = external->scratch_bytes,
        .input_count = external->input_count,
        .output_count = external->output_count,
        .vm = vm,
        .record = record,
    };
    mote_status (*function)(const mote_call *) =
        external->head.opcode == MOTE_OP_EXTERN ? callee->invoke : callee->init;
    const mote_status status = function ? function(&call) : MOTE_OK;
    if (status == MOTE_OUT_OF_RANGE || status == MOTE_BAD_SHAPE)
        return status;
    return status == MOTE_OK ? MOTE_RUNNING : MOTE_EXTERN_FAILED;
}

static bool operand_fits(const mote_header *image, const mote_operand *operand, bool is_output) {
    const uint32_t size = mote_dtype_bytes(operand->dtype);
    if (operand->rank > MOTE_MAX_RANK ||
        (size ? size != operand->element_bytes : operand->dtype != MOTE_STRING))
        return false;
    for (uint32_t axis = 0; axis < operand->rank; axis++)
        if (operand->run_time_axes >> axis & 1 && !mote_readable(image, operand->shape[axis], 4, 4))
            return false;
    return (is_output ? mote_writable : mote_readable)(image, operand->data, operand->room,
                                                       size ? size : 1);
}

static bool block_fits(const mote_header *image, mote_ref block, uint32_t bytes) {
    return (bytes ? mote_writable : mote_readable)(image, block, bytes, MOTE_ALIGNMENT);
}

bool mote_check_extern(const mote_header *image, const void *record) {
    const mote_external *external = record;
    if (external->head.bytes < sizeof *external)
        return false;
    const uint32_t count = (uint32_t)external->input_count + external->output_count;
    if (external->head.bytes != sizeof *external + count * sizeof(mote_operand))
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (!operand_fits(image, &external->operands[i], i >= external->input_count))
            return false;
    return mote_is_name(image, external->name) &&
           mote_is_constant(image, external->options, external->option_bytes, MOTE_ALIGNMENT) &&
           block_fits(image, external->state, external->state_bytes) &&
           block_fits(image, external->scratch, external->scratch_bytes);
}
