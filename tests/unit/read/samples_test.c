/* Thinning for the page, and the statistics of diff. */
#include "read/query/samples.h"

#include "../format/recording.h"
#include "read/html/timeline.h"
#include "read/views/diff/changes.h"

static void merged_samples_keep_thread_totals_and_shares(void **state)
{
	struct recording recording = begin_recording();
	struct pi_threads threads = { 0 };
	struct pi_samples samples = { .threads = &threads, .limit = 5000 };
	uint64_t totals[2] = { 0 }, rare = 0;
	struct pi_err err;

	/* A period of four, with which keeping every fourth sample would lock in. */
	for (uint32_t i = 0; i < 40000; i++) {
		add_stack(&recording, 1, i % 4 ? "main common" : "main rare",
			  (struct pi_sample_record){ .weight = i % 4 ? 1 : 2 });
		if (i % 1000 == 0)
			add_stack(&recording, 2, "idle", (struct pi_sample_record){ .weight = 1 });
	}

	PI_CLEANUP(pi_close) int fd = end_recording(&recording);
	PI_CLEANUP(pi_scan_free) struct pi_scan *scan = pi_scan_new(fd, &(struct pi_query){ 0 });
	assert_int_equal(pi_samples_build(&samples, scan, &err), 0);
	assert_in_range(samples.all.count, 2500, 5000);
	assert_int_equal(samples.merged, 16);
	for (size_t i = 0; i < samples.all.count; i++) {
		const struct pi_sample *sample = &samples.all.items[i];
		uint32_t label = samples.tree.nodes.items[sample->node].label;
		totals[sample->thread] += sample->value;
		rare += strcmp(pi_label(&scan->labels, label)->text, "rare") == 0 ? sample->value
										  : 0;
	}
	assert_int_equal(totals[0], 50000);
	assert_int_equal(totals[1], 40);
	assert_in_range(rare, 18000, 22000);
	pi_samples_clear(&samples);
	pi_threads_clear(&threads);
}

static void a_flood_leaves_the_longest_spans_and_exact_counts(void **state)
{
	struct pi_threads threads = { 0 };
	struct pi_timeline timeline = { .threads = &threads };

	for (uint64_t i = 0; i < 100000; i++) {
		struct pi_timeline_event task = {
			.tid = 1, .end_ns = i * 7919 % 100000, .name = "t", .domain = ""
		};
		struct pi_timeline_event hook = { .kind = PI_TIMELINE_EVENT_HOOK,
						  .name = "h",
						  .domain = "" };
		assert_true(pi_timeline_add(&timeline, &task) && pi_timeline_add(&timeline, &hook));
	}

	const struct pi_timeline_part *tasks = &timeline.parts[PI_TASK_NESTED];
	assert_in_range(tasks->items.count, 30000, 60000);
	assert_int_equal(tasks->items.count, 100000 - tasks->least_ns);
	assert_int_equal(timeline.parts[PI_TIMELINE_EVENT_HOOK].items.count, 50000);
	assert_int_equal(timeline.counts.items[0], 100000);
	pi_timeline_clear(&timeline);
	pi_threads_clear(&threads);
}

static void student_limits_are_those_of_the_tables(void **state)
{
	assert_float_equal(pi_student_limit(0.05, 1), 12.706, 0.001);
	assert_float_equal(pi_student_limit(0.05, 4), 2.776, 0.001);
	assert_float_equal(pi_student_limit(0.01, 11), 3.106, 0.001);
	assert_float_equal(pi_student_limit(0.001, 120), 3.373, 0.001);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(merged_samples_keep_thread_totals_and_shares),
		cmocka_unit_test(a_flood_leaves_the_longest_spans_and_exact_counts),
		cmocka_unit_test(student_limits_are_those_of_the_tables),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
