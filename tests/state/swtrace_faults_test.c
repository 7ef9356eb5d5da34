/* Nothing that befalls one user of the trace facility harms another. */
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>

#include "hooks.h"
#include "state/swtrace/attachment.h"

#define WRITERS 3

static const int modes[] = { TRACE_MODE_STOP, TRACE_MODE_WRAP, TRACE_MODE_STREAM };

static uint8_t *trap;

static pid_t fork_bound_child(void)
{
	pid_t child = fork();

	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		signal(SIGSEGV, SIG_DFL);
		signal(SIGBUS, SIG_DFL);
	}
	return child;
}

static void stop_then_go_on(int number)
{
	raise(SIGSTOP);
	mprotect(trap, TRACE_MAX_HOOK_DATA, PROT_READ);
}

/* Writes hook 0, then stops while hook `number` is being copied. */
static pid_t stop_a_writer_in(int number)
{
	pid_t child = fork_bound_child();
	int status;

	if (child == 0) {
		trap = shared_memory(TRACE_MAX_HOOK_DATA);
		for (int i = 0; i < size_of(number); i++)
			trap[i] = (uint8_t)(number + i % 251);
		mprotect(trap, TRACE_MAX_HOOK_DATA, PROT_NONE);
		signal(SIGSEGV, stop_then_go_on);
		_exit(write_numbered(MAJOR, 0) |
		      TraceHookBuf(MAJOR, number, size_of(number), trap));
	}
	assert_int_equal(waitpid(child, &status, WUNTRACED), child);
	assert_true(WIFSTOPPED(status));
	return child;
}

static void write_patiently(int from, int to)
{
	for (int i = from; i < to; i++)
		while (write_numbered(MAJOR, i) == PERFUTIL_ERROR_BUFFER_FULL)
			usleep(1000);
}

/* The first goes into the block that the writer has; the second needs new ones. */
#define SMALL_HOOK 165
#define LARGE_HOOK 1000

static void a_writer_that_is_stopped_or_killed_in_mid_hook_harms_nobody(void **state)
{
	for (size_t i = 0; i < PI_COUNT(modes); i++) {
		start(1 << 20, modes[i]);

		pid_t stopped[] = { stop_a_writer_in(SMALL_HOOK), stop_a_writer_in(LARGE_HOOK) };
		pid_t killed[] = { stop_a_writer_in(SMALL_HOOK), stop_a_writer_in(LARGE_HOOK) };
		for (size_t k = 0; k < PI_COUNT(killed); k++) {
			kill(killed[k], SIGKILL);
			waitpid(killed[k], NULL, 0);
		}
		write_patiently(0, 2000);

		struct trace trace = save();
		assert_true(trace.hooks == 2004 && trace.writers == 5 && trace.lost == 0);

		/* Several times round the buffer, past the blocks that those hold. */
		int last = modes[i] == TRACE_MODE_STOP ? 3000 : 200000;
		write_patiently(2000, last);
		for (size_t k = 0; k < PI_COUNT(stopped); k++) {
			kill(stopped[k], SIGCONT);
			assert_ends_well(stopped[k]);
		}
		succeed(TraceOff());
		trace = save();
		assert_int_equal(trace.hooks + (modes[i] == TRACE_MODE_WRAP ? trace.lost : 0),
				 last + 6);
	}
}

struct crowd {
	_Atomic bool done;
	_Atomic uint64_t batches, allowed;
	pid_t pid;
};

static void *write_until_done(void *argument)
{
	struct crowd *crowd = argument;

	for (int i = 0; !crowd->done; usleep(200)) {
		if (crowd->batches >= crowd->allowed)
			continue;
		for (int end = i + 300; i < end; i++)
			write_numbered(MAJOR, i);
		crowd->batches++;
	}
	return NULL;
}

static struct crowd *gather_crowd(void)
{
	struct crowd *crowd = shared_memory(sizeof(*crowd));
	pthread_t threads[WRITERS];

