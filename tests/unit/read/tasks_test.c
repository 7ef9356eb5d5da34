#include "../format/recording.h"
#include "read/views/tasks/task_report.h"

#define MAIN_TID 101
#define OTHER_TID 102
#define WALL_INTERVAL (10 * PI_MS)

static uint32_t string(struct recording *recording, const char *text)
{
	return pi_names_add_string(recording->names, text, strlen(text));
}

static struct recording begin_itt_recording(void)
{
	struct recording recording = begin_bare_recording();

	add(&recording, (struct pi_record){ .type = PI_RECORD_EVENT,
					    .event = { 0, PI_UNIT_NONE, .name = "itt" } });
	add(&recording,
	    (struct pi_record){ .type = PI_RECORD_EVENT,
				.event = { 1, PI_UNIT_WALL_NS, 0, WALL_INTERVAL, "wall" } });
	return recording;
}

static void add_at(struct recording *recording, uint64_t ms, uint32_t tid, struct pi_record record)
{
	recording->time_ns = TEST_START_NS + ms * PI_MS;
	record.pid = TEST_PID;
	record.tid = tid;
	add(recording, record);
}

static void add_task(struct recording *recording, const char *name, uint8_t kind, uint64_t from_ms,
		     uint64_t to_ms)
{
	add_at(recording, from_ms, MAIN_TID,
	       (struct pi_record){ .type = PI_RECORD_TASK_BEGIN,
				   .task_begin = { string(recording, name), .kind = kind } });
	add_at(recording, to_ms, MAIN_TID,
	       (struct pi_record){ .type = PI_RECORD_TASK_END, .task_end.kind = kind });
}

static uint64_t samples_inside(int fd, struct pi_query query, const char *task)
{
	struct pi_path path;
	struct pi_err err;
	int rc;

	query.tasks.names = (struct pi_patterns){ { task }, 1 };
	lseek(fd, 0, SEEK_SET);
	PI_CLEANUP(pi_scan_free) struct pi_scan *scan = pi_scan_new(fd, &query);
	while ((rc = pi_scan_next(scan, &path, &err)) > 0)
		continue;
	assert_int_equal(rc, 0);
	return scan->samples;
}

static void a_long_wait_counts_only_its_ticks_inside_the_tasks(void **state)
{
	struct recording recording = begin_itt_recording();

	add_task(&recording, "task", PI_TASK_NESTED, 5, 35);
	add_task(&recording, "task", PI_TASK_NESTED, 50, 60);
	add_task(&recording, "task region", PI_TASK_REGION, 25, 45);
	/* Each has ticks at 10, 20 ... 100 ms. */
	for (uint32_t tid = MAIN_TID; tid <= OTHER_TID; tid++)
		add_at(&recording, 100, tid,
		       (struct pi_record){ .type = PI_RECORD_SAMPLE,
					   .sample = { .event = 1, .weight = 10 } });

	PI_CLEANUP(pi_close) int fd = end_recording(&recording);
	struct pi_query slow = { .tasks = { .only_slow = true, .slower_than_ns = 10 * PI_MS } };
	assert_int_equal(samples_inside(fd, (struct pi_query){ 0 }, "task"), 3 + 1);
	assert_int_equal(samples_inside(fd, (struct pi_query){ 0 }, "task region"), 2 + 2);
	assert_int_equal(samples_inside(fd, (struct pi_query){ 0 }, "task*"), 5 + 2);
	assert_int_equal(samples_inside(fd, slow, "task"), 3);
	assert_int_equal(
		samples_inside(fd, (struct pi_query){ .from_ns = 20 * PI_MS, .to_ns = 50 * PI_MS },
			       "task"),
		2);
}

static void a_stack_from_after_a_task_is_not_shown_in_it(void **state)
{
	struct recording recording = begin_itt_recording();
	struct pi_sample_record queued = { .event = 1, .weight = 5, .state = PI_STATE_RUNNABLE };

	add_task(&recording, "task", PI_TASK_NESTED, 5, 85);
	add_task(&recording, "task", PI_TASK_NESTED, 105, 200);
	for (uint64_t ms = 50; ms <= 150; ms += 50) {
		recording.time_ns = TEST_START_NS + ms * PI_MS;
		add_stack(&recording, MAIN_TID, "main work", queued);
	}

	PI_CLEANUP(pi_close) int fd = end_recording(&recording);
	PI_CLEANUP(pi_scan_free)
	struct pi_scan *scan =
		pi_scan_new(fd, &(struct pi_query){ .tasks.names = { { "task" }, 1 } });
	static const uint32_t weights[] = { 5, 3, 5 }, frames[] = { 2, 0, 2 };
	struct pi_path path;
	struct pi_err err;
	for (size_t i = 0; i < PI_COUNT(weights); i++) {
		assert_int_equal(pi_scan_next(scan, &path, &err), 1);
		assert_int_equal(path.weight, weights[i]);
		assert_int_equal(path.state, PI_STATE_RUNNABLE);
		assert_int_equal(path.depth - path.first_frame, frames[i]);
		assert_int_equal(path.kept, 0);
	}
}

static void report_tasks(struct pi_scan *scan, struct pi_task_report *report)
{
	struct pi_err err;

	*report = (struct pi_task_report){ .scan = scan };
	scan->observer = (struct pi_observer){ pi_task_report_observe, report };
	assert_int_equal(pi_scan_summarize(scan, &err), 0);
	assert_true(pi_task_report_finish(report));
}

