/* The events wall and sched. */
#include "../format/recording.h"

#include "read/views/profile/flat.h"
#include "read/views/sched/schedule_table.h"
#include "read/views/summary/info.h"
#include "read/views/summary/overview.h"

#define MAIN 11
#define IDLE 12
#define WALL 1

static void at(struct recording *recording, uint64_t ms)
{
	recording->time_ns = TEST_START_NS + ms * PI_MS;
}

static void add_event(struct recording *recording, struct pi_event_record event)
{
	add(recording, (struct pi_record){ .type = PI_RECORD_EVENT, .event = event });
}

static void add_of(struct recording *recording, uint32_t tid, struct pi_record record)
{
	record.pid = TEST_PID;
	record.tid = tid;
	add(recording, record);
}

static void add_times(struct recording *recording, uint32_t tid, struct pi_times_record times)
{
	add_of(recording, tid, (struct pi_record){ .type = PI_RECORD_TIMES, .times = times });
}

static void add_wall(struct recording *recording, uint32_t tid, uint64_t end_ms, const char *stack,
		     uint32_t weight, uint8_t state)
{
	at(recording, end_ms);
	add_stack(recording, tid, stack,
		  (struct pi_sample_record){ .event = WALL, .weight = weight, .state = state });
}

/* The first event is sched. */
static struct recording begin_sched(void)
{
	struct recording recording = begin_bare_recording();

	add_event(&recording,
		  (struct pi_event_record){
			  .id = 2, .unit = PI_UNIT_NONE, .name = "sched", .engine = "perf" });
	name_thread(&recording, MAIN, "main");
	name_thread(&recording, IDLE, "idle");
	return recording;
}

/* In 2 s, main computes for the first and polls for the second, while idle sleeps. */
static int record_waiting(void)
{
	struct recording recording = begin_sched();

	add_event(&recording,
		  (struct pi_event_record){ .interval = PI_MS, .name = "cpu", .engine = "perf" });
	add_event(&recording, (struct pi_event_record){ .id = WALL,
							.unit = PI_UNIT_WALL_NS,
							.interval = 10 * PI_MS,
							.name = "wall",
							.engine = "proc" });
	add_stack(&recording, MAIN, "main compute", (struct pi_sample_record){ .weight = 900 });
	for (uint64_t i = 1; i <= 100; i++)
		add_wall(&recording, MAIN, i * 10, "main compute", 1,
			 i % 10 ? PI_STATE_RUNNING : PI_STATE_RUNNABLE);
	for (unsigned state = PI_STATE_RUNNING; state <= PI_STATE_SLEEPING; state++) {
		at(&recording, 400 + state * 300);
		add_of(&recording, MAIN,
		       (struct pi_record){ .type = PI_RECORD_SWITCH,
					   .context_switch = { 1, state } });
		add_of(&recording, MAIN,
		       (struct pi_record){ .type = PI_RECORD_INTERRUPT,
					   .interrupt = { 5000, 1, PI_INTERRUPT_TIMER } });
	}
	add_times(&recording, MAIN, (struct pi_times_record){ 900 * PI_MS, 100 * PI_MS, 0, 10 });
	add_wall(&recording, IDLE, 700, "start nap", 70, PI_STATE_SLEEPING);
	add_wall(&recording, IDLE, 1400, "start nap", 70, PI_STATE_SLEEPING);
	add_wall(&recording, IDLE, 2000, "start read", 60, PI_STATE_DISK);
	add_wall(&recording, MAIN, 2000, "main poll", 100, PI_STATE_SLEEPING);
	at(&recording, 2000);
	add_times(&recording, MAIN, (struct pi_times_record){ 0, 0, PI_SECOND, 0 });
	add_times(&recording, IDLE, (struct pi_times_record){ 0, 0, 2 * PI_SECOND, 3 });
	return end_recording(&recording);
}

/* Closes `fd`. */
static struct pi_scan *scan_all(int fd, struct pi_query query)
{
	struct pi_path path;
	struct pi_err err;
	int rc;

	query.stacks_optional = true;
	struct pi_scan *scan = pi_scan_new(fd, &query);
	while ((rc = pi_scan_next(scan, &path, &err)) > 0)
		assert_true(path.weight > 0);
	assert_int_equal(rc, 0);
	close(fd);
	return scan;
}

static void a_range_takes_its_part_of_a_long_sample(void **state)
{
	for (uint64_t cut = 1; cut < 2100; cut += 37) {
		struct pi_query before = { .event = "wall", .to_ns = cut * PI_MS };
		struct pi_query after = { .event = "wall", .from_ns = cut * PI_MS };
		PI_CLEANUP(pi_scan_free) struct pi_scan *first = scan_all(record_waiting(), before);
		PI_CLEANUP(pi_scan_free) struct pi_scan *second = scan_all(record_waiting(), after);

		/* Each thread has a tick at 10 ms, 20 ms and so on. */
		assert_int_equal(first->samples, 2 * PI_MIN((cut - 1) / 10, 200));
		assert_int_equal(first->samples + second->samples, 400);
	}
}

