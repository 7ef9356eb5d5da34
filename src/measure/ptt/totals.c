#include "measure/ptt/totals.h"

#include <stdio.h>

#include "sys/procfs.h"

struct pi_thread_total *pi_totals_find(const struct pi_thread_totals *totals, pid_t tid)
{
	const struct pi_map_slot *slot = pi_map_find(&totals->places, (uint64_t)tid);

	return slot ? &totals->threads.items[slot->number] : NULL;
}

struct pi_thread_total *pi_totals_add(struct pi_thread_totals *totals, pid_t pid, pid_t tid)
{
	struct pi_thread_total thread = { .pid = pid, .tid = tid };
	struct pi_map_slot *slot = pi_vector_reserve(&totals->threads, totals->threads.count + 1)
					   ? pi_map_put(&totals->places, (uint64_t)tid)
					   : NULL;

	if (!slot)
		return NULL;
	for (size_t i = 0; i < PI_PTT_COLUMNS; i++)
		thread.values[i] = PI_PTT_UNKNOWN;
	slot->number = totals->threads.count++;
	totals->threads.items[slot->number] = thread;
	return &totals->threads.items[slot->number];
}

static bool read_switches(const struct pi_thread_total *thread, uint64_t *switches)
{
	char text[8192];

	pi_procfs_read(text, sizeof(text), "/proc/%d/task/%d/status", thread->pid, thread->tid);
	const char *willing = pi_procfs_field(text, "voluntary_ctxt_switches");
	const char *forced = pi_procfs_field(text, "nonvoluntary_ctxt_switches");
	if (willing && forced)
		*switches = strtoull(willing, NULL, 10) + strtoull(forced, NULL, 10);
	return willing && forced;
}

static bool read_stat(struct pi_thread_total *thread, uint64_t usage[PI_USAGE_KINDS])
{
	struct pi_procfs_stat stat;

	if (!pi_procfs_stat((pid_t)thread->pid, (pid_t)thread->tid, &stat))
		return false;
	snprintf(thread->name, sizeof(thread->name), "%s", stat.name);
	usage[PI_USAGE_MINOR_FAULTS] = (uint64_t)stat.fields[PI_STAT_MINOR_FAULTS];
	usage[PI_USAGE_MAJOR_FAULTS] = (uint64_t)stat.fields[PI_STAT_MAJOR_FAULTS];
	usage[PI_USAGE_FAULTS] = usage[PI_USAGE_MINOR_FAULTS] + usage[PI_USAGE_MAJOR_FAULTS];
	return true;
}

bool pi_totals_read_proc(const struct pi_thread_totals *totals, struct pi_thread_total *thread)
{
	PI_CLEANUP(pi_close) int fd = pi_task_open_times(thread->pid, thread->tid);
	uint64_t usage[PI_USAGE_KINDS];
	struct pi_task_times times;

	if (fd < 0 || !pi_task_times(fd, &times))
		return false;
	/* The other files cost more, and nothing in them changes while a thread is off-CPU. */
	if (times.running_ns == thread->values[0])
		return true;
	if (!read_stat(thread, usage))
		return false;
	usage[PI_USAGE_TIME] = times.running_ns;
	for (size_t i = 0; i < totals->plan->count; i++) {
		enum pi_usage_kind kind = pi_usage_kind_of(&totals->plan->events[i]);
		if (kind == PI_USAGE_SWITCHES && !read_switches(thread, &usage[kind]))
			return false;
		if (kind < PI_USAGE_KINDS)
			thread->values[i] = usage[kind];
	}
	return true;
}

uint64_t pi_totals_sum(const struct pi_thread_totals *totals, size_t column)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < totals->threads.count; i++)
		if (totals->threads.items[i].values[column] != PI_PTT_UNKNOWN)
			sum += totals->threads.items[i].values[column];
	return sum;
}
