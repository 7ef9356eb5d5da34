/* demangle.h: C++ and Rust symbols as their source spells them. Takes over SIGVTALRM, so it is only
 * for a process of our own. */
#ifndef PI_UNWIND_SYMBOLS_DEMANGLE_H
#define PI_UNWIND_SYMBOLS_DEMANGLE_H

#include <stdbool.h>
#include <stddef.h>

/* Leaves out parameters and Rust's hash. False if the symbol is not mangled or does not fit. */
bool pi_demangle(const char *symbol, char *out, size_t size);

/* The same with the parameters of C++. */
bool pi_demangle_signature(const char *symbol, char *out, size_t size);

#endif
