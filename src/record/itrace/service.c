#include "record/itrace/service.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "protocol/itrace/state.h"
#include "record/itrace/tracer.h"
#include "sys/runtime_dir.h"
#include "sys/scope.h"

#define LOOK_NS (2 * PI_MS)
#define SEARCH_NS (50 * PI_MS)

/* The system majors count up from 0, and hooks have the last. */
#define EVENT_ID (PI_MAX_EVENTS - 2)

struct service {
	int dir, file;
	struct pi_itrace_state state;
	struct pi_scope scope;
	struct pi_tracer tracer;
	pi_pid_list pids;
};

static bool translates_process(const struct pi_itrace_state *state)
{
	return pi_itrace_selects(state, state->caller.pid);
}

static bool translates(const struct pi_itrace_state *state, struct pi_itrace_thread thread)
{
	return thread.pid == state->caller.pid &&
	       (translates_process(state) || thread.tid == state->caller.tid);
}

/* A range leaves out the processes that we may not trace. */
static void search_ranges(struct service *service)
{
	struct pi_err ignored;

	service->pids.count = 0;
	pi_scope_list(&service->scope, &service->pids);
	for (size_t i = 0; i < service->pids.count; i++) {
		pid_t pid = service->pids.items[i];
		if (pid != getpid() && pid != service->state.caller.pid &&
		    pi_itrace_selects(&service->state, pid) &&
		    pi_stepper_attach(&service->tracer.stepper, pid, pid, PI_STEP_PROCESS,
				      &ignored) < 0)
			continue;
	}
}

static int attach_named(struct service *service, struct pi_err *err)
{
	const struct pi_itrace_state *state = &service->state;
	struct pi_stepper *stepper = &service->tracer.stepper;
	int rc = 0;

	for (uint32_t i = 0; i < state->range_count && rc == 0; i++) {
		pid_t pid = state->ranges[i].first;
		if (state->ranges[i].is_named && pid != state->caller.pid)
			rc = pi_stepper_attach(stepper, pid, pid, PI_STEP_PROCESS, err);
	}
	for (uint32_t i = 0; i < state->thread_count && rc == 0; i++)
		if (!translates(state, state->threads[i]))
			rc = pi_stepper_attach(stepper, state->threads[i].pid,
					       state->threads[i].tid, PI_STEP_THREAD, err);
	return rc;
}

static bool has_wide_range(const struct pi_itrace_state *state)
{
	for (uint32_t i = 0; i < state->range_count; i++)
		if (!state->ranges[i].is_named)
			return true;
	return false;
}

static bool steps_ranges(const struct pi_itrace_state *state)
{
	return state->may_step && has_wide_range(state);
}

static bool names_others(const struct pi_itrace_state *state)
{
	for (uint32_t i = 0; i < state->range_count; i++)
		if (state->ranges[i].is_named && state->ranges[i].first != state->caller.pid)
			return true;
	for (uint32_t i = 0; i < state->thread_count; i++)
		if (!translates(state, state->threads[i]))
			return true;
	return false;
}

static bool translates_caller(const struct pi_itrace_state *state)
{
	for (uint32_t i = 0; i < state->thread_count; i++)
		if (translates(state, state->threads[i]))
			return true;
	return translates_process(state);
}

static const char *engine_name(const struct pi_itrace_state *state)
{
	if (!translates_caller(state))
		return "step";
	return names_others(state) || steps_ranges(state) ? "translate and step" : "translate";
}

