/* table.h: every thread of the recorded processes, on a CPU or off, for wall and sched.
 *
 * The recorder polls threads on ticks of its own, and learns from schedstat how each spent the time
 * between two polls. An idle thread is left alone until a context switch shows that it has run.
 * Without records of switches, each tick polls a few idle threads, round-robin. */
#ifndef PI_RECORD_SOURCES_OFFCPU_THREAD_TABLE_H
#define PI_RECORD_SOURCES_OFFCPU_THREAD_TABLE_H

#include "record/core/plan.h"
#include "record/sources/offcpu/sched.h"
#include "record/sources/offcpu/wall.h"
#include "record/sources/offcpu/wall_depth.h"
#include "unwind/blocked.h"

struct pi_thread_entry {
	uint32_t pid, tid;
	/* -EMFILE if schedstat is opened for each poll; else negative if the thread has ended. */
	int times_fd;
	bool ended;
	uint16_t idle_polls; /* in a row that found no change */
	uint64_t polled_ns;
	struct pi_task_times times; /* as of that poll */
	struct pi_wall_thread wall;
	struct pi_sched_thread sched;
};

/* What a thread did between two polls. */
struct pi_thread_delta {
	uint64_t time_ns;
	uint64_t gap_ns;
	uint64_t idle_ns; /* the first part of the gap, in which an idle thread stayed idle */
	uint64_t tick_ns; /* the time that this poll stands for */
	struct pi_task_times grown;
	bool changed;
	bool may_take_stack;
};

/* The part of the gap that was spent neither running nor waiting for a CPU. It may be negative. */
static inline int64_t pi_delta_blocked_ns(const struct pi_thread_delta *delta)
{
	return (int64_t)(delta->gap_ns - delta->grown.running_ns - delta->grown.runnable_ns);
}

struct pi_thread_table {
	struct pi_recording *recording;
	int wall_event, sched_event; /* -1 if not recorded */
	PI_VECTOR(struct pi_thread_entry) entries;
	struct pi_map by_tid; /* indexes into `entries`, by tid */
	size_t next_idle;
	uint64_t began_ns, ticked_ns, next_tick_ns, lightly_ticked_ns;
	uint64_t tick_cpu_ns; /* what recent ticks have cost */
	uint64_t seed;
	bool marks_waits;		    /* those of pi_notable_wait() become tasks */
	uint64_t cpu_period_ns;		    /* of the samples that give wall its running time */
	uint64_t detail_until_ns;	    /* while ticks come faster */
	uint64_t detailed_ticks;	    /* the number of fast ticks so far */
	uint64_t pooled_polls;		    /* by wall_totals.c */
	uint64_t all_polled_ns;		    /* the last tick that polled idle threads */
	uint32_t busy_threads, busy_before; /* in this tick and the last; see below */
	struct pi_wall_stacks stacks;
	struct pi_wall_depth depth;
	struct pi_native_locks locks;
	pi_stack_copy stack_copy;
	PI_VECTOR(struct pi_cpu_interrupts) cpus;
};

/* Reads the thread's schedstat. Returns false once the thread has ended. */
bool pi_thread_entry_times(const struct pi_thread_entry *entry, struct pi_task_times *times);

/* The entry is valid until the next addition or tick. Returns NULL if the thread is not in the
 * table. */
struct pi_thread_entry *pi_thread_table_find(struct pi_thread_table *table, uint32_t tid);

/* Asks for faster ticks, because polls have missed a thread's waits of about this length. */
void pi_thread_table_want_detail(struct pi_thread_table *table, uint64_t length_ns);

/* Counts a thread whose short waits the kernel samples. Of those, a tick polls only a few, which it
 * draws at random. Returns whether this is one. */
bool pi_thread_table_draw_busy(struct pi_thread_table *table);

#endif
