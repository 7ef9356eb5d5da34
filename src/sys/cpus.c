#include "sys/cpus.h"

#include <ctype.h>
#include <pthread.h>

#include "base/util.h"
#include "sys/machine.h"
#include "sys/procfs.h"

/* PERF_PMU_TYPE_SHIFT, which headers before Linux 5.13 lack. */
#define PMU_TYPE_SHIFT 32

int pi_cpus_next(const struct pi_cpus *cpus, int cpu)
{
	while (++cpu < PI_MAX_CPUS)
		if (pi_cpus_have(cpus, cpu))
			return cpu;
	return -1;
}

size_t pi_cpus_count(const struct pi_cpus *cpus)
{
	return (size_t)CPU_COUNT_S(sizeof(*cpus), cpus->sets);
}

static void add_range(struct pi_cpus *cpus, unsigned long first, unsigned long last)
{
	for (unsigned long cpu = first; cpu <= last && cpu < PI_MAX_CPUS; cpu++)
		pi_cpus_add(cpus, (int)cpu);
}

/* Adds those of a file that reads like "0-3,8". False if there is no such file. */
static bool add_listed(struct pi_cpus *cpus, const char *folder, const char *name)
{
	char text[4096];
	ssize_t length = pi_procfs_read(text, sizeof(text), "%s/%s", folder, name);

	for (char *at = text; isdigit((unsigned char)*at); at += *at == ',') {
		unsigned long first = strtoul(at, &at, 10);
		add_range(cpus, first, *at == '-' ? strtoul(at + 1, &at, 10) : first);
	}
	return length > 0;
}

struct pi_cpus pi_cpus_online(void)
{
	struct pi_cpus cpus = { 0 };

	/* The CPUs that we may run on are online, whatever list a container makes up (LXCFS). */
	sched_getaffinity(0, sizeof(cpus), cpus.sets);
	if (!add_listed(&cpus, "/sys/devices/system/cpu", "online"))
		add_range(&cpus, 0, (unsigned long)sysconf(_SC_NPROCESSORS_CONF) - 1);
	return cpus;
}

void pi_core_kinds_read(const char *event_sources, struct pi_core_kinds *kinds)
{
	static const char *const files[PI_MAX_CORE_KINDS][2] = {
		{ "cpu_core/type", "cpu_core/cpus" },
		{ "cpu_atom/type", "cpu_atom/cpus" },
		{ "cpu_lowpower/type", "cpu_lowpower/cpus" },
	};

	*kinds = (struct pi_core_kinds){ 0 };
	for (size_t i = 0; i < PI_COUNT(files); i++) {
		struct pi_core_kind *kind = &kinds->items[kinds->count];
		char type[16];
		if (pi_procfs_read(type, sizeof(type), "%s/%s", event_sources, files[i][0]) <= 0)
			continue;
		kind->pmu_type = (uint32_t)strtoul(type, NULL, 10);
		add_listed(&kind->cpus, event_sources, files[i][1]);
		kinds->count++;
	}
}

static struct pi_core_kinds own_kinds;

static void read_own_kinds(void)
{
	pi_core_kinds_read(PI_EVENT_SOURCES, &own_kinds);
}

struct pi_core_kinds *pi_core_kinds(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_own_kinds);
	return &own_kinds;
}

bool pi_attr_lacks_core_kind(const struct perf_event_attr *attr)
{
	return (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE) &&
	       attr->config >> PMU_TYPE_SHIFT == 0 && pi_core_kinds()->count > 0;
}

void pi_attr_set_core_kind(struct perf_event_attr *attr, const struct pi_core_kind *kind)
{
	attr->config |= (uint64_t)kind->pmu_type << PMU_TYPE_SHIFT;
}

bool pi_attr_fit_to_cpu(struct perf_event_attr *attr, int cpu)
{
	const struct pi_core_kinds *kinds = pi_core_kinds();

	for (const struct pi_core_kind *kind = kinds->items; kind < pi_vector_end(kinds); kind++) {
		bool is_its_kind = pi_cpus_have(&kind->cpus, cpu);
		if (attr->type == kind->pmu_type)
			return is_its_kind;
		if (is_its_kind && pi_attr_lacks_core_kind(attr))
			pi_attr_set_core_kind(attr, kind);
	}
	return true;
}
