/* targets.h: the recorded processes and their threads. */
#ifndef PI_RECORD_CORE_TARGETS_H
#define PI_RECORD_CORE_TARGETS_H

#include "record/core/agents.h"
#include "record/core/recorder.h"
#include "record/sources/jvm/own_threads.h"
#include "sys/task.h"

struct pi_thread {
	char name[PI_TASK_NAME_SIZE];
	bool announced; /* in the recording, under this name */
	uint32_t root;	/* the latest perf target whose events have reported the thread */
	uint64_t seen_ns;
	char *java_name;   /* if the kernel has only a part of it, or none */
	uint64_t tried_ns; /* the last round that looked for that */
	unsigned tries;
	uint64_t first_frame_sp; /* of its walks so far; UINT64_MAX once they have differed */
	unsigned whole_walks;
};

struct pi_target {
	pid_t pid, parent;
	char name[PI_TASK_NAME_SIZE];
	struct pi_process *process;
	struct pi_link *link;  /* or NULL */
	struct pi_map threads; /* by tid */
	bool announced;	       /* its current program is in the recording, which takes a sample */
	bool sampled;	       /* any program of it has been announced */
	bool ended;
	bool told_unreadable;
	bool jvm_counted;   /* by jvm_launch.h */
	bool has_jprof;	    /* which has connected, and is yet to be counted */
	bool found_running; /* its mappings are yet to be read */
	bool listed;	    /* its threads are in the thread table */
	uint64_t thread_links;
	uint64_t cut_stacks; /* deep stacks that stayed truncated */
	uint64_t cpu_ns, written_cpu_ns;
	uint64_t first_cpu_ns; /* used before the recording began */
	uint64_t maps_read_ns, searched_for_jvm_ns;
	struct pi_map objects;	  /* by number: sampled objects that may be live */
	struct pi_map outer_tids; /* our ids, by a thread's id in its own PID namespace */
	struct pi_own_threads own_threads;
	struct pi_journal_reader *journals;
	bool tells_pauses;	   /* a journal reports its collector's pauses */
	struct pi_map given_names; /* by tid: what ITT calls a thread */
};

/* Finds the target, or adds it. Returns NULL when memory is out. */
struct pi_target *pi_target_of(struct pi_recording *recording, pid_t pid);

/* Returns the target's process, ready for the samples of this round. */
struct pi_process *pi_target_process(struct pi_recording *recording, struct pi_target *target);

/* Translates a thread's id in the target's PID namespace into ours. */
uint32_t pi_target_outer_tid(struct pi_target *target, uint32_t tid);

/* Forgets the target's program, since it has called exec(). */
void pi_target_exec(struct pi_recording *recording, struct pi_target *target, const char *name);

/* Takes over the link, and records the last totals of the previous one. */
void pi_target_set_link(struct pi_recording *recording, struct pi_target *target,
			struct pi_link *link);

/* Finds the thread, or adds it. A NULL name keeps its name. Returns NULL when memory is out. */
struct pi_thread *pi_target_thread(struct pi_target *target, uint32_t tid, const char *name);

/* Adds the records that must come before a sample of this thread. */
void pi_target_announce(struct pi_recording *recording, struct pi_target *target, uint32_t tid,
			const char *thread_name, uint64_t time_ns);

/* Adds a record that is not a sample, after announcing its thread. */
void pi_target_add_traced(struct pi_recording *recording, struct pi_target *target,
			  const struct pi_record *record);

void pi_target_forget_thread(struct pi_recording *recording, struct pi_target *target,
			     uint32_t tid);

/* Writes the target's last records and resets it, since its pid is another process's now. */
void pi_target_restart(struct pi_recording *recording, struct pi_target *target);

/* Reads each target's CPU time, and finds out which have ended. */
void pi_targets_read_clocks(struct pi_recording *recording);

/* Records each target's CPU time, losses and errors, and removes those that have ended. */
void pi_targets_account(struct pi_recording *recording, enum pi_flush_reason reason);

/* The CPU time that the targets which still run have used during the recording. */
uint64_t pi_targets_cpu_ns(const struct pi_recording *recording);

/* The CPU time of the children that those targets have waited for. */
uint64_t pi_targets_children_cpu_ns(const struct pi_recording *recording);

void pi_targets_free(struct pi_recording *recording);

#endif
