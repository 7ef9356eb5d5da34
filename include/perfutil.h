/*
 * perfutil.h: the PerfUtil interface of pinspect. Link with -lperfutil.
 *
 * The trace facility (SWTRACE) belongs to the user, not to a process: one process can turn it on,
 * others write hooks, and a later one saves them. `pinspect swtrace` and com.ibm.perfutil.Trace
 * control the same facility.
 *
 * Any thread may make any call, however small its stack. Hooks and the three trace queries are also
 * async-signal-safe, and never wait for another thread or process. No call changes errno.
 */
#ifndef PERFUTIL_H
#define PERFUTIL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* What a call gives, unless it says otherwise. Later releases may add errors. */
#define PERFUTIL_SUCCESS 0
#define PERFUTIL_ERROR_INVALID_ARGUMENT 1
#define PERFUTIL_ERROR_NOT_INITIALIZED 2
#define PERFUTIL_ERROR_NOT_ON 3
#define PERFUTIL_ERROR_BUSY 4	       /* tracing is on, or another process does not let go */
#define PERFUTIL_ERROR_BUFFER_FULL 5   /* the hook was dropped, and counted */
#define PERFUTIL_ERROR_PERMISSION 6    /* also for a runtime folder that is not private */
#define PERFUTIL_ERROR_NO_SPACE 7      /* in memory or on disk */
#define PERFUTIL_ERROR_NOT_SUPPORTED 8 /* by this machine or installation */
#define PERFUTIL_ERROR_DAMAGED 9       /* the facility's files are; initialise it again */
#define PERFUTIL_ERROR_SYSTEM 10       /* any other failure of a system call */

/* A few words for a result. Never NULL. */
const char *PerfUtilErrorText(int result);

/*
 * The cause, in full, of the latest failure on this thread other than a hook's; "" if there was
 * none. Valid until the thread's next failure or its end.
 */
const char *PerfUtilLastError(void);

/* Major codes are 2 to 255. Enabling one of these also has the system traced. */
#define MAJOR_EXCEPTION 0x03 /* page faults */
#define MAJOR_INTERRUPT 0x04
#define MAJOR_SYSCALL 0x05
#define MAJOR_TPROF 0x10 /* samples with stacks */
#define MAJOR_DISPATCH 0x12
#define MAJOR_MODULE_MAP 0x19
#define ALL_MAJORS (-1)

/* From TraceQueryMajor(). */
#define MAJOR_NOT_ENABLED 0
#define MAJOR_ENABLED_NOMM 1
#define MAJOR_ENABLED_MM (-1) /* with metrics */

/* What happens when the buffer is full. */
#define TRACE_MODE_STOP 0   /* new hooks are dropped */
#define TRACE_MODE_WRAP 1   /* the oldest are overwritten */
#define TRACE_MODE_STREAM 2 /* a background process keeps moving them to a file */

/* Totals of the writing thread that a hook can carry. Each costs a system call. */
#define TRACE_METRIC_CPU_TIME 0x1
#define TRACE_METRIC_PAGE_FAULTS 0x2
#define TRACE_METRIC_SWITCHES 0x4

#define TRACE_MAX_HOOK_DATA 65532
#define TRACE_MAX_PROFILER_RATE 10000

/*
 * Makes an empty buffer of `size` bytes for each processor: 3 MB unless it is from 4 KB to 1 GB.
 * Tracing is then off, and no major is enabled. Fails while tracing is on.
 */
int TraceInit(int size);

/* The same with a mode. `file` is a stream's, or NULL for swtrace.nrm2; it is emptied. */
int TraceInitMode(int size, int mode, const char *file);

int TraceTerminate(void);

/* Empties the buffer, and a stream's file. Nothing else changes. */
int TraceDiscard(void);

/* These take a major code or ALL_MAJORS. */
int TraceEnable(int major);
int TraceEnableMetrics(int major, int metrics);
int TraceDisable(int major);

/* On while on or suspended, and off while off, succeed and do nothing. */
int TraceOn(void);
int TraceOff(void);

/* These fail while tracing is off. */
int TraceSuspend(void);
int TraceResume(void);

/* The queries change nothing. Suspended tracing is on, but not active. */
int IsTraceOn(void);
int IsTraceActive(void);
int TraceQueryMajor(int major);

/* MAJOR_TPROF samples `rate` times a second of CPU time (at first 100)... */
int SetProfilerRate(int rate);

