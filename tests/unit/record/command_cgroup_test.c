/* A plain folder stands in for a cgroup, since a machine may not have the controllers in v2. */
#include "record/launch/command_cgroup.h"

#include "../format/recording.h"
#include <stdio.h>

static bool differs_with(const char *file, const char *text)
{
	struct pi_own_cgroup own = { .path = "/tmp/pinspect-test-XXXXXX", .is_v2 = true };
	char path[2 * PATH_MAX];

	assert_non_null(mkdtemp(own.path));
	snprintf(path, sizeof(path), "%s/%s", own.path, file);
	FILE *out = fopen(path, "w");
	assert_non_null(out);
	fprintf(out, "%s\n", text);
	fclose(out);

	bool differs = pi_command_cgroup_would_differ(&own);
	unlink(path);
	rmdir(own.path);
	return differs;
}

static void a_limit_on_our_cgroup_keeps_the_command_in_it(void **state)
{
	static const char *const files[][3] = {
		{ "memory.max", "max", "1073741824" },
		{ "memory.high", "max", "1073741824" },
		{ "memory.swap.max", "max", "0" },
		{ "memory.low", "0", "4096" },
		{ "cpu.max", "max 100000", "200000 100000" },
		{ "cpu.weight", "100", "1000" },
		{ "cpuset.cpus", "", "0-3" },
		{ "pids.max", "max", "4915" },
		{ "cgroup.subtree_control", "cpuset memory pids", "cpuset cpu memory" },
	};

	for (size_t i = 0; i < PI_COUNT(files); i++) {
		assert_false(differs_with(files[i][0], files[i][1]));
		assert_true(differs_with(files[i][0], files[i][2]));
	}
}

static void a_v1_hierarchy_must_have_no_other_controller(void **state)
{
	assert_false(pi_command_cgroup_would_differ(&(struct pi_own_cgroup){ 0 }));
	assert_true(
		pi_command_cgroup_would_differ(&(struct pi_own_cgroup){ .is_comounted = true }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_limit_on_our_cgroup_keeps_the_command_in_it),
		cmocka_unit_test(a_v1_hierarchy_must_have_no_other_controller),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
