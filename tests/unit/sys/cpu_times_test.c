#include "sys/cpu_times.h"

#include "../scratch.h"
#include "base/clock.h"

static int feed(struct pi_cpu_times *times, uint64_t now_ms, const char *text)
{
	FILE *stat = fmemopen((void *)text, strlen(text), "r");
	struct pi_err err;
	int rc = pi_cpu_times_parse(times, stat, now_ms * PI_MS, &err);

	fclose(stat);
	return rc;
}

static void assert_times(const struct pi_cpu_time *cpu, uint64_t idle, uint64_t busy,
			 uint64_t interrupt, uint64_t steal)
{
	assert_int_equal(cpu->ns[PI_CPU_IDLE], idle * PI_MS);
	assert_int_equal(cpu->ns[PI_CPU_BUSY], busy * PI_MS);
	assert_int_equal(cpu->ns[PI_CPU_INTERRUPT], interrupt * PI_MS);
	assert_int_equal(cpu->ns[PI_CPU_STEAL], steal * PI_MS);
}

static void busy_time_is_what_the_others_leave_even_if_the_tick_missed_it(void **state)
{
	struct pi_cpu_times times = { 0 };

	assert_int_equal(feed(&times, 5000, "cpu  9 9 9 9\ncpu0 7 0 3 100 10 0 1 2 0 0\nintr 5\n"),
			 0);
	assert_false(times.counts_hard_interrupts);
	assert_int_equal(feed(&times, 6000, "cpu  9 9 9 9\ncpu0 7 0 3 140 20 4 7 17 0 0\nintr 5\n"),
			 0);
	assert_times(&times.cpus.items[0], 500, 250, 100, 150);
	assert_true(times.counts_hard_interrupts);
	pi_cpu_times_clear(&times);
}

static void no_time_shrinks_when_the_kernels_figures_do(void **state)
{
	struct pi_cpu_times times = { 0 };

	feed(&times, 0, "cpu0 1 0 0 100 50 0 0 0\n");
	feed(&times, 100, "cpu0 1 0 0 100 48 0 0 0\n");
	assert_times(&times.cpus.items[0], 0, 100, 0, 0);
	feed(&times, 200, "cpu0 1 0 0 112 50 0 0 0\n");
	assert_times(&times.cpus.items[0], 120, 100, 0, 0);
	feed(&times, 300, "cpu0 1 0 0 112 50 0 0 0\n");
	assert_times(&times.cpus.items[0], 120, 180, 0, 0);
	pi_cpu_times_clear(&times);
}

static void time_stolen_from_an_idle_cpu_hides_no_later_load(void **state)
{
	struct pi_cpu_times times = { 0 };

	feed(&times, 0, "cpu0 1 0 0 0 0 0 0 0\n");
	feed(&times, 1000000, "cpu0 1 0 0 100000 0 0 0 1000\n");
	feed(&times, 1001000, "cpu0 101 0 0 100000 0 0 0 1000\n");
	assert_times(&times.cpus.items[0], 990050, 950, 0, 10000);
	pi_cpu_times_clear(&times);
}

static void a_cpu_counts_only_while_it_is_online(void **state)
{
	struct pi_cpu_times times = { 0 };

	feed(&times, 0, "cpu0 1 0 0 0\ncpu2 1 0 0 0\n");
	feed(&times, 1000, "cpu0 1 0 0 100\n");
	feed(&times, 2000, "cpu0 1 0 0 200\ncpu2 1 0 0 150\n");
	feed(&times, 3000, "cpu0 1 0 0 300\ncpu2 1 0 0 210\n");
	assert_times(&times.cpus.items[0], 3000, 0, 0, 0);
	assert_int_equal(times.cpus.items[1].elapsed_ns, 0);
	assert_times(&times.cpus.items[2], 600, 400, 0, 0);
	pi_cpu_times_clear(&times);
}

static void a_file_of_zeros_or_nonsense_is_no_measurement(void **state)
{
	struct pi_cpu_times times = { 0 };

	assert_int_equal(feed(&times, 0, "cpu  0 0 0 0\ncpu0 0 0 0 0 0 0 0 0\n"), -ENOTSUP);
	assert_int_equal(feed(&times, 0, "cpu99999999999 1 1 1 1\n"), -ENOTSUP);
	pi_cpu_times_clear(&times);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(busy_time_is_what_the_others_leave_even_if_the_tick_missed_it),
		cmocka_unit_test(no_time_shrinks_when_the_kernels_figures_do),
		cmocka_unit_test(time_stolen_from_an_idle_cpu_hides_no_later_load),
		cmocka_unit_test(a_cpu_counts_only_while_it_is_online),
		cmocka_unit_test(a_file_of_zeros_or_nonsense_is_no_measurement),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
