/* The attach client against a real JVM, for what the command does not use or cannot provoke. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "record/attach/hotspot/attach.h"

static pid_t pid;
static int input[2];
static struct pi_attach *attach;
static struct pi_err err;

static int start_jvm(void **state)
{
	int output[2];
	char ready;

	if (pipe(input) < 0 || pipe(output) < 0)
		return -1;
	pid = fork();
	if (pid == 0) {
		dup2(input[0], STDIN_FILENO);
		dup2(output[1], STDOUT_FILENO);
		close(input[1]);
		execlp("java", "java", PI_TEST_SOURCES "/unit/unwind/samples/Resting.java", NULL);
		_exit(127);
	}
	close(output[1]);
	if (pid < 0 || read(output[0], &ready, 1) != 1)
		return -1;
	return pi_attach_open(pid, 60 * PI_SECOND, &attach, &err);
}

static int end_jvm(void **state)
{
	pi_attach_free(attach);
	kill(pid, SIGCONT);
	close(input[1]);
	return waitpid(pid, NULL, 0) == pid ? 0 : -1;
}

static void command_gives_its_whole_output(void **state)
{
	PI_CLEANUP(free) char *output = NULL;

	assert_int_equal(pi_attach_jcmd(attach, "VM.flags -all", &output, &err), 0);
	assert_true(strlen(output) > 30000);
	assert_non_null(strstr(output, "UseSerialGC"));
	assert_int_equal(output[strlen(output) - 1], '\n');
}

static void unknown_command_gives_the_reason_of_the_jvm(void **state)
{
	char *output = NULL;

	assert_int_equal(pi_attach_jcmd(attach, "No.such", &output, &err), -EREMOTEIO);
	assert_non_null(strstr(err.msg, "Unknown diagnostic command"));
	assert_null(output);
}

static void long_argument_is_refused(void **state)
{
	char command[1026] = "", *output = NULL;

	memset(command, 'x', sizeof(command) - 1);
	assert_int_equal(pi_attach_jcmd(attach, command, &output, &err), -E2BIG);
}

static void file_that_is_no_agent_is_not_taken_for_loaded(void **state)
{
	int answer;

	assert_int_equal(pi_attach_load(attach, "/bin/sh", "", &answer, &err), -EREMOTEIO);
	assert_non_null(strstr(err.msg, "it did not load /bin/sh: "));
}

static void process_that_is_no_jvm_gets_no_signal(void **state)
{
	struct pi_attach *self = NULL;

	assert_int_equal(pi_attach_open(getpid(), PI_SECOND, &self, &err), -ENOTSUP);
	assert_string_equal(err.msg, "it is not a JVM");
}

static void jvm_that_gets_stuck_times_out(void **state)
{
	PI_CLEANUP(pi_attach_free) struct pi_attach *impatient = NULL;
	char *output = NULL;

	assert_int_equal(pi_attach_open(pid, 50 * PI_MS, &impatient, &err), 0);
	kill(pid, SIGSTOP);
	waitpid(pid, NULL, WUNTRACED);
	assert_int_equal(pi_attach_jcmd(impatient, "VM.version", &output, &err), -ETIMEDOUT);
	assert_string_equal(err.msg, "it has not answered within 0.05 s; it may be stuck");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(command_gives_its_whole_output),
		cmocka_unit_test(unknown_command_gives_the_reason_of_the_jvm),
		cmocka_unit_test(long_argument_is_refused),
		cmocka_unit_test(file_that_is_no_agent_is_not_taken_for_loaded),
		cmocka_unit_test(process_that_is_no_jvm_gets_no_signal),
		cmocka_unit_test(jvm_that_gets_stuck_times_out),
	};

	return cmocka_run_group_tests(tests, start_jvm, end_jvm);
}
