/*
 * A hybrid CPU is made up: a folder like sysfs names two kinds of core, and a stand-in for the
 * system call lets each kind's PMU count CPU time, but only on a CPU of its own.
 */
#include <dlfcn.h>
#include <sys/syscall.h>

#include "../scratch.h"
#include "base/clock.h"
#include "sys/perf/counters.h"
#include "sys/perf/ring_budget.h"

#define CORE_PMU PERF_TYPE_RAW
#define ATOM_PMU 10

#define TURN_NS (20 * PI_MS)

static int core_cpu, atom_cpu;

long syscall(long number, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	long arguments[6];
	va_list list;

	va_start(list, number);
	for (size_t i = 0; i < PI_COUNT(arguments); i++)
		arguments[i] = va_arg(list, long);
	va_end(list);

	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE };
	if (number == SYS_perf_event_open)
		attr = *(struct perf_event_attr *)arguments[0];
	if (attr.type != PERF_TYPE_SOFTWARE) {
		uint64_t pmu = attr.type == PERF_TYPE_HARDWARE ? attr.config >> 32 : attr.type;
		int own_cpu = pmu == ATOM_PMU ? atom_cpu : core_cpu, cpu = (int)arguments[2];
		if (cpu >= 0 && cpu != own_cpu) {
			errno = ENOENT;
			return -1;
		}
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_TASK_CLOCK;
		arguments[0] = (long)&attr;
		arguments[2] = own_cpu;
	}
	return real(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
		    arguments[5]);
}

static struct pi_cpus make_hybrid(void)
{
	static struct pi_cpus allowed;
	struct pi_cpus both = { 0 };
	struct pi_err err;

	if (pi_cpus_count(&allowed) == 0)
		sched_getaffinity(0, sizeof(allowed), allowed.sets);
	core_cpu = pi_cpus_next(&allowed, -1);
	atom_cpu = pi_cpus_next(&allowed, core_cpu);
	if (atom_cpu < 0 || (!getenv("CI") && pi_perf_probe(PI_CPU_TIME, false, &err) < 0)) {
		print_message("this needs two CPUs and perf_event\n");
		skip();
	}
	shell("mkdir cpu_core cpu_atom; echo %d >cpu_core/type; echo %d >cpu_core/cpus;"
	      "echo %d >cpu_atom/type; echo %d >cpu_atom/cpus",
	      CORE_PMU, core_cpu, ATOM_PMU, atom_cpu);
	pi_core_kinds_read(".", pi_core_kinds());
	pi_cpus_add(&both, core_cpu);
	pi_cpus_add(&both, atom_cpu);
	return both;
}

static void run_on(int cpu)
{
	struct pi_cpus only = { 0 };

	pi_cpus_add(&only, cpu);
	assert_int_equal(sched_setaffinity(0, sizeof(only), only.sets), 0);
	for (uint64_t end = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) + TURN_NS;
	     pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (volatile int i = 0; i < 100000; i++)
			;
}

static void lists_of_cpus_are_read(void **state)
{
	struct pi_core_kinds kinds;

	shell("mkdir cpu software; echo 4 >cpu/type");
	pi_core_kinds_read(".", &kinds);
	assert_int_equal(kinds.count, 0);
	shell("mkdir cpu_atom; echo 10 >cpu_atom/type; echo 3,62-65,8190-99999 >cpu_atom/cpus");
	pi_core_kinds_read(".", &kinds);
	assert_int_equal(kinds.count, 1);
	assert_int_equal(kinds.items[0].pmu_type, 10);
	assert_int_equal(pi_cpus_count(&kinds.items[0].cpus), 7);
	assert_int_equal(pi_cpus_next(&kinds.items[0].cpus, 3), 62);
	assert_int_equal(pi_cpus_next(&kinds.items[0].cpus, 65), 8190);
}

static void a_thread_is_counted_on_both_kinds(void **state)
{
	static const char *const names[] = { "cycles", "cpu", "instructions" };
	struct pi_counter_plan plan;
	struct pi_counters counters;
	struct pi_count counts[PI_COUNT(names)];
	struct pi_err err;

	make_hybrid();
	assert_int_equal(pi_counter_plan_parse(&plan, 3, names, 3, PI_MODE_USER, &err), 0);
	assert_int_equal(pi_counters_open(&counters, &plan, PI_THREAD_TARGET(0), &err), 0);
	assert_int_equal(pi_counters_run(&counters, true, &err), 0);
	run_on(core_cpu);
	run_on(atom_cpu);
	assert_int_equal(pi_counters_run(&counters, false, &err), 0);
	assert_int_equal(pi_counters_read(&counters, counts, &err), 0);
	pi_counters_close(&counters);
	for (size_t i = 0; i < PI_COUNT(names); i++) {
		assert_in_range(counts[i].raw, 2 * TURN_NS * 0.9, counts[1].raw * 1.4);
		assert_in_range(pi_count_scaled(counts[i]), counts[i].raw, counts[i].raw * 1.4);
	}
}

/* How many samples came from the large core and from the small one. */
static void sample(const char *name, size_t *on_core, size_t *on_atom)
{
	struct pi_cpus cpus = make_hybrid();
	struct pi_perf_rings *rings = NULL;
	struct pi_ring_wish wish = pi_wish_for_switches(&rings);
	struct pi_perf_event event;
	struct pi_perf_request request = { .event = &event, .period = PI_MS, .user = true };
	struct pi_err err;

	assert_int_equal(pi_event_parse(name, &event, &err), 0);
	assert_int_equal(pi_ring_wishes_grant(&wish, 1, &cpus, &err), 0);
	assert_int_equal(
		pi_perf_rings_watch(rings, &request, &(struct pi_perf_target){ .cgroup = -1 }), 0);
	run_on(core_cpu);
	run_on(atom_cpu);
	*on_core = *on_atom = 0;
	for (struct pi_perf_record record; pi_perf_rings_next(rings, UINT64_MAX, &record);)
		*((int)record.cpu == core_cpu ? on_core : on_atom) += record.type == PI_PERF_HIT;
	pi_perf_rings_free(rings);
}

static void a_generic_event_is_sampled_on_both_kinds(void **state)
{
	size_t on_core, on_atom;

	sample("cycles", &on_core, &on_atom);
	assert_true(on_core > 0 && on_atom > 0);
}

static void a_raw_code_is_sampled_on_its_own_kind(void **state)
{
	size_t on_core, on_atom;

	sample("r00c0", &on_core, &on_atom);
	assert_true(on_core > 0 && on_atom == 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(lists_of_cpus_are_read),
		scratch_test(a_thread_is_counted_on_both_kinds),
		scratch_test(a_generic_event_is_sampled_on_both_kinds),
		scratch_test(a_raw_code_is_sampled_on_its_own_kind),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
