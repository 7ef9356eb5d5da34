#include "record/core/recorder_state.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/thread.h"
#include "record/launch/preload.h"
#include "record/sources/itt/journals.h"
#include "record/sources/jvm/jvm_help.h"
#include "record/sources/jvm/jvm_launch.h"
#include "record/sources/tasks/tasks.h"
#include "sys/machine_id.h"

/* With the modules' own budget, these limits keep the recorder's memory flat. */
#define NAMES_BUDGET ((size_t)12 << 20)
#define CODE_CACHES_BUDGET ((size_t)24 << 20)

/* Under rotation, cached names are dropped with the first file that ends after this long. Memory
 * then follows the code that runs, and not all that ever did. */
#define NAMES_LIFETIME_NS (50 * PI_SECOND)

void pi_recorder_free(struct pi_recorder *recorder)
{
	if (!recorder)
		return;

	struct pi_recording *recording = &recorder->recording;
	pi_session_locks_end(&recording->locks);
	pi_close(recorder->socket);
	pi_event_set_close(&recording->perf);
	pi_jvm_help_free(recording->jvm_help);
	pi_sampler_release(&recorder->sampler);
	PI_EACH_SOURCE(recording, close);
	pi_targets_free(recording);
	pi_unsampled_release(&recorder->unsampled);
	pi_modules_release(&recording->modules);
	pi_writer_free(recording->writer);
	pi_names_free(recording->modules.names);
	pi_notes_clear(&recording->notes);
	free(recording->frames.items);
	free(recorder->command);
	free(recorder->pending.items);
	free(recorder->sort_keys.items);
	free(recorder->merged_keys.items);
	pi_walk_batch_clear(&recorder->walks);
	free(recorder);
}

PI_DEFINE_CLEANUP(struct pi_recorder *, pi_recorder_free)

static void fill_settings(const struct pi_plan *plan, struct pi_settings *settings)
{
	settings->protocol = PI_POOL_PROTOCOL;
	settings->signal = (uint64_t)plan->signal;
	for (size_t i = 0; i < plan->count; i++) {
		const struct pi_planned_event *planned = &plan->events[i];
		struct pi_jvm_setting *setting =
			&settings->jvm_sources[planned->source->jvm_source];
		if (planned->source->needs & PI_NEEDS_JVM_SAMPLER &&
		    (!setting->interval || setting->is_optional))
			*setting = (struct pi_jvm_setting){ i, planned->interval,
							    planned->is_optional };
		bool helped = planned->by_kernel && !planned->event->kernel_only &&
			      pi_plan_helps_jvms(plan) && settings->source_count < PI_MAX_SOURCES;
		if (planned->by_timer || helped)
			settings->sources[settings->source_count++] = (struct pi_source){
				.event = i,
				.use_timer = planned->by_timer,
				.perf_type = planned->event->type,
				.perf_config = planned->event->config,
				.interval = pi_planned_period(planned),
			};
	}

	int wall = pi_plan_find(plan, &pi_wall_source);
	if (wall >= 0 && settings->jvm_sources[PI_SOURCE_TASKS].interval)
		settings->jvm_sources[PI_SOURCE_PARKED] =
			(struct pi_jvm_setting){ (uint64_t)wall, plan->events[wall].interval,
						 false };
}

static int open_sources(struct pi_recording *recording, struct pi_err *err)
{
	int rc = 0;

	for (const struct pi_event_source *const *source = pi_event_sources; *source && rc == 0;
	     source++) {
		const struct pi_source_ops *ops = (*source)->ops;
		if (!ops || pi_plan_find(&recording->plan, *source) < 0 ||
		    pi_recording_state_of(recording, *source))
			continue;

		void *state = ops->open ? NULL : recording;
		rc = ops->open ? ops->open(recording, &state, err) : 0;
		if (state)
			recording->sources[recording->source_count++] =
				(struct pi_open_source){ ops, state };
	}
	return rc;
}

