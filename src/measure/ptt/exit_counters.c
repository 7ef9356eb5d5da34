#include "measure/ptt/exit_counters.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "sys/perf/ring.h"
#include "sys/perf/ring_budget.h"

/* Room for 680 threads to end between two drains. */
#define RING_SIZE PI_MAX((size_t)32 << 10, (size_t)getpagesize())

/* One event on one CPU; only such can be both inherited and mapped. Each has a ring of its own,
 * since a thread reports to all of them at its end, and the kernel orders the reports of one
 * only. */
struct source {
	int fd;
	size_t column;
	struct pi_perf_ring ring;
};

/* How long each of a thread's events was on a counter. */
struct running {
	uint64_t ns[PI_PTT_COLUMNS];
	uint64_t since_ns; /* without reports: the start of its time slice, or 0 */
};

struct report {
	struct perf_event_header header;
	uint32_t pid, tid;
	struct pi_count count;
	uint64_t time_ns;
};

struct event {
	uint64_t time_ns;
	pid_t pid, tid;
	enum {
		BORN,
		SWITCHED_IN,
		NAMED,
		SWITCHED_OUT,
		ENDED,
		LOST,
		COUNTED
	} what;
	union {
		pid_t parent;
		char name[PI_TASK_NAME_SIZE];
		struct {
			size_t column;
			struct pi_count count;
		};
	};
};

struct pi_exit_counters {
	struct pi_thread_totals *totals;
	PI_VECTOR(struct source) sources;
	/* An event that is not inherited keeps the kernel from trading ours with the command's. */
	struct pi_counters ballast;
	PI_VECTOR(struct running) running; /* by place in the totals */
	bool has_reports;
	struct pi_perf_rings *tasks;
	PI_VECTOR(struct event) event;
};

void pi_exit_counters_free(struct pi_exit_counters *counters)
{
	if (!counters)
		return;
	for (size_t i = 0; i < counters->sources.count; i++) {
		if (counters->sources.items[i].ring.page != MAP_FAILED)
			munmap(counters->sources.items[i].ring.page,
			       (size_t)getpagesize() + RING_SIZE);
		close(counters->sources.items[i].fd);
	}
	pi_counters_close(&counters->ballast);
	free(counters->sources.items);
	free(counters->running.items);
	pi_perf_rings_free(counters->tasks);
	free(counters->event.items);
	free(counters);
}

PI_DEFINE_CLEANUP(struct pi_exit_counters *, pi_exit_counters_free)

static int open_source(struct pi_exit_counters *counters, size_t column, int cpu,
		       struct pi_err *err)
{
	const struct pi_counter_plan *plan = counters->totals->plan;
	struct perf_event_attr attr = pi_counter_attr(plan, &plan->events[column]);

	attr.sample_type = PERF_SAMPLE_TIME;
	attr.sample_id_all = attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC;
	attr.inherit = attr.inherit_stat = attr.enable_on_exec = 1;
	if (!pi_vector_reserve(&counters->sources, counters->sources.count + 1))
		return pi_fail(err, ENOMEM, "out of memory");

	int fd = pi_perf_open(&attr, 0, cpu, 0);
	if (fd == -ENODEV) /* The CPU is offline, or another kind of core. */
		return 0;
	if (fd < 0)
		return pi_counter_explain(-fd, &plan->events[column], &attr, err);

	void *page = mmap(NULL, (size_t)getpagesize() + RING_SIZE, PROT_READ | PROT_WRITE,
			  MAP_SHARED, fd, 0);
	counters->sources.items[counters->sources.count++] =
		(struct source){ fd, column, { page, 0 } };
	if (page == MAP_FAILED)
		return pi_fail(
			err, errno,
			"cannot lock memory for perf_event's buffers (%m); raise `ulimit -l`");
	return 0;
}

static bool kernel_sends_reports(const struct pi_exit_counters *counters)
{
	pid_t child = fork();
	bool any = false;

	if (child == 0)
		_exit(0);
	if (child > 0)
		waitpid(child, NULL, 0);
	for (size_t i = 0; i < counters->sources.count; i++) {
		struct pi_perf_ring *ring = &counters->sources.items[i].ring;
		ring->position = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
		any |= ring->position > 0;
		pi_perf_ring_release(ring);
	}
	return any;
}

bool pi_exit_counters_have_metrics(const struct pi_exit_counters *counters)
{
	return counters->has_reports;
}

