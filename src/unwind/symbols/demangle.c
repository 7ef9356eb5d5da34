#include "unwind/symbols/demangle.h"

#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>

/* Without this, libiberty declares a basename() that conflicts with the C library's. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/clock.h"

#define LONGEST_SYMBOL 8192
/* A real symbol takes microseconds. Once all together have had their time, the rest stay
 * mangled. */
#define TIMEOUT_US 50000
#define TOTAL_TIMEOUT_NS (10 * PI_SECOND)

/* A crafted symbol can make libiberty print without end, or loop without printing. It has no way to
 * be told to stop, so both cases jump out of it. It holds no lock, and next to no memory. */
static sigjmp_buf give_up;
static uint64_t spent_ns;

struct sink {
	char *out;
	size_t size, used;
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
	siglongjmp(give_up, signal);
}

static void set_cpu_timer(long us)
{
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = us }, NULL);
}

static bool demangle(const char *symbol, const char *suffix, struct sink *sink)
{
	/* Rust goes first, since its legacy symbols are valid C++ too. */
	if (!rust_demangle_callback(symbol, DMGL_NO_OPTS, append, sink)) {
		sink->used = 0;
		if (!cplus_demangle_v3_callback(symbol, DMGL_NO_OPTS, append, sink))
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

	/* The signal is never blocked, so the jump has no mask to restore. */
	sigaction(SIGVTALRM, &(struct sigaction){ .sa_handler = time_out, .sa_flags = SA_NODEFER },
		  NULL);
	if (sigsetjmp(give_up, 0) == 0) {
		set_cpu_timer(TIMEOUT_US);
		done = demangle(symbol, suffix, sink);
	}
	set_cpu_timer(0);
	return done;
}

bool pi_demangle(const char *symbol, char *out, size_t size)
{
	char bare[LONGEST_SYMBOL];
	size_t length = strcspn(symbol, "@"); /* as in @plt */

	if (symbol[0] != '_' || (symbol[1] != 'Z' && symbol[1] != 'R') || length >= sizeof(bare) ||
	    spent_ns > TOTAL_TIMEOUT_NS)
		return false;
	memcpy(bare, symbol, length);
	bare[length] = '\0';

	uint64_t start_ns = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	bool done =
		demangle_in_time(bare, symbol + length, &(struct sink){ .out = out, .size = size });
	spent_ns += pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	return done;
}