int pi_recorder_new(const struct pi_plan *plan, int fd, struct pi_recorder **out,
		    struct pi_err *err)
{
	PI_CLEANUP(pi_recorder_free) struct pi_recorder *recorder = calloc(1, sizeof(*recorder));
	if (!recorder)
		return pi_fail(err, ENOMEM, "out of memory");

	struct pi_recording *recording = &recorder->recording;
	*recording = (struct pi_recording){ .recorder = recorder,
					    .plan = *plan,
					    .own_pid = getpid(),
					    .unsampled = &recorder->unsampled };
	recorder->socket = -1;
	pi_unsampled_init(&recorder->unsampled, recording);
	pi_sampler_init(&recorder->sampler, recording);
	recording->modules.names = pi_names_new();
	if (!recording->modules.names ||
	    !(recording->writer = pi_writer_new(fd, recording->modules.names)))
		return pi_fail(err, ENOMEM, "out of memory");
	fill_settings(plan, &recording->settings);
	if ((pi_plan_uses_agent(plan) ||
	     (pi_plan_find(plan, &pi_itt_source) >= 0 && !plan->inside)) &&
	    (recorder->socket = pi_agents_listen(&recording->settings, err)) < 0)
		return recorder->socket;

	int rc = open_sources(recording, err);
	if (rc == 0 && pi_plan_helps_jvms(plan))
		rc = pi_jvm_help_new(plan, &recording->settings, &recording->jvm_help, err);
	if (rc < 0)
		return rc;
	*out = pi_take(recorder);
	return 0;
}

struct pi_recording *pi_recorder_recording(struct pi_recorder *recorder)
{
	return &recorder->recording;
}

int pi_recorder_set_environment(struct pi_recorder *recorder, enum pi_program_kind program,
				struct pi_err *err)
{
	struct pi_recording *recording = &recorder->recording;
	int rc = pi_plan_preloads(&recording->plan)
			 ? pi_preload_set_environment(pi_plan_wraps_malloc(&recording->plan)
							      ? PI_MALLOC_LIBRARY
							      : PI_SAMPLER_LIBRARY,
						      &recording->settings, err)
			 : 0;

	if (rc == 0)
		rc = pi_jvm_launch_set_environment(recording, program, err);
	for (size_t i = 0; i < recording->source_count && rc == 0; i++) {
		const struct pi_open_source *source = &recording->sources[i];
		rc = source->ops->set_environment ? source->ops->set_environment(source->state, err)
						  : 0;
	}
	return rc;
}

void pi_recorder_await_exec(struct pi_recorder *recorder, pid_t pid)
{
	recorder->before_exec = pid;
}

static struct pi_event_record describe_event(const struct pi_plan *plan, uint32_t id)
{
	const struct pi_planned_event *planned = &plan->events[id];
	const struct pi_event_source *source = planned->source;
	struct pi_event_record event = {
		.id = id,
		.unit = source->unit,
		.traits = source->traits,
		.user_only = pi_planned_is_on_cpu(planned) && plan->engine != PI_ENGINE_TIMER &&
			     !plan->kernel_mode,
		.interval = planned->interval,
		.name = planned->name,
		.engine = source->engine ?: pi_engine_names[plan->engine],
	};

	if (source->describe)
		source->describe(plan, &event);
	return event;
}

/* A pid means the same process in two recordings that have the same pid space. */
static void find_pid_space(char *text, size_t size)
{
	PI_CLEANUP(pi_close) int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
	char boot[37] = "";
	struct stat pids;

	*text = '\0';
	if (fd >= 0 && read(fd, boot, sizeof(boot) - 1) > 0 &&
	    stat("/proc/self/ns/pid", &pids) == 0)
		snprintf(text, size, "%s/%ju", boot, (uintmax_t)pids.st_ino);
}

