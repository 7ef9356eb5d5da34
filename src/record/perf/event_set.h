/* event_set.h: the kernel's share of a plan: the perf events that the recorder itself opens. */
#ifndef PI_RECORD_PERF_EVENT_SET_H
#define PI_RECORD_PERF_EVENT_SET_H

#include <poll.h>

#include "format/record.h"
#include "record/core/plan.h"
#include "record/perf/fd_holders.h"
#include "record/perf/pump.h"
#include "sys/perf/ring_budget.h"

/* A kind of interrupt has two tracepoints: the tag of its entry is twice its kind. */
#define PI_INTERRUPT_KINDS (PI_INTERRUPT_SOFT + 1)

#define PI_MAX_TRACES 4
#define PI_EVENT_SET_WAITS (PI_MAX_TRACES + 2)

/* The tag of the samples that give wall its stacks at context switches. Other tags are event
 * ids. */
#define PI_SWITCH_STACKS_TAG PI_MAX_PLANNED

struct pi_recording;

/* The perf events of a source that has `find_traced`. */
struct pi_traced_rings {
	struct pi_perf_rings *rings; /* NULL if the place is unused */
	uint32_t event;
	struct pi_perf_event events[PI_MAX_TRACED_EVENTS];
	size_t count;
};

/* A zeroed set has no events. */
struct pi_event_set {
	struct pi_perf_rings *side_band;    /* mappings, names, forks and exits; or NULL */
	struct pi_perf_rings *samples;	    /* or NULL */
	struct pi_perf_pump *pump;	    /* reads those two */
	struct pi_perf_rings *switch_rings; /* context switches and interrupts; or NULL */
	struct pi_traced_rings traces[PI_MAX_TRACES];
	struct pi_cpus online; /* as last read */
	struct pi_fd_holders fd_holders;
	struct pi_perf_event interrupts[2 * PI_INTERRUPT_KINDS];
	struct pi_err why_no_interrupts;
	bool told_no_interrupts, told_short_copies;
	size_t expected_threads; /* that will be added one by one; set it before opening */
	size_t events_a_thread;
	uint64_t switches, switches_since_ns; /* that took a thread off its CPU */
	uint64_t lost_in_round_ns;	      /* the latest round in which samples were lost */
	uint64_t switch_period;
	bool paces_switches; /* the period of the samples of switches follows the load */
	uint32_t roots;	     /* the number of targets so far */
};

/* The period of the kernel's event, in the unit of the interval. */
uint64_t pi_event_set_period(const struct pi_planned_event *planned);

/* Whether interrupts can be recorded here. */
PI_MUST_CHECK int pi_event_set_probe_interrupts(struct pi_err *err);

/* Whether there are descriptors and locked memory now for the smallest rings that would do. */
PI_MUST_CHECK int pi_event_set_probe_rings(const struct pi_plan *plan, struct pi_err *err);

/* How many events a thread takes on all CPUs, apart from those for interrupts. */
size_t pi_event_set_events_a_thread(const struct pi_plan *plan);

/* How many events the recorder holds by itself. Further ones go to fd holders. */
size_t pi_event_set_descriptor_room(void);

/* Opens the rings alone, as large as they can be now. */
PI_MUST_CHECK int pi_event_set_open_rings(struct pi_event_set *set, const struct pi_plan *plan,
					  struct pi_err *err);

PI_MUST_CHECK int pi_event_set_open(struct pi_event_set *set, const struct pi_plan *plan,
				    struct pi_pump_listener listener, struct pi_err *err);

/* Opens the plan's events for a target, which gets the next root number. Returns 0 or -errno. */
PI_MUST_CHECK int pi_event_set_add(struct pi_event_set *set, const struct pi_plan *plan,
				   struct pi_perf_target target);

/* Returns the records that were read back to the kernel. */
void pi_event_set_release(struct pi_event_set *set);

/* Fits the samples of context switches to how many there have been. */
void pi_event_set_pace_switches(struct pi_event_set *set, const struct pi_plan *plan,
				uint64_t now_ns);

/* Records that `count` samples did not fit in their rings. */
void pi_event_set_lose(struct pi_recording *recording, uint32_t tag, uint64_t count);

/* Adds the CPUs that have come online, and records all that was lost or left out. */
void pi_event_set_review(struct pi_event_set *set, struct pi_recording *recording);

void pi_event_set_tidy(struct pi_event_set *set);
void pi_event_set_close(struct pi_event_set *set);

/* Each of the descriptors becomes readable when rings are filling up. */
void pi_event_set_fill_waits(const struct pi_event_set *set,
			     struct pollfd waits[PI_EVENT_SET_WAITS]);

#endif
