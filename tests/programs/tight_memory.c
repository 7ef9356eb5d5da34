/* Leaves a profiler no room on its stacks or under its limits, and fails if one takes some. */
#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

#include "work.h"

#define FILLER 0x5a

/* A stack is cut from the top of this, and the rest must stay as it is. */
static _Alignas(16) char memory[64 << 10];

/* It calls nothing, so it needs next to no stack. */
FRAME void work(void)
{
	compute(60000000);
}

static stack_t stack_of(size_t size)
{
	memset(memory, FILLER, sizeof(memory));
	return (stack_t){ .ss_sp = memory + sizeof(memory) - size, .ss_size = size };
}

static void check_below(stack_t stack)
{
	for (const char *byte = memory; byte < (char *)stack.ss_sp; byte++)
		CHECK(*byte == FILLER);
}

static void work_on(stack_t stack)
{
	static ucontext_t caller, coroutine;
	CHECK(getcontext(&coroutine) == 0);
	coroutine.uc_stack = stack;
	coroutine.uc_link = &caller;
	makecontext(&coroutine, work, 0);
	CHECK(swapcontext(&caller, &coroutine) == 0);
}

static void small_coroutine(void)
{
	stack_t stack = stack_of(1024);
	work_on(stack);
	check_below(stack);
}

static void guarded_coroutine(void)
{
	size_t page = getauxval(AT_PAGESZ);
	char *low = alloca(8 * page);
	char *guard = low + 6 * page - (uintptr_t)low % page;
	memset(low, 0, 8 * page);
	CHECK(mprotect(guard, page, PROT_NONE) == 0);
	work_on((stack_t){ .ss_sp = low, .ss_size = (size_t)(guard - low) });
	CHECK(mprotect(guard, page, PROT_READ | PROT_WRITE) == 0);
}

static void *fill_stack(void *unused)
{
	pthread_attr_t attr;
	void *low;
	size_t size;
	CHECK(pthread_getattr_np(pthread_self(), &attr) == 0);
	CHECK(pthread_attr_getstack(&attr, &low, &size) == 0);
	char *taken = alloca((size_t)((char *)__builtin_frame_address(0) - (char *)low) - 1024);
	work();
	__asm__ volatile("" : : "r"(taken));
	return unused;
}

static void run_thread(void *(*routine)(void *))
{
	pthread_attr_t attr;
	pthread_t thread;
	CHECK(pthread_attr_init(&attr) == 0 && pthread_attr_setstacksize(&attr, 128 << 10) == 0);
	CHECK(pthread_create(&thread, &attr, routine, NULL) == 0);
	CHECK(pthread_join(thread, NULL) == 0);
}

static void full_thread(void)
{
	run_thread(fill_stack);
}

static stack_t in_handler;

static void work_in_handler(int number)
{
	(void)number;
	sigaltstack(NULL, &in_handler);
	work();
}

static void small_signal_stack(void)
{
	/* One signal fits, but not a second on top of it. */
	stack_t stack = stack_of(getauxval(AT_MINSIGSTKSZ) + 2048), seen;
	struct sigaction action = { .sa_handler = work_in_handler, .sa_flags = SA_ONSTACK };
	CHECK(sigaltstack(&stack, &seen) == 0 && seen.ss_flags == SS_DISABLE);
	CHECK(sigaltstack(&(stack_t){ .ss_sp = memory, .ss_size = 1 }, NULL) < 0);
	CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0);
	CHECK(in_handler.ss_sp == stack.ss_sp && in_handler.ss_flags == SS_ONSTACK);
	CHECK(sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, &seen) == 0);
	CHECK(seen.ss_sp == stack.ss_sp && seen.ss_size == stack.ss_size && seen.ss_flags == 0);
	CHECK(sigaltstack(NULL, &seen) == 0 && seen.ss_flags == SS_DISABLE);
	check_below(stack);
	small_coroutine();
}

static sigjmp_buf escape;

static void fill_signal_stack(int number)
{
	char *frame = __builtin_frame_address(0);
	CHECK(sigaltstack(NULL, &in_handler) == 0 && in_handler.ss_flags == SS_ONSTACK);
	CHECK((size_t)(frame - (char *)in_handler.ss_sp) < in_handler.ss_size);
	CHECK(sigaltstack(&in_handler, NULL) < 0 && errno == EPERM);
	char *taken = alloca((size_t)(frame - (char *)in_handler.ss_sp) - 1024);
	work();
	__asm__ volatile("" : : "r"(taken));
	if (number == SIGUSR2)
		siglongjmp(escape, 1);
}

