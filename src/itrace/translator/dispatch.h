/* dispatch.h: decides where a thread goes that has left its translated code. */
#ifndef PI_TRANSLATOR_DISPATCH_H
#define PI_TRANSLATOR_DISPATCH_H

#include "itrace/translator/thread.h"

/* Runs on its own stack, with the program's state in `thread`. Sets `next`, or does not return. */
void pi_dispatch(struct pi_thread *thread);

#endif
