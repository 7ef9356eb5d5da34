#include "itrace/tracer.h"

#include <elf.h>
#include <sys/time.h>

#include "base/clock.h"
#include "base/machine.h"

/* No wait lasts longer. */
#define TICK_US 5000

static volatile sig_atomic_t asked_to_stop;

static void note_signal(int number)
{
	if (number != SIGALRM)
		asked_to_stop = true;
}

void pi_tracer_catch_signals(void)
{
	static const int numbers[] = { SIGALRM, SIGTERM, SIGINT, SIGHUP, SIGQUIT };
	const struct sigaction action = { .sa_handler = note_signal };
	sigset_t none;

	for (size_t i = 0; i < PI_COUNT(numbers); i++)
		sigaction(numbers[i], &action, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGTTOU, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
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
