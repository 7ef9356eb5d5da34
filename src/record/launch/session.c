#include "record/launch/session.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>

#include "base/clock.h"
#include "record/core/loop.h"
#include "record/core/targets.h"
#include "record/launch/child.h"
#include "record/launch/descendants.h"
#include "record/launch/supervisor.h"
#include "record/launch/watchdog.h"
#include "record/output/output_file.h"
#include "record/sources/cpu/unsampled.h"
#include "sys/command_line.h"
#include "sys/heap.h"

/* With a round on top, kill -9 loses less than a second. */
#define FLUSH_NS (700 * PI_MS)

/* A poll of the processes may come too late for some CPU time. That stays a small part if polls are
 * frequent while the recording is young. With many processes, their cost sets the pace. */
#define SHORTEST_POLL_NS (5 * PI_MS)
#define LONGEST_POLL_NS (100 * PI_MS)
#define POLLS_AN_AGE 25
#define FREE_POLLING_NS (20 * PI_MS)
#define NS_FOR_EACH_POLLED 500

struct session {
	const struct pi_session_options *options;
	struct pi_output_file file;
	struct pi_rotation rotation;	/* used in place of `file` under --rotate */
	struct pi_recorder *recorder;	/* NULL once the recording has ended */
	struct pi_recording *recording; /* the recorder's */
	struct pi_loop loop;
	bool keeps_old_file; /* since the command did not start */
	struct pi_child child;
	struct pi_descendants descendants;
	struct pi_attachment attachment;
	bool complete;
	struct pi_watchdog watchdog;
	int signals;
	uint64_t deadline_ns;
	uint64_t first_cgroup_cpu_ns;
	uint64_t began_ns, next_poll_ns, polling_cpu_ns;
};

/* If 0, 1 or 2 were closed, our files would take those numbers. They close again in the command. */
static void fill_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	pi_close(fd);
}

/* Whoever is at the other end of a pipe must see it close when the command closes it. */
static void let_go_of_input_and_output(void)
{
	PI_CLEANUP(pi_close) int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (nothing >= 0) {
		dup2(nothing, STDIN_FILENO);
		dup2(nothing, STDOUT_FILENO);
	}
}

static void handle_signals(struct session *session)
{
	if (pi_signals_handle(session->signals, session->options->command ? &session->child : NULL))
		session->deadline_ns = 0;
}

static void on_killed(void *context)
{
	struct session *session = context;

	session->descendants.cgroup.scope.cgroup = -1;
	pi_command_cgroup_remove(&session->descendants.cgroup);
	if (session->recorder)
		session->options->on_killed(session->options->path);
}

static void let_go_of_cgroup(struct session *session)
{
	struct pi_command_cgroup *cgroup = &session->descendants.cgroup;
	struct pi_watchdog watchdog = session->watchdog;

	session->watchdog = (struct pi_watchdog){ 0 };
	/* A command that runs on may still need the cgroups that it has made in ours. */
	if (!session->child.ended && pi_command_cgroup_has_children(cgroup))
		session->watchdog = pi_watchdog_start(on_killed, session);
	else
		pi_command_cgroup_remove(cgroup);
	pi_watchdog_dismiss(&watchdog);
}

static void let_go_of_recording(struct session *session)
{
	const struct pi_session_options *options = session->options;
	bool embeds = session->complete && session->recording->modules.have_debug_info &&
		      !options->plan.rotates;
	struct pi_err err;

	pi_rotation_close(&session->rotation, session->recorder);
	pi_recorder_free(pi_take(session->recorder));
	let_go_of_cgroup(session);
	if (embeds && pi_output_file_revise(&session->file, options->embed_symbols, &err) < 0)
		options->on_no_symbols(options->path, err.msg);
	pi_output_file_close(&session->file);
}

/* The CPU time of the cgroup that we are attached to, or 0. */
static uint64_t cgroup_cpu_ns(const struct session *session)
{
	const struct pi_attachment *attachment = &session->attachment;

	return attachment->by_cpu && attachment->scope.cgroup >= 0
		       ? pi_cgroup_cpu_ns(attachment->scope.path)
		       : 0;
}

