#include <sys/resource.h>

#include "../scratch.h"
#include "sys/runtime_dir.h"

static void check_made(const char *path)
{
	struct pi_err err;
	PI_CLEANUP(pi_close) int dir = pi_runtime_dir_open(&err);

	assert_true(dir >= 0);
	shell("test $(stat -c %%a %s) = 700 && rmdir %s", path, path);
}

static void settings_are_followed_in_order(void **state)
{
	(void)state;
	shell("mkdir session temporary");
	setenv("PINSPECT_DIR", "chosen", true);
	setenv("XDG_RUNTIME_DIR", "session", true);
	setenv("TMPDIR", "temporary", true);
	check_made("chosen");
	setenv("PINSPECT_DIR", "", true);
	check_made("session/pinspect");
	setenv("XDG_RUNTIME_DIR", "missing", true);
	check_made("temporary/pinspect-$(id -u)");
}

static void folder_that_others_control_is_refused(void **state)
{
	struct pi_err err;

	(void)state;
	setenv("PINSPECT_DIR", "open", true);
	shell("mkdir -m 777 open");
	assert_int_equal(pi_runtime_dir_open(&err), -EPERM);
	assert_string_equal(err.msg, "others can write to the runtime folder open");
	if (chown("open", geteuid() + 1, (gid_t)-1) == 0) {
		assert_int_equal(pi_runtime_dir_open(&err), -EPERM);
		assert_string_equal(err.msg, "the runtime folder open belongs to another user");
	}

	unsetenv("PINSPECT_DIR");
	unsetenv("XDG_RUNTIME_DIR");
	setenv("TMPDIR", ".", true);
	shell("mkdir -m 700 real && ln -s real pinspect-$(id -u)");
	assert_true(pi_runtime_dir_open(&err) < 0);
}

static void file_is_replaced_whole_or_not_at_all(void **state)
{
	struct rlimit usual;
	struct pi_err err;

	(void)state;
	setenv("PINSPECT_DIR", "runtime", true);
	PI_CLEANUP(pi_close) int dir = pi_runtime_dir_open(&err);
	assert_int_equal(pi_runtime_dir_write(dir, "file", "old", 3, &err), 0);
	assert_int_equal(pi_runtime_dir_write(dir, "file", "new", 3, &err), 0);

	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 4, usual.rlim_max });
	int rc = pi_runtime_dir_write(dir, "file", "too long", 8, &err);
	setrlimit(RLIMIT_FSIZE, &usual);
	assert_int_equal(rc, -EFBIG);
	shell("cd runtime && test \"$(ls) $(cat file) $(stat -c %%a file)\" = 'file new 600'");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(settings_are_followed_in_order),
		scratch_test(folder_that_others_control_is_refused),
		scratch_test(file_is_replaced_whole_or_not_at_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