	/* Else it would look at the last test's folder for a while. */
	succeed(TraceInit(0));

	pid_t child = fork_bound_child();
	if (child != 0) {
		crowd->pid = child;
		return crowd;
	}
	for (int i = 0; i < WRITERS; i++)
		pthread_create(&threads[i], NULL, write_until_done, crowd);
	for (int i = 0; i < WRITERS; i++)
		pthread_join(threads[i], NULL);
	_exit(0);
}

/* Until some thread has written a whole batch. They go on during what comes next, within bounds. */
static void let_write(struct crowd *crowd)
{
	crowd->allowed = crowd->batches + 60;
	for (uint64_t goal = crowd->batches + WRITERS + 1; crowd->batches < goal; usleep(200))
		assert_int_equal(waitpid(crowd->pid, NULL, WNOHANG), 0);
}

static void dismiss(struct crowd *crowd)
{
	crowd->done = true;
	assert_ends_well(crowd->pid);
}

static void terminate_discard_and_save_are_safe_during_writing(void **state)
{
	struct crowd *crowd = gather_crowd();

	for (size_t round = 0; round < 4 * PI_COUNT(modes); round++) {
		start(256 << 10, modes[round % PI_COUNT(modes)]);
		let_write(crowd);
		assert_true(save().hooks > 0);
		let_write(crowd);
		succeed(TraceDiscard());
		save();
		let_write(crowd);
		assert_true(save().hooks > 0);
		let_write(crowd);
		succeed(TraceTerminate());
	}
	dismiss(crowd);
}

/* Half of the words are small, as counts, phases and tickets are. */
static void scribble(void *start, size_t size, int words)
{
	for (int i = 0; i < words; i++) {
		uint64_t word = next_random() >> (next_random() % 2 ? next_random() % 64 : 0);
		((volatile uint64_t *)start)[next_random() % (size / sizeof(word))] = word;
	}
}

static void scribbled_memory_crashes_no_reader_or_writer(void **state)
{
	struct crowd *crowd = gather_crowd();

	for (size_t round = 0; round < 4 * PI_COUNT(modes); round++) {
		start(256 << 10, modes[round % PI_COUNT(modes)]);

		const struct pi_hook_pool *pool = pi_attached_pool;
		for (int turn = 0; turn < 3; turn++) {
			let_write(crowd);
			scribble(pool->blocks, pool->count * sizeof(struct pi_block), 200);
			for (uint32_t i = 0; i < pool->count; i += 3)
				scribble(&pool->blocks[i], offsetof(struct pi_block, cells[1]), 1);
			scribble(pool->header, offsetof(struct pi_pool_header, drops[1]), 4 * turn);
			scribble(&pi_swtrace_window.page, sizeof(struct pi_swtrace_page),
				 40 * turn);
			let_write(crowd);
			save_any();
		}
		succeed(TraceTerminate());
	}
	start(256 << 10, TRACE_MODE_STOP);
	let_write(crowd);
	assert_true(save().hooks > 0);
	dismiss(crowd);
}

static void damaged_settings_are_reported_and_init_mends_them(void **state)
{
	start(0, TRACE_MODE_STOP);
	put_text("junk", "w", "junk");
	shell("dd if=junk of=run/%s bs=1 seek=%d conv=notrunc status=none", PI_SWTRACE_CONTROL_FILE,
	      PI_SWTRACE_PAGE_BYTES + 16);
	assert_int_equal(TraceOff(), PERFUTIL_ERROR_DAMAGED);
	start(0, TRACE_MODE_STOP);
	succeed(write_numbered(MAJOR, 0));
	assert_int_equal(save().hooks, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		facility_test(a_writer_that_is_stopped_or_killed_in_mid_hook_harms_nobody),
		facility_test(terminate_discard_and_save_are_safe_during_writing),
		facility_test(scribbled_memory_crashes_no_reader_or_writer),
		facility_test(damaged_settings_are_reported_and_init_mends_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