/* ...or every `count` events; 0 is the event's default. `pinspect doctor` lists the events. */
int SetProfilerEvent(const char *event, int count);

/* Saves the trace as a recording; NULL is swtrace.nrm2. The buffer and the state stay. */
int TraceWriteBufferToFile(const char *file);

/* Unless the major is enabled and tracing is active, a hook succeeds and does nothing. */
int TraceHook(int major, int minor, int value);
int TraceHookBuf(int major, int minor, int length, const void *buffer);

/*
 * Instruction tracing (ITRACE), which like the trace facility belongs to the user. It needs
 * TraceInit() first and ends with that buffer; TraceWriteBufferToFile() saves its trace too.
 */
#define ITRACE_MAX_PIDS 50

/* Nothing is enabled afterwards. Fails while instructions are being traced. */
int ITraceInit(void);
int ITraceTerminate(void);

/*
 * Each adds to what ITraceOn() traces, and fails while it is on. A named process must be one that
 * you may trace. Ranges include both ends, pass over other processes, and take in new ones.
 */
int ITraceEnableAll(void);
int ITraceEnableCurrent(void);
int ITraceEnableThread(void); /* the calling one alone */
int ITraceEnablePid(int pid);
int ITraceEnableGreater(int first);
int ITraceEnableRange(int first, int last);
int ITraceEnableList(const int *pids, int count);

/* Turns tracing off, and leaves nothing enabled. */
int ITraceDisable(void);

/*
 * The calling process is translated, which is fast. Others can only be stepped, and then die if the
 * tracing process gets SIGKILL, so that takes PINSPECT_ITRACE_ENGINE=step in the environment.
 * Without it a range has only the caller, and naming another process fails. On while on succeeds.
 */
int ITraceOn(void);
int ITraceOff(void);

/* Only every `count`th tick of pinspect's sampler reaches a traced thread (at first 50; 0: all). */
int ITraceSetSkipCount(int count);

/*
 * Queries: non-zero for yes. One that ends in Supported tries the mechanism as the calling user;
 * after a no, PerfUtilLastError() has the reason. The others answer for all processes of that user.
 */
typedef uint32_t UINT32;

int IsTprofSupported(void);
int IsEventTprofSupported(void); /* on a hardware event */
int IsTprofActive(void);
int IsItraceSupported(void);
int IsRmssSupported(void);
int IsAiSupported(void);
int IsAiActive(void);
int IsCpiSupported(void);
int IsPttSupported(void);
int IsPttActive(void);
int IsPttActiveForCurrentProcess(void);
int IsPttActiveForProcess(UINT32 pid);
int IsCallstackSamplingSupported(void);
int IsEventCallstackSamplingSupported(void);
int IsCallstackSamplingActive(void);
int IsCallstackSamplingActiveForProcess(UINT32 pid);
int IsPerfCtrAccessSupported(void);
int IsPerfCtrEventAccessSupported(void);
int AreInterruptHooksSupported(void);
int AreInterruptsHooked(void);
int IsDispatchHookSupported(void);
int IsDispatcherHooked(void);
int IsVirtualMachine(void);

/* The lowest address of the kernel's half of the address space, or NULL. */
void *GetSystemAddressRangeStart(void);

/* Where hardware events count. The kernel's own events count wherever the user may see them. */
#define PERFUTIL_MODE_PERMITTED 0 /* both if the kernel allows it, else user mode */
#define PERFUTIL_MODE_USER 1
#define PERFUTIL_MODE_KERNEL 2
#define PERFUTIL_MODE_BOTH 3

/*
 * Counters. An event has one of the kernel's generic names, or is a raw code such as "r01c2".
 * A set serves one thread at a time.
 */
#define PERFCTR_MAX_EVENTS 32

typedef struct PerfCtrSet PerfCtrSet;

typedef struct PerfCtrValue {
	uint64_t value; /* `raw`, scaled up if the event took turns on a counter */
	uint64_t raw;
	uint64_t enabled_ns;
	uint64_t running_ns; /* on a counter; if 0 while `enabled_ns` is not, nothing is known */
} PerfCtrValue;

/* The generic names from index 0 on, whether this CPU has them or not; then NULL. */
const char *PerfCtrEventName(int index);

/* Makes a stopped set that counts the calling thread. Neighbours count together where they fit. */
int PerfCtrOpen(int count, const char *const events[], int mode, PerfCtrSet **set);
int PerfCtrStart(PerfCtrSet *set);
int PerfCtrStop(PerfCtrSet *set);
int PerfCtrReset(PerfCtrSet *set);

