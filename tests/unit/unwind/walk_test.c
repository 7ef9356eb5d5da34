/* The unwinder against a real, stopped JVM: with random registers and stacks, then random memory.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/random.h"
#include "unwind/hotspot/blobs.h"

#define STACK_WORDS 512
#define STACK_ADDRESS UINT64_C(0x7e0000000000)

static struct pi_modules modules;
static struct pi_process *process;
static pi_frame_list frames;
static uint64_t seed = 1;

static uint64_t below(uint64_t limit)
{
	return pi_random(&seed) % limit;
}

static int start_jvm(void **state __attribute__((unused)))
{
	int input[2], output[2];
	char ready;

	if (pipe2(input, O_CLOEXEC) < 0 || pipe2(output, O_CLOEXEC) < 0)
		return -1;
	pid_t pid = fork();
	if (pid == 0) {
		dup2(input[0], STDIN_FILENO);
		dup2(output[1], STDOUT_FILENO);
		execlp("java", "java", "-XX:+PerfDisableSharedMem",
		       PI_TEST_SOURCES "/unit/unwind/samples/Resting.java", NULL);
		_exit(127);
	}
	close(output[1]);
	if (pid < 0 || read(output[0], &ready, 1) != 1)
		return -1;
	kill(pid, SIGSTOP);
	waitpid(pid, NULL, WUNTRACED);
	modules.names = pi_names_new();
	process = pi_process_new(pid, &modules);
	pi_process_read_maps(process, true);
	pi_process_begin_round(process, pi_now());
	return 0;
}

static int kill_jvm(void **state __attribute__((unused)))
{
	kill(process->memory.pid, SIGKILL);
	waitpid(process->memory.pid, NULL, 0);
	pi_process_free(process);
	pi_modules_release(&modules);
	pi_names_free(modules.names);
	free(frames.items);
	return 0;
}

static uint64_t some_code(void)
{
	const struct pi_mapping *mapping;

	/* Most mappings are libraries, and the generated code is where the guessing is. */
	do
		mapping = &process->mappings.items[below(process->mappings.count)];
	while (mapping->module && below(8));
	return mapping->start + below(mapping->end - mapping->start);
}

static const struct pi_blob *some_blob(void)
{
	const struct pi_hotspot *jvm = pi_hotspot_of(process);

	return jvm && jvm->blobs.count ? jvm->blobs.items[below(jvm->blobs.count)].blob : NULL;
}

static uint64_t some_word(void)
{
	const struct pi_blob *blob = some_blob();

	switch (below(blob ? 7 : 5)) {
	case 0:
		return pi_random(&seed) >> below(64);
	case 1:
	case 2:
		return STACK_ADDRESS + 8 * below(STACK_WORDS + 8);
	case 5:
		return blob->method;
	case 6:
		return blob->start + below(blob->end - blob->start);
	default:
		return some_code();
	}
}

/* Gives the number of Java frames that were named. */
static size_t walk_at_random(int walks)
{
	uint64_t words[STACK_WORDS];
	struct pi_stack stack = { .pieces = { { STACK_ADDRESS, sizeof(words),
						(const uint8_t *)words } } };
	size_t java_frames = 0;

	for (int walk = 0; walk < walks; walk++) {
		struct pi_regs regs = { .known = (UINT64_C(1) << PI_REGS) - 1 };
		for (int i = 0; walk % 16 == 0 && i < STACK_WORDS; i++)
			words[i] = some_word();
		for (int i = 0; i < PI_REGS; i++)
			regs.r[i] = some_word();
		if (below(8))
			regs.r[PI_SP] = STACK_ADDRESS + 8 * below(STACK_WORDS);

		frames.count = 0;
		assert_true(pi_unwind(process, &regs, &stack, &frames).status <= PI_STACK_BROKEN);
		for (size_t i = 0; i < frames.count; i++) {
			uint32_t function =
				pi_names_frame(modules.names, frames.items[i])->function;
			assert_int_not_equal(function, 0);
			java_frames += pi_names_function(modules.names, function)->kind ==
				       PI_FUNCTION_JAVA;
		}
	}
	return java_frames;
}

static void random_registers_and_stacks_return(void **state __attribute__((unused)))
{
	assert_true(walk_at_random(8000) > 100);
}

static void scribble(uint64_t start, uint64_t size)
{
	uint64_t word = some_word();
	struct iovec local = { &word, (size_t)1 << below(4) };
	struct iovec remote = { (void *)((start + below(size + 1)) & ~(local.iov_len - 1)),
				local.iov_len };

	process_vm_writev(process->memory.pid, &local, 1, &remote, 1, 0);
}

static void random_memory_returns(void **state __attribute__((unused)))
{
	size_t java_frames = 0;

	for (int round = 0; round < 12; round++) {
		const struct pi_hotspot *jvm = pi_hotspot_of(process);
		for (const struct pi_blob *blob; (blob = some_blob()) && below(300);) {
			uint64_t header = pi_memory_word(jvm->memory,
							 blob->method + jvm->layout.method_const);
			scribble(blob->start - jvm->layout.block_size, jvm->layout.nmethod_size);
			scribble(blob->pcs.start, blob->pcs.size);
			scribble(blob->scopes.start, blob->scopes.size);
			scribble(blob->metadata.start, blob->metadata.size);
			scribble(header, 128);
			scribble(pi_memory_word(jvm->memory, header + jvm->layout.const_pool), 128);
			scribble(jvm->heaps[below(jvm->heap_count)].segment_map, 16384);
		}
		pi_process_drop_cache(process);
		pi_process_begin_round(process, pi_now());
		java_frames += walk_at_random(1500);
	}
	assert_true(java_frames > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_registers_and_stacks_return),
		cmocka_unit_test(random_memory_returns),
	};

	return cmocka_run_group_tests(tests, start_jvm, kill_jvm);
}
