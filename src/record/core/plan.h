/* plan.h: turns what the user asked for into what this machine permits. */
#ifndef PI_RECORD_CORE_PLAN_H
#define PI_RECORD_CORE_PLAN_H

#include "base/clock.h"
#include "protocol/settings.h"
#include "record/core/source.h"
#include "sys/command_line.h"
#include "sys/perf/event.h"
#include "sys/program.h"

#define PI_MAX_PLANNED PI_MAX_EVENTS
#define PI_WALL_INTERVAL (10 * PI_MS)

enum pi_engine {
	PI_ENGINE_AUTO,
	PI_ENGINE_PERF,	 /* the kernel copies stacks, and a JVM gets help with those that it cannot
			  */
	PI_ENGINE_TIMER, /* a CPU timer of each thread raises a signal, whose handler copies */
	PI_ENGINE_OUTSIDE, /* the kernel copies, and no process is changed */
	PI_ENGINES
};

extern const char *const pi_engine_names[PI_ENGINES];

/* Which generated code goes into the recording, to be disassembled later. */
enum pi_code_policy {
	PI_CODE_HOT,
	PI_CODE_ALL, /* all that has a sample */
	PI_CODE_NONE,
};

/* An event's index in the plan is its id in the recording. */
struct pi_planned_event {
	const struct pi_event_source *source;
	const char *name;
	const struct pi_perf_event *event; /* by which it takes stacks; or NULL */
	uint64_t interval;
	bool is_optional; /* it is left out for a process that is no JVM, or that it would harm */

	/* Filled in by pi_plan_decide(). */
	bool by_timer;
	bool by_kernel;
};

/* Whether the samples of its perf event are the event itself, as wall's are not. */
static inline bool pi_planned_is_on_cpu(const struct pi_planned_event *planned)
{
	return planned->event && planned->source != &pi_wall_source;
}

/* The period of the event's samples. wall takes more than it shows, so that they add little
 * noise. */
static inline uint64_t pi_planned_period(const struct pi_planned_event *planned)
{
	uint64_t interval = planned->interval;

	return planned->source == &pi_wall_source ? PI_MIN(interval, PI_MAX(interval / 5, PI_MS))
						  : interval;
}

struct pi_plan {
	struct pi_planned_event events[PI_MAX_PLANNED];
	size_t count;
	enum pi_engine engine;
	enum pi_code_policy jit_code;
	enum pi_command_policy commands;
	int signal;	     /* 0: one that the process does not use */
	const char *methods; /* for calls: a selection list, or NULL */
	const char *traced;  /* the same for --trace */
	const char *points;  /* the user's lines of calltree/points.h, or NULL */
	bool counts_only;
	const char *adaptive; /* the full path of an .emconf, empty for the default, or NULL */
	uint64_t duration_ns; /* 0: until the end */
	bool itt_sync;
	bool rotates;
	bool is_frugal; /* wall sees fewer of the waits, so as to cost little in production */
	bool inside;	/* the recorder is a thread of the program */

	/* Set only by the trace facility's own recorder. */
	bool without_switches, without_interrupts; /* of sched */
	const struct pi_hook_pool *hook_pool;

	/* Filled in by pi_plan_decide(). */
	bool attached;		 /* to processes that were running already */
	bool has_native_locks;	 /* the program may be no JVM */
	bool kernel_mode;	 /* perf_event may look into the kernel */
	struct pi_err why_timer; /* if the timer engine was our choice */
};

PI_MUST_CHECK int pi_plan_decide(struct pi_plan *plan, enum pi_program_kind program,
				 struct pi_err *err);

/* What decides how running processes can be sampled. Each field holds for all of them. */
struct pi_capabilities {
	bool readable;
	bool jvm;     /* each is a JVM, or has one among its descendants */
	bool crowded; /* events for each of the threads would cost the kernel too much */
};

/* For running processes, the timer engine means that the agent is loaded into each JVM. */
PI_MUST_CHECK int pi_plan_decide_attached(struct pi_plan *plan, struct pi_capabilities capabilities,
					  struct pi_err *err);

struct pi_planned_event pi_planned_perf_event(const struct pi_perf_event *event);

/* Fills in the event of this name, in any letter case. Returns false if there is none. */
bool pi_planned_event_named(const char *name, struct pi_planned_event *planned);

/* The id of the first event of this source, or -1. */
int pi_plan_find(const struct pi_plan *plan, const struct pi_event_source *source);

int pi_plan_find_trait(const struct pi_plan *plan, enum pi_event_trait trait);

/* If `lock` is planned, adds wall, whose waits include those for native locks. */
void pi_plan_watch_native_locks(struct pi_plan *plan);

/* Drops the optional events, and gives others the source that needs no agent, if they have one. */
void pi_plan_do_without_agent(struct pi_plan *plan);

/* The first event with one of these needs, or NULL. */
const struct pi_planned_event *pi_plan_needs(const struct pi_plan *plan, unsigned needs);

/* How many of the plan's events use this perf event. */
size_t pi_plan_users_of(const struct pi_plan *plan, const struct pi_perf_event *event);

static inline bool pi_plan_has_jvm_events(const struct pi_plan *plan)
{
	return pi_plan_needs(plan, PI_NEEDS_JVM_SAMPLER) != NULL;
}

/* Fails if this machine cannot record the event under any engine. */
PI_MUST_CHECK int pi_planned_probe(const struct pi_planned_event *planned, struct pi_err *err);

/* Whether the sampler is preloaded into the command and its descendants. */
bool pi_plan_preloads(const struct pi_plan *plan);

/* Whether each JVM that the command starts gets the help of jvm_help.h. */
static inline bool pi_plan_helps_jvms(const struct pi_plan *plan)
{
	return plan->engine == PI_ENGINE_PERF;
}

/* Whether any process will share a pool with the recorder. */
bool pi_plan_uses_agent(const struct pi_plan *plan);

/* Whether the samples of wall get the kernel's frames and the waking thread. */
bool pi_plan_has_deep_waits(const struct pi_plan *plan);

/* Whether malloc was asked for by name, and so is wrapped in every process of a command. */
bool pi_plan_wraps_malloc(const struct pi_plan *plan);

#endif
