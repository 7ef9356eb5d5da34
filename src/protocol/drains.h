/* drains.h: how a thread of the program waits until the recorder has read all that it wrote. It
 * draws a ticket and wakes the recorder, which notes the latest ticket before a round and publishes
 * it afterwards. agent/drain_wait.h has the thread's side. */
#ifndef PI_PROTOCOL_DRAINS_H
#define PI_PROTOCOL_DRAINS_H

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

struct pi_drains {
	_Atomic uint32_t wanted; /* the latest ticket */
	_Atomic uint32_t done;	 /* a futex: the latest ticket that was served */
};

/* Ends the waits up to a ticket that the recorder read before its round. */
static inline void pi_drains_serve(struct pi_drains *drains, uint32_t ticket)
{
	if (atomic_exchange(&drains->done, ticket) != ticket)
		syscall(SYS_futex, &drains->done, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

#endif