static void a_cpu_sample_is_not_shared_out(void **state)
{
	PI_CLEANUP(pi_scan_free)
	struct pi_scan *scan = scan_all(record_waiting(), (struct pi_query){ .to_ns = 1 });

	assert_string_equal(scan->event->event.name, "cpu");
	assert_int_equal(scan->samples, 900);
}

static void each_row_is_split_by_state(void **state)
{
	PI_CLEANUP(pi_close) int fd = record_waiting();
	PI_CLEANUP(pi_scan_free)
	struct pi_scan *scan = pi_scan_new(fd, &(struct pi_query){ .event = "wall" });
	struct pi_flat flat = { 0 };
	struct pi_err err;

	assert_int_equal(pi_flat_build(&flat, scan, PI_BY_TOTAL, &err), 0);
	assert_int_equal(flat.rows.count, 6);
	assert_string_equal(pi_label(&scan->labels, flat.rows.items[0].label)->text, "main");
	assert_memory_equal(&flat.splits.items[flat.rows.items[0].split],
			    &((struct pi_split){ { 90, 10, 100 } }), sizeof(struct pi_split));
	assert_memory_equal(&flat.splits.items[flat.rows.items[1].split],
			    &((struct pi_split){ { 0, 0, 140, 60 } }), sizeof(struct pi_split));
	pi_flat_clear(&flat);
}

static void times_of_adjoining_ranges_add_up(void **state)
{
	for (uint64_t cut = 7; cut < 2100 * PI_MS; cut += 77777777) {
		struct pi_query before = { .event = "sched", .to_ns = cut };
		struct pi_query after = { .event = "sched", .from_ns = cut };
		PI_CLEANUP(pi_scan_free) struct pi_scan *first = scan_all(record_waiting(), before);
		PI_CLEANUP(pi_scan_free) struct pi_scan *second = scan_all(record_waiting(), after);
		struct pi_activity sum = first->schedule.total;

		assert_int_equal(sum.times.running_ns, PI_MIN(cut, PI_SECOND) * 9 / 10);
		assert_true(pi_activity_add(&sum, &second->schedule.total));
		assert_memory_equal(&sum.times, &first->summary.activity.times, sizeof(sum.times));
		assert_int_equal(sum.interrupts, 3);
		assert_int_equal(sum.preemptions, 1);
	}
}

static void assert_report_has(const struct pi_scan *scan, const char *expected)
{
	char text[4096];
	FILE *out = fmemopen(text, sizeof(text), "w");

	pi_print_overview(out, scan, PI_OVERVIEW_PROFILE);
	pi_print_schedule(out, scan, 0);
	pi_write_info_json(out, scan);
	fclose(out);
	if (!strstr(text, expected))
		fail_msg("'%s' is not in:\n%s", expected, text);
}

static void what_the_kernel_withheld_is_unavailable(void **state)
{
	struct recording recording = begin_sched();

	at(&recording, 4);
	add_times(&recording, MAIN, (struct pi_times_record){ 3 * PI_MS, 0, PI_MS, 2 });

	PI_CLEANUP(pi_scan_free)
	struct pi_scan *scan = scan_all(end_recording(&recording), (struct pi_query){ 0 });
	assert_true(pi_is_sched(scan->event));
	assert_report_has(scan, "1 ms blocked; 2 switches; interrupts unavailable\n");
	assert_report_has(scan, "25.0%            2  unavailable  unavailable  unavailable  [main");
	assert_report_has(scan, "\"switches\":2,\"preemptions\":null,\"interrupts\":null");
}

static void a_thread_without_times_has_none(void **state)
{
	struct recording recording = begin_sched();

	add_of(&recording, MAIN, (struct pi_record){ .type = PI_RECORD_SWITCH });

	PI_CLEANUP(pi_scan_free)
	struct pi_scan *scan = scan_all(end_recording(&recording), (struct pi_query){ 0 });
	assert_report_has(scan, "times unavailable");
	assert_report_has(scan, "unavailable  unavailable            0  unavailable");
}

static void times_beyond_64_bits_are_refused(void **state)
{
	struct recording recording = begin_sched();
	struct pi_err err;

	add_times(&recording, MAIN, (struct pi_times_record){ UINT64_MAX, 0, 1, 0 });

	PI_CLEANUP(pi_close) int fd = end_recording(&recording);
	PI_CLEANUP(pi_scan_free) struct pi_scan *scan = pi_scan_new(fd, &(struct pi_query){ 0 });
	assert_int_equal(pi_scan_summarize(scan, &err), -EOVERFLOW);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_range_takes_its_part_of_a_long_sample),
		cmocka_unit_test(a_cpu_sample_is_not_shared_out),
		cmocka_unit_test(each_row_is_split_by_state),
		cmocka_unit_test(times_of_adjoining_ranges_add_up),
		cmocka_unit_test(what_the_kernel_withheld_is_unavailable),
		cmocka_unit_test(a_thread_without_times_has_none),
		cmocka_unit_test(times_beyond_64_bits_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
