#include "record/core/recorder.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/thread.h"
#include "calltree/profile.h"
#include "record/sources/jvm/jvm_launch.h"
#include "record/sources/jvm/jvm_samples.h"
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
	pi_session_locks_end(&recorder->locks);
	pi_close(recorder->socket);
	pi_event_set_close(&recorder->perf);
	pi_jvm_help_free(recorder->jvm_help);
	pi_thread_help_release(&recorder->thread_help);
	pi_live_stacks_release(&recorder->live_stacks);
	pi_hooks_close(&recorder->hooks);
	pi_thread_table_release(&recorder->thread_table);
	pi_targets_free(recorder);
	pi_unsampled_release(&recorder->unsampled);
	pi_kernel_frames_release(&recorder->kernel_frames);
	pi_jit_code_release(&recorder->jit_code);
	pi_modules_release(&recorder->modules);
	pi_writer_free(recorder->writer);
	pi_calls_close(&recorder->calls);
	pi_names_free(recorder->modules.names);
	pi_notes_clear(&recorder->notes);
	free(recorder->command);
	free(recorder->pending.items);
	free(recorder->sort_keys.items);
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
		if (planned->kind == PI_EVENT_JVM)
			settings->jvm_sources[planned->source] =
				(struct pi_jvm_setting){ i, planned->interval };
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
}

int pi_recorder_new(const struct pi_plan *plan, int fd, struct pi_recorder **out,
		    struct pi_err *err)
{
	PI_CLEANUP(pi_recorder_free) struct pi_recorder *recorder = calloc(1, sizeof(*recorder));

	if (!recorder)
		return pi_fail(err, ENOMEM, "out of memory");
	recorder->plan = *plan;
	recorder->socket = -1;
	recorder->own_pid = getpid();
	pi_unsampled_init(recorder);
	pi_thread_table_init(&recorder->thread_table, plan);
	recorder->modules.names = pi_names_new();
	if (!recorder->modules.names ||
	    !(recorder->writer = pi_writer_new(fd, recorder->modules.names)))
		return pi_fail(err, ENOMEM, "out of memory");
	if (plan->kernel_mode && pi_plan_users_of(plan, NULL) < plan->count)
		pi_kernel_frames_open(&recorder->kernel_frames);
	fill_settings(plan, &recorder->settings);
	if ((pi_plan_uses_agent(plan) ||
	     (pi_plan_find(plan, PI_EVENT_ITT) >= 0 && !plan->inside)) &&
	    (recorder->socket = pi_agents_listen(&recorder->settings, err)) < 0)
		return recorder->socket;

	int rc = pi_hooks_open(recorder, err) ?: pi_calls_open(recorder, err);
	if (rc == 0 && pi_plan_helps_jvms(plan))
		rc = pi_jvm_help_new(plan, &recorder->settings, &recorder->jvm_help, err);
	if (rc < 0)
		return rc;
	*out = pi_take(recorder);
	return 0;
}

int pi_recorder_watch(struct pi_recorder *recorder, struct pi_perf_target target,
		      struct pi_err *err)
{
	struct pi_event_set *watch = &recorder->perf;

	if (watch->roots == 0) {
		int rc = pi_event_set_open(watch, &recorder->plan,
					   pi_jvm_help_listener(recorder->jvm_help), err);
		if (rc < 0)
			return rc;
		recorder->takes_sideband = watch->side_band != NULL;
	}
	int rc = pi_event_set_add(watch, &recorder->plan, target);
	if (rc == 0)
		pi_session_locks_watch(&recorder->locks, &recorder->plan, watch, &target);
	recorder->inherits = target.tid >= 0;
	return rc < 0 ? pi_perf_explain(-rc, recorder->plan.kernel_mode, err) : 0;
}

void pi_recorder_lose(struct pi_recorder *recorder, pid_t pid, uint32_t event, uint64_t weight)
{
	if (weight == 0)
		return;
	recorder->totals.lost += weight;
	pi_unsampled_lose(recorder, event, weight);
	pi_writer_add(recorder->writer, &(struct pi_record){ .type = PI_RECORD_LOST,
							     .time_ns = recorder->round_ns,
							     .pid = (uint32_t)pid,
							     .lost = { event, weight } });
}

