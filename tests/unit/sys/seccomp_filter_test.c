#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../scratch.h"
#include "base/machine.h"
#include "base/util.h"
#include "sys/seccomp_filter.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF_EQUAL(value, yes, no) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, yes, no)
#define RETURN(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define IS_HARMLESS(program, number) pi_seccomp_is_harmless(program, PI_COUNT(program), number)

static void verdict_follows_cpu_call_and_any_argument(void **state)
{
	const struct sock_filter program[] = {
		LOAD(arch),
		IF_EQUAL(PI_MACHINE | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE, 1, 0),
		RETURN(SECCOMP_RET_KILL_PROCESS),
		LOAD(nr),
		IF_EQUAL(1, 0, 1),
		RETURN(SECCOMP_RET_ALLOW),
		IF_EQUAL(2, 0, 3),
		LOAD(args[0]),
		IF_EQUAL(7, 5, 0),
		RETURN(SECCOMP_RET_ERRNO | 1),
		IF_EQUAL(3, 0, 2),
		LOAD(args[0]),
		IF_EQUAL(7, 1, 0),
		RETURN(SECCOMP_RET_TRAP),
		RETURN(SECCOMP_RET_LOG),
	};

	(void)state;
	assert_true(IS_HARMLESS(program, 1));
	assert_true(IS_HARMLESS(program, 2));
	assert_false(IS_HARMLESS(program, 3));
	assert_false(IS_HARMLESS(program, 4));
}

static void doubtful_filters_are_not_harmless(void **state)
{
	const struct sock_filter programs[][2] = {
		{ LOAD(nr), RETURN(SECCOMP_RET_USER_NOTIF) },
		{ LOAD(nr), RETURN(SECCOMP_RET_TRACE) },
		{ LOAD(args[0]), BPF_STMT(BPF_RET | BPF_A, 0) },
		{ LOAD(nr), LOAD(nr) },
		{ BPF_STMT(BPF_JMP | BPF_JA, UINT32_MAX), RETURN(SECCOMP_RET_ALLOW) },
		{ BPF_STMT(BPF_ST, BPF_MEMWORDS), RETURN(SECCOMP_RET_ALLOW) },
		{ BPF_STMT(BPF_ALU | BPF_DIV | BPF_X, 0), RETURN(SECCOMP_RET_ALLOW) },
	};

	(void)state;
	for (size_t i = 0; i < PI_COUNT(programs); i++)
		assert_false(IS_HARMLESS(programs[i], 1));
	assert_false(pi_seccomp_is_harmless(NULL, 0, 1));
}

static void longest_filter_with_countless_paths_is_judged(void **state)
{
	static struct sock_filter program[BPF_MAXINSNS] = { LOAD(args[0]) };
	const size_t last = BPF_MAXINSNS - 1;

	(void)state;
	for (size_t i = 1; i < last; i++)
		program[i] = (struct sock_filter)IF_EQUAL(i, PI_MIN(last - i - 1, 200), 0);
	program[last] = (struct sock_filter)RETURN(SECCOMP_RET_ALLOW);
	assert_true(IS_HARMLESS(program, 1));
	program[3000] = (struct sock_filter)RETURN(SECCOMP_RET_KILL_THREAD);
	assert_false(IS_HARMLESS(program, 1));
}

static struct sock_filter random_instruction(size_t left, bool reads_arguments)
{
	static const uint16_t sums[] = { BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND,
					 BPF_OR,  BPF_XOR, BPF_LSH, BPF_RSH };
	static const uint16_t tests[] = { BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET };
	static const uint16_t moves[] = { BPF_ST,
					  BPF_STX,
					  BPF_LD | BPF_MEM,
					  BPF_LDX | BPF_MEM,
					  BPF_MISC | BPF_TAX,
					  BPF_MISC | BPF_TXA };
	uint32_t small = next_random() % 32;

	switch (next_random() % 6) {
	case 0:
		return reads_arguments && small % 2 ? (struct sock_filter)LOAD(args[0])
						    : (struct sock_filter)LOAD(nr);
	case 1:
		return (struct sock_filter)BPF_STMT(BPF_ALU | sums[next_random() % 8], small);
	case 2:
		return (struct sock_filter)BPF_STMT(moves[next_random() % PI_COUNT(moves)], 0);
	case 3:
		return (struct sock_filter)RETURN(small % 3 ? SECCOMP_RET_ALLOW : SECCOMP_RET_KILL);
	default:
		return (struct sock_filter)BPF_JUMP(BPF_JMP | tests[small % 4] | (small & BPF_X),
						    next_random() % 200, next_random() % left,
						    next_random() % left);
	}
}

/* Makes the call with several arguments in a child under the filter. */
static bool kernel_spares(struct sock_filter *program, unsigned short length)
{
	struct sock_fprog filter = { length, program };
	pid_t child = fork();
	int status;

	if (child == 0) {
		prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
		if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter, 0, 0) < 0)
			syscall(SYS_exit_group, 1);
		for (long argument = 0; argument < 256; argument++)
			syscall(SYS_getppid, argument);
		syscall(SYS_exit_group, 0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	if (WIFEXITED(status) && WEXITSTATUS(status) != 0)
		fail_msg("the kernel refused a filter");
	return WIFEXITED(status);
}

static void random_filters_agree_with_the_kernel(void **state)
{
	struct sock_filter program[24] = { LOAD(nr), IF_EQUAL(SYS_getppid, 1, 0),
					   RETURN(SECCOMP_RET_ALLOW), BPF_STMT(BPF_ST, 0) };
	const size_t last = PI_COUNT(program) - 1;
	int harmless = 0;

	(void)state;
	program[last] = (struct sock_filter)RETURN(SECCOMP_RET_ALLOW);
	for (int round = 0; round < 300; round++) {
		bool reads_arguments = round % 2;
		for (size_t i = 4; i < last; i++)
			program[i] = random_instruction(last - i, reads_arguments);
		bool judged = IS_HARMLESS(program, SYS_getppid);
		harmless += judged;
		/* With arguments it may be too careful, never too bold. */
		if (judged || !reads_arguments)
			assert_int_equal(judged, kernel_spares(program, PI_COUNT(program)));
	}
	assert_in_range(harmless, 30, 270);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(verdict_follows_cpu_call_and_any_argument),
		cmocka_unit_test(doubtful_filters_are_not_harmless),
		cmocka_unit_test(longest_filter_with_countless_paths_is_judged),
		cmocka_unit_test(random_filters_agree_with_the_kernel),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
