/* cancellation.h: keeps our open() or close() from ending a thread of the program. */
#ifndef PI_BASE_CANCELLATION_H
#define PI_BASE_CANCELLATION_H

#include <pthread.h>

/* In glibc and musl this changes one word of the thread's, and so is async-signal-safe. */
static inline int pi_swap_cancel_state(int state)
{
	pthread_setcancelstate(state, &state);
	return state;
}

static inline void pi_restore_cancel_state(const int *state)
{
	pi_swap_cancel_state(*state);
}

/* Holds to the end of the block. Put it before the variables whose cleanup it should cover. */
#define PI_NO_CANCELLATION                                                           \
	__attribute__((cleanup(pi_restore_cancel_state), unused)) int cancel_state = \
		pi_swap_cancel_state(PTHREAD_CANCEL_DISABLE)

#endif
