/* A firmware that can start and print, and has no VM. Code sizes are measured against it. */
#include "board.h"
#include "print.h"

int main(void) {
    static mote_tensor nothing = {.name = "empty"};
    print_tensor(&nothing);
    return 0;
}
