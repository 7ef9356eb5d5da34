/* Call trees reach a recording whole, in passes and in pieces, however deep they are. */
#include "../format/recording.h"
#include "calltree/receiver.h"
#include "format/reader.h"

#define METHODS 6
#define ROOT METHODS

/* One thread that makes calls, and the recording that it goes into. */
struct run {
	struct pi_call_space space;
	struct pi_call_methods methods;
	struct pi_call_setup setup;
	struct pi_call_thread thread;
	struct pi_call_changes changes;
	struct pi_call_receiver receiver;
	struct recording recording;
	uint64_t random;
	uint64_t calls[METHODS + 1][METHODS]; /* by caller and callee */
};

static struct run *begin_run(bool is_provisional)
{
	struct run *run = calloc(1, sizeof(*run));
	struct pi_err err;

	assert_int_equal(pi_call_space_map(&run->space, 8, 64 << 20, &err), 0);
	assert_true(pi_call_tree_plant(&run->space, &run->thread.tree));
	for (int i = 0; i < METHODS; i++)
		pi_call_methods_add(&run->methods, pi_utf("a/B"),
				    pi_utf((char[]){ (char)('0' + i), 0 }), pi_utf("()V"));
	run->thread.tid = TEST_PID;
	run->thread.name = "main";
	run->thread.at = run->thread.tree.root;
	run->changes.is_provisional = is_provisional;
	run->recording = begin_bare_recording();
	add(&run->recording, pi_calls_event(false, 0));
	run->receiver = (struct pi_call_receiver){ .writer = run->recording.writer,
						   .names = run->recording.names,
						   .pid = TEST_PID };
	return run;
}

static void enter(struct run *run, uint32_t index)
{
	uint32_t *at = &run->thread.at, method = PI_FIRST_METHOD + index;
	uint32_t caller = pi_call_node(&run->space, *at)->method;

	run->calls[caller ? caller - PI_FIRST_METHOD : ROOT][index]++;
	*at = pi_call_find(&run->space, *at, method)
		      ?: pi_call_add(&run->space, &run->thread.tree, *at, method);
	pi_call_node(&run->space, *at)->calls++;
}

/* Out of 100 steps, so many are calls. */
static void wander(struct run *run, size_t steps, unsigned percent)
{
	for (size_t i = 0; i < steps; i++) {
		if (run->thread.at == run->thread.tree.root ||
		    random_below(&run->random, 100) < percent)
			enter(run, (uint32_t)random_below(&run->random, METHODS));
		else
			run->thread.at = pi_call_node(&run->space, run->thread.at)->parent;
	}
}

/* Gives the size of the pass. */
static size_t pass(struct run *run, bool is_last, size_t largest_piece)
{
	pi_call_threads threads = { &run->thread, 1, 1 };
	struct pi_call_profile profile = { &run->space, &run->methods, &run->setup, &threads,
					   .pid = TEST_PID };

	assert_true(pi_call_changes_add(&run->changes, &profile, is_last));

	size_t size = run->changes.out.count;
	struct pi_cursor in = pi_cursor(run->changes.out.items, 0);
	for (size_t given = 0; given < size;) {
		size_t piece = 1 + random_below(&run->random, PI_MIN(largest_piece, size - given));
		in.left += piece;
		given += piece;
		assert_int_equal(pi_call_receiver_take(&run->receiver, &in), 0);
	}
	assert_int_equal(in.left, 0);
	run->changes.out.count = 0;
	return size;
}

static const char *name_of(const struct pi_names *names, uint32_t frame)
{
	return pi_names_string(
		names, pi_names_function(names, pi_names_frame(names, frame)->function)->name);
}

