#include "print.h"

#include "board.h"

void print_text(const char *text) {
    const volatile char *end = text; /* volatile, or this loop becomes a call to strlen */
    while (*end)
        end++;
    board_write(text, (size_t)(end - text));
}

/* Divides bit by bit, so that the library's division counts as the model's if that needs it. */
static uint32_t take_digit(uint64_t *number) {
    uint32_t rest = 0;
    for (int bit = 0; bit < 64; bit++) {
        rest = 2 * rest + (uint32_t)(*number >> 63);
        *number = 2 * *number + (rest >= 10);
        rest -= rest >= 10 ? 10 : 0;
    }
    return rest;
}

static void print_digits(uint64_t number, int at_least) {
    char text[20], *first = text + sizeof text;
    while (number || at_least > 0) {
        *--first = (char)('0' + take_digit(&number));
        at_least--;
    }
    board_write(first, (size_t)(text + sizeof text - first));
}

void print_number(int64_t number) {
    print_text(number < 0 ? "-" : "");
    print_digits(number < 0 ? -(uint64_t)number : (uint64_t)number, 1);
}

/* Seven significant digits, as in 1234567e-6. */
static void print_float(uint32_t bits) {
    int exponent = (int)(bits >> 23 & 0xFF), power = 0;
    uint64_t digits = (bits & 0x7FFFFF) | (exponent ? 0x800000 : 0);
    print_text(bits >> 31 ? "-" : "");
    if (exponent == 0xFF || !digits) {
        print_text(!digits ? "0" : bits << 9 ? "nan" : "inf");
        return;
    }
    for (exponent = (exponent ? exponent : 1) - 150; exponent;) {
        if (exponent < 0 && !(digits >> 56))
            digits = (digits << 3) + (digits << 1), power--;
        else if (exponent < 0)
            digits >>= 1, exponent++;
        else if (digits >> 56)
            take_digit(&digits), power++;
        else
            digits <<= 1, exponent--;
    }
    uint32_t dropped = 0;
    for (; digits >= 10000000; power++)
        dropped = take_digit(&digits);
    print_digits(digits + (dropped >= 5), 1);
    print_text("e");
    print_number(power);
}

/* Prints what starts at `at`, and returns its size. Types with no case go word or byte at a time.
 */
static uint32_t print_element(const void *at, uint32_t dtype) {
    switch (dtype) {
    case MOTE_FLOAT32:
    case MOTE_COMPLEX64: print_float(*(const uint32_t *)at); return 4;
    case MOTE_INT64: print_number(*(const int64_t *)at); return 8;
    case MOTE_INT32: print_number(*(const int32_t *)at); return 4;
    case MOTE_INT16: print_number(*(const int16_t *)at); return 2;
    case MOTE_INT4:
    case MOTE_INT8: print_number(*(const int8_t *)at); return 1;
    default: print_number(*(const uint8_t *)at); return 1;
    }
}

void print_tensor(const mote_tensor *tensor) {
    print_text(tensor->name);
    print_text(":");
    for (uint32_t at = 0; at < tensor->bytes;) {
        print_text(" ");
        at += print_element((const uint8_t *)tensor->data + at, tensor->dtype);
    }
    print_text("\n");
}

void runner_fault(uint32_t address) {
    print_text("fault at address ");
    print_number(address);
    print_text("\n");
    board_exit(1);
}
