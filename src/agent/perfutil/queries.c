#include "agent/perfutil/queries.h"
#include "agent/perfutil/itrace.h"

#include <perfutil.h>

#include "agent/perfutil/probes.h"
#include "agent/perfutil/ptt.h"
#include "agent/perfutil/result.h"
#include "measure/rmss/cgroup.h"
#include "sys/identity.h"
#include "sys/machine.h"
#include "sys/session_locks.h"

/* Against a loop, which reused pids could make of the chain of parents. */
#define MOST_ANCESTORS 4096

static int answer(bool yes, struct pi_err *why, const char *if_so, const char *if_not)
{
	pi_err_set(why, "%s", yes ? if_so : if_not);
	return yes ? 0 : -ENOTSUP;
}

static int ask_mark(enum pi_session_lock mark, const char *users, struct pi_err *why)
{
	bool yes = pi_session_lock_is_held_for_anybody(mark);

	pi_err_set(why, "%s %s is running", yes ? "a" : "no", users);
	return yes ? 0 : -ENOTSUP;
}

static int tprof_active(struct pi_err *why)
{
	return ask_mark(PI_LOCK_TPROF, "recording of CPU time or of an event", why);
}

static int ai_active(struct pi_err *why)
{
	return ask_mark(PI_LOCK_AI, "`pinspect ai` or caller of AiInit", why);
}

static int ptt_active(struct pi_err *why)
{
	return ask_mark(PI_LOCK_PTT, "`pinspect ptt` or caller of PttInit", why);
}

static int stacks_active(struct pi_err *why)
{
	return ask_mark(PI_LOCK_STACKS, "recording of stacks", why);
}

static int interrupts_hooked(struct pi_err *why)
{
	return ask_mark(PI_LOCK_INTERRUPTS, "recording of interrupts", why);
}

static int dispatcher_hooked(struct pi_err *why)
{
	return ask_mark(PI_LOCK_DISPATCHER, "recording of context switches", why);
}

static int ask_process(enum pi_session_lock mark, UINT32 pid)
{
	pid_t parent;
	uint64_t identity = pid <= INT32_MAX ? pi_identity_of((pid_t)pid, &parent) : 0;

	if (!identity || !pi_session_lock_is_held_for_anybody(mark))
		return false;
	if (pi_session_lock_is_held(mark, identity) ||
	    pi_session_lock_is_held(mark, PI_LOCK_DESCENDANTS))
		return true;
	for (int i = 0; i < MOST_ANCESTORS && (identity = pi_identity_of(parent, &parent)); i++)
		if (pi_session_lock_is_held(mark, identity | PI_LOCK_DESCENDANTS))
			return true;
	return false;
}

static int ptt_active_here(struct pi_err *why)
{
	/* Without /proc a process has no identity, but it still knows what it does itself. */
	return answer(pi_ptt_is_on() || ask_process(PI_LOCK_PTT, (UINT32)getpid()), why,
		      "this process is measured", "this process is not measured");
}

static int rmss_supported(struct pi_err *why)
{
	pi_err_set(why, "a memory cgroup can be made");
	return pi_cgroup_probe(why);
}

static int virtual_machine(struct pi_err *why)
{
	const char *sign = pi_virtual_machine_sign();

	return answer(sign != NULL, why, sign, "nothing shows a hypervisor");
}

/* Each with the function that answers it, and whether a no is kept for PerfUtilLastError(). */
#define QUERIES(X)                                                         \
	X(IsTprofSupported, pi_probe_time_sampling, true)                  \
	X(IsEventTprofSupported, pi_probe_event_sampling, true)            \
	X(IsTprofActive, tprof_active, false)                              \
	X(IsItraceSupported, pi_itrace_check_support, true)                \
	X(IsRmssSupported, rmss_supported, true)                           \
	X(IsAiSupported, pi_probe_cpu_times, true)                         \
	X(IsAiActive, ai_active, false)                                    \
	X(IsCpiSupported, pi_probe_cpi, true)                              \
	X(IsPttSupported, pi_probe_thread_time, true)                      \
	X(IsPttActive, ptt_active, false)                                  \
	X(IsPttActiveForCurrentProcess, ptt_active_here, false)            \
	X(IsCallstackSamplingSupported, pi_probe_java_by_time, true)       \
	X(IsEventCallstackSamplingSupported, pi_probe_java_by_event, true) \
	X(IsCallstackSamplingActive, stacks_active, false)                 \
	X(IsPerfCtrAccessSupported, pi_probe_counters, true)               \
	X(IsPerfCtrEventAccessSupported, pi_probe_named_counters, true)    \
	X(AreInterruptHooksSupported, pi_probe_interrupts, true)           \
	X(AreInterruptsHooked, interrupts_hooked, false)                   \
	X(IsDispatchHookSupported, pi_probe_dispatches, true)              \
	X(IsDispatcherHooked, dispatcher_hooked, false)                    \
	X(IsVirtualMachine, virtual_machine, false)

#define ENTRY(name, ask, explains) { #name, ask },
#define DEFINITION(name, ask, explains)                                       \
	int name(void)                                                        \
	{                                                                     \
		return (explains) ? PI_PERFUTIL_CALL(ask) == PERFUTIL_SUCCESS \
				  : PI_PERFUTIL_ASK(ask) == 0;                \
	}

const struct pi_perfutil_query pi_perfutil_queries[] = { QUERIES(ENTRY){ 0 } };

QUERIES(DEFINITION)

static int process_is_marked(enum pi_session_lock mark, UINT32 pid, struct pi_err *why)
{
	return answer(ask_process(mark, pid), why, "it is measured", "it is not measured");
}

static int find_kernel_range(uintptr_t *start, struct pi_err *err __attribute__((unused)))
{
	*start = pi_kernel_range_start();
	return 0;
}

int IsPttActiveForProcess(UINT32 pid)
{
	return pid == (UINT32)getpid() ? IsPttActiveForCurrentProcess()
				       : PI_PERFUTIL_ASK(process_is_marked, PI_LOCK_PTT, pid) == 0;
}

int IsCallstackSamplingActiveForProcess(UINT32 pid)
{
	return PI_PERFUTIL_ASK(process_is_marked, PI_LOCK_STACKS, pid) == 0;
}

void *GetSystemAddressRangeStart(void)
{
	uintptr_t start = 0;

	PI_PERFUTIL_ASK(find_kernel_range, &start);
	return (void *)start; /* NOLINT(performance-no-int-to-ptr) */
}
