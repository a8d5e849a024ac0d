/* Uses a checked image as an application would, with inputs that are as hostile as the image. */
#include "fuzz.h"

enum { MOST_INSTRUCTIONS = 200, MOST_ENTRIES = 3 };

uint32_t started[MOTE_OPCODES];

bool is_runnable(const mote_header *image, size_t size) {
    uint32_t instruction;
    return mote_check(image, size, &mote_all_ops, &instruction) == MOTE_OK &&
           mote_state_bytes(image) <= REGION_BYTES && mote_scratch_bytes(image) <= REGION_BYTES;
}

static void fill(void *to, size_t bytes, uint32_t *seed) {
    static const uint8_t extremes[] = {0x00, 0x7F, 0x80, 0xFF};
    uint32_t noise = draw(seed);
    const uint32_t style = noise % 6;
    for (uint8_t *at = to; bytes; bytes--, at++) {
        const uint32_t byte = (noise = noise * 69069 + 1) >> 24;
        *at = style == 0   ? (uint8_t)byte
              : style == 1 ? extremes[byte % 4]
              : style == 2 ? (uintptr_t)at % 8 == 0 && byte % 2 /* so that indices fit */
              : style == 3 ? 0x80
                           : 0;
    }
}

static void read_name(const volatile char *name) {
    while (*name++) {
    }
}

static void read_ends(const mote_tensor *tensor) {
    const volatile uint8_t *bytes = tensor->data;
    read_name(tensor->name);
    if (tensor->bytes)
        (void)bytes[0], (void)bytes[tensor->bytes - 1];
}

static void count(const mote_vm *vm, void *executed) {
    const mote_head *head = mote_constant(mote_header_of(vm), vm->current);
    started[head->opcode]++;
    if (head->opcode == MOTE_OP_DYNAMIC)
        started[((const mote_head *)((const mote_compute *)head)->record)->opcode]++;
    if (++*(uint32_t *)executed > MOST_INSTRUCTIONS)
        __builtin_trap();
}

static void give_inputs(mote_vm *vm, uint32_t *seed) {
    mote_tensor tensor;
    for (uint32_t i = 0; mote_input(vm, i, &tensor) == MOTE_OK; i++) {
        const uint32_t axis = draw(seed) % (tensor.rank + 1);
        mote_resize(vm, i, axis, axis < tensor.rank ? tensor.shape[axis] - draw(seed) % 3 : 0);
        if (mote_input(vm, i, &tensor) == MOTE_OK) {
            read_ends(&tensor);
            fill(tensor.data, tensor.bytes, seed);
        }
    }
}

static void run_entry(mote_vm *vm, uint32_t *seed) {
    uint32_t executed = 0;
    mote_tensor tensor;
    give_inputs(vm, seed);
    mote_set_hook(vm, count, &executed);
    mote_status status = mote_run_for(vm, draw(seed) % 4);
    if (status == MOTE_RUNNING)
        status = mote_run(vm);
    mote_set_hook(vm, NULL, NULL);
    read_name(mote_status_text(status));
    mote_instruction(vm);
    for (uint32_t i = 0; mote_output(vm, i, &tensor) == MOTE_OK; i++)
        read_ends(&tensor);
}

static void count_start(const mote_vm *vm, void *context) {
    (void)context;
    started[((const mote_head *)mote_constant(mote_header_of(vm), vm->current))->opcode]++;
}

void exercise(const mote_header *image, void *state, void *scratch) {
    const size_t state_bytes = mote_state_bytes(image), scratch_bytes = mote_scratch_bytes(image);
    uint32_t seed = image->checksum;
    mote_vm vm;
    fill(state, state_bytes, &seed);
    fill(scratch, scratch_bytes, &seed);
    if (mote_init(&vm, image, &mote_all_ops, state, state_bytes, scratch, scratch_bytes) != MOTE_OK)
        return;
    if (draw(&seed) % 8 == 0)
        fill(state, state_bytes, &seed); /* as an earlier run might have left it */
    mote_set_limit(&vm, MOST_INSTRUCTIONS);
    for (uint32_t entry = 0; entry < MOST_ENTRIES && mote_select(&vm, entry) == MOTE_OK; entry++) {
        read_name(mote_entry_name(&vm, entry));
        run_entry(&vm, &seed);
    }
    mote_set_hook(&vm, count_start, NULL);
    mote_reset(&vm);
}