int pi_exit_counters_new(struct pi_thread_totals *totals, struct pi_exit_counters **out,
			 struct pi_err *err)
{
	PI_CLEANUP(pi_exit_counters_free)
	struct pi_exit_counters *counters = calloc(1, sizeof(*counters));
	struct pi_cpus cpus = pi_cpus_online();

	if (!counters)
		return pi_fail(err, ENOMEM, "out of memory");
	counters->totals = totals;

	int rc = pi_counters_open(&counters->ballast, totals->plan, PI_THREAD_TARGET(0), err);
	for (size_t column = 0; column < totals->plan->count; column++)
		PI_FOR_CPUS(cpu, &cpus)
			rc = rc ?: open_source(counters, column, cpu, err);

	struct pi_ring_wish wish = pi_wish_for_switches(&counters->tasks);
	if (rc == 0)
		rc = pi_ring_wishes_grant(&wish, 1, &cpus, err);
	if (rc < 0)
		return rc;
	counters->has_reports = kernel_sends_reports(counters);

	struct pi_perf_request event = { .event = &pi_perf_no_event,
					 .user = true,
					 .sideband = true,
					 .switches = !counters->has_reports };
	rc = pi_perf_rings_watch(counters->tasks, &event,
				 &(struct pi_perf_target){ .cgroup = -1, .from_exec = true });
	if (rc < 0)
		return pi_perf_explain(-rc, false, err);
	*out = pi_take(counters);
	return 0;
}

static bool gather_tasks(struct pi_exit_counters *counters, uint64_t until_ns)
{
	struct pi_perf_record record;
	bool fits = true;

	while (fits && pi_perf_rings_next(counters->tasks, until_ns, &record)) {
		struct event event = { .time_ns = record.time_ns,
				       .pid = (pid_t)record.pid,
				       .tid = (pid_t)record.tid };
		if (record.type == PI_PERF_FORK) {
			event.what = BORN;
			event.parent = (pid_t)record.parent.tid;
		} else if (record.type == PI_PERF_NAME || record.type == PI_PERF_EXEC) {
			event.what = NAMED;
			snprintf(event.name, sizeof(event.name), "%s", record.name);
		} else if (counters->has_reports || record.type == PI_PERF_MAPPING) {
			continue;
		} else {
			event.what = record.type == PI_PERF_SWITCH_IN	 ? SWITCHED_IN
				     : record.type == PI_PERF_SWITCH_OUT ? SWITCHED_OUT
				     : record.type == PI_PERF_EXIT	 ? ENDED
									 : LOST;
		}
		fits = pi_vector_push(&counters->event, event);
	}
	pi_perf_rings_release(counters->tasks);
	return fits;
}

static bool gather_counts(struct pi_exit_counters *counters, struct source *source,
			  uint64_t until_ns)
{
	/* These events write only reports, and records of losses, which are smaller. */
	struct report joined;

	for (const struct perf_event_header *header;
	     (header = pi_perf_ring_peek(&source->ring, &joined));
	     source->ring.position += header->size) {
		if (header->type != PERF_RECORD_READ)
			continue;

		struct report report = *(const struct report *)header;
		if (report.time_ns > until_ns)
			break;

		struct event event = { .time_ns = report.time_ns,
				       .pid = (pid_t)report.pid,
				       .tid = (pid_t)report.tid,
				       .what = COUNTED,
				       .column = source->column,
				       .count = report.count };
		if (!pi_vector_push(&counters->event, event))
			return false;
	}
	pi_perf_ring_release(&source->ring);
	return true;
}

static int earlier_first(const void *left, const void *right)
{
	const struct event *a = left, *b = right;

	return a->time_ns != b->time_ns ? (a->time_ns > b->time_ns ? 1 : -1)
					: (int)a->what - (int)b->what;
}

static void add_to(uint64_t *value, uint64_t more)
{
	*value = (*value == PI_PTT_UNKNOWN ? 0 : *value) + more;
}

/* A thread that calls exec takes over the id, and so the row, of the first. */
static void take_counts(struct pi_thread_total *thread, struct running *running,
			const struct event *event)
{
	thread->ended = event->what == COUNTED || event->what == ENDED;
	if (event->what == COUNTED) {
		add_to(&thread->values[event->column], event->count.raw);
		running->ns[event->column] += event->count.running_ns;
	} else if (event->what == SWITCHED_IN) {
		running->since_ns = event->time_ns;
	} else if ((event->what == SWITCHED_OUT || event->what == ENDED) && running->since_ns) {
		add_to(&thread->values[0], event->time_ns - running->since_ns);
		running->since_ns = 0;
	}
}

