/* Text for the console, with no C library and no floating point. */
#ifndef PRINT_H
#define PRINT_H

#include "mote.h"

void print_text(const char *text);
void print_number(int64_t number);
void print_tensor(const mote_tensor *tensor);

#endif
