/* cpus.h: which CPUs are online, and which kind of core each is. */
#ifndef PI_SYS_CPUS_H
#define PI_SYS_CPUS_H

#include <linux/perf_event.h>
#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The largest NR_CPUS of any kernel. */
#define PI_MAX_CPUS 8192

/* A zeroed struct is empty. */
struct pi_cpus {
	cpu_set_t sets[PI_MAX_CPUS / CPU_SETSIZE];
};

static inline bool pi_cpus_have(const struct pi_cpus *cpus, int cpu)
{
	return CPU_ISSET_S((size_t)cpu, sizeof(*cpus), cpus->sets);
}

static inline void pi_cpus_add(struct pi_cpus *cpus, int cpu)
{
	CPU_SET_S((size_t)cpu, sizeof(*cpus), cpus->sets);
}

/* The first CPU after this one, or -1. */
int pi_cpus_next(const struct pi_cpus *cpus, int cpu);

#define PI_FOR_CPUS(cpu, cpus) for (int cpu = -1; (cpu = pi_cpus_next((cpus), cpu)) >= 0;)

size_t pi_cpus_count(const struct pi_cpus *cpus);

/* Their numbers can have gaps, and many more may be possible. */
struct pi_cpus pi_cpus_online(void);

#define PI_MAX_CORE_KINDS 3

/* On a hybrid Intel CPU each kind of core has a PMU of its own. Any other CPU has no kinds. */
struct pi_core_kinds {
	size_t count;
	struct pi_core_kind {
		uint32_t pmu_type;
		struct pi_cpus cpus;
	} items[PI_MAX_CORE_KINDS];
};

/* From a folder like PI_EVENT_SOURCES. */
void pi_core_kinds_read(const char *event_sources, struct pi_core_kinds *kinds);

/* This machine's kinds of core, which are read once. */
struct pi_core_kinds *pi_core_kinds(void);

/* Whether it is a generic hardware event, which then counts on the large cores alone. */
bool pi_attr_lacks_core_kind(const struct perf_event_attr *attr);

void pi_attr_set_core_kind(struct perf_event_attr *attr, const struct pi_core_kind *kind);

/* Aims an event at the PMU of this CPU. False if it is a code of another kind of core. */
bool pi_attr_fit_to_cpu(struct perf_event_attr *attr, int cpu);

#endif
