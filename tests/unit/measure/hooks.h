/* hooks.h: writes hooks that can be checked, and reads them back from a saved trace. */
#ifndef PI_TEST_HOOKS_H
#define PI_TEST_HOOKS_H

#include <fcntl.h>
#include <limits.h>
#include <perfutil.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "../scratch.h"
#include "base/clock.h"
#include "base/map.h"
#include "format/reader.h"
#include "protocol/swtrace/recorder_process.h"

#define MAJOR 200
#define HANDLER_MAJOR 201

#define succeed(call) assert_int_equal((call), PERFUTIL_SUCCESS)

static inline int enter_facility(void **state)
{
	static char command[PATH_MAX];

	if (!realpath("/proc/self/exe", command))
		return -1;
	strcpy(strrchr(command, '/'), "/../bin/pinspect");
	pi_swtrace_program = command;
	return enter_scratch(state) == 0 ? setenv("PINSPECT_DIR", "run", 1) : -1;
}

static inline int leave_facility(void **state)
{
	TraceTerminate();
	return leave_scratch(state);
}

#define facility_test(test) cmocka_unit_test_setup_teardown(test, enter_facility, leave_facility)

/* `bytes` is the size of the whole buffer, as far as the least size for each processor allows. */
static inline int try_start(int bytes, int mode)
{
	int each = bytes / (int)sysconf(_SC_NPROCESSORS_ONLN);
	int result = TraceInitMode(PI_MAX(each, 4096), mode, NULL);

	return result ? result : TraceEnable(MAJOR) | TraceEnable(HANDLER_MAJOR) | TraceOn();
}

#define start(bytes, mode) succeed(try_start(bytes, mode))

/* All of a hook follows from its number, which is its minor code. -1: it has a value. */
static inline int size_of(int number)
{
	if (number % 50021 == 1000)
		return TRACE_MAX_HOOK_DATA - number % 7 * 9000;
	return number % 16 == 5 ? number / 16 % 60 : -1;
}

static inline int write_numbered(int major, int number)
{
	int size = size_of(number);

	if (size < 0)
		return TraceHook(major, number, ~number);

	uint8_t data[size + 1];
	for (int i = 0; i < size; i++)
		data[i] = (uint8_t)(number + i % 251);
	return TraceHookBuf(major, number, size, data);
}

static inline bool is_whole(const struct pi_hook_record *hook)
{
	int size = size_of(hook->minor);

	if (size < 0)
		return hook->parts == 0 && hook->value == ~hook->minor;
	for (uint32_t i = 0; i < hook->data.size; i++)
		if (hook->data.bytes[i] != (uint8_t)((uint32_t)hook->minor + i % 251))
			return false;
	return hook->parts == PI_HOOK_DATA && hook->data.size == (uint32_t)size;
}

struct trace {
	uint64_t hooks, lost, notes;
	uint64_t torn, disordered;
	uint64_t steps_back; /* in time, from any hook to the next */
	uint64_t writers;    /* pairs of a thread and a major */
	uint64_t gaps;	     /* in a writer's numbers */
	int first, last;     /* numbers */
	uint64_t first_ns, last_ns;
};

static inline void take_hook(struct trace *trace, struct pi_map *next, const struct pi_record *hook)
{
	struct pi_map_slot *slot = pi_map_put(next, (uint64_t)hook->tid << 8 | hook->hook.major);
	uint64_t number = (uint32_t)hook->hook.minor;

	trace->torn += !is_whole(&hook->hook);
	trace->disordered += number < slot->number;
	trace->steps_back += hook->time_ns < trace->last_ns;
	trace->gaps += slot->number && number > slot->number;
	slot->number = number + 1;
	if (trace->hooks++ == 0) {
		trace->first = hook->hook.minor;
		trace->first_ns = hook->time_ns;
	}
	trace->last = hook->hook.minor;
	trace->last_ns = hook->time_ns;
}

/* Saves the trace and reads it, whatever its hooks are like. The file must be complete. */
static inline struct trace save_any(void)
{
	succeed(TraceWriteBufferToFile(NULL));

	PI_CLEANUP(pi_close) int fd = open("swtrace.nrm2", O_RDONLY);
	PI_CLEANUP(pi_reader_free) struct pi_reader *reader = pi_reader_new(fd);
	struct trace trace = { 0 };
	struct pi_map next = { 0 };
	struct pi_entry entry;
	struct pi_err err;
	int rc;

	while ((rc = pi_reader_next(reader, &entry, &err)) > 0) {
		if (entry.record.type == PI_RECORD_HOOK)
			take_hook(&trace, &next, &entry.record);
		trace.lost += entry.record.type == PI_RECORD_LOST ? entry.record.lost.weight : 0;
		trace.notes += entry.record.type == PI_RECORD_NOTE;
	}
	trace.writers = next.count;
	pi_map_clear(&next);
	assert_int_equal(rc, 0);
	assert_true(pi_reader_health(reader)->complete || IsTraceOn());
	return trace;
}

static inline struct trace save(void)
{
	struct trace trace = save_any();

	assert_int_equal(trace.torn, 0);
	assert_int_equal(trace.disordered, 0);
	return trace;
}

/* Zeroed, and shared with later children. */
static inline void *shared_memory(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	assert_true(memory != MAP_FAILED);
	return memory;
}

static inline void assert_ends_well(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

#endif
