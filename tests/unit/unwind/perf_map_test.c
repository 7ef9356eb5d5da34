#include <inttypes.h>

#include "../scratch.h"
#include "unwind/symbols/perf_map.h"

static struct pi_perf_map *map_of(const char *text)
{
	struct pi_perf_map *map = pi_perf_map_new("map", geteuid());

	assert_false(pi_perf_map_refresh(map));
	put_text("map", "w", text);
	assert_true(pi_perf_map_refresh(map));
	assert_false(pi_perf_map_refresh(map));
	return map;
}

static const char *name_at(struct pi_perf_map *map, uint64_t address)
{
	struct pi_symbol symbol;

	if (!pi_perf_map_find(map, address, &symbol))
		return "(none)";
	assert_true(address - symbol.address < symbol.size);
	return symbol.name;
}

static void lines_may_be_spelled_in_many_ways(void **state)
{
	struct pi_perf_map *map = map_of("1000 10 first\r\n\n  \r\n"
					 "0x00000000000020A0 0X1F LazyCompile:*f a.js:1\n"
					 " \t3000  10\t spaced out \n"
					 "junk\n4000 10\n4000 0 empty\n4000 1g bad\n4000 10 \r\n"
					 "10000000000004000 10 too large\n"
					 "ffffffffffffffff 10 wraps\n");

	(void)state;
	assert_string_equal(name_at(map, 0xfff), "(none)");
	assert_string_equal(name_at(map, 0x100f), "first");
	assert_string_equal(name_at(map, 0x1010), "(none)");
	assert_string_equal(name_at(map, 0x20be), "LazyCompile:*f a.js:1");
	assert_string_equal(name_at(map, 0x3000), "spaced out");
	assert_string_equal(name_at(map, 0x4000), "(none)");
	assert_string_equal(name_at(map, 1), "(none)");
	pi_perf_map_free(map);
}

static void last_line_that_contains_an_address_wins(void **state)
{
	static uint64_t starts[3000], sizes[3000];
	struct pi_perf_map *map = pi_perf_map_new("map", geteuid());
	FILE *file = fopen("map", "w");

	(void)state;
	for (int count = 0; count < (int)PI_COUNT(starts); count++) {
		starts[count] = next_random() % (1 << 22);
		sizes[count] = 1 + next_random() % (UINT64_C(1) << next_random() % 18);
		fprintf(file, "%" PRIx64 " %" PRIx64 " %d\n", starts[count], sizes[count],
			count + 1);
		fflush(file);
		assert_true(pi_perf_map_refresh(map));

		size_t near = next_random() % (size_t)(count + 1);
		for (uint64_t step = 0; step < 4; step++) {
			uint64_t address = starts[near] + step / 2 * sizes[near] - step % 2;
			int line = count + 1;
			while (line > 0 && address - starts[line - 1] >= sizes[line - 1])
				line--;
			assert_int_equal(atoi(name_at(map, address)), line);
		}
	}
	fclose(file);
	pi_perf_map_free(map);
}

static void line_counts_once_it_is_whole(void **state)
{
	struct pi_perf_map *map = map_of("1000 10 a\n2000 10 ha");

	(void)state;
	assert_string_equal(name_at(map, 0x2000), "(none)");
	put_text("map", "a", "l");
	assert_false(pi_perf_map_refresh(map));
	put_text("map", "a", "f\n");
	assert_true(pi_perf_map_refresh(map));
	assert_string_equal(name_at(map, 0x2000), "half");
	pi_perf_map_free(map);
}

static void long_line_is_cut(void **state)
{
	struct pi_perf_map *map = map_of("1000 10 a\n");

	(void)state;
	shell("printf '2000 10 %%0200000d 10 tail\\n3000 10 c\\n' 0 >>map");
	assert_true(pi_perf_map_refresh(map));
	assert_int_equal(strlen(name_at(map, 0x2000)), PI_PERF_MAP_MAX_LINE_BYTES - 8);
	assert_string_equal(name_at(map, 0), "(none)");
	assert_string_equal(name_at(map, 0x3000), "c");
	pi_perf_map_free(map);
}

static void rewritten_file_replaces_what_was_read(void **state)
{
	struct pi_perf_map *map = map_of("1000 10 old\n");

	(void)state;
	put_text("map", "w", "2000 10 new\n3000 10 longer\n");
	assert_string_equal(name_at(map, 0x1000), "(none)");
	assert_true(pi_perf_map_refresh(map));
	assert_string_equal(name_at(map, 0x2000), "new");
	shell("echo 4000 10 moved >other && mv other map");
	assert_true(pi_perf_map_refresh(map));
	assert_string_equal(name_at(map, 0x2000), "(none)");
	assert_string_equal(name_at(map, 0x4000), "moved");
	put_text("map", "w", "");
	assert_true(pi_perf_map_refresh(map));
	assert_string_equal(name_at(map, 0x4000), "(none)");
	pi_perf_map_free(map);
}

static void deleted_file_is_still_followed(void **state)
{
	struct pi_perf_map *map = map_of("1000 10 a\n");
	FILE *file = fopen("map", "a");

	(void)state;
	unlink("map");
	fputs("2000 10 b\n", file);
	fclose(file);
	assert_true(pi_perf_map_refresh(map));
	assert_string_equal(name_at(map, 0x1000), "a");
	assert_string_equal(name_at(map, 0x2000), "b");
	pi_perf_map_free(map);
}

static bool is_read(const char *path, uid_t owner)
{
	struct pi_perf_map *map = pi_perf_map_new(path, owner);
	bool changed = pi_perf_map_refresh(map);

	pi_perf_map_free(map);
	return changed;
}

static void only_a_regular_file_of_the_owner_is_read(void **state)
{
	uid_t owner = geteuid() ? geteuid() : 12345;

	(void)state;
	shell("echo 1000 10 a >map && ln -s map link && mkfifo fifo");
	if (chown("map", owner, (gid_t)-1) < 0)
		skip();
	assert_true(is_read("map", owner));
	assert_false(is_read("map", owner + 1));
	assert_false(is_read("link", owner));
	assert_false(is_read("fifo", owner));
	assert_false(is_read(".", owner));
}

static void oldest_lines_are_forgotten_at_the_limit(void **state)
{
	struct pi_perf_map *map = pi_perf_map_new("map", geteuid());
	FILE *file = fopen("map", "w");

	(void)state;
	for (unsigned i = 0; i < PI_PERF_MAP_MAX_LINES + 100; i++) {
		fprintf(file, "%x 40 f\n", i * 0x40);
		if (i % 50000 == 0)
			pi_perf_map_refresh(map);
	}
	fclose(file);
	assert_true(pi_perf_map_refresh(map));
	assert_string_equal(name_at(map, 99 * 0x40), "(none)");
	for (uint64_t i = 100; i < PI_PERF_MAP_MAX_LINES + 100; i += 165)
		assert_string_equal(name_at(map, i * 0x40), "f");
	pi_perf_map_free(map);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(lines_may_be_spelled_in_many_ways),
		scratch_test(last_line_that_contains_an_address_wins),
		scratch_test(line_counts_once_it_is_whole),
		scratch_test(long_line_is_cut),
		scratch_test(rewritten_file_replaces_what_was_read),
		scratch_test(deleted_file_is_still_followed),
		scratch_test(only_a_regular_file_of_the_owner_is_read),
		scratch_test(oldest_lines_are_forgotten_at_the_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