static void begin_file(struct pi_recorder *recorder, int further_fd)
{
	struct pi_recording *recording = &recorder->recording;
	struct utsname system = { 0 };
	char pid_space[64];

	recording->file_began_ns = recording->round_ns;
	uname(&system);
	find_pid_space(pid_space, sizeof(pid_space));

	struct pi_record session = {
		.type = PI_RECORD_SESSION,
		.time_ns = recording->round_ns,
		.session = { pi_clock_ns(CLOCK_REALTIME) - (pi_now() - recording->round_ns),
			     recorder->command, system.nodename, system.release, PI_VERSION,
			     (uint32_t)sysconf(_SC_NPROCESSORS_ONLN), pid_space,
			     .full_commands = recording->plan.commands == PI_COMMANDS_FULL,
			     .machine = pi_machine_id() },
	};
	if (recording->plan.rotates) {
		/* JSON's numbers are exact up to 53 bits. */
		recorder->run = recorder->run
					?: pi_hash_bytes(pid_space, strlen(pid_space),
							 session.session.realtime_ns) >>
							   11 |
						   1;
		session.session.run = recorder->run;
		session.session.part = ++recorder->part;
	}
	if (further_fd < 0) {
		pi_writer_add(recording->writer, &session);
		return;
	}

	uint64_t missed = pi_writer_switch_file(recording->writer, further_fd, &session);
	recording->totals.samples -= missed;
	recording->totals.lost += missed;
}

/* Without this, one overflow of the side-band ring would have us read /proc for ever after. */
static void trust_sideband_again(struct pi_recorder *recorder)
{
	struct pi_recording *recording = &recorder->recording;

	if (!recording->plan.attached || !recorder->missed_sideband_ns ||
	    recording->round_ns - recorder->missed_sideband_ns < 2 * PI_SECOND)
		return;
	recorder->missed_sideband_ns = 0;
	recording->takes_sideband = true;
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recording->targets, slot));)
		((struct pi_target *)slot->pointer)->found_running = true;
}

void pi_recorder_begin_file(struct pi_recorder *recorder, int fd)
{
	struct pi_recording *recording = &recorder->recording;

	begin_file(recorder, fd);
	pi_notes_repeat(recording);
	PI_EACH_SOURCE(recording, begin_file, false);
	trust_sideband_again(recorder);
	pi_jit_code_clear(&recorder->sampler.jit_code);
}

void pi_recorder_begin(struct pi_recorder *recorder, const char *command, uint64_t start_ns)
{
	struct pi_recording *recording = &recorder->recording;
	const struct pi_plan *plan = &recording->plan;

	pi_session_locks_begin(&recording->locks, plan);
	/* A round that a JVM asks for must come before its collection ends, and a poll must be on
	 * time. */
	if (recording->jvm_help || pi_plan_find(plan, &pi_wall_source) >= 0)
		pi_thread_wake_promptly();
	recorder->command = strdup(command);
	recorder->renewed_ns = recording->round_ns = start_ns;
	recorder->unsampled.accounting.settled_ns = recording->round_ns;
	begin_file(recorder, -1);
	for (uint32_t i = 0; i < plan->count; i++)
		pi_writer_add(recording->writer,
			      &(struct pi_record){ .type = PI_RECORD_EVENT,
						   .time_ns = recording->round_ns,
						   .event = describe_event(plan, i) });
	if (plan->why_timer.msg[0])
		pi_recording_note(recording, 0, "The timer engine was used, because %s.",
				  plan->why_timer.msg);
	PI_EACH_SOURCE(recording, begin_file, true);
}

