#include "itrace/session.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "itrace/tracer.h"
#include "recorder/child.h"
#include "recorder/command_line.h"
#include "recorder/output_file.h"
#include "recorder/preload.h"
#include "state/itrace.h"

const char *const pi_itrace_engine_names[PI_ITRACE_ENGINES] = { "auto", "translate", "step" };

/* Shared between the two processes. */
struct outcome {
	_Atomic pid_t command;
	int rc;
	struct pi_err err;
	struct pi_session_result result;
	bool command_ended;
};

struct job {
	const struct pi_session_options *session;
	const struct pi_itrace_options *options;
	struct outcome *outcome;
	struct pi_inherited_signals signals;
	struct pi_output_file file;
	struct pi_tracer tracer;
	struct pi_child child;
	bool translates;
	char command[4096];
};

static int choose_engine(struct job *job, struct pi_err *err)
{
	char *const *command = job->session->command;
	char path[PATH_MAX];

	if (!command || job->options->engine == PI_ITRACE_STEP)
		return 0;

	enum pi_program_kind kind = pi_program_find(command[0], path)
					    ? pi_program_kind(AT_FDCWD, path)
					    : PI_PROGRAM_UNKNOWN;
	job->translates = kind == PI_PROGRAM_DYNAMIC || kind == PI_PROGRAM_UNKNOWN;
	if (kind == PI_PROGRAM_PRIVILEGED && geteuid() != 0)
		return pi_fail(err, EPERM,
			       "%s is setuid or setgid, and tracing would take that away",
			       command[0]);
	if (!job->translates && job->options->engine == PI_ITRACE_TRANSLATE)
		return pi_fail(err, ENOTSUP, "%s cannot load the translator; try --engine step",
			       command[0]);
	return 0;
}

static void describe_command(struct job *job)
{
	const pi_pid_list *pids = &job->session->targets.pids;
	FILE *text = fmemopen(job->command, sizeof(job->command) - 1, "w");

	if (!text)
		return;
	if (job->session->command)
		pi_command_line_print(&job->session->plan, job->session->command, text);
	for (size_t i = 0; i < pids->count; i++)
		fprintf(text, "%s%d", i ? "," : "-p ", pids->items[i]);
	fclose(text);
}

static int prepare_translation(struct job *job, struct pi_err *err)
{
	int rc = pi_drain_new(job->tracer.log, &job->tracer.drain, err);

	if (rc < 0)
		return rc;
	job->tracer.drain->pool->follows_threads = job->tracer.drain->pool->follows_processes =
		true;
	job->tracer.drain->pool->skip_count = PI_ITRACE_DEFAULT_SKIP_COUNT;
	if (setenv(PI_ITRACE_VARIABLE, job->tracer.drain->path, 1) < 0)
		return pi_fail(err, ENOMEM, "out of memory");
	return pi_preload_add_library(PI_ITRACE_LIBRARY, err);
}

static int launch(struct job *job, struct pi_err *err)
{
	struct pi_stepper *stepper = &job->tracer.stepper;
	int rc = job->translates ? prepare_translation(job, err) : 0;

	if (rc == 0)
		rc = pi_child_fork(&job->child, job->session->command, &job->signals, err);
	if (rc < 0)
		return rc;
	job->outcome->command = stepper->command = job->child.pid;
	if (!job->translates)
		rc = pi_stepper_attach(stepper, job->child.pid, job->child.pid, PI_STEP_AFTER_EXEC,
				       err);
	if (rc < 0) {
		pi_child_cancel(&job->child);
		return rc;
	}
	if ((rc = pi_child_release(&job->child)) < 0) {
		job->outcome->result.exec_error = -rc;
		return pi_fail(err, -rc, "cannot run %s: %s", job->session->command[0],
			       strerror(-rc));
	}
	return 0;
}

static int attach(struct job *job, struct pi_err *err)
{
	const pi_pid_list *pids = &job->session->targets.pids;
	int rc = 0;

	for (size_t i = 0; i < pids->count && rc == 0; i++)
		rc = pi_stepper_attach(&job->tracer.stepper, pids->items[i], pids->items[i],
				       PI_STEP_PROCESS, err);
	if (rc == 0)
		job->session->on_attached();
	return rc;
}

static bool has_ended(struct job *job)
{
	struct pi_stepper *stepper = &job->tracer.stepper;

	if (!job->session->command)
		return stepper->threads.count == 0;
	if (stepper->threads.count == 0 && !stepper->command_ended) {
		pi_child_reap(&job->child);
		stepper->command_ended = job->child.ended;
		stepper->wait_status = job->child.wait_status;
	}
	job->outcome->result.wait_status = stepper->wait_status;
	return job->outcome->command_ended = stepper->command_ended;
}

