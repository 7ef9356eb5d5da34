/* facilities SCENARIO [ARGUMENT...]: uses the C calls, and checks what they give. */
#include <fcntl.h>
#include <linux/sched.h>
#include <perfutil.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../seccomp.h"

#define OK(call) CHECK((call) == PERFUTIL_SUCCESS)
#define FAILS(call, error, words) \
	CHECK((call) == PERFUTIL_ERROR_##error && strstr(PerfUtilLastError(), words))
#define NAMES(...) ((const char *[]){ __VA_ARGS__ })

static char **arguments;

/* Says that it is ready, and stays until its input ends. */
static void stay(void)
{
	printf("ready %d\n", getpid());
	fflush(stdout);
	while (getchar() != EOF)
		;
}

static void hold(void)
{
	OK(PttInit(0, NULL, 0));
	OK(AiInit());
	CHECK(IsPttActiveForCurrentProcess());
	stay();
}

static void hold_and_let_go(void)
{
	OK(PttInit(0, NULL, 0));
	OK(AiInit());
	OK(PttTerminate());
	OK(AiTerminate());
	CHECK(!IsPttActiveForCurrentProcess());
	stay();
}

static void hold_and_fork(void)
{
	OK(PttInit(0, NULL, 0));
	OK(AiInit());
	if (fork() != 0) {
		wait(NULL);
		return;
	}
	FAILS(AiTerminate(), NOT_INITIALIZED, "AI");
	stay();
}

static void hold_and_exec(void)
{
	OK(PttInit(0, NULL, 0));
	OK(AiInit());
	CHECK(execl("/proc/self/exe", "facilities", "stay", NULL) == 0);
}

/* As a daemon does. We must then leave the files alone that get those numbers. */
static void close_descriptors(void)
{
	PerfCtrSet *set;
	PerfCtrValue value;
	int ends[16];

	OK(PttInit(0, NULL, 0));
	OK(PerfCtrOpen(1, NAMES("faults"), 0, &set));
	for (int fd = 3; fd < 64; fd++)
		close(fd);
	for (int i = 0; i < 16; i += 2)
		CHECK(pipe(ends + i) == 0 && write(ends[i + 1], "x", 1) == 1);
	FAILS(PerfCtrRead(set, &value), SYSTEM, "closed");
	OK(PerfCtrClose(set));
	OK(AiInit());
	OK(AiTerminate());
	OK(PttTerminate());
	for (int i = 0; i < 16; i += 2)
		CHECK(write(ends[i + 1], "x", 1) == 1 && read(ends[i], &value, sizeof(value)) == 2);
}

static void no_address_space(void)
{
	filter_calls((int[]){ SYS_mmap, -1 }, SECCOMP_RET_ERRNO | ENOMEM, SECCOMP_RET_ALLOW);
	CHECK(GetSystemAddressRangeStart() == NULL);
}

static void touch_pages(size_t count)
{
	size_t page = (size_t)getpagesize();
	char *memory = mmap(NULL, count * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, count * page, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < count; i++)
		memory[i * page] = 1;
	munmap(memory, count * page);
}

static void software_counters(void)
{
	PerfCtrSet *set;
	PerfCtrValue values[2];

	OK(PerfCtrOpen(2, NAMES("Page_Faults", " cpu\r\n"), PERFUTIL_MODE_PERMITTED, &set));
	touch_pages(100);
	OK(PerfCtrStart(set));
	touch_pages(1000);
	burn(20);
	OK(PerfCtrStop(set));
	touch_pages(100);
	OK(PerfCtrRead(set, values));
	CHECK(values[0].value >= 1000 && values[0].value < 1020 &&
	      values[0].raw == values[0].value);
	CHECK(values[1].value >= 19000000);
	OK(PerfCtrReset(set));
	OK(PerfCtrRead(set, values));
	CHECK(values[0].value == 0 && values[1].value == 0);
	OK(PerfCtrClose(set));
}

static void thread_metrics(void)
{
	uint64_t before[4], after[4];

	OK(PttInit(4, NAMES("minor-faults", "cs", "cpu", "major-faults"), 0));
	OK(PttGetThreadMetrics(before));
	touch_pages(1000);
	for (int i = 0; i < 50; i++)
		usleep(1000);
	burn(20);
	OK(PttGetThreadMetrics(after));
	CHECK(before[0] < 20 && after[0] - before[0] >= 1000 && after[0] - before[0] < 1020);
	CHECK(after[1] - before[1] >= 45 && after[2] - before[2] >= 19000000 && after[3] < 20);
	OK(PttTerminate());
}

static void misuse(void)
{
	const char *nine[9] = { "cs", "cs", "cs", "cs", "cs", "cs", "cs", "cs", "cs" };
	uint64_t values[PTT_MAX_METRICS];
	PerfCtrSet *set = NULL;
	AiCounters counters;
	RmssResult result;
	CpiData data;

	FAILS(PttTerminate(), NOT_INITIALIZED, "PTT is off");
	FAILS(PttGetThreadMetrics(values), NOT_INITIALIZED, "PttInit");
	FAILS(PttInit(9, nine, 0), INVALID_ARGUMENT, "at most 8");
	FAILS(PttInit(-1, nine, 0), INVALID_ARGUMENT, "-1 events");
	FAILS(PttInit(1, NULL, 0), INVALID_ARGUMENT, "no name");
	FAILS(PttInit(1, NAMES("cycle"), 0), INVALID_ARGUMENT, "unknown event 'cycle'");
	FAILS(PttInit(1, NAMES("cs faults"), 0), INVALID_ARGUMENT, "unknown event");
	FAILS(PttInit(0, NULL, 4), INVALID_ARGUMENT, "not a mode");
	CHECK(!IsPttActiveForCurrentProcess());
	OK(PttInit(8, nine, 0));
	FAILS(PttInit(0, NULL, 0), BUSY, "already");
	FAILS(PttGetThreadMetrics(NULL), INVALID_ARGUMENT, "no room");
	OK(PttTerminate());

	FAILS(PerfCtrOpen(0, nine, 0, &set), INVALID_ARGUMENT, "needs an event");
	FAILS(PerfCtrOpen(1, NAMES("r12345678901234567"), 0, &set), INVALID_ARGUMENT, "unknown");
	FAILS(PerfCtrStart(set), INVALID_ARGUMENT, "NULL");
	OK(PerfCtrClose(NULL));
	CHECK(!PerfCtrEventName(-1) && !PerfCtrEventName(1000) && PerfCtrEventName(40));

	FAILS(CpiStart(), NOT_INITIALIZED, "CPI");
	FAILS(CpiGet(ALL_PROCESSORS, &data), NOT_INITIALIZED, "CPI");
	FAILS(CpiTerminate(), NOT_INITIALIZED, "CPI");
	FAILS(CpiInit(3, 0), INVALID_ARGUMENT, "not a scope");

	FAILS(AiGetCounters(0, &counters), NOT_INITIALIZED, "AI");
	OK(AiInit());
	FAILS(AiInit(), BUSY, "already");
	FAILS(AiGetCounters(1 << 20, &counters), INVALID_ARGUMENT, "no processor");
	FAILS(AiGetCounters(0, NULL), INVALID_ARGUMENT, "no place");
	OK(AiTerminate());

	FAILS(RmssRun(NAMES("true", NULL), 4096, &result), INVALID_ARGUMENT, "least is 1 MB");
	FAILS(RmssRun(NAMES("true", NULL), UINT64_MAX, &result), INVALID_ARGUMENT,
	      "this machine's");
	FAILS(RmssRun(NULL, 0, &result), INVALID_ARGUMENT, "no command");
	FAILS(RmssEvict("/no/such/file"), INVALID_ARGUMENT, "No such file");
}

static void no_counters(void)
{
	PerfCtrSet *set;

	FAILS(CpiInit(CPI_SCOPE_THREAD, 0), NOT_SUPPORTED, "no such counter");
	FAILS(PttInit(1, NAMES("instructions"), 0), NOT_SUPPORTED, "cannot count instructions");
	FAILS(PerfCtrOpen(2, NAMES("faults", "rc0"), 0, &set), NOT_SUPPORTED, "cannot count rc0");
	CHECK(!IsPttActiveForCurrentProcess());
}

/* rmss MB COMMAND... */
static void rmss(void)
{
	RmssResult result;

	OK(RmssRun((const char **)arguments + 1, strtoull(arguments[0], NULL, 10) << 20, &result));
	printf("{\"refaults\":%lu,\"oom_kills\":%lu,\"wait_status\":%d}\n", result.refaults,
	       result.oom_kills, result.wait_status);
}

static void *run_reader(void *path)
{
	RmssResult result;

	OK(RmssRun(NAMES("sh", "-c", "echo; read line", path, NULL), 0, &result));
	return NULL;
}

/* rmss-beside FILE: our lock on an evicted file stays, and a pipe that we close in a run ends. */
static void rmss_beside(void)
{
	struct flock lock = { .l_type = F_WRLCK };
	int file = open(arguments[0], O_RDWR), in[2], out[2];
	pthread_t runner;
	char byte;

	CHECK(fcntl(file, F_SETLK, &lock) == 0);
	OK(RmssEvict(arguments[0]));
	CHECK(pipe2(in, O_CLOEXEC) == 0 && dup2(in[0], 0) == 0);
	CHECK(pipe2(out, O_CLOEXEC) == 0 && dup2(out[1], 1) == 1);
	CHECK(pthread_create(&runner, NULL, run_reader, arguments[0]) == 0);
	CHECK(read(out[0], &byte, 1) == 1);
	close(in[1]);
	alarm(60);
	pthread_join(runner, NULL);
	CHECK(fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_WRLCK);
}

/* idle PERCENT: is that busy for a second, in step with the kernel's tick, and prints what AI saw.
 */
static void idle(void)
{
	struct timespec due;
	AiCounters counters;

	OK(AiInit());
	double start = cpu_ms();
	clock_gettime(CLOCK_MONOTONIC, &due);
	for (int i = 0; i < 250; i++) {
		burn(4 * atof(arguments[0]) / 100);
		due.tv_sec += (due.tv_nsec + 4000000) / 1000000000;
		due.tv_nsec = (due.tv_nsec + 4000000) % 1000000000;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
	}
	OK(AiGetCounters(ALL_PROCESSORS, &counters));
	printf("{\"own_ns\":%.0f,\"elapsed_ns\":%lu,\"idle_ns\":%lu,\"busy_ns\":%lu}\n",
	       (cpu_ms() - start) * 1e6, counters.elapsed_ns, counters.idle_ns, counters.busy_ns);
}

/* with-pid PID COMMAND...: runs the command as that process. */
static void with_pid(void)
{
	pid_t pid = atoi(arguments[0]);
	struct clone_args wish = { .exit_signal = SIGCHLD,
				   .set_tid = (uintptr_t)&pid,
				   .set_tid_size = 1 };
	long child = syscall(SYS_clone3, &wish, sizeof(wish));
	int status;

	if (child == 0)
		CHECK(execv(arguments[1], arguments + 1) == 0);
	CHECK(child == pid && wait(&status) == pid && status == 0);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "stay", stay },
		{ "hold", hold },
		{ "hold-and-let-go", hold_and_let_go },
		{ "hold-and-fork", hold_and_fork },
		{ "hold-and-exec", hold_and_exec },
		{ "close-descriptors", close_descriptors },
		{ "no-address-space", no_address_space },
		{ "software-counters", software_counters },
		{ "thread-metrics", thread_metrics },
		{ "misuse", misuse },
		{ "no-counters", no_counters },
		{ "rmss", rmss },
		{ "rmss-beside", rmss_beside },
		{ "idle", idle },
		{ "with-pid", with_pid },
		{ 0 },
	};

	arguments = argv + 2;
	return run_scenario(scenarios, argc, argv);
}