static void self_leaves_out_only_what_lies_inside(void **state)
{
	struct recording recording = begin_itt_recording();

	add_at(&recording, 100, MAIN_TID,
	       (struct pi_record){
		       .type = PI_RECORD_TASK_BEGIN,
		       .task_begin = { string(&recording, "outer"), .kind = PI_TASK_NESTED } });
	add_task(&recording, "on a device", PI_TASK_NESTED, 10, 50);
	add_task(&recording, "on a device", PI_TASK_NESTED, 90, 110);
	add_at(&recording, 200, MAIN_TID,
	       (struct pi_record){ .type = PI_RECORD_TASK_END, .task_end.kind = PI_TASK_NESTED });

	PI_CLEANUP(pi_close) int fd = end_recording(&recording);
	PI_CLEANUP(pi_scan_free)
	struct pi_scan *scan = pi_scan_new(fd, &(struct pi_query){ .event = "itt" });
	struct pi_task_report report;
	report_tasks(scan, &report);
	assert_string_equal(report.rows.all.items->name, "outer");
	assert_int_equal(report.rows.all.items->self_ns, 90 * PI_MS);
	pi_task_report_clear(&report);
}

static void an_end_whose_begin_fell_in_a_pause_is_not_unbalanced(void **state)
{
	struct recording recording = begin_itt_recording();
	struct pi_record end = { .type = PI_RECORD_TASK_END, .task_end.kind = PI_TASK_FRAME };
	struct pi_record control = { .type = PI_RECORD_CONTROL,
				     .control.action = PI_CONTROL_PAUSE };

	add_at(&recording, 1, MAIN_TID, end);
	add_at(&recording, 2, MAIN_TID, control);
	control.control.action = PI_CONTROL_RESUME;
	add_at(&recording, 3, MAIN_TID, control);
	add_at(&recording, 4, MAIN_TID, end);

	PI_CLEANUP(pi_close) int fd = end_recording(&recording);
	PI_CLEANUP(pi_scan_free)
	struct pi_scan *scan = pi_scan_new(fd, &(struct pi_query){ .event = "itt" });
	struct pi_task_report report;
	report_tasks(scan, &report);
	assert_int_equal(report.tasks.unmatched_ends, 1);
	pi_task_report_clear(&report);
}

static int by_size(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return a < b ? -1 : a > b;
}

static void percentiles_are_by_nearest_rank(void **state)
{
	static const double percents[] = { 0.1, 50, 99, 99.9 };
	static const size_t ranks[] = { 1, 500, 990, 999 };
	struct pi_durations durations = { 0 };
	uint64_t all[1000], seed = 1, found;

	for (size_t i = 0; i < PI_COUNT(all); i++) {
		all[i] = random_below(&seed, UINT64_C(2) << random_below(&seed, 45));
		assert_true(pi_durations_add(&durations, all[i]));
	}
	qsort(all, PI_COUNT(all), sizeof(*all), by_size);
	for (size_t i = 0; i < PI_COUNT(percents); i++) {
		uint64_t exact = all[ranks[i] - 1];
		assert_true(pi_durations_percentile(&durations, percents[i], &found));
		assert_in_range(found, exact, exact + exact / 2000);
	}
	pi_durations_clear(&durations);
}

/* Enough for several segments, each of which must define its names anew. */
static void steps_read_back_as_their_records_across_segments(void **state)
{
	struct recording recording = begin_itt_recording();
	uint32_t names[] = { string(&recording, "outer"), string(&recording, "inner") };
	const uint64_t batches = 8000, tasks = batches * PI_MAX_STEPS / 4;
	uint64_t time_ns = TEST_START_NS;

	for (uint64_t batch = 0; batch < batches; batch++) {
		struct pi_task_step steps[PI_MAX_STEPS];
		for (size_t i = 0; i < PI_MAX_STEPS; i++)
			steps[i] =
				(struct pi_task_step){ time_ns += 100, names[i % 2], 0, i % 4 < 2 };
		pi_writer_add_steps(recording.writer, TEST_PID, MAIN_TID, steps, PI_MAX_STEPS);
	}

	PI_CLEANUP(pi_close) int fd = end_recording(&recording);
	PI_CLEANUP(pi_scan_free)
	struct pi_scan *scan = pi_scan_new(fd, &(struct pi_query){ .event = "itt" });
	struct pi_task_report report;
	report_tasks(scan, &report);
	assert_true(pi_reader_health(scan->reader)->segments > 1);
	assert_int_equal(report.rows.all.count, 2);

	const struct pi_task_row *outer = report.rows.all.items, *inner = outer + 1;
	assert_string_equal(outer->name, "outer");
	assert_int_equal(outer->durations.count, tasks);
	assert_int_equal(outer->total_ns, 300 * tasks);
	assert_int_equal(outer->self_ns, 200 * tasks);
	assert_int_equal(inner->p99_ns, 100);
	pi_task_report_clear(&report);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_long_wait_counts_only_its_ticks_inside_the_tasks),
		cmocka_unit_test(a_stack_from_after_a_task_is_not_shown_in_it),
		cmocka_unit_test(self_leaves_out_only_what_lies_inside),
		cmocka_unit_test(an_end_whose_begin_fell_in_a_pause_is_not_unbalanced),
		cmocka_unit_test(percentiles_are_by_nearest_rank),
		cmocka_unit_test(steps_read_back_as_their_records_across_segments),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
