/* counters.h: events that are counted, not sampled, on one thread or one CPU. */
#ifndef PI_SYS_PERF_COUNTERS_H
#define PI_SYS_PERF_COUNTERS_H

#include "sys/cpus.h"
#include "sys/perf/event_names.h"

#define PI_MAX_COUNTERS 32

/* Where hardware events count. The others count wherever this user may see them. */
enum pi_mode {
	PI_MODE_PERMITTED, /* both if the kernel allows it, else user mode */
	PI_MODE_USER,
	PI_MODE_KERNEL,
	PI_MODE_BOTH,
};

/* What to count. The names are borrowed. */
struct pi_counter_plan {
	struct pi_perf_event events[PI_MAX_COUNTERS];
	size_t count;
	enum pi_mode mode;
	bool sees_kernel; /* set by pi_counter_plan_decide() */
};

struct pi_counter_target {
	pid_t tid;  /* 0: the caller; -1: whoever runs on the CPU */
	int cpu;    /* or -1 */
	int cgroup; /* with tid -1, a descriptor of the only cgroup to count; else -1 */
	bool inherit, from_exec;
	bool read_in_user_mode;
};

#define PI_THREAD_TARGET(id) ((struct pi_counter_target){ .tid = (id), .cpu = -1, .cgroup = -1 })

struct pi_count {
	uint64_t raw;
	uint64_t enabled_ns, running_ns; /* the second is less if the event was multiplexed */
};

/* A zeroed struct is closed. Events that are neighbours in the plan share a group where they fit.
 * Unless there are several kinds of core, the items are the plan's events. */
struct pi_counters {
	size_t count; /* of events */
	size_t opened;
	struct pi_counter {
		int fd;
		uint8_t event;	/* an index in the plan */
		uint8_t leader; /* an index here */
		uint64_t id;
	} items[PI_MAX_COUNTERS * PI_MAX_CORE_KINDS];
};

/* Fills a plan from generic names and raw codes, of which there may be `most`. */
PI_MUST_CHECK int pi_counter_plan_parse(struct pi_counter_plan *plan, int count,
					const char *const names[], int most, int mode,
					struct pi_err *err);

/* Settles the mode. */
void pi_counter_plan_decide(struct pi_counter_plan *plan);

/* For a stopped counter of one of the plan's events. */
struct perf_event_attr pi_counter_attr(const struct pi_counter_plan *plan,
				       const struct pi_perf_event *event);

/* Says why perf_event_open() gave this errno for that counter. */
int pi_counter_explain(int code, const struct pi_perf_event *event,
		       const struct perf_event_attr *attr, struct pi_err *err);

/* The counters begin stopped. Returns -ESRCH if the thread has ended. */
PI_MUST_CHECK int pi_counters_open(struct pi_counters *counters, const struct pi_counter_plan *plan,
				   struct pi_counter_target target, struct pi_err *err);
void pi_counters_close(struct pi_counters *counters);

PI_MUST_CHECK int pi_counters_run(const struct pi_counters *counters, bool on, struct pi_err *err);

/* Fills one count for each event of the plan. */
PI_MUST_CHECK int pi_counters_read(const struct pi_counters *counters, struct pi_count *counts,
				   struct pi_err *err);

/* True if the event never got a counter, so that nothing is known. */
static inline bool pi_count_is_missing(struct pi_count count)
{
	return count.running_ns == 0 && count.enabled_ns > 0;
}

/* An estimate of what it would have counted with a counter to itself. */
static inline uint64_t pi_count_scaled(struct pi_count count)
{
	if (count.running_ns == 0 || count.running_ns >= count.enabled_ns)
		return count.raw;
	return (uint64_t)((unsigned __int128)count.raw * count.enabled_ns / count.running_ns);
}

static inline struct pi_count pi_count_plus(struct pi_count a, struct pi_count b)
{
	return (struct pi_count){ a.raw + b.raw, a.enabled_ns + b.enabled_ns,
				  a.running_ns + b.running_ns };
}

static inline struct pi_count pi_count_minus(struct pi_count a, struct pi_count b)
{
	return (struct pi_count){ a.raw - b.raw, a.enabled_ns - b.enabled_ns,
				  a.running_ns - b.running_ns };
}

#endif
