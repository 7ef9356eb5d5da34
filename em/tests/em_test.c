#include "base/util.h"
#include "runtime.h"

static uint64_t *entries(const struct method *method)
{
	return api->eb_profiler_get_entry_counter_addr(method->heat);
}

static void assert_story(struct method *method, const char *expected)
{
	char story[1024];
	size_t length = em_explain(em, method, story, sizeof(story));

	assert_string_equal(story, expected);
	assert_int_equal(length, strlen(expected));
}

static void failing_compilers_fall_through_chains_and_the_story_says_so(void **state)
{
	struct method method = { .info = { "a/B", "run", "()V" } };

	start("chains=x,y,z\nx.jits=good\nx.filter=-a/\ny.jits=bad\nz.jits=bad,first,bad2,good\n"
	      "good.file=fake\nbad.file=fake\nbad2.file=fake\nfirst.file=fake\n" HEAT("SYNC"));
	assert_story(&method, "it was never compiled\n");
	assert_int_equal(em_compile_method(em, &method), JIT_SUCCESS);
	assert_string_equal(tier(&method), "first");
	*entries(&method) = 100;
	api->eb_profiler_sync_mode_callback(method.heat);
	api->eb_profiler_sync_mode_callback(method.heat);
	assert_int_equal(method.notifications, 1);
	assert_story(
		&method,
		"it is request 1\nchain x rejects it by the filter -a/ on line 3\n"
		"chain y accepts it, as no filter matches\nbad failed\n"
		"chain z accepts it, as no filter matches\nbad failed\nfirst compiled it\n"
		"heat found it hot: 100 entries (threshold 100), 0 backedges (threshold 1000)\n"
		"bad2 failed\ngood compiled it\n");

	start("chains=x\nx.jits=bad\nbad.file=fake");
	assert_int_equal(em_compile_method(em, &method), JIT_FAILURE);
	assert_string_equal(tier(&method), "none");
}

static void a_failed_recompilation_keeps_the_code_and_is_not_repeated(void **state)
{
	struct method method = { 0 };

	start("chains=c\nc.jits=first,bad\nfirst.file=fake\nbad.file=fake\n" HEAT("ASYNC")
		      EVERY_TICK);
	em_compile_method(em, &method);
	*entries(&method) = 100;
	em_tick(em);
	em_tick(em);
	assert_string_equal(tier(&method), "first");
	assert_int_equal(method.compilations, 2);
}

static void filters_match_prefixes_ordinals_and_sizes(void **state)
{
	static const char *const matching[] = { "",	    "java/",	     "java/lang/String.ind",
						".indexOf", "java::index(I", "::index",
						"(I)I",	    ".(I",	     "2",
						"1..2",	    "2 .. 9",	     "40b",
						"40B..41b" };
	static const char *const others[] = { "lang", "java.of", ".<clinit>", "(J",
					      "1",    "3..4",	 "2b",	      "41b..50b" };
	char config[256];

	for (size_t i = 0; i < PI_COUNT(matching) + PI_COUNT(others); i++) {
		struct method earlier = { 0 };
		struct method method = { .info = { "java/lang/String", "indexOf", "(I)I", 40 } };
		bool matches = i < PI_COUNT(matching);
		sprintf(config, TWO_TIERS "main.filter=+%s\nmain.filter=-",
			matches ? matching[i] : others[i - PI_COUNT(matching)]);
		start(config);
		em_compile_method(em, &earlier);
		assert_int_equal(em_compile_method(em, &method),
				 matches ? JIT_SUCCESS : JIT_FAILURE);
	}
}

static void checks_come_on_their_ticks_and_at_exactly_the_threshold(void **state)
{
	struct method cold = { 0 }, called = { 0 }, looping = { 0 }, huge = { 0 };

	start(TWO_TIERS HEAT("ASYNC") "heat.tbsInitialTimeout=2\nheat.tbsTimeout=3");
	em_compile_method(em, &cold);
	em_compile_method(em, &called);
	em_compile_method(em, &looping);
	em_compile_method(em, &huge);
	*entries(&cold) = 99;
	*api->eb_profiler_get_backedge_counter_addr(cold.heat) = 999;
	*entries(&called) = 100;
	*entries(&huge) = UINT32_MAX;
	++*entries(&huge);
	for (int tick = 1; tick <= 8; tick++) {
		em_tick(em);
		assert_string_equal(tier(&called), tick >= 2 ? "second" : "first");
		assert_string_equal(tier(&huge), tier(&called));
		assert_string_equal(tier(&looping), tick >= 5 ? "second" : "first");
		if (tick == 2)
			*api->eb_profiler_get_backedge_counter_addr(looping.heat) = 1000;
	}
	assert_string_equal(tier(&cold), "first");
	assert_int_equal(called.compilations, 2);
}

static void heat_up(JIT_Handle jit, struct method *method)
{
	api->eb_profiler_sync_mode_callback(method->heat);
	assert_int_equal(em_compile_method(em, method),
			 method->compilations == 1 ? JIT_FAILURE : JIT_SUCCESS);
}

