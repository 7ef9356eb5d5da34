/* wall.h: wall-clock samples, taken without waking a thread.
 *
 * On-CPU time has the stacks of the samples of CPU time. With perf_event, wall_switches.c knows
 * when each off-CPU wait began and ended. Without it, wall_totals.c has only the totals of
 * schedstat. */
#ifndef PI_RECORD_SOURCES_OFFCPU_WALL_H
#define PI_RECORD_SOURCES_OFFCPU_WALL_H

#include "record/sources/offcpu/native_locks.h"
#include "record/sources/offcpu/wall_poll.h"
#include "sys/perf/rings.h"
#include "sys/task.h"

struct pi_thread_delta;

/* What wall_switches.c knows of a thread. */
struct pi_wall_switches {
	enum pi_activity {
		PI_NO_SWITCH_YET, /* no context switch has come yet */
		PI_ON_CPU,
		PI_BLOCKED,
		PI_PREEMPTED,
	} activity;
	uint64_t born_ns; /* 0 if that was before the recording */
	uint64_t since_ns, spent_until_ns, woken_ns;
	uint64_t timeslice_ns; /* the length of its last time slice */
	uint64_t sample_ns;    /* the time of its latest sample of CPU time */
	uint64_t timeslice_sampled_ns;
	int64_t short_owed_ns; /* of short time slices, beyond their samples */
	bool may_have_missed;
	/* When we first took a CPU after the sample that began the wait; 0 if no sample began
	 * it. */
	uint64_t undisturbed_until_ns;
	bool ran_without_switch; /* schedstat grew at the last poll, with no context switch */

	char waker[64]; /* the name of the thread that has ended its wait, or empty */
	const struct pi_wall_stack *ended_in; /* while a wait that has ended is recorded */

	struct pi_wall_stack *next_stack; /* of the switch whose record comes next */
	const struct pi_wall_stack *next_kernel;
	struct pi_futex_call next_call;
	uint64_t next_stack_ns, next_moved_ns;
	struct pi_stack_poll
		poll; /* not yet confirmed by the switches; valid if from_ns is not 0 */
	struct pi_wait_classes *classes;

	struct pi_task_times counted; /* as last read */
	int64_t timeslices_ahead, queue_owed_ns;

	/* Decaying sums, which place the kernel time that may not be sampled. */
	double on_cpu_ns, sampled_ns, polls, polls_in_calls, polls_in_own_code;
	const struct pi_wall_stack *last_call, *last_near;
};

#define PI_QUEUED_PLACES 8

/* Time in which a thread waited for a CPU, somewhere under the callers of `near`. */
struct pi_queued {
	const struct pi_wall_stack *near;
	uint64_t ns;
};

/* What wall_totals.c knows of a thread. */
struct pi_wall_totals {
	int64_t blocked_owed_ns;
	uint64_t runnable_owed_ns;
	double recent_ns, recent_timeslices;
	/* The calls in which polls have found the thread outside a wait. The first stands for all
	 * others. */
	struct pi_own_call {
		uint32_t function, depth;
		struct pi_unblocked unblocked;
	} own_calls[PI_QUEUED_PLACES];

	/* Idle time is spent up to the first, and the second follows it. */
	uint64_t idle_until_ns, idle_ns;
};

struct pi_wall_thread {
	const struct pi_wall_stack *stack; /* of the wait that it is in, or NULL */
	uint8_t state;
	bool is_idle; /* blocked at a known stack, so it needs no poll until it has run again */
	struct pi_poll_memory memory;

	uint64_t credits[PI_WALL_STATES]; /* of the paths that have none of their own */
	uint64_t queued_ns;		  /* for the next sample of CPU time */
	struct pi_queued queued[PI_QUEUED_PLACES];
	int64_t running_owed_ns;	  /* by which the kernel's count is ahead of the samples */
	struct pi_wall_stack last_sample; /* of CPU time, if that is needed; owns its frames */
	uint64_t last_sample_ns;
	struct pi_lock_wait lock;
	struct pi_wall_switches switches;
	struct pi_wall_totals totals;
};

/* With `just_born`, the thread waits for its first time slice. */
void pi_wall_begin(struct pi_thread_table *table, struct pi_thread_entry *entry, bool just_born);
void pi_wall_release(struct pi_wall_thread *thread);

/* Takes a sample of CPU time that stands for `ns`. */
void pi_wall_add_running(struct pi_thread_table *table, const struct pi_record *sample,
			 uint64_t ns);

/* Keeps a wait for a CPU for the next sample that has the callers of `near`, which may be NULL. */
void pi_wall_await_sample(struct pi_wall_thread *thread, const struct pi_wall_stack *near,
			  uint64_t ns);

void pi_wall_on_delta(struct pi_thread_table *table, struct pi_thread_entry *entry,
		      const struct pi_thread_delta *delta);

/* Records the thread's time so far, as far as its stacks are known; at the last time, all of it. */
void pi_wall_write(struct pi_thread_table *table, struct pi_thread_entry *entry, bool last_time);

/* Call it before the table's stacks are cleared. */
void pi_wall_forget_stacks(struct pi_wall_thread *thread);

/* wall_switches.c */

/* Takes the kernel's sample of a thread that is leaving its CPU. */
void pi_wall_on_stack(struct pi_thread_table *table, struct pi_thread_entry *entry,
		      const struct pi_perf_record *sample);
void pi_wall_on_switch(struct pi_thread_table *table, struct pi_thread_entry *entry,
		       const struct pi_perf_record *record);
void pi_wall_switches_on_delta(struct pi_thread_table *table, struct pi_thread_entry *entry,
			       const struct pi_thread_delta *delta);
void pi_wall_switches_write(struct pi_thread_table *table, struct pi_thread_entry *entry,
			    bool last_time);
void pi_wall_switches_forget_stacks(struct pi_wall_switches *switches);

/* wall_totals.c */

void pi_wall_totals_on_sample(const struct pi_names *names, struct pi_wall_thread *thread,
			      const struct pi_wall_stack *stack, uint64_t ns);
void pi_wall_totals_on_delta(struct pi_thread_table *table, struct pi_thread_entry *entry,
			     const struct pi_thread_delta *delta);
void pi_wall_totals_write(struct pi_thread_table *table, struct pi_thread_entry *entry,
			  bool last_time);

#endif
