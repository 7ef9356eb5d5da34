/* targets.h: the recorded processes and their threads. */
#ifndef PI_RECORD_CORE_TARGETS_H
#define PI_RECORD_CORE_TARGETS_H

#include "record/core/recorder.h"
#include "record/sources/jvm/own_threads.h"

struct pi_thread {
	char name[PI_TASK_NAME_SIZE];
	bool announced; /* under this name */
	uint32_t root;	/* the latest of the kernel's targets that has told of it */
	uint64_t seen_ns;
};

struct pi_target {
	pid_t pid, parent;
	char name[PI_TASK_NAME_SIZE];
	struct pi_process *process;
	struct pi_link *link;  /* or NULL */
	struct pi_map threads; /* by tid */
	bool announced;	       /* this program of it; one without samples never is */
	bool sampled;	       /* any program of it */
	bool ended;
	bool told_unreadable;
	bool jvm_counted;   /* by jvm_launch.h */
	bool found_running; /* and its mappings have not been read yet */
	bool listed;	    /* its threads are on the roster */
	uint64_t thread_links;
	uint64_t cut_stacks; /* deep ones, which stayed truncated */
	uint64_t cpu_ns, written_cpu_ns;
	uint64_t first_cpu_ns; /* used before we came */
	uint64_t maps_read_ns, looked_for_jvm_ns;
	struct pi_map objects;	  /* that were sampled and may be live, by number */
	struct pi_map outer_tids; /* by a thread's id in another PID namespace */
	struct pi_own_threads own_threads;
	struct pi_journal_reader *journals;
	bool tells_pauses;	   /* of its collector, in a journal */
	struct pi_map given_names; /* by tid: what ITT calls a thread */
};

/* Adds it if it is new. NULL when memory is out. */
struct pi_target *pi_target_of(struct pi_recorder *recorder, pid_t pid);

/* Its process, ready for the samples of this round. */
struct pi_process *pi_target_process(struct pi_recorder *recorder, struct pi_target *target);

/* Our id for a thread that the agent knows by this one. */
uint32_t pi_target_outer_tid(struct pi_target *target, uint32_t tid);

/* It runs another program now, of which nothing is known. */
void pi_target_exec(struct pi_recorder *recorder, struct pi_target *target, const char *name);

/* Takes over the link, and closes the books of the one before. */
void pi_target_set_link(struct pi_recorder *recorder, struct pi_target *target,
			struct pi_link *link);

/* Adds the thread if it is new. A NULL name leaves the name as it is. NULL when memory is out. */
struct pi_thread *pi_target_thread(struct pi_target *target, uint32_t tid, const char *name);

/* Adds the records that must come before a sample of this thread. */
void pi_target_announce(struct pi_recorder *recorder, struct pi_target *target, uint32_t tid,
			const char *thread_name, uint64_t time_ns);

void pi_target_forget_thread(struct pi_recorder *recorder, struct pi_target *target, uint32_t tid);

/* Closes its books, since its pid is another process's now. */
void pi_target_restart(struct pi_recorder *recorder, struct pi_target *target);

/* Reads each one's CPU time, and finds out which have ended. */
void pi_targets_read_clocks(struct pi_recorder *recorder);

/* Records each one's CPU time, losses and troubles, and retires those that have ended. */
void pi_targets_account(struct pi_recorder *recorder, enum pi_flush_reason reason);

/* What those that still run have used while we recorded. */
uint64_t pi_targets_cpu_ns(const struct pi_recorder *recorder);

/* What the children have used for whom those that still run have waited. */
uint64_t pi_targets_children_cpu_ns(const struct pi_recorder *recorder);

void pi_targets_free(struct pi_recorder *recorder);

#endif
