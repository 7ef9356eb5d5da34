#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/request_names.h"
#include "base/util.h"

static void assert_names(void (*name_of)(const char *, char *, size_t),
			 const char *const pairs[][2], size_t count)
{
	char name[200];

	for (size_t i = 0; i < count; i++) {
		name_of(pairs[i][0], name, sizeof(name));
		assert_string_equal(name, pairs[i][1]);
	}
}

static void paths_lose_their_values(void **state)
{
	static const char *const pairs[][2] = {
		{ "", "/" },
		{ "/api/v2/orderItems/", "/api/v2/orderItems/" },
		{ "/orders/17/items?mail=a", "/orders/{id}/items" },
		{ "/a;jsessionid=x/b#c", "/a/b" },
		{ "/u/550e8400-e29b-41d4-a716-446655440000", "/u/{id}" },
		{ "/u/deadbeef/a@b.org/a%20b", "/u/{id}/{id}/{id}" },
		{ "/reset/xKqPwZtRvBnMaLsD", "/reset/{id}" },
		{ "/subscriptions/SEKTxkqpwZmvbnRtyu", "/subscriptions/{id}" },
		{ "http://user:word@host:80/a?b", "/a" },
	};

	assert_names(pi_name_of_path, pairs, PI_COUNT(pairs));
}

static void statements_lose_their_literals(void **state)
{
	static const char *const pairs[][2] = {
		{ "select a1\n  from t2 where b = 'it''s' and c > 1.5e3",
		  "select a1 from t2 where b = ? and c > ?" },
		{ "/* x */ select 1, -- y\n true", "select ?" },
		{ "select a from t where b in (1, 2, 'c')", "select a from t where b in (?)" },
		{ "insert into t values (1, 'a'), (2, 'b')", "insert into t values (?)" },
		{ "select $tag$ x $tag$ || q'[y']' || x'ff' || $1", "select ? || ? || ? || ?" },
		{ "select \"t\".a from \"t\" where a = \"x\"",
		  "select \"t\".a from \"t\" where a = ?" },
		{ "select 'a\\' or b = 'x'", "select ?" },
		{ "select a // don't\n from t where a='x'", "select a" },
		{ "select a // b\n from t", "select a from t" },
		{ "select a -- don't\n from t where a='x'", "select a from t where a=?" },
		{ "select a /* b /* c */ it's */ where a='x'", "select a" },
		{ "select [it's] from t where a='x'", "select " },
		{ "select `it's` from t where a='x'", "select " },
		{ "select \"A\", \"B\" from \"T\" where \"A\"='x'",
		  "select \"A\", \"B\" from \"T\" where \"A\"=?" },
		{ "insert into \"T\" (\"A\") values (\"x\")",
		  "insert into \"T\" (\"A\") values (?)" },
		{ "select 'never closed", "select ?" },
		{ "create user a identified by word", "create user a identified" },
	};

	assert_names(pi_name_of_statement, pairs, PI_COUNT(pairs));
}

static void a_trace_id_is_found_only_in_a_valid_header(void **state)
{
	uint64_t id[2];

	assert_true(
		pi_find_trace_id("00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", id));
	assert_int_equal(id[0], 0x4bf92f3577b34da6);
	assert_int_equal(id[1], 0xa3ce929d0e0e4736);
	assert_false(
		pi_find_trace_id("00-00000000000000000000000000000000-00f067aa0ba902b7-01", id));
	assert_false(pi_find_trace_id("00-4bf92f35-00f067aa0ba902b7-01", id));
}

/* Each text and name fills its allocation, so that ASan sees a step past either. */
static void no_quoted_word_is_kept_after_any_beginning(void **state)
{
	static const char *const pieces[] = { " ",     "a",	"1",	"(",	 ")",
					      ",",     "?",	"''",	"'b'",	 "/*c*/",
					      "--d\n", "$$e$$", ".",	"/",	 "n",
					      "=",     "//'\n", "#'\n", "--'\n", "/*/**/'*/",
					      "[']",   "`'`" };
	unsigned seed = 1;

	for (int round = 0; round < 50000; round++) {
		char text[128], *end = text;
		for (int i = rand_r(&seed) % 12; i > 0; i--)
			end = stpcpy(end, pieces[(size_t)rand_r(&seed) % PI_COUNT(pieces)]);
		stpcpy(end, " ='ZZ'");

		size_t size = 1 + (size_t)rand_r(&seed) % 100;
		PI_CLEANUP(free) char *copy = strdup(text), *name = malloc(size);
		pi_name_of_statement(copy, name, size);
		assert_null(strchr(name, 'Z'));
		pi_name_of_path(copy, name, size);
		assert_null(strchr(name, 'Z'));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_lose_their_values),
		cmocka_unit_test(statements_lose_their_literals),
		cmocka_unit_test(a_trace_id_is_found_only_in_a_valid_header),
		cmocka_unit_test(no_quoted_word_is_kept_after_any_beginning),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
