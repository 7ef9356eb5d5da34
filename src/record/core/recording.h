/* recording.h: what the recorder shares with its event sources. Each source keeps its own state. */
#ifndef PI_RECORD_CORE_RECORDING_H
#define PI_RECORD_CORE_RECORDING_H

#include "format/writer.h"
#include "record/core/notes.h"
#include "record/core/session_lock.h"
#include "record/perf/event_set.h"
#include "unwind/batch.h"
#include "unwind/walk.h"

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

struct pi_open_source {
	const struct pi_source_ops *ops;
	void *state;
};

struct pi_recording {
	struct pi_recorder *recorder;
	struct pi_plan plan;
	struct pi_settings settings; /* for the agents */
	const char *jprof_options;   /* for each JVM; or NULL */
	pid_t own_pid;
	struct pi_open_source sources[PI_MAX_PLANNED];
	size_t source_count;

	/* The processes. */
	struct pi_map targets;	   /* by pid */
	struct pi_modules modules; /* which hold the names */
	struct pi_event_set perf;
	bool takes_sideband; /* the kernel reports each mapping and task, so /proc need not be read
			      */
	bool inherits;	     /* each new thread gets events of its own */
	struct pi_jvm_help *jvm_help; /* or NULL */
	struct pi_session_locks locks;

	/* The file. */
	struct pi_writer *writer;
	pi_frame_list frames;		 /* of the sample that is being unwound, innermost first */
	struct pi_batched_walk *unwound; /* the current record, if its batch has unwound it */
	bool renames_code; /* generated code gets names between the samples of this round */
	uint64_t round_ns, file_began_ns;
	uint64_t next_flush_ns; /* a source may bring it forward */
	struct pi_notes notes;

	/* The accounts. */
	struct pi_totals totals;
	struct pi_unsampled *unsampled;
	struct pi_cost_record cost; /* not yet written */
	uint64_t ended_cpu_ns;	    /* of the processes that have ended, and written */
	uint64_t unnamed_cpu_ns;    /* of those that had no sample; not yet written */
	bool any_ended;
};

/* Calls an operation of each open source that has it. */
#define PI_EACH_SOURCE(recording, operation, ...)                               \
	for (const struct pi_open_source *open_ = (recording)->sources;         \
	     open_ < (recording)->sources + (recording)->source_count; open_++) \
		if (open_->ops->operation)                                      \
	open_->ops->operation(open_->state, ##__VA_ARGS__)

/* The state of a source, or NULL if it is not recorded. */
void *pi_recording_state_of(const struct pi_recording *recording,
			    const struct pi_event_source *source);

/* Opens the plan's perf events for a target. -ESRCH is a thread that has ended. */
PI_MUST_CHECK int pi_recording_watch(struct pi_recording *recording, struct pi_perf_target target,
				     struct pi_err *err);

/* Appends the frames of the current record to the list. */
struct pi_unwound pi_recording_unwind(struct pi_recording *recording, struct pi_process *process,
				      const struct pi_regs *regs, const struct pi_stack *stack);

/* Adds a finished sample, whose thread has been announced. */
void pi_recording_add_sample(struct pi_recording *recording, const struct pi_record *sample);

/* Adds a sample of a perf event with the list of frames, and empties that. */
void pi_recording_add_unwound(struct pi_recording *recording, struct pi_record *sample);

/* Makes the list of frames the sample's stack, root first. */
void pi_recording_use_frames(struct pi_recording *recording, struct pi_record *sample);

void pi_recording_lose(struct pi_recording *recording, pid_t pid, uint32_t event, uint64_t weight);

/* Adds the begin and the end of a task that is over, of which `task` is the begin. */
void pi_recording_add_span(struct pi_recording *recording, struct pi_record task, uint64_t end_ns);

static inline uint32_t pi_recording_string(const struct pi_recording *recording, const char *text)
{
	return *text ? pi_names_add_string(recording->modules.names, text, strlen(text)) : 0;
}

#endif