static void count_cpu_time(struct session *session)
{
	if (session->options->command)
		pi_descendants_count(&session->descendants, session->recording,
				     session->child.reaped_cpu_ns);
	else if (session->first_cgroup_cpu_ns)
		pi_unsampled_set_total(
			session->recording->unsampled,
			PI_MAX(cgroup_cpu_ns(session), session->first_cgroup_cpu_ns) -
				session->first_cgroup_cpu_ns,
			true);
}

static int rotate(struct session *session, struct pi_err *err)
{
	struct pi_recorder *recorder = session->recorder;
	uint64_t cpu_ns = session->options->command
				  ? session->child.reaped_cpu_ns +
					    pi_targets_children_cpu_ns(session->recording)
				  : pi_attachment_cpu_ns(&session->attachment, session->recording);

	count_cpu_time(session);
	return pi_rotation_rotate(&session->rotation, recorder, cpu_ns, err);
}

static int flush(struct session *session, struct pi_err *err)
{
	if (!session->options->command)
		pi_attachment_refresh(&session->attachment, session->recording);
	count_cpu_time(session);
	return session->options->plan.rotates
		       ? pi_rotation_flush(&session->rotation, session->recorder, err)
		       : pi_recorder_flush(session->recorder, err);
}

static int finish(struct session *session, struct pi_err *err)
{
	const struct pi_child *child = &session->child;
	uint64_t cpu_ns = session->options->command
				  ? child->reaped_cpu_ns
				  : pi_attachment_cpu_ns(&session->attachment, session->recording);

	count_cpu_time(session);

	/* The disk may have room by now, for the count of what was lost. */
	int rc = session->rotation.outage_ns ? rotate(session, err) : 0;
	return rc < 0 ? rc
		      : pi_recorder_finish(session->recorder,
					   child->ended ? child->wait_status : -1, cpu_ns, err);
}

/* A shell, a wrapper such as env, and the loader end like this if they cannot start a program. */
static bool failed_to_start(const struct pi_child *child)
{
	int status = WIFEXITED(child->wait_status) ? WEXITSTATUS(child->wait_status) : 0;

	return child->ended && (status == 126 || status == 127);
}

/* Finds the processes, and reads their CPU clocks, which cannot be done once they are gone. */
static void poll_processes(struct session *session)
{
	uint64_t now = pi_now(), first_cpu_ns = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	uint64_t wait_ns = PI_MIN((now - session->began_ns) / POLLS_AN_AGE, LONGEST_POLL_NS);
	struct pi_recorder *recorder = session->recorder;

	if (session->options->command)
		pi_descendants_poll(&session->descendants, session->recording);
	pi_targets_read_clocks(session->recording);
	session->polling_cpu_ns += pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - first_cpu_ns;
	session->next_poll_ns = now + PI_MAX(wait_ns, SHORTEST_POLL_NS);
	if (session->polling_cpu_ns > FREE_POLLING_NS)
		session->next_poll_ns =
			PI_MAX(session->next_poll_ns,
			       session->began_ns + (session->polling_cpu_ns - FREE_POLLING_NS) *
							   NS_FOR_EACH_POLLED);
	pi_recorder_drain(recorder);
	pi_unsampled_count(session->recording->unsampled);
	pi_descendants_follow(&session->descendants, session->recording);
}

static void plan_wakeup(struct session *session)
{
	uint64_t until_ns = PI_MIN(session->deadline_ns, session->next_poll_ns);

	if (session->options->plan.rotates)
		until_ns = PI_MIN(until_ns, session->rotation.due_ns);
	session->loop.wakeup = (struct pi_wakeup){ session->signals, until_ns };
}

