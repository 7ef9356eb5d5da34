/* jitdump.h: the file jit-PID.dump, in which a JIT compiler logs its code, and which it announces
 * by mapping it. Only the names are taken. Every byte of it is untrusted. */
#ifndef PI_UNWIND_SYMBOLS_JITDUMP_H
#define PI_UNWIND_SYMBOLS_JITDUMP_H

#include "unwind/symbols/jit_names.h"

bool pi_is_jitdump(const char *path);

/* Takes the whole records from *offset on, which is 0 at first, and moves that past them. */
void pi_jitdump_read(int fd, uint64_t *offset, struct pi_jit_names *names);

#endif
