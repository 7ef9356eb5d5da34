/* sched.h: each thread's running, runnable and blocked time, its switches and its interrupts. */
#ifndef PI_RECORD_SOURCES_OFFCPU_SCHED_H
#define PI_RECORD_SOURCES_OFFCPU_SCHED_H

#include "record/perf/event_set.h"
#include "sys/task.h"

struct pi_thread_table;
struct pi_thread_entry;
struct pi_thread_delta;

struct pi_sched_thread {
	struct pi_times_record unwritten;
	int64_t unexplained_ns; /* by schedstat, in a thread that did not sleep */

	/* From the thread's context switches since the last poll. */
	uint8_t state;
	bool slept;
	uint64_t switched_ns;
	struct pi_task_times by_switches;
};

/* The interrupts under way on a CPU. */
struct pi_cpu_interrupts {
	uint64_t entered_ns[PI_INTERRUPT_KINDS];
	uint64_t nested_ns; /* in the soft interrupt */
};

void pi_sched_begin(struct pi_sched_thread *sched, bool just_born);

/* `entry` is NULL for a thread that has moved into a recorded cgroup and is not listed yet. */
void pi_sched_on_switch(struct pi_thread_table *table, struct pi_thread_entry *entry,
			const struct pi_perf_record *record);
void pi_sched_on_interrupt(struct pi_thread_table *table, const struct pi_perf_record *record);

/* The thread's times since the last poll, by its switches. They count a wake-up's wait as sleep. */
struct pi_task_times pi_sched_times_by_switches(struct pi_thread_entry *entry, uint64_t until_ns);

void pi_sched_on_delta(struct pi_thread_table *table, struct pi_thread_entry *entry,
		       const struct pi_thread_delta *delta);
void pi_sched_write(struct pi_thread_table *table, struct pi_thread_entry *entry, bool last_time);

#endif
