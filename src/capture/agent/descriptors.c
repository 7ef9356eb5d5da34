#include "capture/agent/descriptors.h"

#include <linux/futex.h>

#include "base/clock.h"
#include "capture/agent/agent.h"
#include "capture/agent/libc.h"

#define NAP_NS (50 * PI_US)
#define MAX_NAPS 10000

/* Each side counts itself in before it looks at the other, so at least one sees the other. */
static _Atomic uint32_t borrowers, replacers;
static PI_THREAD_LOCAL _Atomic uint32_t own_replacers; /* which cannot go on under our handler */

bool pi_descriptors_borrow(void)
{
	borrowers++;
	if (replacers <= own_replacers)
		return true;
	borrowers--;
	return false;
}

void pi_descriptors_give_back(void)
{
	borrowers--;
}

void pi_descriptors_after_fork(void)
{
	borrowers = 0;
	replacers = own_replacers;
}

static void begin_replacing(void)
{
	struct timespec nap = pi_timespec(NAP_NS);
	uint32_t count;

	own_replacers++;
	replacers++;
	for (int naps = 0; (count = borrowers) && !pi_agent.sandboxed && naps < MAX_NAPS; naps++)
		pi_syscall(SYS_futex, &borrowers, FUTEX_WAIT_PRIVATE, count, &nap);
}

static int end_replacing(int result)
{
	replacers--;
	own_replacers--;
	return result;
}

PI_EXPORT int dup2(int from, int to)
{
	begin_replacing();
	return end_replacing(pi_libc()->dup2(from, to));
}

PI_EXPORT int dup3(int from, int to, int flags)
{
	begin_replacing();
	return end_replacing(pi_libc()->dup3(from, to, flags));
}