/* Fills a value for each event. */
int PerfCtrRead(PerfCtrSet *set, PerfCtrValue values[]);

/* Accepts NULL. */
int PerfCtrClose(PerfCtrSet *set);

/* CPI: cycles per instruction. A process has one such measurement at a time. */
#define CPI_SCOPE_THREAD 0     /* that calls CpiInit() */
#define CPI_SCOPE_PROCESS 1    /* with the threads and processes that it starts later */
#define CPI_SCOPE_PROCESSORS 2 /* whoever runs on them */
#define ALL_PROCESSORS (-1)

typedef struct CpiData {
	uint64_t cycles, instructions;
	double cpi; /* NaN without instructions */
} CpiData;

int CpiInit(int scope, int mode);

/* Counts from zero, also when called again. */
int CpiStart(void);

/* `processor` is ALL_PROCESSORS, or with CPI_SCOPE_PROCESSORS the number of one that is online. */
int CpiGet(int processor, CpiData *data);
int CpiTerminate(void);

/* PTT: per-thread time and metrics, for all threads of this process. It goes on in a forked child.
 */
#define PTT_MAX_METRICS 8

/* The metrics are events; there may be none. Sleeps for 2 ms. Fails if PTT is on already. */
int PttInit(int count, const char *const metrics[], int mode);
int PttTerminate(void);

/*
 * The calling thread's CPU time in nanoseconds, never less than before. With PTT on it seldom
 * needs a system call.
 */
uint64_t PttGetThreadTime(void);

/* Fills a value for each metric: the calling thread's count since its first PTT call. */
int PttGetThreadMetrics(uint64_t values[]);

/* AI: how the processors spend their time. The kernel tells it in steps of 10 ms. */
typedef struct AiCounters {
	uint64_t elapsed_ns; /* since AiInit(), while online */
	uint64_t idle_ns, busy_ns, interrupt_ns, steal_ns;
} AiCounters;

int AiInit(void);

/* `processor` is a number below sysconf(_SC_NPROCESSORS_CONF), or ALL_PROCESSORS for the sums. */
int AiGetCounters(int processor, AiCounters *counters);
int AiTerminate(void);

/* RMSS: running a command in less memory than the machine has. */
#define RMSS_NOT_KNOWN UINT64_MAX

typedef struct RmssResult {
	uint64_t elapsed_ns, cpu_ns;
	uint64_t major_faults, read_bytes;
	uint64_t refaults, oom_kills, peak_bytes; /* RMSS_NOT_KNOWN on an old kernel */
	int wait_status;
} RmssResult;

/* Drops a file, or all under a folder, from the page cache, where it would cost a command nothing.
 */
int RmssEvict(const char *path);

/*
 * Evicts the program and the files that its arguments name, and runs it in `size` bytes: 1 MB or
 * more, or 0 for no limit. Kills what it leaves running. Like system(), this raises SIGCHLD.
 */
int RmssRun(const char *const argv[], uint64_t size, RmssResult *result);

/* What follows spares such a hook the call. It is not for use by name. */
extern const volatile unsigned char *const PerfUtilQuietMajors;

#pragma GCC visibility pop

/* 0 is no major, and so is never quiet. In this form a disabled hook takes no jump. */
#define PERFUTIL_IS_QUIET(major) \
	__builtin_expect(PerfUtilQuietMajors[(major) & ~255 ? 0 : (major)] != 0, 1)

static __inline__ int PerfUtilHook(int major, int minor, int value)
{
	if (PERFUTIL_IS_QUIET(major))
		return PERFUTIL_SUCCESS;
	return TraceHook(major, minor, value);
}

static __inline__ int PerfUtilHookBuf(int major, int minor, int length, const void *buffer)
{
	int valid = buffer && length >= 0 && length <= TRACE_MAX_HOOK_DATA;

	if (valid && PERFUTIL_IS_QUIET(major))
		return PERFUTIL_SUCCESS;
	return TraceHookBuf(major, minor, length, buffer);
}

#define TraceHook(major, minor, value) PerfUtilHook(major, minor, value)
#define TraceHookBuf(major, minor, length, buffer) PerfUtilHookBuf(major, minor, length, buffer)

#ifdef __cplusplus
}
#endif

#endif
