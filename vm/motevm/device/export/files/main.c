/* Tests each model, then runs it on zeros. From the library's folder:
 *
 *     cc -O2 -o example $(find . -name '*.c') -lm && ./example
 *
 * This main is weak, so a project that compiles every file here keeps its own.
 */
@includes

/* A bare board may have no console. Define this where printf works. */
#if defined(MOTE_EXAMPLE_PRINTS) || defined(__unix__) || defined(__APPLE__) || defined(_WIN32)
#include <stdio.h>
#define SAY(...) printf(__VA_ARGS__)
#else
#define SAY(...) (void)0
#endif

#ifndef ARDUINO /* whose main is in an archive, where the linker would never look for it */

@functions

__attribute__((weak)) int main(void) {
    int failures = 0;
@calls
    return failures;
}

#endif
