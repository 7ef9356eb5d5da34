#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "../scratch.h"
#include "calltree/jprof/options.h"

static struct pi_jprof_options options;
static struct pi_err err;

static int parse(const char *text)
{
	pi_jprof_options_clear(&options);
	return pi_jprof_options_parse(&options, text, &err);
}

static void assert_metrics(const char *text, const char *expected)
{
	char metrics[PI_MAX_CALL_METRICS * PI_METRIC_TEXT_SIZE];

	assert_int_equal(parse(text), 0);
	pi_call_metrics_format(&options.metrics, metrics);
	assert_string_equal(metrics, expected);
}

static void assert_refused(const char *text, const char *part)
{
	assert_true(parse(text) < 0);
	if (!strstr(err.msg, part))
		fail_msg("%s: %s", text, err.msg);
}

static void what_the_user_says_beats_what_is_implied_in_any_order(void **state)
{
	assert_metrics("CallTree", "");
	assert_metrics("start", "PTT_INSTS+PTT_CYCLES");
	assert_metrics("metrics=raw_cycles:usec:2 , calltree", "RAW_CYCLES:USEC:2");
	assert_metrics("-metrics,callflow", "");
	assert_metrics("calltree,+metrics", "PTT_INSTS+PTT_CYCLES+RAW_CYCLES+LAT_CYCLES+CPI");
	assert_metrics("allmetrics,calltree", "PTT_INSTS+PTT_CYCLES+RAW_CYCLES+LAT_CYCLES+CPI");
	assert_metrics("generic", "PTT_INSTS");
	assert_false(options.trees);
	assert_int_equal(parse("trees,record"), 0);
	assert_true(options.trees && options.style.identities);
	assert_int_equal(parse("nojinsts,itrace"), 0);
	assert_true(options.jita2n && options.thread_info && !options.jinsts && !options.calls);
}

static void long_names_mean_the_same(void **state)
{
	assert_int_equal(parse("heapdump,enabledeltaheapdump,humanreadable,jlmstartlite"), 0);
	assert_true(options.dumps.heap_at_exit && options.dumps.delta && options.dumps.enabled);
	assert_true(options.style.padded && options.jlm_lite && !options.calls);
	assert_int_equal(parse("enableheapdump,calltracecalib,recbufsize=l"), 0);
	assert_true(options.dumps.enabled && !options.dumps.delta && options.calibrated_trace);
	assert_int_equal(options.buffer_bytes, 100 << 20);
	assert_refused("enabledeltaheapdump,jinsight", "EDHD cannot be used with JINSIGHT");
}

static void mistakes_are_named(void **state)
{
	assert_refused("nodelta", "did you mean NODELTAS?");
	assert_refused("start=1", "START takes no value");
	assert_refused("logpath", "LOGPATH needs a value");
	assert_refused("port=70000", "PORT: '70000' is not a number from 1 to 65535");
	assert_refused("metrics=ptt_insts:sec", "PTT_INSTS is no time");
	assert_refused("metrics=cycles", "unknown metric 'cycles'");
	assert_refused("hr,playback", "PLAYBACK must be the first option");
	assert_refused("start_time=5", "START_TIME needs PLAYBACK");
	assert_refused("calltree,recbufsize=l", "RECBUFSIZE needs RECORD");
	assert_refused("classmethods=a*b", "is not at the end");
	assert_refused("threads=a++b", "has an empty entry");
}

static void a_config_file_may_vary_and_its_errors_have_a_line(void **state)
{
	put_text("good", "w",
		 "\xEF\xBB\xBF# all\r\n\r\n  calltree , HR # wide\r\nlogpath = a#b\r\n");
	assert_int_equal(parse("config=good"), 0);
	assert_true(options.call_tree && options.style.padded);
	assert_string_equal(options.log_path, "a#b");
	put_text("bad", "w", "start\n\nverbos\n");
	assert_refused("config=bad", "bad, line 3: unknown option 'verbos'; did you mean VERBOSE?");
	put_text("quoted", "w", "# all\rlogpath = \"a, #b\" # c\rlogsuffix='.x',hr\r");
	assert_int_equal(parse("config=quoted"), 0);
	assert_string_equal(options.log_path, "a, #b");
	assert_string_equal(options.log_suffix, ".x");
	assert_true(options.style.padded);
	put_text("bad", "w", "start\r\n\rlogpath=\"a\r");
	assert_refused("config=bad", "bad, line 3: \"a: quotes must enclose the whole value");
	put_text("bad", "w", "logpath=a // b");
	assert_refused("config=bad", "bad, line 1: // b: a comment starts with #");
	put_text("loop", "w", "config=loop\n");
	assert_refused("config=loop", "nested more than 8 deep");
}

static bool selects(const char *list, const char *owner, const char *name)
{
	pi_selection selection = { 0 };

	assert_int_equal(pi_selection_add(&selection, list, &err), 0);

	bool selected = pi_selects_method(&selection, true, pi_utf(owner), pi_utf(name));
	assert_true(!selected || pi_may_select_class(&selection, true, pi_utf(owner)));
	pi_selection_clear(&selection);
	return selected;
}

static void the_last_entry_that_matches_decides(void **state)
{
	assert_true(selects("a.B.run", "a/B", "run"));
	assert_false(selects("a.B.run", "a/B", "runs"));
	assert_false(selects("+a/B", "a/Bc", "run"));
	assert_true(selects("a/B.r*", "a/B", "run"));
	assert_true(selects("-java*", "a/B", "run"));
	assert_false(selects("-java*+java.util*", "java/lang/Long", "run"));
	assert_true(selects("-java*+java.util*", "java/util/List", "of"));
	assert_false(selects("a*-a.B.run", "a/B", "run"));
	assert_true(selects("a*-a.B.run", "a/B", "walk"));
	assert_true(selects("a.B.x\\-y", "a/B", "x-y"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_the_user_says_beats_what_is_implied_in_any_order),
		cmocka_unit_test(long_names_mean_the_same),
		cmocka_unit_test(mistakes_are_named),
		cmocka_unit_test(a_config_file_may_vary_and_its_errors_have_a_line),
		cmocka_unit_test(the_last_entry_that_matches_decides),
	};

	return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
