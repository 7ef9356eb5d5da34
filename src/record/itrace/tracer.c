#include "record/itrace/tracer.h"

#include <elf.h>
#include <sys/prctl.h>
#include <sys/time.h>

#include "base/clock.h"
#include "base/machine.h"

/* No wait lasts longer. */
#define TICK_US 5000

static volatile sig_atomic_t asked_to_stop;
static const struct pi_stepper *to_abandon;

static void note_signal(int number)
{
	if (number != SIGALRM)
		asked_to_stop = true;
}

/* Linux does not clear the trap flags and breakpoints of a tracer that dies. */
static void crash(int number)
{
	pi_stepper_abandon(to_abandon);
	raise(number);
}

void pi_tracer_catch_signals(const struct pi_tracer *tracer)
{
	static const int crashes[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS };
	static const int harmless[] = { SIGCHLD, SIGCONT, SIGURG, SIGWINCH, SIGTSTP, SIGTTIN };
	const struct sigaction noting = { .sa_handler = note_signal };
	const struct sigaction crashing = { .sa_handler = crash, .sa_flags = SA_RESETHAND };
	sigset_t none;

	/* With another name, killing pinspect by name does not kill what is being stepped. */
	prctl(PR_SET_NAME, "itrace", 0, 0, 0);
	to_abandon = &tracer->stepper;
	for (int number = 1; number <= SIGRTMAX; number++)
		sigaction(number, &noting, NULL);
	for (size_t i = 0; i < PI_COUNT(crashes); i++)
		sigaction(crashes[i], &crashing, NULL);
	for (size_t i = 0; i < PI_COUNT(harmless); i++)
		signal(harmless[i], SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGTTOU, SIG_IGN);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, TICK_US }, { 0, TICK_US } }, NULL);
}

int pi_tracer_begin(struct pi_tracer *tracer, int fd, const struct pi_itrace_settings *settings,
		    struct pi_err *err)
{
	if (PI_MACHINE != EM_X86_64)
		return pi_fail(err, ENOTSUP, "instructions can be traced on x86-64 only");
	if (!(tracer->log = tracer->stepper.log = pi_log_new(fd, settings)))
		return pi_fail(err, ENOMEM, "out of memory");
	tracer->next_flush_ns = pi_now() + PI_SECOND;
	return 0;
}

int pi_tracer_round(struct pi_tracer *tracer, struct pi_err *err)
{
	bool steps = tracer->stepper.threads.count > 0;

	if (tracer->drain)
		pi_drain_round(tracer->drain, !steps);
	if (steps)
		pi_stepper_round(&tracer->stepper);
	else if (!tracer->drain)
		pause();
	if (pi_now() >= tracer->next_flush_ns) {
		int rc = pi_log_flush(tracer->log, err);
		if (rc < 0)
			return rc;
		tracer->next_flush_ns = pi_now() + PI_SECOND;
	}
	return !asked_to_stop && !tracer->log->done &&
	       !(tracer->drain && tracer->drain->pool->stopped);
}

void pi_tracer_end(struct pi_tracer *tracer)
{
	pi_drain_end(pi_take(tracer->drain));
	pi_stepper_end(&tracer->stepper);
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
}
