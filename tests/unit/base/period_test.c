#include "base/period.h"

#include "../scratch.h"
#include "base/clock.h"

/* 2026-03-14 15:09:26 UTC, which is 16:09:26 in the zone of these tests. */
#define NOW INT64_C(1773500966)

static int set_zone(void **state)
{
	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	tzset();
	return 0;
}

static struct pi_period resolve(const char *since, const char *until)
{
	struct pi_period period = { .since = since, .until = until };
	struct pi_err err;

	if (pi_period_resolve(&period, NOW * PI_SECOND, &err) < 0)
		fail_msg("%s", err.msg);
	return period;
}

static void each_form_gives_its_moment(void **state)
{
	static const char *const cases[][2] = {
		{ "10m", "2026-03-14 14:59:26" },
		{ " 2 Hours AGO\r\n", "2026-03-14 13:09:26" },
		{ "1h30m", "2026-03-14 13:39:26" },
		{ "-1d", "2026-03-13 15:09:26" },
		{ "now-30s", "2026-03-14 15:08:56" },
		{ "now", "2026-03-14 15:09:26" },
		{ "today", "2026-03-13 23:00:00" },
		{ "Yesterday 9:30", "2026-03-13 08:30:00" },
		{ "16:00", "2026-03-14 15:00:00" },
		{ "16:10", "2026-03-13 15:10:00" },
		{ "15:00:07Z", "2026-03-14 15:00:07" },
		{ "2026-03-01", "2026-02-28 23:00:00" },
		{ "2025-07-01 12:00", "2025-07-01 10:00:00" },
		{ "2026-03-14t12:00:01z", "2026-03-14 12:00:01" },
		{ "2026-03-14T12:00:01+05:30", "2026-03-14 06:30:01" },
		{ "2026-03-14 12:00:01 -0800", "2026-03-14 20:00:01" },
		{ "2026-03-14 12:00:01 UTC", "2026-03-14 12:00:01" },
		{ "20260314T120001.535Z", "2026-03-14 12:00:01" },
		{ "1773500000", "2026-03-14 14:53:20" },
		{ "@60", "1970-01-01 00:01:00" },
		{ "9000w", "1970-01-01 00:00:00" },
	};

	for (size_t i = 0; i < PI_COUNT(cases); i++) {
		struct pi_clock_text found = pi_clock_text(resolve(cases[i][0], NULL).since_ns);
		found.text[strlen(cases[i][1])] = '\0';
		assert_string_equal(found.text, cases[i][1]);
	}
	assert_int_equal(resolve("1970-01-01T00:00:01,0000000259Z", NULL).since_ns, 1000000025);
}

static void a_time_of_day_ends_the_period_when_it_comes_next(void **state)
{
	static const char *const cases[][3] = {
		{ "23:50", "0:10", "2026-03-13 23:10:00 UTC" },
		{ "16:00", "17:00", "2026-03-14 16:00:00 UTC" },
		{ "2026-03-01 10:00", "11:00", "2026-03-01 10:00:00 UTC" },
		{ "2d", "11:00", "2026-03-14 10:00:00 UTC" },
		{ NULL, "11:00", "2026-03-14 10:00:00 UTC" },
	};

	for (size_t i = 0; i < PI_COUNT(cases); i++)
		assert_string_equal(pi_clock_text(resolve(cases[i][0], cases[i][1]).until_ns).text,
				    cases[i][2]);
}

static void what_is_no_time_is_refused(void **state)
{
	static const char *const cases[] = {
		"",	    "10",	  "ago",	 "25:00",
		"12:60",    "2026-02-30", "2026-03-14T", "12:00 CET",
		"12:00+25", "now 5m",	  "2026",	 "@99999999999"
	};
	struct pi_err err;

	for (size_t i = 0; i < PI_COUNT(cases); i++) {
		if (pi_period_resolve(&(struct pi_period){ .since = cases[i] }, NOW * PI_SECOND,
				      &err) == 0)
			fail_msg("took '%s'", cases[i]);
		assert_non_null(strstr(err.msg, "is not a time such as"));
	}
	assert_int_equal(pi_period_resolve(&(struct pi_period){ .since = "1m", .until = "2m" },
					   NOW * PI_SECOND, &err),
			 -EINVAL);
	assert_non_null(strstr(err.msg, "must be later than --since"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_form_gives_its_moment),
		cmocka_unit_test(a_time_of_day_ends_the_period_when_it_comes_next),
		cmocka_unit_test(what_is_no_time_is_refused),
	};

	return cmocka_run_group_tests(tests, set_zone, NULL);
}
