/* The trace facility keeps what it was given, and counts what it does not. */
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>

#include "hooks.h"
#include "protocol/swtrace/settings.h"

#define PROCESSES 4
#define THREADS 4

#ifdef __SANITIZE_ADDRESS__
#define FLOOD 320000
#else
#define FLOOD 10000000
#endif

struct tally {
	_Atomic uint64_t written, dropped;
	int each;
};

static void count(struct tally *tally, int result)
{
	tally->written += result == PERFUTIL_SUCCESS;
	tally->dropped += result == PERFUTIL_ERROR_BUFFER_FULL;
}

static void *write_share(void *argument)
{
	struct tally *all = argument;
	uint64_t written = 0, dropped = 0;

	for (int i = 0, each = all->each; i < each; i++) {
		int result = write_numbered(MAJOR, i);
		written += result == PERFUTIL_SUCCESS;
		dropped += result == PERFUTIL_ERROR_BUFFER_FULL;
	}
	all->written += written;
	all->dropped += dropped;
	return NULL;
}

static struct tally *flood(int hooks)
{
	struct tally *tally = shared_memory(sizeof(*tally));
	pid_t children[PROCESSES];

	tally->each = hooks / PROCESSES / THREADS;
	for (int i = 0; i < PROCESSES; i++) {
		pthread_t threads[THREADS];
		if ((children[i] = fork()) != 0)
			continue;
		for (int t = 0; t < THREADS; t++)
			pthread_create(&threads[t], NULL, write_share, tally);
		for (int t = 0; t < THREADS; t++)
			pthread_join(threads[t], NULL);
		_exit(0);
	}
	for (int i = 0; i < PROCESSES; i++)
		assert_ends_well(children[i]);
	succeed(TraceOff());
	assert_int_equal(tally->written + tally->dropped, hooks);
	return tally;
}

static void a_flood_that_fits_is_all_kept(void **state)
{
	start(FLOOD / 10 * 32 + (4 << 20), TRACE_MODE_STOP);
	assert_int_equal(flood(FLOOD / 10)->dropped, 0);

	struct trace trace = save();
	assert_int_equal(trace.hooks, FLOOD / 10);
	assert_int_equal(trace.writers, PROCESSES * THREADS);
	assert_int_equal(trace.steps_back, 0);
	assert_int_equal(trace.lost, 0);
}

static void assert_flood_adds_up(int mode)
{
	start(FLOOD * 4, mode);

	const struct tally *tally = flood(FLOOD);
	struct trace trace = save();
	assert_int_equal(trace.hooks + trace.lost, FLOOD);
	assert_true(trace.hooks > FLOOD / 10);
	if (mode != TRACE_MODE_WRAP)
		assert_int_equal(trace.hooks, tally->written);
	if (mode != TRACE_MODE_STREAM)
		assert_true(trace.lost > FLOOD / 2);
}

static void a_flood_adds_up_when_the_buffer_stops(void **state)
{
	assert_flood_adds_up(TRACE_MODE_STOP);
}

static void a_flood_adds_up_when_the_buffer_wraps(void **state)
{
	assert_flood_adds_up(TRACE_MODE_WRAP);
}

static void a_flood_adds_up_when_it_is_streamed(void **state)
{
	assert_flood_adds_up(TRACE_MODE_STREAM);
}

static void stop_keeps_the_oldest_and_wrap_the_newest(void **state)
{
	start(1 << 20, TRACE_MODE_STOP);
	for (int i = 0; i < 1000000; i++)
		write_numbered(MAJOR, i);
	assert_int_equal(save().first, 0);
	succeed(TraceDiscard());
	succeed(write_numbered(MAJOR, 7));

	struct trace trace = save();
	assert_true(trace.hooks == 1 && trace.first == 7 && trace.lost == 0);

	succeed(TraceOff());
	start(1 << 20, TRACE_MODE_WRAP);
	for (int i = 0; i < 1000000; i++)
		succeed(write_numbered(MAJOR, i));
	trace = save();
	assert_true(trace.first > 0 && trace.last == 999999 && trace.gaps == 0);
	assert_int_equal(trace.lost, trace.first);
}

static void a_stream_outgrows_its_buffer(void **state)
{
	start(0, TRACE_MODE_STREAM);
	for (int i = 0; i < 100000; i++)
		while (write_numbered(MAJOR, i) == PERFUTIL_ERROR_BUFFER_FULL)
			usleep(1000);
	succeed(TraceOff());
	succeed(TraceOn());
	succeed(write_numbered(MAJOR, 100000));
	succeed(TraceOff());

	struct trace trace = save();
	assert_true(trace.hooks == 100001 && trace.gaps == 0);
	succeed(TraceDiscard());
	assert_int_equal(save().hooks, 0);
}

