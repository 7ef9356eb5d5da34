#include "recorder/recorder.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "recorder/subjects.h"

/* With the modules' own budget, these keep the recorder's memory flat. */
#define NAMES_BUDGET ((size_t)12 << 20)
#define CODE_CACHES_BUDGET ((size_t)24 << 20)

/* A build of a thousand processes could give the same note for each. */
#define MAX_NOTES 20

/* For sizing the rings when the event is not a clock. */
#define GUESSED_RATE 4000

void pi_recorder_free(struct pi_recorder *recorder)
{
	if (!recorder)
		return;
	pi_close(recorder->socket);
	pi_perf_rings_free(recorder->rings);
	pi_subjects_free(recorder);
	pi_kernel_frames_release(&recorder->kernel_frames);
	pi_jit_code_release(&recorder->jit_code);
	pi_modules_release(&recorder->modules);
	pi_writer_free(recorder->writer);
	pi_names_free(recorder->modules.names);
	free(recorder->pending.items);
	free(recorder->turns.items);
	free(recorder->frames.items);
	free(recorder);
}

PI_DEFINE_CLEANUP(struct pi_recorder *, pi_recorder_free)

static void fill_settings(const struct pi_plan *plan, struct pi_settings *settings)
{
	settings->protocol = PI_POOL_PROTOCOL;
	settings->signal = (uint64_t)plan->signal;
	for (size_t i = 0; i < plan->count; i++) {
		const struct pi_planned_event *planned = &plan->events[i];
		if (planned->by_agent)
			settings->sources[settings->source_count++] = (struct pi_source){
				.event = i,
				.use_timer = plan->engine == PI_ENGINE_TIMER,
				.perf_type = planned->event->type,
				.perf_config = planned->event->config,
				.interval = planned->interval,
			};
	}
}

int pi_recorder_new(const struct pi_plan *plan, int fd, struct pi_recorder **out,
		    struct pi_err *err)
{
	PI_CLEANUP(pi_recorder_free) struct pi_recorder *recorder = calloc(1, sizeof(*recorder));

	if (!recorder)
		return pi_fail(err, ENOMEM, "out of memory");
	recorder->plan = *plan;
	recorder->socket = -1;
	recorder->modules.names = pi_names_new();
	if (!recorder->modules.names ||
	    !(recorder->writer = pi_writer_new(fd, recorder->modules.names)))
		return pi_fail(err, ENOMEM, "out of memory");
	fill_settings(plan, &recorder->settings);
	if (pi_plan_uses_agent(plan) &&
	    (recorder->socket = pi_agents_listen(&recorder->settings, err)) < 0)
		return recorder->socket;
	*out = pi_take(recorder);
	return 0;
}

/* A period of whole milliseconds would keep step with the tick, and with the program's timers. */
static uint64_t kernel_period(const struct pi_planned_event *planned)
{
	uint64_t period = planned->interval * planned->kernel_weight;

	return planned->event == PI_CPU_TIME ? period + period / 307 : period;
}

int pi_recorder_watch_child(struct pi_recorder *recorder, pid_t pid, struct pi_err *err)
{
	const struct pi_plan *plan = &recorder->plan;
	uint64_t rate = 0;

	for (size_t i = 0; i < plan->count; i++)
		if (plan->events[i].by_kernel)
			rate += plan->events[i].event == PI_CPU_TIME
					? 1 + PI_SECOND / kernel_period(&plan->events[i])
					: GUESSED_RATE;
	int rc = rate > 0 ? pi_perf_rings_new(rate, &recorder->rings, err) : 0;
	for (size_t i = 0; rc == 0 && i < plan->count; i++) {
		const struct pi_planned_event *planned = &plan->events[i];
		struct pi_perf_request request = {
			.event = planned->event,
			.period = kernel_period(planned),
			.tag = (uint32_t)i,
			.user = !planned->by_agent,
			.kernel = plan->kernel_mode,
			.news = !recorder->hears_of_mappings,
			.from_exec = true,
		};
		if (!planned->by_kernel)
			continue;
		rc = pi_perf_rings_watch(recorder->rings, &request, pid);
		if (rc < 0)
			return pi_perf_explain(-rc, request.kernel, err);
		recorder->hears_of_mappings = true;
	}
	return rc;
}

void pi_recorder_note(struct pi_recorder *recorder, pid_t pid, const char *format, ...)
{
	char text[1200];
	va_list args;

	if (++recorder->notes > MAX_NOTES + 1)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	pi_writer_add(recorder->writer,
		      &(struct pi_record){
			      .type = PI_RECORD_NOTE,
			      .time_ns = pi_now(),
			      .pid = (uint32_t)pid,
			      .note = { recorder->notes > MAX_NOTES ? "Further notes were left out."
								    : text },
		      });
}

void pi_recorder_lose(struct pi_recorder *recorder, pid_t pid, uint32_t event, uint64_t weight)
{
	if (weight == 0)
		return;
	recorder->totals.lost += weight;
	pi_writer_add(recorder->writer, &(struct pi_record){ .type = PI_RECORD_LOST,
							     .time_ns = recorder->round_ns,
							     .pid = (uint32_t)pid,
							     .lost = { event, weight } });
}