void pi_recorder_accept(struct pi_recorder *recorder)
{
	struct pi_recording *recording = &recorder->recording;
	struct pi_hello hello;
	struct pi_link *link;
	pid_t pid;

	while (recorder->socket >= 0 &&
	       (link = pi_agents_accept(recorder->socket, &recording->settings, &hello, &pid))) {
		/* All earlier records of this pid belong to another program. */
		pi_recorder_drain(recorder);
		struct pi_target *target = pi_target_of(recording, pid);
		if (link->journal) {
			pi_journals_add(target, link->journal,
					link->same_pids ? PI_JOURNAL_SAME_PIDS
							: PI_JOURNAL_OTHER_PIDS);
			free(link);
			continue;
		}
		if (!target) {
			pi_link_free(link);
			continue;
		}
		if (!recording->takes_sideband) {
			/* The process's trace hooks may have announced it already. */
			bool known = target->announced && !target->link && !hello.forked &&
				     strcmp(target->name, hello.name) == 0;
			if (hello.forked || (target->link && target->link->pool->final_cpu_ns))
				pi_target_restart(recording, target);
			pi_target_exec(recording, target, hello.name);
			target->announced = known;
			target->parent = link->same_pids ? hello.parent : 0;
			/* The mappings are read now, since they are gone once the process has
			 * crashed. */
			pi_process_read_maps(target->process, true);
			target->maps_read_ns = recording->round_ns;
		}
		pi_target_set_link(recording, target, link);
	}
}

static void drop_caches(struct pi_recorder *recorder)
{
	struct pi_recording *recording = &recorder->recording;

	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recording->targets, slot));)
		pi_process_drop_cache(((struct pi_target *)slot->pointer)->process);
}

static void renew_names(struct pi_recorder *recorder)
{
	struct pi_recording *recording = &recorder->recording;
	struct pi_names *old = recording->modules.names, *names = pi_names_new();

	if (!names)
		return;
	recorder->renewed_ns = recording->round_ns;
	pi_sampler_forget_names(&recorder->sampler);
	drop_caches(recorder);
	PI_EACH_SOURCE(recording, switch_names, old, names);
	pi_modules_switch_names(&recording->modules, names);
	pi_writer_switch_names(recording->writer, names);
	pi_names_free(old);
}

static void bound_memory(struct pi_recorder *recorder)
{
	struct pi_recording *recording = &recorder->recording;
	size_t cached = 0;

	pi_modules_tidy(&recording->modules);
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recording->targets, slot));)
		cached += pi_process_cache_bytes(((struct pi_target *)slot->pointer)->process);
	if (cached > CODE_CACHES_BUDGET)
		drop_caches(recorder);
	if (pi_names_bytes(recording->modules.names) > NAMES_BUDGET)
		renew_names(recorder);
}

static void catch_up(struct pi_recorder *recorder, enum pi_flush_reason reason)
{
	struct pi_recording *recording = &recorder->recording;

	/* In this order, a process that is seen to have ended has nothing left in any ring. */
	pi_targets_read_clocks(recording);
	pi_recorder_accept(recorder);
	pi_recorder_do_round(recorder, PI_ROUND_FLUSH);
	pi_sampler_flush(&recorder->sampler, reason);
	pi_jvm_help_report(recording);
	PI_EACH_SOURCE(recording, flush, reason);
	pi_jvm_launch_check(recording, reason);
	pi_targets_account(recording, reason);
	pi_event_set_review(&recording->perf, recording);
	pi_unsampled_fill(&recorder->unsampled, reason);
}

static uint32_t uncounted_cost(const struct pi_recorder *recorder)
{
	const struct pi_recording *recording = &recorder->recording;
	const struct pi_plan *plan = &recording->plan;

	if (pi_plan_users_of(plan, NULL) == plan->count)
		return 0;
	return PI_UNCOUNTED_SAMPLES |
	       (recording->inherits || plan->engine == PI_ENGINE_TIMER ? PI_UNCOUNTED_THREADS : 0);
}

