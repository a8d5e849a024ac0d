/* The server under an emulator, which has put an image in the MODEL region. It starts by replying
 * with what the check thinks of that image. */
#include "board.h"
#include "generated.h"
#include "port.h"
#include "server.h"
#include "stream.h"

bool stream_read(void *to, size_t bytes) {
    board_read(to, bytes);
    return true;
}

void stream_write(const void *from, size_t bytes) {
    board_write(from, bytes);
}

bool stream_attend(void) {
    return true;
}

uint32_t port_cycles(void) {
    return 0;
}

void runner_fault(uint32_t address) {
    server_reply(FAULT, address, 0);
    board_exit(1);
}

int main(void) {
    const size_t free = (uintptr_t)board_stack_top - (uintptr_t)board_bss_end - SERVER_STACK_BYTES;
    uint32_t instruction = 0;
    mote_status status =
        mote_check(board_model, (size_t)(board_model_end - board_model), server_ops, &instruction);
    if (status == MOTE_OK)
        status = server_fits(board_model, free) ? server_start(board_model, board_bss_end)
                                                : MOTE_BAD_ARENA;
    server_reply(status, instruction, 0);
    for (server_request request; status == MOTE_OK;) {
        board_read(&request, sizeof request);
        if (request.kind == RESET)
            server_reply(server_reset(), 0, 0);
        else if (!server_run(&request, UINT32_MAX))
            break;
    }
    return 1;
}