void pi_recorder_add_sample(struct pi_recorder *recorder, const struct pi_record *sample)
{
	pi_writer_add(recorder->writer, sample);
	pi_unsampled_add_sample(recorder, sample);
	recorder->totals.samples += sample->sample.weight;
	if (sample->sample.status != PI_STACK_WHOLE)
		recorder->totals.partial += sample->sample.weight;
}

static struct pi_event_record describe_event(const struct pi_plan *plan, uint32_t id)
{
	const struct pi_planned_event *planned = &plan->events[id];
	struct pi_event_record event = {
		.id = id,
		.unit = planned->kind == PI_EVENT_WALL ? PI_UNIT_WALL_NS : PI_UNIT_NONE,
		.interval = planned->interval,
		.name = planned->name,
		.engine =
			planned->kind == PI_EVENT_HOOKS ? "swtrace" : pi_engine_names[plan->engine],
	};

	if (planned->kind == PI_EVENT_CALLS) {
		event = pi_calls_event(!plan->counts_only, 0).event;
		event.id = id;
	}
	if (planned->kind == PI_EVENT_JVM) {
		event.unit = planned->source < PI_SOURCE_LOCK ? PI_UNIT_BYTES : PI_UNIT_WAIT_NS;
		event.engine = "jvmti";
	}
	if (planned->kind == PI_EVENT_SAMPLED) {
		event.unit = planned->event == PI_CPU_TIME ? PI_UNIT_CPU_NS : PI_UNIT_COUNT;
		event.user_only = plan->engine != PI_ENGINE_TIMER && !plan->kernel_mode;
	}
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
	struct utsname system = { 0 };
	char pid_space[64];

	recorder->file_began_ns = recorder->round_ns;
	uname(&system);
	find_pid_space(pid_space, sizeof(pid_space));

	struct pi_record session = {
		.type = PI_RECORD_SESSION,
		.time_ns = recorder->round_ns,
		.session = { pi_clock_ns(CLOCK_REALTIME) - (pi_now() - recorder->round_ns),
			     recorder->command, system.nodename, system.release, PI_VERSION,
			     (uint32_t)sysconf(_SC_NPROCESSORS_ONLN), pid_space,
			     .full_commands = recorder->plan.commands == PI_COMMANDS_FULL,
			     .machine = pi_machine_id() },
	};
	if (recorder->plan.rotates) {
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
		pi_writer_add(recorder->writer, &session);
		return;
	}

	uint64_t missed = pi_writer_switch_file(recorder->writer, further_fd, &session);
	recorder->totals.samples -= missed;
	recorder->totals.lost += missed;
}

/* Without this, one overflow of the side-band ring would have us read /proc for ever after. */
static void trust_sideband_again(struct pi_recorder *recorder)
{
	if (!recorder->plan.attached || !recorder->missed_sideband_ns ||
	    recorder->round_ns - recorder->missed_sideband_ns < 2 * PI_SECOND)
		return;
	recorder->missed_sideband_ns = 0;
	recorder->takes_sideband = true;
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recorder->targets, slot));)
		((struct pi_target *)slot->pointer)->found_running = true;
}

void pi_recorder_begin_file(struct pi_recorder *recorder, int fd)
{
	begin_file(recorder, fd);
	pi_notes_repeat(recorder);
	pi_jvm_samples_repeat(recorder);
	trust_sideband_again(recorder);
	pi_jit_code_release(&recorder->jit_code);
	recorder->jit_code = (struct pi_jit_code){ 0 };
}