static void code_that_is_hot_before_its_compiler_returns_still_moves_on(void **state)
{
	struct method method = { 0 };

	start(TWO_TIERS HEAT("SYNC"));
	while_compiling = heat_up;
	em_compile_method(em, &method);
	while_compiling = NULL;
	assert_string_equal(tier(&method), "second");
	assert_int_equal(method.compilations, 2);
}

static void edges_are_counted_by_key_and_any_of_them_makes_a_method_hot(void **state)
{
	const uint32_t keys[] = { 9, 0, UINT32_MAX, 9 };
	struct method method = { 0 };

	start(TWO_TIERS "first.genProfile=e\nsecond.useProfile=e\ne.profilerType=EDGE_PROFILER\n"
			"e.entryThreshold=5\ne.backedgeThreshold=50\ne.tbsTimeout=1\n"
			"e.tbsInitialTimeout=0");
	em_compile_method(em, &method);

	JIT_Handle first = em_method_jit(em, &method);
	PC_Handle pc = api->get_pc(em, EM_PCTYPE_EDGE, first, EM_JIT_PROFILE_ROLE_GEN);
	assert_null(api->get_pc(em, EM_PCTYPE_EDGE, first, EM_JIT_PROFILE_ROLE_USE));
	assert_null(api->get_method_profile(em, pc, &method));
	assert_null(api->eb_profiler_create_profile(pc, &method));

	Method_Profile_Handle profile = api->edge_profiler_create_profile(pc, &method, 4, keys, 77);
	assert_ptr_equal(api->edge_profiler_create_profile(pc, &method, 3, keys, 77), profile);
	assert_null(api->edge_profiler_create_profile(pc, &method, 4, keys, 78));
	assert_int_equal(api->edge_profiler_get_num_counters(profile), 3);
	assert_int_equal(api->edge_profiler_get_checksum(profile), 77);
	assert_null(api->edge_profiler_get_counter_addr(profile, 1));
	for (int i = 0; i < 3; i++)
		*api->edge_profiler_get_counter_addr(profile, keys[i]) += 49;
	em_tick(em);
	assert_string_equal(tier(&method), "first");
	++*api->edge_profiler_get_counter_addr(profile, UINT32_MAX);
	em_tick(em);
	assert_ptr_equal(api->get_pc(em, EM_PCTYPE_EDGE, em_method_jit(em, &method),
				     EM_JIT_PROFILE_ROLE_USE),
			 pc);
}

static const char *const value_configs[] = {
	(TWO_TIERS VALUES("TNV_DIVIDED", "LOCKED") "v.vpClearSize=4\nv.vpClearInterval=200"),
	(TWO_TIERS VALUES("TNV_FIRST_N", "LOCKED")),
	(TWO_TIERS VALUES("TNV_FIRST_N", "LOCKED_INSERT")),
	(TWO_TIERS VALUES("TNV_FIRST_N", "FLAGGED_ALL")),
	(TWO_TIERS VALUES("TNV_FIRST_N", "FLAGGED_INSERT")),
	(TWO_TIERS VALUES("TNV_FIRST_N", "UNSAFE")),
};

static void values_are_counted_exactly_on_one_thread(void **state)
{
	for (size_t i = 0; i < PI_COUNT(value_configs); i++) {
		struct method method = { 0 };
		char text[128] = "";
		start(value_configs[i]);

		Method_Profile_Handle profile = value_profile(&method);
		for (const char *digit = "0011121102"; *digit; digit++)
			api->value_profiler_add_value(profile, 7, (uintptr_t)(*digit - '0'));
		api->value_profiler_add_value(profile, 8, 1);

		FILE *out = fmemopen(text, sizeof(text), "w");
		api->value_profiler_dump_values(profile, out);
		fclose(out);
		assert_string_equal(text, "key 7: 10 values, 3 of 0, 5 of 0x1, 2 of 0x2\n");
		assert_true(api->value_profiler_get_top_share(profile, 7) == 0.5);
	}
}

static void the_top_value_of_a_skewed_stream_is_found(void **state)
{
	for (size_t i = 0; i < 20 * PI_COUNT(value_configs); i++) {
		struct method method = { 0 };
		uintptr_t top = next_random();
		start(value_configs[i % PI_COUNT(value_configs)]);

		/* Noise fills the table first. Then 40 % are the top value, and 15 % a rival. */
		Method_Profile_Handle profile = value_profile(&method);
		for (int n = 0; n < 5000; n++) {
			uint64_t dice = n < 50 ? 99 : next_random() % 100;
			uintptr_t other = dice < 55 ? 1 : next_random() % 1000;
			api->value_profiler_add_value(profile, 7, dice < 40 ? top : other);
		}
		assert_int_equal(api->value_profiler_get_top_value(profile, 7), top);
		assert_float_equal(api->value_profiler_get_top_share(profile, 7), 0.39, 0.04);
	}
}

static void probation_finds_a_late_value_that_never_repeats_at_once(void **state)
{
	struct method method = { 0 };

	start(value_configs[0]);

	Method_Profile_Handle profile = value_profile(&method);
	for (uintptr_t n = 0; n < 2000; n++)
		api->value_profiler_add_value(profile, 7, n < 80 ? n % 4 : n % 2 ? 42 : 100 + n);
	assert_int_equal(api->value_profiler_get_top_value(profile, 7), 42);
}