static int step(void *context, bool has_signals, bool flushes, struct pi_err *err)
{
	struct session *session = context;
	int rc = 0;

	if (has_signals)
		handle_signals(session);

	uint64_t now = pi_now();
	bool ends = session->child.ended || now >= session->deadline_ns ||
		    pi_attachment_has_ended(&session->attachment);
	if (now >= session->next_poll_ns)
		poll_processes(session);
	if (pi_output_file_waits(&session->file)) {
		session->keeps_old_file = failed_to_start(&session->child);
		if (session->keeps_old_file)
			return 1;
		if ((ends || flushes) && (rc = pi_output_file_begin(&session->file, err)) < 0)
			return rc;
	}
	if (ends)
		return finish(session, err) ?: 1;
	if (flushes)
		rc = flush(session, err);
	else if (pi_rotation_is_due(&session->rotation, session->recorder))
		rc = rotate(session, err);
	plan_wakeup(session);
	return rc;
}

static void record(struct session *session)
{
	const struct pi_session_options *options = session->options;
	bool polls = session->recording->unsampled->event >= 0 || session->descendants.by_cgroup;
	struct pi_err err;
	int rc = 0;

	pi_heap_end_huge_pages();
	/* The duration counts from now, since a JVM may have taken seconds to answer. */
	session->began_ns = pi_now();
	session->deadline_ns = options->plan.duration_ns
				       ? session->began_ns + options->plan.duration_ns
				       : UINT64_MAX;
	session->next_poll_ns = polls ? session->began_ns + SHORTEST_POLL_NS : UINT64_MAX;
	session->loop =
		(struct pi_loop){ .flush_every_ns = FLUSH_NS, .step = step, .context = session };
	plan_wakeup(session);
	if (options->command && pi_output_file_waits(&session->file))
		session->recording->next_flush_ns = session->began_ns + FLUSH_NS;
	else
		rc = pi_output_file_begin(&session->file, &err);
	if (rc == 0)
		rc = pi_recorder_run(session->recorder, &session->loop, &err);

	struct pi_totals totals = session->recording->totals;
	session->complete = rc == 0 && !session->keeps_old_file;
	let_go_of_recording(session);
	if (session->complete)
		options->on_complete(options->path, &totals);
	else if (rc < 0)
		options->on_failure(options->path, err.msg);
	else
		options->on_kept(options->path);
}

static void describe(const struct session *session, FILE *text)
{
	const pi_pid_list *pids = &session->options->targets.pids;
	const char *cgroup = session->attachment.scope.path;

	if (session->options->command)
		pi_command_line_print(session->recording->plan.commands, session->options->command,
				      text);
	for (size_t i = 0; i < pids->count; i++)
		fprintf(text, "%s%d",
			i > 0		  ? ", "
			: pids->count > 1 ? "processes "
					  : "process ",
			pids->items[i]);
	if (!session->options->command && pids->count == 0)
		fprintf(text, "all processes%s%s", cgroup[0] ? " in " : "", cgroup);
}

static void begin_recording(struct session *session)
{
	PI_CLEANUP(free) char *command = NULL;
	size_t size;
	FILE *text = open_memstream(&command, &size);

	if (text) {
		describe(session, text);
		fclose(text);
	}
	pi_recorder_begin(session->recorder, command ?: "", pi_now());
}

static const char *why_not_run(const char *name, int error)
{
	char path[PATH_MAX];

	if (error == ENOENT && pi_program_find(name, path))
		return "its interpreter or loader is missing, or its #! line ends in CRLF";
	return error == ENOENT && !strchr(name, '/') ? "command not found" : strerror(error);
}

static int open_recorder(struct session *session, const struct pi_plan *plan, struct pi_err *err)
{
	const struct pi_session_options *options = session->options;
	int rc = plan->rotates ? pi_rotation_open(&session->rotation, options->path,
						  &options->rotation, err)
			       : pi_output_file_open(&session->file, options->path, err);

	if (rc == 0)
		rc = pi_recorder_new(plan,
				     plan->rotates ? session->rotation.file.fd : session->file.fd,
				     &session->recorder, err);
	if (rc < 0)
		return rc;
	session->recording = pi_recorder_recording(session->recorder);
	pi_writer_make_digests(session->recording->writer, options->make_digest);
	return 0;
}