static void trace(struct job *job)
{
	const struct pi_session_options *session = job->session;
	struct pi_itrace_log *log = job->tracer.log;
	uint64_t duration = session->plan.duration_ns, start = pi_now();
	struct pi_err err;
	int rc = pi_output_file_begin(&job->file, &err);

	while (rc >= 0 && !has_ended(job) && (!duration || pi_now() - start < duration) &&
	       (rc = pi_tracer_round(&job->tracer, &err)) > 0)
		continue;
	if (job->translates && !job->tracer.drain->any_joined)
		pi_log_note(log, 0, "The command did not start the translator; try --engine step.");
	pi_tracer_end(&job->tracer);

	bool ended = has_ended(job) && session->command;
	if (rc >= 0)
		rc = pi_log_finish(log, ended ? job->outcome->result.wait_status : -1, &err);
	job->outcome->result.complete = rc == 0;
	if (rc < 0)
		session->on_failure(session->path, err.msg);
	else
		job->options->on_complete(session->path, log->instructions,
					  log->window_opened ? NULL : log->settings.window);
}

static void let_go_of_input_and_output(void)
{
	PI_CLEANUP(pi_close) int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

	dup2(nothing, STDIN_FILENO);
	dup2(nothing, STDOUT_FILENO);
}

static int work(struct job *job, pid_t parent, struct pi_err *err)
{
	int rc = choose_engine(job, err);

	if (rc < 0 || (rc = pi_output_file_open(&job->file, job->session->path, err)) < 0)
		return rc;
	describe_command(job);
	job->tracer.stepper.follows_processes = true;
	job->tracer.stepper.skip_count = PI_ITRACE_DEFAULT_SKIP_COUNT;
	prctl(PR_SET_PDEATHSIG, SIGTERM, 0, 0, 0);

	const struct pi_itrace_settings settings = {
		pi_itrace_engine_names[job->translates ? PI_ITRACE_TRANSLATE : PI_ITRACE_STEP],
		job->command, job->options->window, job->options->limit,
		.commands = job->session->plan.commands
	};
	rc = pi_tracer_begin(&job->tracer, job->file.fd, &settings, err);
	if (rc == 0 && getppid() != parent)
		rc = pi_fail(err, ESRCH, "pinspect has ended");
	if (rc == 0)
		rc = job->session->command ? launch(job, err) : attach(job, err);
	pi_tracer_catch_signals(&job->tracer);
	setpgid(0, 0);
	let_go_of_input_and_output();
	if (rc == 0)
		trace(job);
	else
		pi_tracer_end(&job->tracer);
	pi_log_free(job->tracer.log);
	pi_output_file_close(&job->file);
	return rc;
}

/* A command that outlives the tracer becomes our child. */
static void wait_for_both(const struct job *job, pid_t tracer, const sigset_t *signals)
{
	struct outcome *outcome = job->outcome;
	siginfo_t info;
	int status;

	while (tracer || (outcome->rc == 0 && outcome->command && !outcome->command_ended)) {
		int number = sigwaitinfo(signals, &info);
		if (number > 0 && number != SIGCHLD && !job->session->command)
			kill(tracer, SIGTERM);
		/* What the terminal sends reaches the command by itself. */
		else if (number > 0 && number != SIGCHLD && info.si_code <= 0 && outcome->command &&
			 !outcome->command_ended)
			kill(outcome->command, number);
		for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
			if (pid == outcome->command) {
				outcome->command_ended = true;
				outcome->result.wait_status = status;
			} else if (pid == tracer) {
				tracer = 0;
				if (WIFSIGNALED(status))
					job->session->on_killed(job->session->path);
			}
		}
	}
}

int pi_itrace_session_run(const struct pi_session_options *session,
			  const struct pi_itrace_options *options, struct pi_session_result *result,
			  struct pi_err *err)
{
	static const int passed[] = { SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2 };
	struct outcome *outcome = mmap(NULL, sizeof(*outcome), PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct job job = { session, options, outcome, .translates = false };
	pid_t self = getpid();
	sigset_t signals;

	*result = (struct pi_session_result){ 0 };
	if (outcome == MAP_FAILED)
		return pi_fail(err, ENOMEM, "out of memory");
	sigemptyset(&signals);
	for (size_t i = 0; i < PI_COUNT(passed); i++)
		sigaddset(&signals, passed[i]);
	sigprocmask(SIG_BLOCK, &signals, &job.signals.mask);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &job.signals.child_action);
	prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);

	pid_t tracer = fork();
	if (tracer == 0) {
		outcome->rc = work(&job, self, &outcome->err);
		_exit(0);
	}
	if (tracer < 0)
		outcome->rc = pi_fail(&outcome->err, errno, "cannot start a process: %m");
	let_go_of_input_and_output();
	wait_for_both(&job, PI_MAX(tracer, 0), &signals);

	int rc = outcome->rc;
	*result = outcome->result;
	*err = outcome->err;
	munmap(outcome, sizeof(*outcome));
	return rc;
}