static void write_totals(struct pi_recorder *recorder)
{
	struct pi_recording *recording = &recorder->recording;
	uint64_t own_cpu_ns = pi_clock_ns(recording->plan.inside ? CLOCK_THREAD_CPUTIME_ID
								 : CLOCK_PROCESS_CPUTIME_ID);

	if (recording->unnamed_cpu_ns > 0)
		pi_writer_add(recording->writer,
			      &(struct pi_record){ .type = PI_RECORD_USAGE,
						   .time_ns = recording->round_ns,
						   .usage = { recording->unnamed_cpu_ns } });
	recording->cost.uncounted = uncounted_cost(recorder);
	recording->cost.recorder_cpu_ns = own_cpu_ns - recorder->own_cpu_ns;
	pi_writer_add(recording->writer, &(struct pi_record){ .type = PI_RECORD_COST,
							      .time_ns = recording->round_ns,
							      .cost = recording->cost });
	recording->unnamed_cpu_ns = 0;
	recorder->own_cpu_ns = own_cpu_ns;
	recording->cost = (struct pi_cost_record){ 0 };
}

int pi_recorder_flush(struct pi_recorder *recorder, struct pi_err *err)
{
	struct pi_recording *recording = &recorder->recording;

	catch_up(recorder, PI_FLUSH);
	write_totals(recorder);
	bound_memory(recorder);
	if (recording->plan.attached || recording->perf.roots > 1)
		pi_event_set_tidy(&recording->perf);
	return pi_writer_flush(recording->writer, err);
}

static int end_file(struct pi_recorder *recorder, enum pi_flush_reason reason, int wait_status,
		    uint64_t cpu_ns, struct pi_err *err)
{
	struct pi_recording *recording = &recorder->recording;
	uint64_t known_ns = recording->ended_cpu_ns, living_ns = pi_targets_cpu_ns(recording);

	if (recording->plan.attached)
		known_ns = recording->any_ended ? known_ns + living_ns : cpu_ns;
	else if (recorder->unsampled.accounting.total_is_exact)
		/* Unlike rusage, a cgroup's count has the children that nobody waited for. */
		cpu_ns = PI_MAX(cpu_ns + living_ns, recorder->unsampled.accounting.total_ns) -
			 living_ns;
	/* The rest went to processes that we never saw, and to the last moments of the others. */
	if (cpu_ns > known_ns + recorder->unknown_cpu_ns) {
		recording->unnamed_cpu_ns += cpu_ns - known_ns - recorder->unknown_cpu_ns;
		recorder->unknown_cpu_ns = cpu_ns - known_ns;
	}
	/* Compressing the last chunk is part of our cost. */
	int rc = pi_writer_flush(recording->writer, err);
	if (rc < 0)
		return rc;
	pi_writer_finish_digests(recording->writer, reason == PI_FILE_END);
	write_totals(recorder);
	pi_writer_add(recording->writer, &(struct pi_record){ .type = PI_RECORD_END,
							      .time_ns = recording->round_ns,
							      .end = { wait_status } });
	return pi_writer_flush(recording->writer, err);
}

int pi_recorder_end_file(struct pi_recorder *recorder, uint64_t cpu_ns, struct pi_err *err)
{
	struct pi_recording *recording = &recorder->recording;

	catch_up(recorder, PI_FILE_END);
	PI_EACH_SOURCE(recording, end_file, PI_FILE_END);
	if (recording->round_ns - recorder->renewed_ns >= NAMES_LIFETIME_NS)
		renew_names(recorder);
	return end_file(recorder, PI_FILE_END, -1, cpu_ns, err);
}

int pi_recorder_finish(struct pi_recorder *recorder, int wait_status, uint64_t cpu_ns,
		       struct pi_err *err)
{
	struct pi_recording *recording = &recorder->recording;

	pi_tasks_fetch(recording);
	catch_up(recorder, PI_LAST_TIME);
	PI_EACH_SOURCE(recording, end_file, PI_LAST_TIME);
	return end_file(recorder, PI_LAST_TIME, wait_status, cpu_ns, err);
}
