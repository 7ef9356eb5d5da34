/* source.h: an event that `record -e` can name. To add one, define a pi_event_source in a file of
 * its own under sources/, and list it in sources/table.c. */
#ifndef PI_RECORD_CORE_SOURCE_H
#define PI_RECORD_CORE_SOURCE_H

#include "base/error.h"
#include "format/names.h"
#include "format/record.h"
#include "protocol/settings.h"
#include "sys/perf/rings.h"

#define PI_MAX_TRACED_EVENTS 2

struct pi_plan;
struct pi_recording;
struct pi_target;

/* What the recorder must set up for an event. */
enum pi_need {
	PI_NEEDS_SAMPLER = 1 << 0,     /* stacks by the perf event of its pi_planned_event */
	PI_NEEDS_PERF_EVENT = 1 << 1,  /* the timer engine cannot record it */
	PI_NEEDS_SIDE_BAND = 1 << 2,   /* records of mappings, forks and exits */
	PI_NEEDS_ALL_THREADS = 1 << 3, /* idle ones too, and their context switches */
	PI_NEEDS_JVM_SAMPLER = 1 << 4, /* the JVMTI agent, which sends `jvm_source` */
	PI_NEEDS_COMMAND = 1 << 5,     /* it must be set up before a program starts */
};

enum pi_flush_reason {
	PI_FLUSH,
	PI_FILE_END, /* all that is known so far must go in, but another file follows */
	PI_LAST_TIME,
};

/* The recorder wakes when the descriptor is readable, or at that time. */
struct pi_wakeup {
	int fd;		   /* or -1 */
	uint64_t until_ns; /* or UINT64_MAX */
};

/* Events that share their operations share one state, which is opened once. Each operation may be
 * NULL. Without `open`, the state is the struct pi_recording. Sources run in the table's order. */
struct pi_source_ops {
	/* `close` is also called after a failure, if *state was set. */
	int (*open)(struct pi_recording *recording, void **state, struct pi_err *err);
	void (*close)(void *state);

	/* Changes our own environment, for the command to inherit. */
	int (*set_environment)(void *state, struct pi_err *err);
	/* Enters a JVM that was running already. */
	int (*attach)(void *state, pid_t pid, struct pi_err *err);

	/* Between rounds. `serve` follows a wake-up by the descriptor, and `tick` every round. */
	struct pi_wakeup (*wakeup)(void *state);
	void (*serve)(void *state);
	void (*tick)(void *state);

	/* A round, in this order. `begin_round` comes before the rings are read, and `drain` after.
	 * Then the records follow by their times, each after a call of `advance` to its time. */
	void (*begin_round)(void *state, bool flushes);
	void (*drain)(void *state);
	void (*advance)(void *state, uint64_t time_ns);
	void (*on_record)(void *state, struct pi_target *target,
			  const struct pi_perf_record *record);
	void (*on_sample)(void *state, const struct pi_record *sample); /* once it is unwound */
	void (*on_lost_switches)(void *state, uint64_t count);
	void (*end_round)(void *state);

	/* A process that began before its records did is about to have its mappings read. */
	void (*on_found)(void *state, struct pi_target *target);
	void (*on_link)(void *state, struct pi_target *target); /* a new program has an agent */
	void (*on_exit)(void *state, struct pi_target *target);

	/* `flush` follows a round. `end_file` follows that, after ended processes are removed. */
	void (*begin_file)(void *state, bool is_first);
	void (*flush)(void *state, enum pi_flush_reason reason);
	void (*end_file)(void *state, enum pi_flush_reason reason);
	/* The table of names is replaced, so ids that were kept must be moved or dropped. */
	void (*switch_names)(void *state, const struct pi_names *from, struct pi_names *to);
};

struct pi_event_source {
	const char *name;    /* NULL for the source of all other perf events */
	const char *summary; /* for --help and `doctor` */
	enum pi_unit unit;
	uint32_t traits;    /* enum pi_event_trait, for the readers */
	unsigned needs;	    /* enum pi_need */
	uint64_t interval;  /* the default; 0 if it is not sampled */
	const char *engine; /* NULL: that of the plan */
	/* Is recorded along with this event, and so is its own. Its name stands for this event too.
	 */
	const struct pi_event_source *companion;
	enum pi_jvm_source jvm_source;
	const struct pi_event_source *without_agent; /* takes its place where no JVM is entered */

	/* Fails if this machine cannot record the event. May be NULL. */
	int (*probe)(struct pi_err *err);
	/* Completes the event's record from the plan. May be NULL. */
	void (*describe)(const struct pi_plan *plan, struct pi_event_record *event);

	/* For an event that traces: fills in the perf events of which every hit becomes a
	 * PI_PERF_DETAIL record, and returns their number or -errno. They get rings of their own,
	 * of `ring_size` on each CPU, so that a loss is known to be theirs. */
	int (*find_traced)(struct pi_perf_event events[PI_MAX_TRACED_EVENTS], struct pi_err *err);
	size_t ring_size;

	const struct pi_source_ops *ops; /* or NULL */
};

/* The tag of the records of an event's traced perf event. */
static inline uint16_t pi_traced_tag(int event, size_t index)
{
	return (uint16_t)((size_t)event * PI_MAX_TRACED_EVENTS + index);
}

/* Ends with NULL. */
extern const struct pi_event_source *const pi_event_sources[];

/* The sources that the recorder itself knows of. */
extern const struct pi_event_source pi_cpu_source, pi_counter_source, pi_wall_source,
	pi_sched_source, pi_calls_source, pi_itt_source, pi_hooks_source, pi_vitals_source,
	pi_malloc_source, pi_native_lock_source, pi_native_holders_source;

#endif