void pi_recorder_begin(struct pi_recorder *recorder, const char *command)
{
	const struct pi_plan *plan = &recorder->plan;

	pi_session_locks_begin(&recorder->locks, plan);
	/* A round that a JVM asks for must come before its collection ends, and a poll must be on
	 * time. */
	if (recorder->jvm_help || recorder->thread_table.wall_event >= 0)
		pi_thread_wake_promptly();
	recorder->command = strdup(command);
	recorder->renewed_ns = recorder->round_ns = recorder->start_ns ?: pi_now();
	recorder->unsampled.accounting.settled_ns = recorder->round_ns;
	begin_file(recorder, -1);
	for (uint32_t i = 0; i < plan->count; i++)
		pi_writer_add(recorder->writer,
			      &(struct pi_record){ .type = PI_RECORD_EVENT,
						   .time_ns = recorder->round_ns,
						   .event = describe_event(plan, i) });
	if (plan->why_timer.msg[0])
		pi_recorder_note(recorder, 0, "The timer engine was used, because %s.",
				 plan->why_timer.msg);
	if (recorder->thread_table.sched_event >= 0 && plan->engine == PI_ENGINE_TIMER)
		pi_recorder_note(
			recorder, 0,
			"Single context switches and interrupts need perf_event, so only each "
			"thread's totals were recorded.");
}

void pi_recorder_accept(struct pi_recorder *recorder)
{
	struct pi_hello hello;
	struct pi_link *link;
	pid_t pid;

	while (recorder->socket >= 0 &&
	       (link = pi_agents_accept(recorder->socket, &recorder->settings, &hello, &pid))) {
		/* All earlier records of this pid belong to another program. */
		pi_recorder_drain(recorder);
		struct pi_target *target = pi_target_of(recorder, pid);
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
		if (!recorder->takes_sideband) {
			/* The process's trace hooks may have announced it already. */
			bool known = target->announced && !target->link && !hello.forked &&
				     strcmp(target->name, hello.name) == 0;
			if (hello.forked || (target->link && target->link->pool->final_cpu_ns))
				pi_target_restart(recorder, target);
			pi_target_exec(recorder, target, hello.name);
			target->announced = known;
			target->parent = link->same_pids ? hello.parent : 0;
			/* The mappings are read now, since they are gone once the process has
			 * crashed. */
			pi_process_read_maps(target->process, true);
			target->maps_read_ns = recorder->round_ns;
		}
		pi_target_set_link(recorder, target, link);
	}
}

static void drop_caches(struct pi_recorder *recorder)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recorder->targets, slot));)
		pi_process_drop_cache(((struct pi_target *)slot->pointer)->process);
}

static void renew_names(struct pi_recorder *recorder)
{
	struct pi_names *old = recorder->modules.names, *names = pi_names_new();

	if (!names)
		return;
	recorder->renewed_ns = recorder->round_ns;
	pi_tentative_settle(recorder, 0);
	drop_caches(recorder);
	pi_thread_table_forget_stacks(&recorder->thread_table);
	pi_map_clear(&recorder->kernel_frames.frames);
	pi_jvm_samples_switch_names(recorder, old, names);
	pi_calls_switch_names(&recorder->calls, names);
	pi_modules_switch_names(&recorder->modules, names);
	pi_writer_switch_names(recorder->writer, names);
	pi_names_free(old);
}

static void bound_memory(struct pi_recorder *recorder)
{
	size_t cached = 0;

	pi_modules_tidy(&recorder->modules);
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recorder->targets, slot));)
		cached += pi_process_cache_bytes(((struct pi_target *)slot->pointer)->process);
	if (cached > CODE_CACHES_BUDGET)
		drop_caches(recorder);
	if (pi_names_bytes(recorder->modules.names) > NAMES_BUDGET)
		renew_names(recorder);
}

static void catch_up(struct pi_recorder *recorder, enum pi_flush_reason reason)
{
	/* In this order, a process that is seen to have ended has nothing left in any ring. */
	pi_targets_read_clocks(recorder);
	pi_recorder_accept(recorder);
	recorder->hooks.thorough = true;
	pi_recorder_drain(recorder);
	if (reason != PI_FLUSH ||
	    pi_tentative_is_due(&recorder->live_stacks.tentative, recorder->round_ns))
		pi_tentative_settle(recorder, 0);
	pi_jvm_help_report(recorder);
	pi_calls_serve(recorder);
	pi_jvm_launch_check(recorder, reason);
	pi_thread_table_flush(recorder, reason);
	pi_targets_account(recorder, reason);
	pi_event_set_review(&recorder->perf, recorder);
	pi_unsampled_fill(recorder, reason);
}