static int launch(struct session *session, struct pi_session_result *result, struct pi_err *err)
{
	char *const *command = session->options->command;
	struct pi_plan plan = session->options->plan;
	struct pi_inherited_signals inherited;
	char path[PATH_MAX];

	enum pi_program_kind program = pi_program_find(command[0], path)
					       ? pi_program_kind(AT_FDCWD, path)
					       : PI_PROGRAM_UNKNOWN;
	if (program == PI_PROGRAM_UNKNOWN || !pi_program_is_java_launcher(AT_FDCWD, path))
		pi_plan_watch_native_locks(&plan);

	int rc = pi_plan_decide(&plan, program, err);
	if (rc == 0)
		rc = open_recorder(session, &plan, err);
	if (rc == 0)
		rc = pi_recorder_set_environment(session->recorder, program, err);
	if (rc == 0 && (session->signals = pi_signals_take_over(&inherited, err)) < 0)
		rc = session->signals;
	if (rc < 0)
		return rc;

	struct pi_descendants *descendants = &session->descendants;
	if (pi_descendants_want_cgroup(&plan))
		pi_command_cgroup_make(&descendants->cgroup);
	rc = pi_child_fork_into(&session->child, &descendants->cgroup, command, &inherited, err);
	if (rc < 0)
		return rc;

	session->watchdog = pi_watchdog_start(on_killed, session);
	descendants->watchdog = session->watchdog.pid;
	pi_raise_descriptor_limit();
	rc = pi_descendants_watch(descendants, session->recording, session->child.pid, err);
	if (rc < 0) {
		pi_child_cancel(&session->child);
		return rc;
	}
	begin_recording(session);
	result->exec_error = -pi_child_release(&session->child);
	if (result->exec_error)
		return pi_fail(err, result->exec_error, "cannot run %s: %s", command[0],
			       why_not_run(command[0], result->exec_error));
	/* Without side-band records or an agent, nothing else would tell us of the command. */
	if (pi_plan_needs(&plan, PI_NEEDS_ALL_THREADS) ||
	    pi_plan_find(&session->options->plan, &pi_calls_source) >= 0)
		pi_target_of(session->recording, session->child.pid);
	let_go_of_input_and_output();
	return 0;
}

static int attach(struct session *session, struct pi_err *err)
{
	struct pi_plan plan = session->options->plan;
	struct pi_inherited_signals inherited;

	pi_raise_descriptor_limit();
	int rc = pi_attachment_open(&session->attachment, &session->options->targets, &plan, err);
	if (rc == 0)
		rc = open_recorder(session, &plan, err);
	if (rc == 0 && (session->signals = pi_signals_take_over(&inherited, err)) < 0)
		rc = session->signals;
	if (rc < 0)
		return rc;
	begin_recording(session);
	rc = pi_attachment_start(&session->attachment, session->recording, err);
	session->first_cgroup_cpu_ns = cgroup_cpu_ns(session);
	if (rc == 0)
		session->options->on_attached();
	return rc;
}

int pi_session_run(const struct pi_session_options *options, struct pi_session_result *result,
		   struct pi_err *err)
{
	struct session session = {
		.options = options, .file.fd = -1, .file.old = -1, .signals = -1
	};

	*result = (struct pi_session_result){ 0 };
	fill_standard_descriptors();
	int rc = options->command ? launch(&session, result, err) : attach(&session, err);
	if (rc == 0) {
		record(&session);
		while (options->command && !session.child.ended)
			if (poll(&(struct pollfd){ session.signals, POLLIN, 0 }, 1, -1) > 0)
				handle_signals(&session);
		result->wait_status = session.child.wait_status;
		result->complete = session.complete;
	}
	pi_rotation_close(&session.rotation, session.recorder);
	pi_recorder_free(session.recorder);
	pi_output_file_close(&session.file);
	pi_descendants_release(&session.descendants);
	pi_watchdog_dismiss(&session.watchdog);
	pi_attachment_close(&session.attachment);
	pi_close(session.signals);
	return rc;
}