void pi_recorder_begin(struct pi_recorder *recorder, const char *command)
{
	const struct pi_plan *plan = &recorder->plan;
	struct utsname system = { 0 };

	uname(&system);
	recorder->round_ns = pi_now();
	pi_writer_add(recorder->writer,
		      &(struct pi_record){
			      .type = PI_RECORD_SESSION,
			      .time_ns = recorder->round_ns,
			      .session = { pi_clock_ns(CLOCK_REALTIME), command, system.nodename,
					   system.release, PI_VERSION,
					   (uint32_t)sysconf(_SC_NPROCESSORS_ONLN) },
		      });
	for (size_t i = 0; i < plan->count; i++) {
		const struct pi_planned_event *planned = &plan->events[i];
		pi_writer_add(recorder->writer,
			      &(struct pi_record){
				      .type = PI_RECORD_EVENT,
				      .time_ns = recorder->round_ns,
				      .event.id = (uint32_t)i,
				      .event.unit = planned->event == PI_CPU_TIME ? PI_UNIT_CPU_NS
										  : PI_UNIT_COUNT,
				      .event.user_only =
					      plan->engine != PI_ENGINE_TIMER && !plan->kernel_mode,
				      .event.interval = planned->interval,
				      .event.name = planned->event->name,
				      .event.engine = pi_engine_names[plan->engine],
			      });
	}
	if (plan->why_timer.msg[0])
		pi_recorder_note(recorder, 0, "The timer engine was used, because %s.",
				 plan->why_timer.msg);
}

void pi_recorder_accept(struct pi_recorder *recorder)
{
	struct pi_hello hello;
	struct pi_link *link;
	pid_t pid;

	while (recorder->socket >= 0 &&
	       (link = pi_agents_accept(recorder->socket, &recorder->settings, &hello, &pid))) {
		/* All that happened under this pid before belongs to another program. */
		pi_recorder_drain(recorder);
		struct pi_subject *subject = pi_subject_of(recorder, pid);
		if (!subject) {
			pi_link_free(link);
			continue;
		}
		if (!recorder->hears_of_mappings) {
			if (hello.forked || (subject->link && subject->link->pool->final_cpu_ns))
				pi_subject_restart(recorder, subject);
			pi_subject_exec(recorder, subject, hello.name);
			subject->parent = link->same_pids ? hello.parent : 0;
			/* Now, since nothing can be read once it has crashed. */
			pi_process_read_maps(subject->process, true);
			subject->maps_read_ns = recorder->round_ns;
		}
		pi_subject_set_link(recorder, subject, link);
	}
}

static void drop_caches(struct pi_recorder *recorder)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recorder->subjects, slot));)
		pi_process_drop_cache(((struct pi_subject *)slot->pointer)->process);
}

static void bound_memory(struct pi_recorder *recorder)
{
	struct pi_names *old = recorder->modules.names, *names;
	size_t cached = 0;

	pi_modules_tidy(&recorder->modules);
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recorder->subjects, slot));)
		cached += pi_process_cache_bytes(((struct pi_subject *)slot->pointer)->process);
	if (cached > CODE_CACHES_BUDGET)
		drop_caches(recorder);
	if (pi_names_bytes(old) <= NAMES_BUDGET || !(names = pi_names_new()))
		return;
	drop_caches(recorder);
	pi_map_clear(&recorder->kernel_frames.frames);
	pi_modules_switch_names(&recorder->modules, names);
	pi_writer_switch_names(recorder->writer, names);
	pi_names_free(old);
}

static void catch_up(struct pi_recorder *recorder, bool last_time)
{
	/* In this order, a process that is seen to have ended has nothing left in any ring. */
	pi_subjects_read_clocks(recorder);
	pi_recorder_accept(recorder);
	pi_recorder_drain(recorder);
	pi_subjects_account(recorder, last_time);
}

static void write_totals(struct pi_recorder *recorder)
{
	uint64_t own_cpu_ns = pi_clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	if (recorder->nameless_cpu_ns > 0)
		pi_writer_add(recorder->writer,
			      &(struct pi_record){ .type = PI_RECORD_USAGE,
						   .time_ns = recorder->round_ns,
						   .usage = { recorder->nameless_cpu_ns } });
	recorder->cost.recorder_cpu_ns = own_cpu_ns - recorder->own_cpu_ns;
	pi_writer_add(recorder->writer, &(struct pi_record){ .type = PI_RECORD_COST,
							     .time_ns = recorder->round_ns,
							     .cost = recorder->cost });
	recorder->nameless_cpu_ns = 0;
	recorder->own_cpu_ns = own_cpu_ns;
	recorder->cost = (struct pi_cost_record){ 0 };
}

int pi_recorder_flush(struct pi_recorder *recorder, struct pi_err *err)
{
	catch_up(recorder, false);
	write_totals(recorder);
	bound_memory(recorder);
	return pi_writer_flush(recorder->writer, err);
}

int pi_recorder_finish(struct pi_recorder *recorder, int wait_status, uint64_t reaped_cpu_ns,
		       struct pi_err *err)
{
	catch_up(recorder, true);
	/* The rest went to processes that we never heard of, and to the last moments of the others.
	 */
	if (reaped_cpu_ns > recorder->ended_cpu_ns)
		recorder->nameless_cpu_ns += reaped_cpu_ns - recorder->ended_cpu_ns;
	/* Compressing the last chunk is part of our cost. */
	int rc = pi_writer_flush(recorder->writer, err);
	if (rc < 0)
		return rc;
	write_totals(recorder);
	pi_writer_add(recorder->writer, &(struct pi_record){ .type = PI_RECORD_END,
							     .time_ns = recorder->round_ns,
							     .end = { wait_status } });
	return pi_writer_flush(recorder->writer, err);
}
