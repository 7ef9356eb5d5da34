/* The AI calls of perfutil.h. */
#include <perfutil.h>

#include "agent/perfutil/session_lock.h"
#include "sys/cpu_times.h"
#include "sys/session_locks.h"

static pid_t owner;
static struct pi_cpu_times times;

static int init(struct pi_err *err)
{
	if (owner == getpid())
		return pi_fail(err, EBUSY, "AI is on already");
	pi_cpu_times_clear(&times);

	int rc = pi_cpu_times_update(&times, err);
	if (rc == 0) {
		owner = getpid();
		pi_session_lock_take(PI_LOCK_AI, 0);
	}
	return rc;
}

static int get(int processor, AiCounters *counters, struct pi_err *err)
{
	int rc = pi_check_initialized(owner, "AI", err) ?: pi_cpu_times_update(&times, err);

	if (rc < 0)
		return rc;
	if (!counters)
		return pi_fail(err, EINVAL, "there is no place for the counters");
	if (processor < ALL_PROCESSORS ||
	    processor >= PI_MAX((long)times.cpus.count, sysconf(_SC_NPROCESSORS_CONF)))
		return pi_fail(err, EINVAL, "there is no processor %d", processor);
	*counters = (AiCounters){ 0 };
	for (size_t i = 0; i < times.cpus.count; i++) {
		const struct pi_cpu_time *cpu = &times.cpus.items[i];
		if (processor != ALL_PROCESSORS && i != (size_t)processor)
			continue;
		counters->elapsed_ns += cpu->elapsed_ns;
		counters->idle_ns += cpu->ns[PI_CPU_IDLE];
		counters->busy_ns += cpu->ns[PI_CPU_BUSY];
		counters->interrupt_ns += cpu->ns[PI_CPU_INTERRUPT];
		counters->steal_ns += cpu->ns[PI_CPU_STEAL];
	}
	return 0;
}

static int terminate(struct pi_err *err)
{
	int rc = pi_check_initialized(owner, "AI", err);

	if (rc == 0) {
		owner = 0;
		pi_session_lock_release(PI_LOCK_AI, 0);
		pi_cpu_times_clear(&times);
	}
	return rc;
}

int AiInit(void)
{
	return PI_PERFUTIL_LOCKED_CALL(init);
}

int AiGetCounters(int processor, AiCounters *counters)
{
	return PI_PERFUTIL_LOCKED_CALL(get, processor, counters);
}

int AiTerminate(void)
{
	return PI_PERFUTIL_LOCKED_CALL(terminate);
}
