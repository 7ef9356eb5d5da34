#include "unwind/symbols/demangle.h"

#include <setjmp.h>
#include <signal.h>
#include <string.h>

/* Without this, libiberty declares a basename() that conflicts with the C library's. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <unistd.h>

#include "base/clock.h"

#define LONGEST_SYMBOL 8192
/* A real symbol takes microseconds. Once all together have had their time, the rest stay
 * mangled. */
#define TIMEOUT_US 50000
#define TOTAL_TIMEOUT_NS (10 * PI_SECOND)

/* A crafted symbol can make libiberty print without end, or loop without printing. It has no way to
 * be told to stop, so both cases jump out of it. It holds no lock, and next to no memory. */
static _Thread_local sigjmp_buf give_up;
static _Thread_local volatile sig_atomic_t may_give_up;
static _Thread_local uint64_t spent_ns;

struct sink {
	char *out;
	size_t size, used;
	int style;
};

static void append(const char *text, size_t length, void *opaque)
{
	struct sink *sink = opaque;

	if (length >= sink->size - sink->used)
		siglongjmp(give_up, 1);
	if (length > 0)
		memcpy(sink->out + sink->used, text, length);
	sink->used += length;
	sink->out[sink->used] = '\0';
}

static void time_out(int signal)
{
	if (may_give_up)
		siglongjmp(give_up, signal);
}

/* False if there is none to be had. */
static bool start_cpu_timer(timer_t *timer)
{
	static _Thread_local bool is_prepared;
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
				  .sigev_signo = SIGVTALRM,
				  ._sigev_un._tid = gettid() };
	sigset_t alarm;

	if (!is_prepared) {
		/* The signal is never blocked, so the jump has no mask to restore. */
		sigaction(SIGVTALRM,
			  &(struct sigaction){ .sa_handler = time_out, .sa_flags = SA_NODEFER },
			  NULL);
		sigemptyset(&alarm);
		sigaddset(&alarm, SIGVTALRM);
		is_prepared = pthread_sigmask(SIG_UNBLOCK, &alarm, NULL) == 0;
	}
	return timer_create(CLOCK_THREAD_CPUTIME_ID, &event, timer) == 0 &&
	       timer_settime(*timer, 0,
			     &(struct itimerspec){ .it_value = pi_timespec(TIMEOUT_US * PI_US) },
			     NULL) == 0;
}

static bool demangle(const char *symbol, const char *suffix, struct sink *sink)
{
	/* Rust goes first, since its legacy symbols are valid C++ too. */
	if (!rust_demangle_callback(symbol, DMGL_NO_OPTS, append, sink)) {
		sink->used = 0;
		if (!cplus_demangle_v3_callback(symbol, sink->style, append, sink))
			return false;
	}
	if (sink->used == 0)
		return false;
	append(suffix, strlen(suffix), sink);
	return true;
}

static bool demangle_in_time(const char *symbol, const char *suffix, struct sink *sink)
{
	volatile bool done = false;
	timer_t timer;
	volatile bool is_timed = start_cpu_timer(&timer);

	if (sigsetjmp(give_up, 0) == 0) {
		may_give_up = true;
		done = demangle(symbol, suffix, sink);
	}
	may_give_up = false;
	if (is_timed)
		timer_delete(timer);
	return done;
}

static bool demangle_to(const char *symbol, struct sink sink)
{
	char bare[LONGEST_SYMBOL];
	size_t length = strcspn(symbol, "@"); /* as in @plt */

	if (symbol[0] != '_' || (symbol[1] != 'Z' && symbol[1] != 'R') || length >= sizeof(bare) ||
	    spent_ns > TOTAL_TIMEOUT_NS)
		return false;
	memcpy(bare, symbol, length);
	bare[length] = '\0';

	uint64_t start_ns = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	bool done = demangle_in_time(bare, symbol + length, &sink);
	spent_ns += pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	return done;
}

bool pi_demangle(const char *symbol, char *out, size_t size)
{
	return demangle_to(symbol,
			   (struct sink){ .out = out, .size = size, .style = DMGL_NO_OPTS });
}

bool pi_demangle_signature(const char *symbol, char *out, size_t size)
{
	return demangle_to(symbol,
			   (struct sink){ .out = out,
					  .size = size,
					  .style = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP });
}