static bool apply(struct pi_exit_counters *counters, const struct event *event)
{
	struct pi_thread_totals *totals = counters->totals;
	struct pi_thread_total *thread =
		event->what == BORN ? NULL : pi_totals_find(totals, event->tid);

	/* Any time slice may have ended meanwhile. Its time stays unattributed. */
	for (size_t i = 0; event->what == LOST && i < counters->running.count; i++)
		counters->running.items[i].since_ns = 0;
	/* A process that has been reaped has lost its ids. */
	if (event->what == LOST || event->tid <= 0)
		return true;
	if ((!thread && !(thread = pi_totals_add(totals, event->pid, event->tid))) ||
	    !pi_vector_extend(&counters->running, totals->threads.count))
		return false;

	struct running *running = &counters->running.items[thread - totals->threads.items];
	const struct pi_thread_total *parent =
		event->what == BORN ? pi_totals_find(totals, event->parent) : NULL;
	if (parent || event->what == NAMED)
		memmove(thread->name, parent ? parent->name : event->name, sizeof(thread->name));
	/* The command's first time slice begins with its exec. */
	if (event->what == NAMED && !running->since_ns && thread->values[0] == PI_PTT_UNKNOWN)
		running->since_ns = event->time_ns;
	take_counts(thread, running, event);
	return true;
}

int pi_exit_counters_drain(struct pi_exit_counters *counters, struct pi_err *err)
{
	uint64_t until_ns = pi_now();
	bool fits = gather_tasks(counters, until_ns);

	for (size_t i = 0; fits && i < counters->sources.count; i++)
		fits = gather_counts(counters, &counters->sources.items[i], until_ns);
	if (counters->event.count > 0)
		qsort(counters->event.items, counters->event.count, sizeof(struct event),
		      earlier_first);
	for (size_t i = 0; fits && i < counters->event.count; i++)
		fits = apply(counters, &counters->event.items[i]);
	counters->event.count = 0;
	return fits ? 0 : pi_fail(err, ENOMEM, "out of memory");
}

/* CPU time is never multiplexed, so its running time is what the other events should have had. */
static void scale(const struct pi_counter_plan *plan, uint64_t *values,
		  const struct running *running)
{
	for (size_t i = 1; i < plan->count; i++) {
		struct pi_count count = { values[i], running->ns[0], running->ns[i] };
		if (values[i] != PI_PTT_UNKNOWN && pi_event_is_hardware(&plan->events[i]))
			values[i] = pi_count_is_missing(count) ? PI_PTT_UNKNOWN
							       : pi_count_scaled(count);
	}
}

static void take_metrics(const struct pi_thread_totals *totals,
			 const struct pi_thread_totals *polled)
{
	for (size_t i = 0; i < polled->threads.count; i++) {
		const struct pi_thread_total *seen = &polled->threads.items[i];
		struct pi_thread_total *thread = pi_totals_find(totals, seen->tid);
		if (thread)
			memcpy(thread->values + 1, seen->values + 1,
			       sizeof(seen->values) - sizeof(*seen->values));
	}
}

int pi_exit_counters_finish(struct pi_exit_counters *counters,
			    const struct pi_thread_totals *polled, struct pi_err *err)
{
	struct pi_thread_totals *totals = counters->totals;
	struct running all = { 0 };
	int rc = pi_exit_counters_drain(counters, err);

	if (rc < 0)
		return rc;
	for (size_t i = 0; i < totals->threads.count; i++) {
		struct pi_thread_total *thread = &totals->threads.items[i];
		if (thread->ended)
			scale(totals->plan, thread->values, &counters->running.items[i]);
		else
			thread->ended = !pi_totals_read_proc(totals, thread);
	}
	take_metrics(totals, polled);
	for (size_t i = 0; i < counters->sources.count; i++) {
		const struct source *source = &counters->sources.items[i];
		struct pi_count count;
		if (read(source->fd, &count, sizeof(count)) != sizeof(count))
			return pi_fail(err, errno, "read a counter: %m");
		totals->all[source->column] += count.raw;
		all.ns[source->column] += count.running_ns;
	}
	scale(totals->plan, totals->all, &all);
	for (size_t i = 0; i < totals->plan->count; i++) {
		uint64_t sum = pi_totals_sum(totals, i);
		totals->all[i] = PI_MAX(totals->all[i], sum);
	}
	return 0;
}
