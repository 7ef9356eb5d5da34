#include "recorder/ptt/totals.h"

#include <stdio.h>

#include "target/procfs.h"

/* In /proc/PID/stat, counted from the field after the state. */
#define MINOR_FAULTS_FIELD 6
#define MAJOR_FAULTS_FIELD 8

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
	char text[512];
	uint64_t fields[MAJOR_FAULTS_FIELD + 1];

	pi_procfs_read(text, sizeof(text), "/proc/%d/task/%d/stat", thread->pid, thread->tid);
	char *name = strchr(text, '('), *at = strrchr(text, ')');
	if (!name || !at || at < name || strlen(at) < 3)
		return false;
	snprintf(thread->name, sizeof(thread->name), "%.*s", (int)(at - name - 1), name + 1);
	at += 3;
	for (size_t i = 0; i < PI_COUNT(fields); i++)
		fields[i] = strtoull(at, &at, 10);
	usage[PI_USAGE_MINOR_FAULTS] = fields[MINOR_FAULTS_FIELD];
	usage[PI_USAGE_MAJOR_FAULTS] = fields[MAJOR_FAULTS_FIELD];
	usage[PI_USAGE_FAULTS] = fields[MINOR_FAULTS_FIELD] + fields[MAJOR_FAULTS_FIELD];
	return true;
}

bool pi_totals_read_proc(const struct pi_thread_totals *totals, struct pi_thread_total *thread)
{
	PI_CLEANUP(pi_close) int fd = pi_task_open_times(thread->pid, thread->tid);
	uint64_t usage[PI_USAGE_KINDS];
	struct pi_task_times times;

	if (fd < 0 || !pi_task_times(fd, &times))
		return false;
	/* The other files cost more, and nothing in them changes while a thread rests. */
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

void pi_totals_clear(struct pi_thread_totals *totals)
{
	free(totals->threads.items);
	pi_map_clear(&totals->places);
}
