#include "sys/cpu_times.h"

#include <ctype.h>

#include "base/clock.h"

#define MOST_CPUS 65536

enum column {
	USER,
	NICE,
	SYSTEM,
	IDLE,
	IOWAIT,
	IRQ,
	SOFTIRQ,
	STEAL,
	COLUMNS
};

/* Most kernels time idleness exactly, but only sample user and system time on their tick, which a
 * periodic load can dodge or hit every time. So busy time is what is left over. */
static void advance(struct pi_cpu_time *cpu, const uint64_t *kernel_ns, uint64_t gap_ns,
		    uint64_t unit_ns)
{
	uint64_t others = 0, idle_before = cpu->ns[PI_CPU_IDLE];

	cpu->elapsed_ns += gap_ns;
	for (enum pi_cpu_use use = 0; use < PI_CPU_USES; use++) {
		if (use == PI_CPU_BUSY)
			continue;
		if (kernel_ns[use] > cpu->kernel_ns[use]) {
			cpu->ns[use] += kernel_ns[use] - cpu->kernel_ns[use];
			cpu->kernel_ns[use] = kernel_ns[use];
		}
		others += cpu->ns[use];
	}
	if (cpu->elapsed_ns > others + cpu->ns[PI_CPU_BUSY])
		cpu->ns[PI_CPU_BUSY] = cpu->elapsed_ns - others;

	/* What is stolen from a CPU as it wakes counts as idle too. Left to add up, that excess
	 * would hide as much busy time later. Each of the columns that we use may be a step off. */
	uint64_t all = others + cpu->ns[PI_CPU_BUSY];
	uint64_t most = cpu->elapsed_ns + (COLUMNS - IDLE) * unit_ns;
	if (all > most)
		cpu->ns[PI_CPU_IDLE] -= PI_MIN(all - most, cpu->ns[PI_CPU_IDLE] - idle_before);
}

static bool take_line(struct pi_cpu_times *times, char *at, uint64_t gap_ns)
{
	uint64_t unit_ns = PI_SECOND / (uint64_t)sysconf(_SC_CLK_TCK), columns[COLUMNS];
	size_t number = strtoul(at, &at, 10);

	if (number >= MOST_CPUS || !pi_vector_extend(&times->cpus, number + 1))
		return false;
	for (enum column column = 0; column < COLUMNS; column++)
		columns[column] = strtoull(at, &at, 10) * unit_ns;

	struct pi_cpu_time *cpu = &times->cpus.items[number];
	uint64_t kernel_ns[PI_CPU_USES] = {
		[PI_CPU_IDLE] = columns[IDLE] + columns[IOWAIT],
		[PI_CPU_INTERRUPT] = columns[IRQ] + columns[SOFTIRQ],
		[PI_CPU_STEAL] = columns[STEAL],
	};
	if (cpu->update > 0 && cpu->update + 1 == times->updates)
		advance(cpu, kernel_ns, gap_ns, unit_ns);
	else
		memcpy(cpu->kernel_ns, kernel_ns, sizeof(kernel_ns));
	cpu->update = times->updates;
	times->counts_hard_interrupts |= columns[IRQ] > 0;
	return columns[USER] + columns[NICE] + columns[SYSTEM] + columns[IDLE] > 0;
}

int pi_cpu_times_parse(struct pi_cpu_times *times, FILE *stat, uint64_t now_ns, struct pi_err *err)
{
	char line[512];
	bool has_times = false;

	times->updates++;
	while (fgets(line, sizeof(line), stat) && strncmp(line, "cpu", 3) == 0)
		if (isdigit((unsigned char)line[3]))
			has_times |= take_line(times, line + 3, now_ns - times->updated_ns);
	times->updated_ns = now_ns;
	return has_times
		       ? 0
		       : pi_fail(err, ENOTSUP, "/proc/stat has no CPU times, as in some sandboxes");
}

int pi_cpu_times_update(struct pi_cpu_times *times, struct pi_err *err)
{
	FILE *stat = fopen("/proc/stat", "re");

	if (!stat)
		return pi_fail(err, errno == ENOENT ? ENOTSUP : errno, "open /proc/stat: %m");

	int rc = pi_cpu_times_parse(times, stat, pi_now(), err);
	fclose(stat);
	return rc;
}

void pi_cpu_times_clear(struct pi_cpu_times *times)
{
	free(times->cpus.items);
	*times = (struct pi_cpu_times){ 0 };
}
