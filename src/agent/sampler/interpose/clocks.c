/* Notes which threads read the time, since only those can keep step with the kernel's ticks. Some
 * programs do little else, so each wrapper is a store and a jump. */
#include <sys/time.h>

#include "agent/sampler/libc.h"
#include "agent/sampler/off_tick.h"

static __typeof__(clock_gettime) find_clock_gettime,
	*_Atomic next_clock_gettime = find_clock_gettime;
static __typeof__(gettimeofday) find_gettimeofday, *_Atomic next_gettimeofday = find_gettimeofday;

static int find_clock_gettime(clockid_t clock, struct timespec *time)
{
	if (!pi_libc_is_found())
		return (int)pi_libc_result(pi_syscall(SYS_clock_gettime, clock, time));
	next_clock_gettime = pi_libc()->clock_gettime;
	return next_clock_gettime(clock, time);
}

static int find_gettimeofday(struct timeval *restrict time, void *restrict zone)
{
	if (!pi_libc_is_found())
		return (int)pi_libc_result(pi_syscall(SYS_gettimeofday, time, zone));
	next_gettimeofday = pi_libc()->gettimeofday;
	return next_gettimeofday(time, zone);
}

PI_EXPORT int clock_gettime(clockid_t clock, struct timespec *time)
{
	if (clock >= 0 && clock != CLOCK_THREAD_CPUTIME_ID && clock != CLOCK_PROCESS_CPUTIME_ID)
		pi_thread_read_clock = true;
	return next_clock_gettime(clock, time);
}

PI_EXPORT int gettimeofday(struct timeval *restrict time, void *restrict zone)
{
	pi_thread_read_clock = true;
	return next_gettimeofday(time, zone);
}
