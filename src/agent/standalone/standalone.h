/* standalone.h: a recorder inside the program, for a collector that `pinspect record` did not set
 * up. */
#ifndef PI_AGENT_STANDALONE_STANDALONE_H
#define PI_AGENT_STANDALONE_STANDALONE_H

#include "protocol/journal.h"

/* Returns NULL when memory is out. */
struct pi_journal *pi_itt_standalone_new(void);

/* Starts the recorder's thread without waiting for it, since the caller may hold the loader's
 * lock. */
bool pi_itt_standalone_start(struct pi_journal *journal);

/* Asks for a round. Async-signal-safe. */
void pi_itt_standalone_wake(void);

/* Completes the file. */
void pi_itt_standalone_finish(int exit_status);

/* Resets the state in the child of a fork, which has no recorder thread. */
void pi_itt_standalone_forget(void);

#endif
