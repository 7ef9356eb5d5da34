#include "record/itrace/session.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "protocol/itrace/state.h"
#include "record/itrace/tracer.h"
#include "record/launch/child.h"
#include "record/launch/preload.h"
#include "record/output/output_file.h"
#include "sys/command_line.h"

/* For a tracer that has been called off, and may be waiting for the reader of a FIFO. */
#define CANCEL_TIMEOUT_MS 1000

const char *const pi_itrace_engine_names[PI_ITRACE_ENGINES] = { "auto", "translate", "step" };

/* Shared between the two processes. */
struct outcome {
	_Atomic pid_t command;
	_Atomic bool ready; /* the tracer waits for leave to begin */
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
	int leave[2]; /* a pipe to the tracer: a byte lets it begin, and its end calls that off */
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
	if (!job->translates)
		return pi_fail(err, ENOTSUP,
			       "%s cannot load the translator; --engine step can trace it, "
			       "but " PI_STEPPING_RISK,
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
		pi_command_line_print(job->session->plan.commands, job->session->command, text);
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

/* The terminal's signals reach a command only once it exists, and they are not for us from then on.
 * So our parent answers for all that came earlier. */
static int ask_leave(struct job *job, struct pi_err *err)
{
	char byte;

	setpgid(0, 0);
	job->outcome->ready = true;
	kill(getppid(), SIGCHLD);
	return read(job->leave[0], &byte, 1) == 1 ? 0 : pi_fail(err, ECANCELED, "interrupted");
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
	rc = ask_leave(job, err);
	if (rc == 0 && !job->translates)
		rc = pi_stepper_attach(stepper, job->child.pid, job->child.pid, PI_STEP_AFTER_EXEC,
				       err);
	if (rc < 0) {
		pi_child_cancel(&job->child);
		return rc;
	}
	/* A signal before exec stops a seized child, and pi_child_release() would wait for ever. */
	if (!job->translates && send(job->child.gate, "", 1, MSG_NOSIGNAL) == 1)
		pi_stepper_await_exec(job->child.pid);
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
	int rc = ask_leave(job, err);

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

static const char *why_untranslated(struct job *job)
{
	if (!has_ended(job))
		return "The recording ended before the command had started the translator.";
	if (WIFSIGNALED(job->outcome->result.wait_status))
		return "A signal ended the command before any of it was traced.";
	return "The command did not start the translator; --engine step needs none.";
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
		pi_log_note(log, 0, "%s", why_untranslated(job));
	pi_tracer_end(&job->tracer);

	bool ended = has_ended(job) && session->command;
	if (rc >= 0)
		rc = pi_log_finish(log, ended ? job->outcome->result.wait_status : -1, &err);
	job->outcome->result.complete = rc == 0;
	if (rc < 0)
		session->on_failure(session->path, err.msg);
	else
		job->options->on_complete(session->path, log->instructions);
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
		job->command,
		job->options->window,
		job->options->limit,
		job->options->call,
		.commands = job->session->plan.commands,
		.on_note = job->options->on_note
	};
	rc = pi_tracer_begin(&job->tracer, job->file.fd, &settings, err);
	if (rc == 0 && getppid() != parent)
		rc = pi_fail(err, ESRCH, "pinspect has ended");
	if (rc == 0)
		rc = job->session->command ? launch(job, err) : attach(job, err);
	pi_tracer_catch_signals(&job->tracer);
	let_go_of_input_and_output();
	if (rc == 0)
		trace(job);
	else
		pi_tracer_end(&job->tracer);
	pi_log_free(job->tracer.log);
	pi_output_file_close(&job->file);
	return rc;
}

static bool would_end_command(const struct job *job, int number)
{
	struct sigaction action;

	return sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN &&
	       !sigismember(&job->signals.mask, number);
}

static bool is_gone(pid_t child)
{
	siginfo_t info = { 0 };

	return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid;
}

/* Returns a signal that came before the tracer was ready, or 0. */
static int wait_until_ready(const struct job *job, pid_t tracer, const sigset_t *signals)
{
	for (;;) {
		/* Linux gives the lowest signal first, and SIGCHLD is the highest of ours. */
		int number = sigwaitinfo(signals, NULL);
		if (number == SIGCHLD && (job->outcome->ready || is_gone(tracer)))
			return 0;
		if (number > 0 && number != SIGCHLD &&
		    (!job->session->command || would_end_command(job, number)))
			return number;
	}
}

static void call_off(const struct job *job, pid_t tracer, int number)
{
	for (int ms = 0; ms < CANCEL_TIMEOUT_MS && !is_gone(tracer); ms++)
		usleep(1000);
	kill(tracer, SIGKILL);
	waitpid(tracer, NULL, 0);
	job->outcome->rc = 0;
	job->outcome->result = (struct pi_session_result){ .wait_status = W_EXITCODE(0, number) };
}

static void take_tracer_status(const struct job *job, int status)
{
	struct outcome *outcome = job->outcome;

	if (!WIFSIGNALED(status))
		return;
	if (!outcome->ready)
		outcome->rc =
			pi_fail(&outcome->err, EIO, "the tracing process died before it began: %s",
				strsignal(WTERMSIG(status)));
	else if (job->options->engine == PI_ITRACE_STEP && WTERMSIG(status) == SIGKILL)
		job->session->on_failure(job->session->path,
					 "the tracing process was killed, so a program that it "
					 "stepped may die of SIGTRAP");
	else
		job->session->on_killed(job->session->path);
}

/* False once there is nothing more to wait for. Zeroes *tracer when that has ended. */
static bool reap(const struct job *job, pid_t *tracer)
{
	struct outcome *outcome = job->outcome;
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		if (pid == outcome->command) {
			outcome->command_ended = true;
			outcome->result.wait_status = status;
		} else if (pid == *tracer) {
			*tracer = 0;
			take_tracer_status(job, status);
		}
	}

	bool awaits_command = outcome->rc == 0 && outcome->command && !outcome->command_ended;
	if (pid < 0 && awaits_command)
		outcome->rc =
			pi_fail(&outcome->err, ECHILD,
				"the command's exit status was lost with the tracing process");
	return pid == 0 && (*tracer || awaits_command);
}

/* A command that outlives the tracer becomes our child. */
static void wait_for_both(const struct job *job, pid_t tracer, const sigset_t *signals)
{
	const struct outcome *outcome = job->outcome;
	siginfo_t info;

	while (reap(job, &tracer)) {
		int number = sigwaitinfo(signals, &info);
		if (number < 0 || number == SIGCHLD)
			continue;
		if (!job->session->command)
			kill(tracer, SIGTERM);
		/* What the terminal sends reaches the command by itself. */
		else if (info.si_code <= 0 && outcome->command && !outcome->command_ended)
			kill(outcome->command, number);
	}
}

static void supervise(const struct job *job, pid_t tracer, const sigset_t *signals)
{
	int early = wait_until_ready(job, tracer, signals);
	bool begins = !early && write(job->leave[1], "", 1) == 1;

	close(job->leave[1]);
	let_go_of_input_and_output();
	if (begins)
		wait_for_both(job, tracer, signals);
	else
		call_off(job, tracer, early ?: SIGKILL);
}

int pi_itrace_session_run(const struct pi_session_options *session,
			  const struct pi_itrace_options *options, struct pi_session_result *result,
			  struct pi_err *err)
{
	static const int passed[] = { SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2 };
	struct outcome *outcome = mmap(NULL, sizeof(*outcome), PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct job job = { session, options, outcome, .leave = { -1, -1 } };
	pid_t self = getpid();
	sigset_t signals, too_large;

	*result = (struct pi_session_result){ 0 };
	if (outcome == MAP_FAILED)
		return pi_fail(err, ENOMEM, "out of memory");
	sigemptyset(&signals);
	for (size_t i = 0; i < PI_COUNT(passed); i++)
		sigaddset(&signals, passed[i]);
	sigprocmask(SIG_BLOCK, &signals, &job.signals.mask);
	/* A write past RLIMIT_FSIZE then fails, and the command still inherits the usual action. */
	sigemptyset(&too_large);
	sigaddset(&too_large, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &too_large, NULL);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &job.signals.child_action);
	prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);

	pid_t tracer = pipe2(job.leave, O_CLOEXEC) < 0 ? -1 : fork();
	if (tracer == 0) {
		close(job.leave[1]);
		outcome->rc = work(&job, self, &outcome->err);
		_exit(0);
	}
	if (tracer < 0)
		outcome->rc = pi_fail(&outcome->err, errno, "cannot start a process: %m");
	else
		supervise(&job, tracer, &signals);
	pi_close(job.leave[0]);

	int rc = outcome->rc;
	*result = outcome->result;
	*err = outcome->err;
	munmap(outcome, sizeof(*outcome));
	return rc;
}
