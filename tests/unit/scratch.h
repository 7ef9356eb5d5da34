/* scratch.h: what tests that work on files share: a folder of their own, and commands run in it. */
#ifndef PI_TEST_SCRATCH_H
#define PI_TEST_SCRATCH_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

__attribute__((format(printf, 1, 2))) static inline bool succeeds(const char *format, ...)
{
	char command[4096];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(command, sizeof(command), format, arguments);
	va_end(arguments);
	return system(command) == 0;
}

#define shell(...) assert_true(succeeds(__VA_ARGS__))

/* `mode` is as for fopen(). */
static inline void put_text(const char *path, const char *mode, const char *text)
{
	FILE *file = fopen(path, mode);

	assert_non_null(file);
	fputs(text, file);
	assert_int_equal(fclose(file), 0);
}

static inline int enter_scratch(void **state)
{
	char *path = strdup(P_tmpdir "/pinspect-test-XXXXXX");

	*state = path;
	return path && mkdtemp(path) ? chdir(path) : -1;
}

static inline int leave_scratch(void **state)
{
	bool removed = chdir("/") == 0 && succeeds("rm -rf %s", (char *)*state);

	free(*state);
	return removed ? 0 : -1;
}

/* A test that starts in an empty folder, whose path is `*state`. */
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

/* The same numbers on every run (xorshift64). */
static inline uint64_t next_random(void)
{
	static uint64_t bits = 0x2545f4914f6cdd1d;

	bits ^= bits << 13;
	bits ^= bits >> 7;
	bits ^= bits << 17;
	return bits;
}

#endif
