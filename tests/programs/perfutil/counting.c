/* counting SCENARIO: loops of known length on aarch64, and what the C calls count of them. */
#include <perfutil.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../seccomp.h"

#define OK(call) CHECK((call) == PERFUTIL_SUCCESS)
#define NAMES(...) ((const char *[]){ __VA_ARGS__ })
#define INSTRUCTIONS 40000000

static inline __attribute__((always_inline)) void run(uint64_t instructions)
{
	uint64_t turns = instructions / 4;

	__asm__ volatile("1: nop\n nop\n subs %0, %0, #1\n b.ne 1b" : "+r"(turns)::"cc");
}

FRAME static void loop(void)
{
	run(INSTRUCTIONS);
}

static void nothing(void)
{
}

/* The set goes beyond the counters that the CPU has. */
static void count(int events)
{
	const char *names[12] = { "cycles", "instructions" };
	PerfCtrValue values[12];
	PerfCtrSet *set;

	for (int i = 2; i < events; i++)
		names[i] = "r08";
	OK(PerfCtrOpen(events, names, PERFUTIL_MODE_USER, &set));
	OK(PerfCtrStart(set));
	loop();
	OK(PerfCtrStop(set));
	OK(PerfCtrRead(set, values));
	for (int i = 0; i < events; i++)
		printf("{\"value\":%lu,\"raw\":%lu,\"running_ns\":%lu}\n", values[i].value,
		       values[i].raw, values[i].running_ns);
}

static void grouped(void)
{
	count(3);
}

static void multiplexed(void)
{
	count(12);
}

static void *named_loop(void *name)
{
	prctl(PR_SET_NAME, name);
	loop();
	return NULL;
}

static void in_thread(void)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, named_loop, "looper") == 0);
	pthread_join(thread, NULL);
}

static void after_a_pause(void)
{
	usleep(300000);
	in_thread();
	usleep(50000);
}

static void cpi_in(int scope, void (*work)(void), int processor)
{
	CpiData data;

	OK(CpiInit(scope, PERFUTIL_MODE_USER));
	CHECK(CpiGet(processor, &data) == PERFUTIL_ERROR_NOT_ON);
	OK(CpiStart());
	run(1000000);
	OK(CpiStart());
	work();
	OK(CpiGet(processor, &data));
	printf("{\"instructions\":%lu,\"cpi\":%f}\n", data.instructions, data.cpi);
	CHECK(CpiGet(1, &data) == PERFUTIL_ERROR_INVALID_ARGUMENT);
	OK(CpiTerminate());
}

static void cpi(void)
{
	cpi_in(CPI_SCOPE_THREAD, loop, ALL_PROCESSORS);
	cpi_in(CPI_SCOPE_PROCESS, in_thread, ALL_PROCESSORS);
	cpi_in(CPI_SCOPE_PROCESSORS, in_thread, 0);
}

static void metrics(int refused_call)
{
	uint64_t before[2], after[2];

	OK(PttInit(2, NAMES("instructions", "cycles"), PERFUTIL_MODE_USER));
	filter_calls((int[]){ refused_call, -1 }, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
	OK(PttGetThreadMetrics(before));
	run(INSTRUCTIONS / 2);
	usleep(1000);
	run(INSTRUCTIONS / 2);
	OK(PttGetThreadMetrics(after));
	printf("{\"instructions\":%lu,\"cycles\":%lu}\n", after[0] - before[0],
	       after[1] - before[1]);
}

static void ptt(void)
{
	metrics(-1);
}

static void ptt_without_read(void)
{
	metrics(SYS_read);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "nothing", nothing },
		{ "loop", loop },
		{ "thread", in_thread },
		{ "after-a-pause", after_a_pause },
		{ "grouped", grouped },
		{ "multiplexed", multiplexed },
		{ "cpi", cpi },
		{ "ptt", ptt },
		{ "ptt-without-read", ptt_without_read },
		{ 0 },
	};

	return run_scenario(scenarios, argc, argv);
}
