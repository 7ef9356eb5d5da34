/* Also built with ThreadSanitizer, which tests/e2e/em/em.test.js runs. */
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>

#include "base/util.h"
#include "runtime.h"

#define THREADS 8
#define METHODS 64

static struct method methods[METHODS];
static _Atomic int faults, signals;
static Method_Profile_Handle values;
static bool synchronous;

static void race(void *(*body)(void *))
{
	pthread_t threads[THREADS];

	for (uintptr_t i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, body, (void *)i), 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	assert_int_equal(faults, 0);
}

static void dawdle(JIT_Handle jit, struct method *method)
{
	usleep(100);
}

static uint64_t count(struct method *method, uint64_t calls)
{
	return __atomic_add_fetch(api->eb_profiler_get_entry_counter_addr(method->heat), calls,
				  __ATOMIC_RELAXED);
}

static void *call_all(void *unused)
{
	for (struct method *method = methods; method < methods + METHODS; method++) {
		faults += em_compile_method(em, method) != JIT_SUCCESS;
		for (int i = 0; i < 120; i++)
			if (count(method, 1) >= 100 && synchronous)
				api->eb_profiler_sync_mode_callback(method->heat);
		em_tick(em);
	}
	return NULL;
}

static void each_method_is_recompiled_exactly_once(void **state)
{
	while_compiling = dawdle;
	for (int i = 0; i < 2; i++) {
		memset(methods, 0, sizeof(methods));
		synchronous = i;
		start(synchronous ? TWO_TIERS HEAT("SYNC") : TWO_TIERS HEAT("ASYNC") EVERY_TICK);
		race(call_all);
		for (struct method *method = methods; method < methods + METHODS; method++) {
			assert_string_equal(tier(method), "second");
			assert_int_equal(method->compilations, 2);
			assert_int_equal(method->notifications, 1);
		}
	}
}

static void *load_and_unload(void *number)
{
	struct method *method = &methods[(uintptr_t)number];

	method->info.loader = method;
	for (int i = 0; i < 50; i++) {
		faults += em_compile_method(em, method) != JIT_SUCCESS;
		count(method, 100);
		if (i % 2)
			em_tick(em);
		em_unload(em, method);
		faults += em_method_jit(em, method) != NULL;
	}
	return NULL;
}

static void unloading_waits_for_a_compilation(void **state)
{
	start(TWO_TIERS HEAT("ASYNC") EVERY_TICK);
	race(load_and_unload);
}

static pthread_barrier_t both_compiling;
static _Atomic int refusals;

static void ask_for_the_other(JIT_Handle jit, struct method *method)
{
	pthread_barrier_wait(&both_compiling);
	refusals += em_compile_method(em, &methods[method == methods]) == JIT_FAILURE;
}

static void *compile_one_of_two(void *number)
{
	faults += em_compile_method(em, &methods[(uintptr_t)number % 2]) != JIT_SUCCESS;
	return NULL;
}

static void compilers_that_ask_for_each_others_method_do_not_hang(void **state)
{
	start(TWO_TIERS);
	pthread_barrier_init(&both_compiling, NULL, 2);
	while_compiling = ask_for_the_other;
	race(compile_one_of_two);
	while_compiling = NULL;
	pthread_barrier_destroy(&both_compiling);
	assert_int_equal(refusals, 1);
}

static void the_tick_thread_recompiles(void **state)
{
	EM_Options options = options_for(TWO_TIERS HEAT("ASYNC") EVERY_TICK);

	options.tick_thread = true;
	assert_non_null(restart(options));
	em_compile_method(em, methods);
	count(methods, 100);
	for (int i = 0; i < 6000 && strcmp(tier(methods), "second") != 0; i++)
		usleep(10000);
	assert_string_equal(tier(methods), "second");
}

static void *add_values(void *number)
{
	for (int i = 0; i < 4000; i++)
		api->value_profiler_add_value(values, 7, i % 4 ? 42 : (uintptr_t)number % 3);
	faults += api->value_profiler_get_top_share(values, 7) > 1;
	return NULL;
}

static void locked_values_are_exact_and_the_others_do_no_harm(void **state)
{
	static const char *const configs[] = {
		TWO_TIERS VALUES("TNV_FIRST_N", "LOCKED_INSERT"),
		TWO_TIERS VALUES("TNV_FIRST_N", "FLAGGED_ALL"),
		TWO_TIERS VALUES("TNV_FIRST_N", "FLAGGED_INSERT"),
		TWO_TIERS VALUES("TNV_FIRST_N", "UNSAFE"),
		TWO_TIERS VALUES("TNV_FIRST_N", "LOCKED"),
	};

	for (size_t i = 0; i < PI_COUNT(configs); i++) {
		start(configs[i]);
		values = value_profile(methods);
		race(add_values);
	}
	assert_int_equal(api->value_profiler_get_top_value(values, 7), 42);
	assert_true(api->value_profiler_get_top_share(values, 7) == 0.75);
}

static void *add_long_runs(void *unused)
{
	for (int i = 1; i <= 100000; i++)
		api->value_profiler_add_value(values, 7, i % 1000 ? 42 : 1);
	return NULL;
}

static void racing_values_are_neither_lost_nor_counted_twice(void **state)
{
	char text[128] = "";
	FILE *out = fmemopen(text, sizeof(text), "w");

	start(TWO_TIERS VALUES("TNV_FIRST_N", "LOCKED_INSERT"));
	values = value_profile(methods);
	race(add_long_runs);
	api->value_profiler_dump_values(values, out);
	fclose(out);
	assert_ptr_equal(strstr(text, "key 7: 800000 values, "), text);
	/* Each of its 800 runs can get one value from each other thread. */
	assert_true(api->value_profiler_get_top_share(values, 7) >= 1 - THREADS / 1000.0);
}

static void look_up(int signal)
{
	faults += em_lookup_code_chunk(em, (void *)0x1008, false, NULL, NULL, NULL) != methods;
	signals += signal != 0;
}

/* In the page of the chunk that is looked up, so that its list is replaced all the time. */
static void *churn(void *number)
{
	char *code = (char *)(0x1100 + 16 * (uintptr_t)number);

	for (int i = 0; i < 2000 || signals < 20; i++) {
		faults += !em_register_code_chunk(em, &methods[1], code, 16, NULL);
		look_up(0);
		faults += !em_unregister_code_chunk(em, code + 15);
	}
	return NULL;
}

static void a_signal_handler_can_look_up_while_chunks_change(void **state)
{
	start(TWO_TIERS);
	assert_true(em_register_code_chunk(em, methods, (void *)0x1000, 16, NULL));
	signal(SIGPROF, look_up);
	setitimer(ITIMER_PROF, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL);
	race(churn);
	setitimer(ITIMER_PROF, &(struct itimerval){ 0 }, NULL);
	signal(SIGPROF, SIG_IGN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_method_is_recompiled_exactly_once),
		cmocka_unit_test(unloading_waits_for_a_compilation),
		cmocka_unit_test(compilers_that_ask_for_each_others_method_do_not_hang),
		cmocka_unit_test(racing_values_are_neither_lost_nor_counted_twice),
		cmocka_unit_test(the_tick_thread_recompiles),
		cmocka_unit_test(locked_values_are_exact_and_the_others_do_no_harm),
		cmocka_unit_test(a_signal_handler_can_look_up_while_chunks_change),
	};

	return cmocka_run_group_tests(tests, NULL, stop);
}