static void reading_a_value_profile_does_not_change_it(void **state)
{
	struct method method = { 0 };

	start(value_configs[1]);

	Method_Profile_Handle profile = value_profile(&method);
	for (uintptr_t n = 0; n < 100; n++) {
		api->value_profiler_add_value(profile, 7, n < 20 ? n % 4 : 42);
		assert_int_equal(api->value_profiler_get_top_value(profile, 7), n < 25 ? 0 : 42);
	}
	assert_float_equal(api->value_profiler_get_top_share(profile, 7), 0.8, 1e-6);
}

static void chunks_agree_with_a_plain_array(void **state)
{
	enum {
		SPAN = 40000
	};
	static struct {
		size_t start, size;
	} owners[SPAN];
	char *base = (char *)((UINT64_C(1) << 38) - SPAN / 2);
	const EM_VM_Interface *vm = em_get_interface("open.interface.em.vm.1.0");
	struct method method = { 0 };

	start(TWO_TIERS);
	for (int i = 0; i < 10000; i++) {
		size_t at = next_random() % (SPAN - 10000),
		       size = 1 + next_random() % (i % 7 ? 50 : 9000);
		size_t from = owners[at].start, old_size = owners[at].size, found_size = 0;
		void *address, *data;
		assert_ptr_equal(vm->LookupCodeChunk(em, base + at + i % 2, i % 2, &address,
						     &found_size, &data),
				 old_size ? &method : NULL);
		assert_int_equal(found_size, old_size);
		assert_true(!old_size || (address == base + from && data == &owners[from]));
		if (i % 3 == 0) {
			assert_int_equal(vm->UnregisterCodeChunk(em, base + at), old_size != 0);
			memset(&owners[from], 0, old_size * sizeof(*owners));
			continue;
		}

		bool fits = true;
		for (size_t byte = at; byte < at + size; byte++)
			fits &= owners[byte].size == 0;
		assert_int_equal(vm->RegisterCodeChunk(em, &method, base + at, size, &owners[at]),
				 fits);
		for (size_t byte = at; fits && byte < at + size; byte++) {
			owners[byte].start = at;
			owners[byte].size = size;
		}
	}
	assert_false(em_register_code_chunk(em, &method, (void *)64, 0, NULL));
	assert_false(em_register_code_chunk(em, &method, (void *)(UINTPTR_MAX - 4), 16, NULL));
	assert_false(em_register_code_chunk(em, NULL, (void *)64, 16, NULL));
}

static void unloading_takes_one_loader_from_one_manager(void **state)
{
	static struct method methods[200];
	EM_Options options = options_for(TWO_TIERS);
	EM_Handle other = em_new(&options, NULL, 0);

	start(TWO_TIERS HEAT("SYNC"));
	for (size_t i = 0; i < PI_COUNT(methods); i++) {
		methods[i].info.loader = &methods[i % 2];
		em_compile_method(em, &methods[i]);
		assert_true(em_register_code_chunk(em, &methods[i], &methods[i], 8, NULL));
		assert_true(em_register_code_chunk(other, &methods[i], &methods[i], 8, NULL));
	}

	PC_Handle pc = api->get_pc(em, EM_PCTYPE_ENTRY_BACKEDGE, em_method_jit(em, methods),
				   EM_JIT_PROFILE_ROLE_GEN);
	em_unload(em, &methods[0]);
	for (size_t i = 0; i < PI_COUNT(methods); i++) {
		assert_string_equal(tier(&methods[i]), i % 2 ? "first" : "none");
		assert_int_equal(api->get_method_profile(em, pc, &methods[i]) != NULL, i % 2);
		assert_int_equal(!!em_lookup_code_chunk(em, &methods[i], false, NULL, NULL, NULL),
				 i % 2);
		assert_non_null(em_lookup_code_chunk(other, &methods[i], false, NULL, NULL, NULL));
	}
	em_free(other);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(failing_compilers_fall_through_chains_and_the_story_says_so),
		cmocka_unit_test(a_failed_recompilation_keeps_the_code_and_is_not_repeated),
		cmocka_unit_test(filters_match_prefixes_ordinals_and_sizes),
		cmocka_unit_test(checks_come_on_their_ticks_and_at_exactly_the_threshold),
		cmocka_unit_test(code_that_is_hot_before_its_compiler_returns_still_moves_on),
		cmocka_unit_test(edges_are_counted_by_key_and_any_of_them_makes_a_method_hot),
		cmocka_unit_test(values_are_counted_exactly_on_one_thread),
		cmocka_unit_test(the_top_value_of_a_skewed_stream_is_found),
		cmocka_unit_test(probation_finds_a_late_value_that_never_repeats_at_once),
		cmocka_unit_test(reading_a_value_profile_does_not_change_it),
		cmocka_unit_test(chunks_agree_with_a_plain_array),
		cmocka_unit_test(unloading_takes_one_loader_from_one_manager),
	};

	return cmocka_run_group_tests(tests, NULL, stop);
}
