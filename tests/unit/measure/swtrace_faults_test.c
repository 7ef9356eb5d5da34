/* Nothing that befalls one user of the trace facility harms another. */
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "agent/swtrace/attachment.h"
#include "hooks.h"
#include "measure/swtrace/harvest.h"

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

static void a_large_hook_that_is_partly_overwritten_counts_as_lost(void **state)
{
	const struct pi_hook_pool *pool;

	start(1 << 20, TRACE_MODE_WRAP);
	succeed(write_numbered(MAJOR, LARGE_HOOK));
	assert_int_equal(pi_attach_pool(&pool), 0);
	/* A claim that meets a busy block gives up all its tickets, here the hook's first block. */
	pool->header->head = pool->count + 1;
	succeed(write_numbered(MAJOR, LARGE_HOOK + 1));

	struct trace trace = save();
	assert_int_equal(trace.hooks, 1);
	assert_int_equal(trace.lost, 1);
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

static struct {
	struct pi_hook_pool pool; /* the reader's own view */
	uint32_t place, distance; /* in blocks */
	int times, next;
} race;

/* Traps the reader at the block that is `race.place` from the oldest. */
static void set_trap(void)
{
	mprotect(race.pool.header, pi_hook_pool_bytes(&race.pool), PROT_READ | PROT_WRITE);
	if (race.times-- > 0)
		mprotect(pi_ticket_block(&race.pool, race.pool.header->head + race.place),
			 PI_BLOCK_SIZE, PROT_NONE);
}

static void write_blocks(uint32_t blocks)
{
	for (uint64_t end = race.pool.header->head + blocks; race.pool.header->head < end;)
		TraceHook(MAJOR, race.next++, 0);
}

static void overtake(int number)
{
	write_blocks(race.distance);
	set_trap();
}

static void a_copy_that_writers_overtake_has_no_gap_and_counts_what_it_lacks(void **state)
{
	/* In eighths of the buffer. The first two are too short for a second try. */
	static const struct {
		uint32_t place, distance;
		int times;
	} cases[] = { { 1, 3, 1 }, { 6, 2, 1 }, { 4, 20, 1 }, { 4, 7, 20 } };

	if (getpagesize() != PI_BLOCK_SIZE) {
		print_message("pages are larger than blocks here\n");
		skip();
	}
	signal(SIGSEGV, overtake);
	for (size_t i = 0; i < PI_COUNT(cases); i++) {
		struct pi_harvest harvest = { 0 };
		struct pi_record record;

		start(1 << 20, TRACE_MODE_WRAP);
		PI_CLEANUP(pi_close) int dir = pi_swtrace_open_dir(NULL);
		race.pool.generation = pi_attached_pool->generation;
		assert_int_equal(pi_hook_pool_map(&race.pool, dir, NULL), 0);
		race.place = cases[i].place * race.pool.count / 8;
		race.distance = cases[i].distance * race.pool.count / 8;
		race.times = cases[i].times;
		race.next = 0;
		write_blocks(2 * race.pool.count);
		set_trap();
		assert_int_equal(pi_harvest_copy(&harvest, &race.pool), 0);
		assert_true(race.times < cases[i].times - 1);

		uint64_t next = harvest.overwritten;
		while (pi_harvest_next(&harvest, &record))
			assert_int_equal(record.hook.minor, next++);
		assert_true(next - harvest.overwritten > race.pool.count / 4 * PI_BLOCK_CELLS);
		pi_harvest_clear(&harvest);
		pi_hook_pool_unmap(&race.pool);
		succeed(TraceTerminate());
	}
}

static void *call_while_cancelled(void *result)
{
	pthread_cancel(pthread_self());
	*(int *)result = IsTraceOn() + TraceHook(MAJOR, 0, ~0);
	pthread_testcancel();
	return NULL;
}

static int call_in_cancelled_thread(void)
{
	pthread_t thread;
	int result = -1;
	void *end;

	pthread_create(&thread, NULL, call_while_cancelled, &result);
	pthread_join(thread, &end);
	assert_ptr_equal(end, PTHREAD_CANCELED);
	return result;
}

static void a_hook_is_no_cancellation_point(void **state)
{
	usleep(120000); /* until the page is looked up again */
	assert_int_equal(call_in_cancelled_thread(), PERFUTIL_ERROR_NOT_INITIALIZED);
	shell("for verb in init 'enable %d' on; do %s swtrace $verb; done", MAJOR,
	      pi_swtrace_program);
	assert_int_equal(call_in_cancelled_thread(), 1 + PERFUTIL_SUCCESS);
}

static void a_bad_folder_is_not_tried_at_each_hook_but_again_later(void **state)
{
	struct stat status;

	assert_int_equal(symlink("elsewhere", "run"), 0);

	uint64_t refused_ns = pi_now();
	for (; TraceHook(MAJOR, 0, 0) != PERFUTIL_ERROR_PERMISSION; refused_ns = pi_now())
		usleep(1000);
	assert_int_equal(unlink("run"), 0);
	TraceHook(MAJOR, 0, 0);
	assert_true(stat("run", &status) < 0 || pi_now() - refused_ns > 50 * PI_MS);
	while (TraceHook(MAJOR, 0, 0) != PERFUTIL_ERROR_NOT_INITIALIZED)
		usleep(1000);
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
		facility_test(a_large_hook_that_is_partly_overwritten_counts_as_lost),
		facility_test(terminate_discard_and_save_are_safe_during_writing),
		facility_test(a_copy_that_writers_overtake_has_no_gap_and_counts_what_it_lacks),
		facility_test(a_hook_is_no_cancellation_point),
		facility_test(a_bad_folder_is_not_tried_at_each_hook_but_again_later),
		facility_test(scribbled_memory_crashes_no_reader_or_writer),
		facility_test(damaged_settings_are_reported_and_init_mends_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
