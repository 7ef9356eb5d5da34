/* A fault handler stands in for the CPU, since most test machines have no counters. */
#include "sys/perf/pmc.h"

#include <signal.h>
#include <ucontext.h>

#include "../scratch.h"
#include "sys/machine.h"

static void two_kinds_of_core_are_noticed(void **state)
{
	shell("mkdir cpu_core software uncore; echo 0-7 >cpu_core/cpus; echo 0 >uncore/cpumask");
	assert_true(pi_cores_are_alike("."));
	shell("mkdir cpu_atom; echo 8-15 >cpu_atom/cpus");
	assert_false(pi_cores_are_alike("."));
	assert_false(pi_cores_are_alike("missing"));
}

#if defined(__x86_64__)
#define FIXED (1U << 30)
#define WIDTH 48

static volatile struct perf_event_mmap_page page;
static volatile uint64_t asked, contents;
static volatile bool switches;

static void emulate_rdpmc(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	asked = (uint32_t)registers[REG_RCX];
	registers[REG_RAX] = (uint32_t)contents;
	registers[REG_RDX] = (greg_t)(contents >> 32);
	registers[REG_RIP] += 2;
	if (switches) {
		switches = false;
		page.lock += 2;
		page.index = 2;
		page.offset = 7000;
		contents = 5;
	}
}

/* As the kernel leaves it: the register counts up from minus the period. */
static void start(uint32_t counter, int64_t period, int64_t counted)
{
	page.cap_user_rdpmc = 1;
	page.pmc_width = WIDTH;
	page.index = counter + 1;
	page.offset = period;
	page.time_enabled = page.time_running = 100;
	contents = (uint64_t)(counted - period) & ((UINT64_C(1) << WIDTH) - 1);
}

static void rdpmc_follows_the_kernels_protocol(void **state)
{
	struct sigaction action = { .sa_sigaction = emulate_rdpmc, .sa_flags = SA_SIGINFO };
	uint64_t count = 0;

	if (succeeds("grep -qs 2 " PI_EVENT_SOURCES "/cpu*/rdpmc")) {
		print_message("rdpmc is open to all here, so it does not fault\n");
		skip();
	}
	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGILL, &action, NULL);
	start(FIXED | 1, (INT64_C(1) << (WIDTH - 1)) - 1, 40000000000);
	assert_true(pi_pmc_count(&page, &count));
	assert_int_equal(count, 40000000000);
	assert_int_equal(asked, FIXED | 1);

	start(0, 1000, 1003);
	assert_true(pi_pmc_count(&page, &count));
	assert_int_equal(count, 1003);

	switches = true;
	assert_true(pi_pmc_count(&page, &count));
	assert_int_equal(count, 7005);
	assert_int_equal(asked, 1);
}

static void what_rdpmc_cannot_tell_is_left_to_the_kernel(void **state)
{
	static const uint32_t counters[] = { UINT32_MAX /* none */, 1U << 29, FIXED | 3 };
	uint64_t count;

	for (size_t i = 0; i < sizeof(counters) / sizeof(*counters); i++) {
		start(counters[i], 1000, 1);
		assert_false(pi_pmc_count(&page, &count));
	}
	start(0, 1000, 1);
	page.time_running = 50;
	assert_false(pi_pmc_count(&page, &count));
	start(0, 1000, 1);
	page.cap_user_rdpmc = 0;
	assert_false(pi_pmc_count(&page, &count));
}
#endif

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(two_kinds_of_core_are_noticed),
#if defined(__x86_64__)
		cmocka_unit_test(rdpmc_follows_the_kernels_protocol),
		cmocka_unit_test(what_rdpmc_cannot_tell_is_left_to_the_kernel),
#endif
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