static int begin(struct service *service, struct pi_itrace_answer *answer)
{
	const struct pi_itrace_state *state = &service->state;
	const struct pi_itrace_settings settings = { engine_name(state), "ITraceOn",
						     .event = EVENT_ID };
	struct pi_tracer *tracer = &service->tracer;
	struct pi_err *err = &answer->err;

	if (!state->may_step && (names_others(state) || !translates_caller(state)))
		return pi_fail(err, EPERM,
			       "what is enabled can only be stepped; " PI_ITRACE_ENGINE_VARIABLE
			       "=step allows that, but " PI_STEPPING_RISK);
	service->file = pi_runtime_file_open(service->dir, PI_SWTRACE_ITRACE_FILE,
					     O_WRONLY | O_CREAT | O_APPEND, err);
	int rc = service->file < 0 ? service->file
				   : pi_tracer_begin(tracer, service->file, &settings, err);
	if (rc == 0 && steps_ranges(state))
		rc = pi_scope_open(&service->scope, state->scope[0] ? state->scope : NULL, err);
	if (rc == 0 && translates_caller(state) &&
	    (rc = pi_drain_new(tracer->log, &tracer->drain, err)) == 0) {
		tracer->drain->pool->follows_threads = translates_process(state);
		tracer->drain->pool->skip_count = state->skip_count;
		tracer->drain->to_adopt = translates_process(state) ? state->caller.pid : 0;
		memcpy(answer->pool, tracer->drain->path, sizeof(tracer->drain->path));
	}
	if (rc == 0 && has_wide_range(state) && !state->may_step)
		pi_log_note(tracer->log, 0,
			    "Of the processes that were enabled, only the caller of ITraceOn is "
			    "traced. With " PI_ITRACE_ENGINE_VARIABLE
			    "=step the others are stepped.");
	pi_tracer_catch_signals(tracer);
	if (rc == 0)
		rc = attach_named(service, err);
	if (rc == 0 && steps_ranges(state))
		search_ranges(service);
	return rc;
}

static bool is_still_wanted(struct service *service)
{
	struct pi_itrace_state now;
	struct stat file;

	if (!pi_itrace_read_state(service->dir, &now) || now.job != service->state.job ||
	    fstat(service->file, &file) < 0 || file.st_nlink == 0)
		return false;
	service->tracer.stepper.skip_count = now.skip_count;
	if (service->tracer.drain)
		service->tracer.drain->pool->skip_count = now.skip_count;
	if ((uint64_t)file.st_size < now.room)
		return true;
	pi_log_note(service->tracer.log, 0,
		    "The instruction trace ends early: it filled the trace buffer of %" PRIu64
		    " bytes.",
		    now.room);
	return false;
}

/* New processes can turn up in a range, but nowhere else. */
static bool has_work(const struct service *service)
{
	const struct pi_drain *drain = service->tracer.drain;

	return steps_ranges(&service->state) || service->tracer.stepper.threads.count > 0 ||
	       (drain && kill(service->state.caller.pid, 0) == 0);
}

static int trace(struct service *service, struct pi_err *err)
{
	uint64_t looked = 0, searched = pi_now();
	int rc = 1;

	while (rc > 0) {
		uint64_t now = pi_now();
		if (now - looked >= LOOK_NS) {
			if (!is_still_wanted(service) || !has_work(service))
				return 0;
			looked = now;
		}
		if (now - searched >= SEARCH_NS && steps_ranges(&service->state)) {
			search_ranges(service);
			searched = now;
		}
		rc = pi_tracer_round(&service->tracer, err);
	}
	return rc;
}

void pi_itrace_serve(int dir, int ready)
{
	struct service service = { dir, .file = -1, .scope.cgroup = -1 };
	struct pi_itrace_answer answer = { .tracer = getpid() };
	PI_CLEANUP(pi_close) int lock = pi_itrace_become_tracer(dir);
	struct pi_err err;

	if (lock < 0 || !pi_itrace_read_state(dir, &service.state))
		return;
	answer.rc = begin(&service, &answer);

	int rc = pi_runtime_dir_write(dir, PI_ITRACE_ANSWER_FILE, &answer, sizeof(answer), &err);
	close(ready);
	if (rc == 0 && answer.rc == 0)
		rc = trace(&service, &err);
	pi_tracer_end(&service.tracer);
	if (rc == 0 && answer.rc == 0)
		rc = pi_log_finish(service.tracer.log, -1, &err);
	if (rc < 0)
		pi_swtrace_report_error(dir, err.msg);
	pi_log_free(service.tracer.log);
	pi_scope_close(&service.scope);
	pi_close(service.file);
	free(service.pids.items);
}