static void hooks_have_the_time_of_the_monotonic_clock(void **state)
{
	start(1 << 20, TRACE_MODE_STOP);
	for (int pause_us = 0; pause_us < 20000; pause_us = 2 * pause_us + 100) {
		succeed(TraceDiscard());
		succeed(write_numbered(MAJOR, 0));
		usleep((useconds_t)pause_us);

		uint64_t before = pi_now();
		succeed(write_numbered(MAJOR, 1));

		uint64_t after = pi_now();
		assert_in_range(save().last_ns, before - 2 * PI_US, after + 2 * PI_US);
	}
}

static struct tally in_handler;

static void write_in_handler(int number)
{
	count(&in_handler, write_numbered(HANDLER_MAJOR, in_handler.each++));
}

static void hooks_work_in_a_handler_that_interrupts_hooks(void **state)
{
	struct tally own = { 0 };

	start(16 << 20, TRACE_MODE_WRAP);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = write_in_handler }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, 100 } }, NULL);
	errno = EDOM;
	while (in_handler.written < 1000)
		count(&own, write_numbered(MAJOR, own.each++));
	assert_int_equal(errno, EDOM);
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);

	struct trace trace = save();
	assert_int_equal(trace.writers, 2);
	assert_int_equal(trace.hooks + trace.lost, own.each + in_handler.each);
	assert_int_equal(own.dropped + in_handler.dropped, 0);
}

static void bad_arguments_write_nothing(void **state)
{
	static const char data[TRACE_MAX_HOOK_DATA + 1];
	static const int majors[] = { INT_MIN, -2, 0, 1, 256, 256 + MAJOR, INT_MAX };
	const int invalid = PERFUTIL_ERROR_INVALID_ARGUMENT;

	start(1 << 20, TRACE_MODE_STOP);
	for (size_t i = 0; i < PI_COUNT(majors); i++) {
		assert_int_equal(TraceHook(majors[i], 0, 0), invalid);
		assert_int_equal(TraceEnable(majors[i]), invalid);
		assert_int_equal(TraceDisable(majors[i]), invalid);
		assert_int_equal(TraceQueryMajor(majors[i]), MAJOR_NOT_ENABLED);
	}
	assert_string_equal(PerfUtilLastError(),
			    "2147483647 is not a major code: those are 2 to 255");
	/* The second is disabled. */
	for (int major = MAJOR; major >= MAJOR - 1; major--) {
		assert_int_equal(TraceHookBuf(major, 0, 1, NULL), invalid);
		assert_int_equal(TraceHookBuf(major, 0, 0, NULL), invalid);
		assert_int_equal(TraceHookBuf(major, 0, -1, data), invalid);
		assert_int_equal(TraceHookBuf(major, 0, sizeof(data), data), invalid);
	}
	assert_int_equal(TraceHook(ALL_MAJORS, 0, 0), invalid);
	assert_int_equal(TraceEnableMetrics(MAJOR, 8), invalid);
	assert_int_equal(SetProfilerRate(0), invalid);
	assert_int_equal(SetProfilerRate(TRACE_MAX_PROFILER_RATE + 1), invalid);
	assert_int_equal(SetProfilerEvent(NULL, 0), invalid);
	assert_int_equal(TraceInitMode(0, 3, NULL), invalid);

	struct trace trace = save();
	assert_true(trace.hooks == 0 && trace.lost == 0);
}

static void an_invalid_size_gives_3_mb_for_each_processor(void **state)
{
	static const int sizes[][2] = { { 0, 3 << 20 },	      { -1, 3 << 20 },
					{ 1, 3 << 20 },	      { INT_MAX, 3 << 20 },
					{ INT_MIN, 3 << 20 }, { 1 << 20, 1 << 20 } };

	for (size_t i = 0; i < PI_COUNT(sizes); i++) {
		PI_CLEANUP(pi_swtrace_unlock) struct pi_swtrace facility = PI_SWTRACE_UNLOCKED;
		struct pi_err err;

		succeed(TraceInit(sizes[i][0]));
		assert_int_equal(pi_swtrace_lock(&facility, &err), 0);
		assert_int_equal(facility.settings.size,
				 sizes[i][1] * sysconf(_SC_NPROCESSORS_ONLN));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		facility_test(a_flood_that_fits_is_all_kept),
		facility_test(a_flood_adds_up_when_the_buffer_stops),
		facility_test(a_flood_adds_up_when_the_buffer_wraps),
		facility_test(a_flood_adds_up_when_it_is_streamed),
		facility_test(stop_keeps_the_oldest_and_wrap_the_newest),
		facility_test(a_stream_outgrows_its_buffer),
		facility_test(hooks_have_the_time_of_the_monotonic_clock),
		facility_test(hooks_work_in_a_handler_that_interrupts_hooks),
		facility_test(bad_arguments_write_nothing),
		facility_test(an_invalid_size_gives_3_mb_for_each_processor),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
