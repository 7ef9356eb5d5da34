#include "sys/memory.h"

#include <signal.h>
#include <sys/wait.h>

#include "../scratch.h"

static const char seen[] = "was read while the process lived";
static const char pages[3 << 16] = { 1 };

static void only_code_that_was_read_outlives_its_process(void **state)
{
	struct pi_memory memory = { .pid = fork() };
	char copy[sizeof(seen)], later[sizeof(seen)] = "";

	assert_true(memory.pid >= 0);
	while (memory.pid == 0)
		pause();

	bool was_read = pi_memory_read_code(&memory, (uintptr_t)seen, copy, sizeof(copy));
	kill(memory.pid, SIGKILL);
	waitpid(memory.pid, NULL, 0);
	assert_true(was_read);
	pi_memory_forget(&memory);
	assert_false(pi_memory_read(&memory, (uintptr_t)seen, copy, sizeof(copy)));
	assert_false(pi_memory_read_code(&memory, (uintptr_t)&pages[1 << 16], copy, 1));
	assert_true(pi_memory_read_code(&memory, (uintptr_t)seen, later, sizeof(later)));
	assert_string_equal(later, seen);
	pi_memory_release(&memory);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_code_that_was_read_outlives_its_process),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
