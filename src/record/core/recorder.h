/* recorder.h: drains what the processes and the kernel have captured into a recording. */
#ifndef PI_RECORD_CORE_RECORDER_H
#define PI_RECORD_CORE_RECORDER_H

#include "format/writer.h"
#include "record/core/agents.h"
#include "record/core/notes.h"
#include "record/core/session_lock.h"
#include "record/sources/calls/calls.h"
#include "record/sources/cpu/jit_code.h"
#include "record/sources/cpu/kernel_frames.h"
#include "record/sources/cpu/live_stack.h"
#include "record/sources/cpu/unsampled.h"
#include "record/sources/itt/journals.h"
#include "record/sources/jvm/jvm_help.h"
#include "record/sources/jvm/thread_help.h"
#include "record/sources/offcpu/thread_table.h"
#include "record/sources/swtrace/hooks.h"

struct pi_totals {
	uint64_t samples, lost, partial;
	uint64_t calls;
	uint64_t traced;	     /* hooks, system calls and the like */
	uint64_t sched;		     /* records of that event */
	struct pi_coverage coverage; /* of CPU time */
	uint64_t cpu_interval_ns;
	bool by_timer;
	/* Of a command, if an event needs the agent. */
	uint64_t jvms_with_agent, jvms_without_agent;
	bool lacks_jvm;
	bool lacks_allocations; /* of a JVM that cannot sample them */
};

/* Something that waits its turn in a round. */
struct pi_pending {
	struct pi_target *target; /* of an agent's sample; NULL for the kernel's record */
	union {
		struct pi_agent_sample agent;
		struct pi_perf_record kernel;
	};
};

struct pi_sort_key {
	uint64_t time_ns;
	size_t index;
};

struct pi_recorder {
	struct pi_plan plan;
	struct pi_writer *writer;
	struct pi_modules modules; /* which hold the names */
	struct pi_kernel_frames kernel_frames;
	struct pi_jit_code jit_code;
	struct pi_map targets; /* by pid */

	struct pi_settings settings;
	int socket; /* -1 without agents */
	struct pi_event_set perf;
	struct pi_jvm_help *jvm_help; /* or NULL */
	struct pi_thread_help thread_help;
	struct pi_live_stacks live_stacks;
	struct pi_thread_table thread_table;
	struct pi_calls calls;
	struct pi_hooks hooks;
	struct pi_code_loads code_loads;
	bool takes_sideband; /* the kernel tells us of each mapping and task, so /proc need not be
			      * read
			      */
	uint64_t missed_sideband_ns; /* when the kernel last lost some, or 0 */
	pid_t own_pid;
	bool inherits;	   /* each new thread gets events of its own */
	pid_t before_exec; /* the command, while it still runs our code; or 0 */

	uint64_t start_ns; /* may be set before it begins, if its first records are older */
	uint64_t round_ns;
	uint64_t file_began_ns;
	uint64_t renewed_ns; /* the table of names */
	bool polls_fast;     /* a process is about to lose the names that its samples need */
	PI_VECTOR(struct pi_pending) pending;
	PI_VECTOR(struct pi_sort_key) sort_keys;
	pi_frame_list frames;

	struct pi_unsampled unsampled;
	struct pi_totals totals;
	struct pi_cost_record cost; /* not yet written */
	uint64_t own_cpu_ns;	    /* written */
	uint64_t ended_cpu_ns;	    /* of the processes that have ended, and written */
	uint64_t unnamed_cpu_ns;    /* of those that had no sample; not yet written */
	bool any_ended;
	uint64_t unknown_cpu_ns; /* what the kernel counted beyond all that we heard of; written */
	struct pi_notes notes;
	char *command;
	uint64_t run; /* as in a session record */
	uint32_t part;
	struct pi_session_locks locks;
};

/* Borrows `fd`, and writes nothing to it before the first flush. */
PI_MUST_CHECK int pi_recorder_new(const struct pi_plan *plan, int fd, struct pi_recorder **out,
				  struct pi_err *err);

/* Ends all sampling. Accepts NULL. */
void pi_recorder_free(struct pi_recorder *recorder);

/* Sets up the kernel's share of the plan for a target. -ESRCH is a thread that has ended. */
PI_MUST_CHECK int pi_recorder_watch(struct pi_recorder *recorder, struct pi_perf_target target,
				    struct pi_err *err);

/* Adds the first records. */
void pi_recorder_begin(struct pi_recorder *recorder, const char *command);

/* Takes in the processes that have announced themselves. */
void pi_recorder_accept(struct pi_recorder *recorder);

/* Unwinds, names and adds all samples that wait. */
void pi_recorder_drain(struct pi_recorder *recorder);

/* How long the next round may wait. */
uint64_t pi_recorder_timeout_ns(const struct pi_recorder *recorder);

/* Drains, does the books, and writes everything out. */
PI_MUST_CHECK int pi_recorder_flush(struct pi_recorder *recorder, struct pi_err *err);

/*
 * Completes the file. `cpu_ns` is the CPU time of all children that have been waited for; when
 * attached, of all that was watched, or 0.
 */
PI_MUST_CHECK int pi_recorder_finish(struct pi_recorder *recorder, int wait_status, uint64_t cpu_ns,
				     struct pi_err *err);

/*
 * Completes the file, though the recording will go on. `cpu_ns` is as above, but of a command it
 * includes the children that its processes have waited for.
 */
PI_MUST_CHECK int pi_recorder_end_file(struct pi_recorder *recorder, uint64_t cpu_ns,
				       struct pi_err *err);

/* After that: begins the next file. Borrows `fd`. */
void pi_recorder_begin_file(struct pi_recorder *recorder, int fd);

/* Adds a finished sample, whose thread has been announced. */
void pi_recorder_add_sample(struct pi_recorder *recorder, const struct pi_record *sample);

void pi_recorder_lose(struct pi_recorder *recorder, pid_t pid, uint32_t event, uint64_t weight);

#endif
