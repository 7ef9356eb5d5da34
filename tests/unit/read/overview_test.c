#include "../format/recording.h"

#include "read/text/figures.h"
#include "read/views/summary/overview.h"

/* Ends the recording, and looks in its overview and in the reason why it would be empty. */
static void assert_says(struct recording *recording, const char *expected)
{
	PI_CLEANUP(pi_close) int fd = end_recording(recording);
	PI_CLEANUP(pi_scan_free) struct pi_scan *scan = pi_scan_new(fd, &(struct pi_query){ 0 });
	char text[2048];
	FILE *out = fmemopen(text, sizeof(text), "w");
	struct pi_err err;

	assert_int_equal(pi_scan_summarize(scan, &err), 0);
	pi_print_overview(out, scan, PI_OVERVIEW_PROFILE);
	fputs(pi_why_empty(scan), out);
	fclose(out);
	if (!strstr(text, expected))
		fail_msg("'%s' is not in:\n%s", expected, text);
}

static struct recording using_cpu(uint64_t ns)
{
	struct recording recording = begin_recording();

	add(&recording, (struct pi_record){ .type = PI_RECORD_USAGE, .usage = { ns } });
	return recording;
}

static void the_gap_to_the_kernels_count_has_a_sign(void **state)
{
	struct recording recording = using_cpu(2 * PI_SECOND);

	add_stack(&recording, 1, "main", (struct pi_sample_record){ .weight = 1500 });
	assert_says(&recording, "1.5 s sampled, 2 s counted by the kernel; gap 500 ms (25.0%)\n");

	recording = using_cpu(100 * PI_MS);
	add_stack(&recording, 1, "main", (struct pi_sample_record){ .weight = 101 });
	assert_says(&recording, "gap -1 ms (1.0%)\n");
}

static void what_was_not_measured_is_not_shown_as_zero(void **state)
{
	struct recording recording = begin_recording();

	assert_says(&recording, "the kernel's count was not recorded\nOur cost  not recorded\n");
}

static void an_empty_profile_says_why(void **state)
{
	struct recording recording = using_cpu(PI_MS);

	assert_says(&recording, "too little CPU time");

	recording = using_cpu(PI_SECOND);
	assert_says(&recording, "used CPU time but was not sampled");

	recording = using_cpu(PI_SECOND);
	add(&recording, (struct pi_record){ .type = PI_RECORD_LOST, .lost.weight = 1000 });
	assert_says(&recording, "every sample was lost");
}

static void figures_round_into_the_next_unit(void **state)
{
	assert_string_equal(pi_count_figure(UINT64_MAX).text, "18,446,744,073,709,551,615");
	assert_string_equal(pi_count_figure(999).text, "999");
	assert_string_equal(pi_duration_figure(999).text, "999 ns");
	assert_string_equal(pi_duration_figure(999600).text, "1 ms");
	assert_string_equal(pi_duration_figure(3600 * PI_SECOND).text, "3,600 s");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_gap_to_the_kernels_count_has_a_sign),
		cmocka_unit_test(what_was_not_measured_is_not_shown_as_zero),
		cmocka_unit_test(an_empty_profile_says_why),
		cmocka_unit_test(figures_round_into_the_next_unit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
