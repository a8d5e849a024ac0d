/* Runs the image in the board's MODEL region for a host, which speaks in little-endian words:
 *
 *   at start                                        <- reply
 *   RESET 0 0 0                                     <- reply
 *   RUN entry limit traces, then each input         <- TRACE replies, a reply, then each output
 *
 * A reply is a mote_status or one of the codes below, and an instruction or address. A tensor is
 * MOTE_MAX_RANK extents, then its bytes. The arena has its exact size, with guards around each
 * part.
 */
#include "board.h"
#include "generated.h"

enum { RESET = 1, RUN = 2 };
enum { FAULT = 100, OVERRUN, TRACE };
enum { GUARD = 0x6D6F7465, GUARD_WORDS = 8, STACK_BYTES = 2048 };

static mote_vm vm;
static uint32_t *guards[3];

static void reply(uint32_t code, uint32_t detail) {
    const uint32_t words[] = {code, detail};
    board_write(words, sizeof words);
}

void runner_fault(uint32_t address) {
    reply(FAULT, address);
    board_exit(1);
}

static void trace(const mote_vm *running, void *context) {
    (void)context;
    reply(TRACE, mote_instruction(running));
}

static int guards_hold(void) {
    for (int i = 0; i < 3 * GUARD_WORDS; i++)
        if (guards[i / GUARD_WORDS][i % GUARD_WORDS] != GUARD)
            return 0;
    return 1;
}

static mote_status start(uint32_t *instruction) {
    mote_status status =
        mote_check(board_model, (size_t)(board_model_end - board_model), server_ops, instruction);
    if (status != MOTE_OK)
        return status;
    const size_t state = mote_state_bytes(board_model), scratch = mote_scratch_bytes(board_model);
    const size_t free = (uintptr_t)board_stack_top - (uintptr_t)board_bss_end;
    if (state + scratch + 3 * sizeof(uint32_t[GUARD_WORDS]) + STACK_BYTES > free)
        return MOTE_BAD_ARENA;
    guards[0] = board_bss_end;
    guards[1] = guards[0] + GUARD_WORDS + state / 4;
    guards[2] = guards[1] + GUARD_WORDS + scratch / 4;
    /* The arena gets the same pattern, so that nothing can come to rely on zeros. */
    for (uint32_t *word = guards[0]; word < guards[2] + GUARD_WORDS; word++)
        *word = GUARD;
    return mote_init(&vm, board_model, server_ops, guards[0] + GUARD_WORDS, state,
                     guards[1] + GUARD_WORDS, scratch);
}

static void run(uint32_t entry, uint32_t limit, uint32_t traces) {
    mote_tensor tensor;
    mote_select(&vm, entry);
    mote_set_limit(&vm, limit);
    for (uint32_t i = 0; mote_input(&vm, i, &tensor) == MOTE_OK; i++) {
        board_read(tensor.shape, sizeof tensor.shape);
        for (uint32_t axis = 0; axis < tensor.rank; axis++)
            mote_resize(&vm, i, axis, tensor.shape[axis]);
        mote_input(&vm, i, &tensor);
        board_read(tensor.data, tensor.bytes);
    }
    mote_set_hook(&vm, traces ? trace : NULL, NULL);
    mote_status status = mote_run(&vm);
    mote_set_hook(&vm, NULL, NULL);
    reply(guards_hold() ? (uint32_t)status : OVERRUN, mote_instruction(&vm));
    for (uint32_t i = 0; status == MOTE_OK && mote_output(&vm, i, &tensor) == MOTE_OK; i++) {
        board_write(tensor.shape, sizeof tensor.shape);
        board_write(tensor.data, tensor.bytes);
    }
}

int main(void) {
    uint32_t request[4] = {0};
    mote_status status = start(&request[0]);
    reply(status, request[0]);
    while (status == MOTE_OK) {
        board_read(request, sizeof request);
        if (request[0] == RUN)
            run(request[1], request[2], request[3]);
        else
            reply(mote_reset(&vm), 0);
    }
    return 1;
}
