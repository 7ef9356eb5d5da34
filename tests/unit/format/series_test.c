/* Several files as one: clocks, pids, periods, and files that change while they are read. */
#include "format/series.h"

#include <fcntl.h>
#include <sys/file.h>

#include "../scratch.h"
#include "format/merger.h"
#include "read/query/scan.h"
#include "recording.h"

#define EPOCH_NS (1700000000 * PI_SECOND)
#define SAMPLES 10

struct origin {
	const char *host;
	uint64_t uptime_s, clock_s; /* when it begins; the latter since EPOCH_NS */
	uint32_t part;
};

/* A sample a second, of a process that is named for its host. */
static void make(const char *path, struct origin origin)
{
	struct recording recording = { .fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666),
				       .names = pi_names_new(),
				       .time_ns = origin.uptime_s * PI_SECOND };

	recording.writer = pi_writer_new(recording.fd, recording.names);
	add(&recording,
	    (struct pi_record){ .type = PI_RECORD_SESSION,
				.session = { .realtime_ns = EPOCH_NS + origin.clock_s * PI_SECOND,
					     .host = origin.host,
					     .pid_space = origin.host,
					     .run = origin.part > 0,
					     .part = origin.part } });
	add(&recording,
	    (struct pi_record){ .type = PI_RECORD_EVENT,
				.event = { .interval = PI_MS, .name = "cpu", .engine = "perf" } });
	add(&recording, (struct pi_record){ .type = PI_RECORD_PROCESS,
					    .pid = TEST_PID,
					    .process.name = origin.host });
	for (int i = 0; i < SAMPLES; i++, recording.time_ns += PI_SECOND - PI_MS) {
		add_stack(&recording, TEST_PID, "main", (struct pi_sample_record){ .weight = 1 });
		flush(&recording);
	}
	close(end_recording(&recording));
}

static void include(struct pi_series *series, const char *path)
{
	PI_CLEANUP(pi_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct pi_err err;

	assert_int_equal(pi_series_add(series, path, fd, 0, false, &err), 0);
}

static void make_run(struct pi_series *series, uint32_t count)
{
	char path[32];

	for (uint32_t i = count; i-- > 0;) {
		snprintf(path, sizeof(path), "%u.data", i);
		make(path, (struct origin){ "a", 50 + i * SAMPLES, (uint64_t)i * SAMPLES, i + 1 });
		include(series, path);
	}
}

static struct pi_scan *read_all(const struct pi_series *series, struct pi_query query)
{
	struct pi_scan *scan = pi_scan_of_series(series, &query);
	struct pi_path path;
	struct pi_err err;
	int rc;

	while ((rc = pi_scan_next(scan, &path, &err)) > 0)
		continue;
	assert_int_equal(rc, 0);
	return scan;
}

static struct pi_query between(uint64_t since_s, uint64_t until_s)
{
	return (struct pi_query){ .period = { "", "", EPOCH_NS + since_s * PI_SECOND,
					      EPOCH_NS + until_s * PI_SECOND } };
}

static void two_machines_share_one_clock_and_no_pid(void **state)
{
	struct pi_query query = between(8, 13);
	struct pi_series series = { 0 };

	make("a", (struct origin){ "a", 90000, 0, 0 });
	make("b", (struct origin){ "b", 3, 5, 0 });
	include(&series, "b");
	include(&series, "a");
	pi_series_settle(&series, &query.period);
	query.processes = (struct pi_patterns){ { "100" }, 1 };

	PI_CLEANUP(pi_scan_free) struct pi_scan *scan = read_all(&series, query);
	assert_int_equal(scan->samples, 2 + 5);
	assert_int_equal(scan->summary.last_ns - scan->summary.start_ns, 15 * PI_SECOND);
	assert_string_equal(pi_process_name(&scan->summary, TEST_PID), "a");
	assert_string_equal(pi_process_name(&scan->summary, TEST_PID + PI_PID_STEP), "b");
	assert_int_equal(pi_reader_health(scan->reader)->hosts, 2);
	assert_true(pi_reader_health(scan->reader)->complete);
	pi_series_clear(&series);
}

static void only_the_files_of_the_period_are_read(void **state)
{
	struct pi_query query = between(35, 52);
	struct pi_series series = { 0 };

	make_run(&series, 9);
	include(&series, "./4.data");
	pi_series_settle(&series, &query.period);

	PI_CLEANUP(pi_scan_free) struct pi_scan *scan = read_all(&series, query);
	assert_int_equal(scan->samples, 17);
	assert_int_equal(pi_reader_health(scan->reader)->files, 3);
	assert_int_equal(scan->summary.processes.count, 1);
	pi_series_clear(&series);
}

static void a_deleted_or_damaged_file_costs_only_itself(void **state)
{
	struct pi_series series = { 0 };

	make_run(&series, 50);
	pi_series_settle(&series, &(struct pi_period){ 0 });
	shell("rm 0.data 1.data 45.data && truncate -s -1 47.data");

	PI_CLEANUP(pi_scan_free) struct pi_scan *scan = read_all(&series, (struct pi_query){ 0 });
	const struct pi_file_health *health = pi_reader_health(scan->reader);
	assert_int_equal(scan->samples, 49 * SAMPLES);
	assert_int_equal(health->warning_count, 2);
	assert_string_equal(health->warnings[0], "45.data: was deleted before it could be read");
	assert_non_null(strstr(health->warnings[1], "47.data: cut short"));
	pi_series_clear(&series);
}

static void a_growing_file_is_read_as_far_as_it_went(void **state)
{
	struct pi_series series = { 0 };

	make("whole", (struct origin){ "a", 1000, 1000, 0 });
	shell("head -c -100 whole > last.data.part");

	PI_CLEANUP(pi_close) int writer = open("last.data.part", O_RDONLY | O_CLOEXEC);
	assert_int_equal(flock(writer, LOCK_EX), 0);
	make_run(&series, 40);
	include(&series, "last.data.part");
	pi_series_settle(&series, &(struct pi_period){ 0 });

	PI_CLEANUP(pi_scan_free) struct pi_scan *first = read_all(&series, (struct pi_query){ 0 });
	shell("cat whole > last.data.part && mv last.data.part last.data");

	PI_CLEANUP(pi_scan_free) struct pi_scan *again = read_all(&series, (struct pi_query){ 0 });
	assert_in_range(first->samples, 40 * SAMPLES + 1, 41 * SAMPLES - 1);
	assert_int_equal(again->samples, first->samples);
	assert_int_equal(pi_reader_health(again->reader)->warning_count, 0);
	assert_true(pi_reader_health(again->reader)->growing);
	pi_series_clear(&series);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(two_machines_share_one_clock_and_no_pid),
		scratch_test(only_the_files_of_the_period_are_read),
		scratch_test(a_deleted_or_damaged_file_costs_only_itself),
		scratch_test(a_growing_file_is_read_as_far_as_it_went),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