/* The handler must be on that stack each time, whether it has returned before or has jumped. */
static void full_signal_stack(void)
{
	stack_t stack = stack_of(48 << 10);
	struct sigaction action = { .sa_handler = fill_signal_stack,
				    .sa_flags = SA_ONSTACK | SA_NODEFER };
	CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && sigaction(SIGUSR2, &action, NULL) == 0);
	CHECK(sigaltstack(&stack, NULL) == 0 && raise(SIGUSR1) == 0);
	if (sigsetjmp(escape, 0) == 0)
		raise(SIGUSR2);
	CHECK(raise(SIGUSR1) == 0);
	check_below(stack);
}

static long status_kb(const char *field)
{
	char line[256];
	long kb = -1;
	FILE *status = fopen("/proc/self/status", "r");
	CHECK(status);
	while (fgets(line, sizeof(line), status))
		if (strncmp(line, field, strlen(field)) == 0)
			kb = atol(line + strlen(field));
	fclose(status);
	return kb;
}

static void *do_nothing(void *unused)
{
	return unused;
}

static void thread_churn(void)
{
	run_thread(do_nothing);
	long before = status_kb("VmSize:");
	for (int i = 0; i < 100; i++)
		run_thread(do_nothing);
	CHECK(status_kb("VmSize:") - before < 256);
	work();
}

static int count_mappings(void)
{
	int count = 0;
	FILE *maps = fopen("/proc/self/maps", "r");
	CHECK(maps);
	for (int c; (c = getc(maps)) != EOF;)
		count += c == '\n';
	fclose(maps);
	return count;
}

static _Atomic int idle_count;

static void *stay_idle(void *unused)
{
	idle_count++;
	pause();
	return unused;
}

/* Their stacks are one mapping, so that nearly all that grows is the profiler's. */
static void start_idle_threads(int count, size_t size, char *stacks)
{
	pthread_attr_t attr;
	pthread_t thread;
	CHECK(stacks != MAP_FAILED && pthread_attr_init(&attr) == 0);
	for (int i = 0; i < count; i++) {
		CHECK(pthread_attr_setstack(&attr, stacks + i * size, size) == 0);
		CHECK(pthread_create(&thread, &attr, stay_idle, NULL) == 0);
	}
	while (idle_count < count)
		usleep(1000);
}

static char *map_memory(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
		    -1, 0);
}

static void many_threads(void)
{
	const size_t size = 128 << 10;
	int before = count_mappings();
	start_idle_threads(4200, size, map_memory(4200 * size));
	CHECK(count_mappings() - before < 100);
	full_thread();
}

/* The threads that a profiler has no memory for must go unsampled. */
static void limited_address_space(void)
{
	const size_t size = 128 << 10, all = 1000 * size;
	rlim_t limit = ((rlim_t)status_kb("VmSize:") << 10) + 2 * all + (8 << 20);
	CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){ limit, limit }) == 0);
	start_idle_threads(1000, size, map_memory(all));
	CHECK(map_memory(all) != MAP_FAILED);
	full_thread();
	work();
}

/* With too low a limit, and then with the usual 8 MB where that is allowed. */
static void locked(void)
{
	struct rlimit limit;
	CHECK(getrlimit(RLIMIT_MEMLOCK, &limit) == 0);
	for (rlim_t size = 64 << 10; size <= 8 << 20 && size <= limit.rlim_max; size *= 128) {
		limit.rlim_cur = size;
		CHECK(setrlimit(RLIMIT_MEMLOCK, &limit) == 0);
		int result = mlockall(MCL_CURRENT | MCL_FUTURE);
		printf("%s; %s locked\n", strerror(result < 0 ? errno : 0),
		       status_kb("VmLck:") > 1024 ? "all"
		       : status_kb("VmLck:")	  ? "some"
						  : "none");
	}
	work();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "coroutine", small_coroutine },
		{ "guarded", guarded_coroutine },
		{ "full-thread", full_thread },
		{ "small-signal-stack", small_signal_stack },
		{ "thread-churn", thread_churn },
		{ "full-signal-stack", full_signal_stack },
		{ "many-threads", many_threads },
		{ "limited", limited_address_space },
		{ "locked", locked },
		{ 0 },
	};
	return run_scenario(scenarios, argc, argv);
}
