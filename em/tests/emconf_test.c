#include "base/util.h"
#include "runtime.h"

#define NO_LIBRARY ": cannot open shared object file: No such file or directory"

static void a_wrong_file_names_its_line_and_key(void **state)
{
	static const char *const cases[][2] = {
		{ "", "config: the key chains is missing" },
		{ "\nchains=", "config:2: chains: there must be a chain" },
		{ "chains=a,A", "config:1: chains: A is named twice" },
		{ "chains=a,,b", "config:1: chains: a name is empty" },
		{ "chains=a", "config:1: chains: the key a.jits is missing" },
		{ "chains=a\r\n\r\na.jits=", "config:3: a.jits: a chain needs a compiler" },
		{ "chains=a\na.jits=j", "config:2: a.jits: the key j.file is missing" },
		{ "chains=a\na.jits=j\nj.file=gone", "config:3: j.file: ./libgone.so" NO_LIBRARY },
		{ "chains=\"a", "config:1: \"a: quotes must enclose the whole value" },
		{ "\rchains='a','b'", "config:2: 'a','b': quotes must enclose the whole value" },
		{ "chains=a ; one",
		  "config:1: ; one: a comment starts with #; if this is part of a value, put that "
		  "in quotes" },
		{ "chains=a # one\ra.jits='j'\rj.file = \"g #1\" # two",
		  "config:3: j.file: ./libg #1.so" NO_LIBRARY },
		{ TWO_TIERS "-Dem.jitPath=\"./a.so\" # b",
		  "config:5: em.jitPath: ./a.so" NO_LIBRARY },
		{ "chains a", "config:1: chains a: expected KEY=VALUE" },
		{ "-Qx=1", "config:1: -Qx=1: a property starts with -D, -XD or -XX:" },
		{ TWO_TIERS "main.fliter=-", "config:5: main.fliter: there is no such key" },
		{ TWO_TIERS HEAT("SOON"),
		  "config:7: heat.mode: \"SOON\" is not one of: SYNC, ASYNC" },
		{ TWO_TIERS HEAT("ASYNC"),
		  "config:5: first.genProfile: the key heat.tbsTimeout is missing" },
		{ TWO_TIERS HEAT("ASYNC") "heat.tbsTimeout=0",
		  "config:10: heat.tbsTimeout: \"0\" is not a number from 1 to 999999999" },
		{ TWO_TIERS "heat.entryThreshold=4294967297\n" HEAT("SYNC"),
		  "config:5: heat.entryThreshold: \"4294967297\" is not a number from 0 to "
		  "999999999" },
		{ TWO_TIERS HEAT("SYNC") "second.genProfile=heat",
		  "config:10: second.genProfile: first generates heat already" },
		{ TWO_TIERS VALUES("TNV_DIVIDED", "UNSAFE"),
		  "config:9: v.updateStrategy: \"UNSAFE\" is not one of: LOCKED" },
		{ "chains=c\nc.jits=deaf\ndeaf.file=fake\ndeaf.genProfile=heat\n" HEAT("SYNC"),
		  "config:4: deaf.genProfile: deaf refuses to generate heat" },
		{ TWO_TIERS "-Dem.jitPath=./a.so\n-Dem.first.jitPath=./b.so",
		  "config:6: em.first.jitPath: ./b.so" NO_LIBRARY },
		{ TWO_TIERS "-DEM.First.jitpath=a.solver",
		  "config:5: EM.First.jitpath: ./liba.solver.so" NO_LIBRARY },
		{ TWO_TIERS "-Dem.jitPath=a.so.1", "config:5: em.jitPath: ./a.so.1" NO_LIBRARY },
		{ "chains=a\na.jits=j\nj.file=", "config:3: j.file: the name is empty" },
	};

	for (size_t i = 0; i < PI_COUNT(cases); i++) {
		assert_null(restart(options_for(cases[i][0])));
		assert_string_equal(error, cases[i][1]);
		assert_int_equal(live_jits, 0);
	}
}