static uint32_t uncounted_cost(const struct pi_recorder *recorder)
{
	const struct pi_plan *plan = &recorder->plan;

	if (pi_plan_users_of(plan, NULL) == plan->count)
		return 0;
	return PI_UNCOUNTED_SAMPLES |
	       (recorder->inherits || plan->engine == PI_ENGINE_TIMER ? PI_UNCOUNTED_THREADS : 0);
}

static void write_totals(struct pi_recorder *recorder)
{
	uint64_t own_cpu_ns = pi_clock_ns(recorder->plan.inside ? CLOCK_THREAD_CPUTIME_ID
								: CLOCK_PROCESS_CPUTIME_ID);

	if (recorder->unnamed_cpu_ns > 0)
		pi_writer_add(recorder->writer,
			      &(struct pi_record){ .type = PI_RECORD_USAGE,
						   .time_ns = recorder->round_ns,
						   .usage = { recorder->unnamed_cpu_ns } });
	recorder->cost.uncounted = uncounted_cost(recorder);
	recorder->cost.recorder_cpu_ns = own_cpu_ns - recorder->own_cpu_ns;
	pi_writer_add(recorder->writer, &(struct pi_record){ .type = PI_RECORD_COST,
							     .time_ns = recorder->round_ns,
							     .cost = recorder->cost });
	recorder->unnamed_cpu_ns = 0;
	recorder->own_cpu_ns = own_cpu_ns;
	recorder->cost = (struct pi_cost_record){ 0 };
}

int pi_recorder_flush(struct pi_recorder *recorder, struct pi_err *err)
{
	catch_up(recorder, PI_FLUSH);
	write_totals(recorder);
	bound_memory(recorder);
	if (recorder->plan.attached || recorder->perf.roots > 1)
		pi_event_set_tidy(&recorder->perf);
	return pi_writer_flush(recorder->writer, err);
}

static int end_file(struct pi_recorder *recorder, int wait_status, uint64_t cpu_ns,
		    struct pi_err *err)
{
	uint64_t known_ns = recorder->ended_cpu_ns, living_ns = pi_targets_cpu_ns(recorder);

	if (recorder->plan.attached)
		known_ns = recorder->any_ended ? known_ns + living_ns : cpu_ns;
	else if (recorder->unsampled.accounting.total_is_exact)
		/* Unlike rusage, a cgroup's count has the children that nobody waited for. */
		cpu_ns = PI_MAX(cpu_ns + living_ns, recorder->unsampled.accounting.total_ns) -
			 living_ns;
	/* The rest went to processes that we never saw, and to the last moments of the others. */
	if (cpu_ns > known_ns + recorder->unknown_cpu_ns) {
		recorder->unnamed_cpu_ns += cpu_ns - known_ns - recorder->unknown_cpu_ns;
		recorder->unknown_cpu_ns = cpu_ns - known_ns;
	}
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

int pi_recorder_end_file(struct pi_recorder *recorder, uint64_t cpu_ns, struct pi_err *err)
{
	catch_up(recorder, PI_FILE_END);
	pi_calls_add_notes(&recorder->calls);
	if (recorder->round_ns - recorder->renewed_ns >= NAMES_LIFETIME_NS)
		renew_names(recorder);
	return end_file(recorder, -1, cpu_ns, err);
}

int pi_recorder_finish(struct pi_recorder *recorder, int wait_status, uint64_t cpu_ns,
		       struct pi_err *err)
{
	catch_up(recorder, PI_LAST_TIME);
	pi_calls_finish(recorder);
	return end_file(recorder, wait_status, cpu_ns, err);
}
