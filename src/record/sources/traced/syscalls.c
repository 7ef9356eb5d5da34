/* The event `syscalls`: a record for each entry to a system call, and for each return. */
#include <errno.h>
#include <stdlib.h>

#include "record/core/targets.h"
#include "sys/perf/tracepoint.h"
#include "sys/syscall_names.h"

#define LARGEST_ERRNO 4095

enum {
	ENTRY,
	EXIT
};

extern const struct pi_event_source pi_syscalls_source;

struct syscalls {
	struct pi_recording *recording;
	int event;
	uint32_t number_offset; /* in both tracepoints; the result follows the number */
};

static int find_tracepoints(struct pi_perf_event events[PI_MAX_TRACED_EVENTS],
			    uint32_t *number_offset, struct pi_err *err)
{
	int rc = pi_perf_probe(PI_CPU_TIME, true, err);
	PI_CLEANUP(pi_close) int tracefs = rc < 0 ? rc : pi_tracefs_open(err);

	if (tracefs < 0)
		return tracefs;
	if (!pi_tracepoint_find(tracefs, "raw_syscalls/sys_enter", &events[ENTRY]) ||
	    !pi_tracepoint_find(tracefs, "raw_syscalls/sys_exit", &events[EXIT]) ||
	    !pi_tracepoint_offset(tracefs, events[EXIT].name, "id", number_offset))
		return pi_fail(err, ENOTSUP, "this kernel has no tracepoints for system calls");
	return 0;
}

static int find_traced(struct pi_perf_event events[PI_MAX_TRACED_EVENTS], struct pi_err *err)
{
	return find_tracepoints(events, &(uint32_t){ 0 }, err) ?: 2;
}

static int open_syscalls(struct pi_recording *recording, void **state, struct pi_err *err)
{
	struct syscalls *syscalls = *state = malloc(sizeof(*syscalls));
	struct pi_perf_event events[PI_MAX_TRACED_EVENTS];

	if (!syscalls)
		return pi_fail(err, ENOMEM, "out of memory");
	*syscalls = (struct syscalls){ recording,
				       pi_plan_find(&recording->plan, &pi_syscalls_source), 0 };
	return find_tracepoints(events, &syscalls->number_offset, err);
}

static void on_record(void *state, struct pi_target *target, const struct pi_perf_record *hit)
{
	const struct syscalls *syscalls = state;
	struct pi_record record = { .time_ns = hit->time_ns, .pid = hit->pid, .tid = hit->tid };
	bool is_entry = hit->tag == pi_traced_tag(syscalls->event, ENTRY);
	int64_t fields[2];

	if (hit->type != PI_PERF_DETAIL ||
	    (!is_entry && hit->tag != pi_traced_tag(syscalls->event, EXIT)) ||
	    hit->detail.raw_size < syscalls->number_offset + sizeof(fields))
		return;
	memcpy(fields, hit->detail.raw + syscalls->number_offset, sizeof(fields));

	uint32_t number = (uint32_t)fields[0];
	bool failed = fields[1] < 0 && fields[1] >= -LARGEST_ERRNO;
	if (is_entry) {
		record.type = PI_RECORD_SYSCALL;
		/* A 32-bit program numbers them otherwise. */
		record.syscall = (struct pi_syscall_record){
			number, hit->detail.is_32_bit ? "" : pi_syscall_name(number)
		};
	} else {
		record.type = PI_RECORD_SYSCALL_RETURN;
		record.syscall_return = (struct pi_syscall_return_record){
			number, failed ? (uint32_t)-fields[1] : 0, failed ? 0 : (uint64_t)fields[1]
		};
	}
	pi_target_add_traced(syscalls->recording, target, &record);
}

static const struct pi_source_ops ops = { .open = open_syscalls,
					  .close = free,
					  .on_record = on_record };

const struct pi_event_source pi_syscalls_source = {
	.name = "syscalls",
	.summary = "every system call",
	.unit = PI_UNIT_NONE,
	.traits = PI_TRAIT_SYSCALLS,
	.needs = PI_NEEDS_PERF_EVENT,
	.find_traced = find_traced,
	/* A program can make some million system calls a second, of 200 bytes each. */
	.ring_size = 8 << 20,
	.ops = &ops,
};