static void what_is_left_out_is_warned_of(void **state)
{
	assert_non_null(restart(
		options_for("chains=c\nc.jits=first,deaf\nfirst.file=fake\ndeaf.file=fake\n" HEAT(
			"SYNC") "deaf.useProfile=heat,cold\nc.filter=3..1b\nheat.mode=ASYNC\n"
				"-Dem.properties=other\n-Dem.frist.jitPath=fake\n-Dem.deaf.jitPath="
				"fake\n-Dembed=1")));
	assert_string_equal(
		warnings,
		"config:10: deaf.useProfile: deaf refuses to use heat\n"
		"config:10: deaf.useProfile: no earlier compiler of the chain c generates cold\n"
		"config:11: c.filter: \"3..1b\" is left out: a filter is "
		"pkg/Class.method(descriptor, "
		"N..M or Nb..Mb\n"
		"config:12: heat.mode: has no effect: it is a repeat, or applies to nothing in the "
		"chains\n"
		"config:13: em.properties: has no effect: a file can set only jitPath, for "
		"compilers in the chains\n"
		"config:14: em.frist.jitPath: has no effect: a file can set only jitPath, for "
		"compilers in the chains\n");
}

static void the_way_a_file_was_saved_changes_nothing(void **state)
{
	static const char *const texts[] = {
		"chains=c\nc.jits=first,second\nc.filter=-.skip\nfirst.file=fake\nsecond.file="
		"fake\n"
		"-Dk=v w\n" HEAT("SYNC"),
		"\xEF\xBB\xBF Chains = c \r\n\t# note\r\nC.JITS\t= first , second\r\nc.filter = - "
		".skip \r"
		"first.file= fake\r\nsecond.file =fake\r\n -Dk = v w \r\n" HEAT(
			"sync") "\r\n \r\n\n",
	};

	for (size_t i = 0; i < PI_COUNT(texts); i++) {
		struct method skipped = { .info.name = "skip" }, method = { 0 };
		put_text("client.emconf", "w", texts[i]);
		start(NULL);
		assert_int_equal(em_compile_method(em, &skipped), JIT_FAILURE);
		assert_int_equal(em_compile_method(em, &method), JIT_SUCCESS);
		api->eb_profiler_sync_mode_callback(method.heat);
		assert_string_equal(tier(&method), "second");
		assert_string_equal(em_get_property(em, "k"), "v w");
	}
}

static void properties_name_the_file_and_the_first_value_stays(void **state)
{
	static const char *const expected[] = { "host", "2", "3", "on", "off" };
	EM_Options options = options_for("not read");

	put_text("mine.emconf", "w",
		 "chains=c\nc.jits=j\n-Da=file\n-XDb=2\n-XX:c=3\n-XX:+d\n-XX:-e\n-Db=4");
	options.properties =
		(const char *[]){ "em.properties=mine", "a=host", "em.jitPath=fake", NULL };
	assert_non_null(restart(options));
	for (char key[] = "a"; *key < 'f'; ++*key)
		assert_string_equal(em_get_property(em, key), expected[*key - 'a']);
	assert_null(em_get_property(em, "f"));
	assert_string_equal(em_get_property(em, "A"), "host");

	options.properties = (const char *[]){ "em.properties=/dev/zero", NULL };
	assert_null(restart(options));
	assert_string_equal(error, "/dev/zero is larger than 1 MB");
	options.properties = (const char *[]){ "em.properties=other", NULL };
	assert_null(restart(options));
	assert_string_equal(error, "cannot read ./other.emconf: No such file or directory");
}

static void damaged_text_is_taken_or_refused_with_a_reason(void **state)
{
	for (int i = 0; i < 3000; i++) {
		char text[] =
			TWO_TIERS "main.filter=+a::b(c\nmain.filter=1b..2b\n-XX:+x\n" HEAT("ASYNC")
				EVERY_TICK "second.useProfile=heat";
		for (int n = 0; n <= i % 3; n++)
			text[next_random() % (sizeof(text) - 1)] =
				"=.,-:\n\r 0x"[next_random() % 11];

		bool made = restart(options_for(text));
		assert_true(made ? !*error : strncmp(error, "config:", 7) == 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_wrong_file_names_its_line_and_key),
		scratch_test(what_is_left_out_is_warned_of),
		scratch_test(the_way_a_file_was_saved_changes_nothing),
		scratch_test(properties_name_the_file_and_the_first_value_stays),
		scratch_test(damaged_text_is_taken_or_refused_with_a_reason),
	};

	return cmocka_run_group_tests(tests, NULL, stop);
}