/* The recording has the calls that were made, and the method 0 has this name. Frees the run. */
static void check_and_end(struct run *run, const char *first_name)
{
	PI_CLEANUP(pi_close) int fd = end_recording(&run->recording);
	PI_CLEANUP(pi_reader_free) struct pi_reader *reader = pi_reader_new(fd);
	uint64_t calls[METHODS + 1][METHODS] = { 0 };
	struct pi_entry entry;
	struct pi_err err;

	while (pi_reader_next(reader, &entry, &err) > 0) {
		const struct pi_sample_record *sample = &entry.record.sample;
		if (entry.record.type != PI_RECORD_SAMPLE)
			continue;
		const uint32_t *last = &sample->frames[sample->depth - 1];
		const char *name = name_of(pi_reader_names(reader), *last);
		int caller = sample->depth > 1 ? *name_of(pi_reader_names(reader), last[-1]) - '0'
					       : ROOT;
		assert_in_range(caller, 0, ROOT);
		assert_true(*name != '0' || strcmp(name, first_name) == 0);
		calls[caller][*name - '0'] += sample->calls;
	}
	assert_true(pi_reader_health(reader)->complete);
	assert_memory_equal(calls, run->calls, sizeof(calls));
	pi_call_receiver_clear(&run->receiver);
	pi_call_changes_clear(&run->changes);
	pi_call_methods_clear(&run->methods);
	pi_call_space_unmap(&run->space);
	free(run);
}

static void passes_miss_no_call_and_leave_out_what_rests(void **state)
{
	struct run *run = begin_run(false);

	wander(run, 50000, 45);
	size_t whole = pass(run, false, 100);
	for (int i = 0; i < 300; i++) {
		wander(run, random_below(&run->random, 30), 48);
		pass(run, false, 10);
	}
	wander(run, 1, 100);
	assert_true(pass(run, false, 10) < whole / 20);
	check_and_end(run, "0");
}

static void a_very_deep_tree_keeps_its_callers_and_takes_few_bytes_a_node(void **state)
{
	struct run *run = begin_run(false);

	wander(run, 200000, 90);
	pass(run, false, 1 << 16);
	wander(run, 20000, 40);
	pass(run, true, 1 << 16);
	assert_true(run->receiver.left_out_frames && run->receiver.has_ended);
	assert_true(flush(&run->recording) < 10 * run->receiver.calls);
	check_and_end(run, "0");
}

static void a_late_mark_is_on_all_calls_with_or_without_the_last_pass(void **state)
{
	for (int ends = 0; ends < 2; ends++) {
		struct run *run = begin_run(true);
		wander(run, 2000, 48);
		pass(run, false, 100);
		pi_call_method(&run->methods, PI_FIRST_METHOD)->traits |= PI_METHOD_COUNTED;
		wander(run, 2000, 48);
		pass(run, ends, 100);
		check_and_end(run, "0 [counted]");
	}
}

static void a_node_without_its_method_or_caller_is_refused(void **state)
{
	static const uint8_t start[] = {
		PI_CHANGE_THREAD, 1, 1, 0, PI_CHANGE_METHOD, 2, 0, 1, 0, 1, 0
	};
	static const uint8_t nodes[][5] = { { PI_CHANGE_NODE, 2, 2, 1, 0 },
					    { PI_CHANGE_NODE, 0, 2, 1, 0 },
					    { PI_CHANGE_NODE, 1, 1, 1, 0 },
					    { PI_CHANGE_NODE, 1, 3, 1, 0 } };
	struct run *run = begin_run(false);

	assert_int_equal(pi_call_receiver_take(&run->receiver,
					       &(struct pi_cursor){ start, sizeof(start), false }),
			 0);
	for (size_t i = 0; i < PI_COUNT(nodes); i++)
		assert_int_equal(pi_call_receiver_take(
					 &run->receiver,
					 &(struct pi_cursor){ nodes[i], sizeof(nodes[i]), false }),
				 -EBADMSG);
	check_and_end(run, "0");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(passes_miss_no_call_and_leave_out_what_rests),
		cmocka_unit_test(a_very_deep_tree_keeps_its_callers_and_takes_few_bytes_a_node),
		cmocka_unit_test(a_late_mark_is_on_all_calls_with_or_without_the_last_pass),
		cmocka_unit_test(a_node_without_its_method_or_caller_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
