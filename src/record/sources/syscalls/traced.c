#include "record/sources/syscalls/traced.h"

#include <stdio.h>

#include "record/core/targets.h"
#include "sys/perf/tracepoint.h"
#include "sys/syscall_names.h"

/* On each CPU. A program can make some million system calls a second, of 200 bytes each. */
#define SYSCALL_RING ((size_t)8 << 20)
#define FAULT_RING ((size_t)1 << 20)

#define LARGEST_ERRNO 4095

enum {
	TAG_ENTRY,
	TAG_EXIT,
	TAG_FAULT
};

static const struct pi_perf_event *page_faults(void)
{
	return pi_perf_event_named("page-faults");
}

static int find_syscalls(struct pi_traced *traced, struct pi_err *err)
{
	int rc = pi_perf_probe(PI_CPU_TIME, true, err);
	PI_CLEANUP(pi_close) int tracefs = rc < 0 ? rc : pi_tracefs_open(err);

	if (tracefs < 0)
		return tracefs;
	if (!pi_tracepoint_find(tracefs, "raw_syscalls/sys_enter", &traced->entry) ||
	    !pi_tracepoint_find(tracefs, "raw_syscalls/sys_exit", &traced->exit) ||
	    !pi_tracepoint_offset(tracefs, traced->exit.name, "id", &traced->number_offset))
		return pi_fail(err, ENOTSUP, "this kernel has no tracepoints for system calls");
	return 0;
}

int pi_traced_probe(enum pi_event_kind kind, struct pi_err *err)
{
	struct pi_traced traced;

	if (kind == PI_EVENT_SYSCALLS)
		return find_syscalls(&traced, err);
	return pi_is_traced(kind) ? pi_perf_probe(page_faults(), false, err) : 0;
}

size_t pi_traced_wish(struct pi_traced *traced, const struct pi_plan *plan,
		      struct pi_ring_wish *wishes)
{
	size_t count = 0;

	if (pi_plan_find(plan, PI_EVENT_EXCEPTIONS) >= 0)
		wishes[count++] = pi_wish_for_details(FAULT_RING, &traced->faults);
	if (pi_plan_find(plan, PI_EVENT_SYSCALLS) >= 0)
		wishes[count++] = pi_wish_for_details(SYSCALL_RING, &traced->syscalls);
	return count;
}

int pi_traced_open(struct pi_traced *traced, const struct pi_plan *plan, struct pi_err *err)
{
	traced->mappings = pi_plan_find(plan, PI_EVENT_MAPPINGS) >= 0;
	return pi_plan_find(plan, PI_EVENT_SYSCALLS) >= 0 ? find_syscalls(traced, err) : 0;
}

int pi_traced_add(struct pi_traced *traced, const struct pi_plan *plan,
		  const struct pi_perf_target *target)
{
	const struct pi_perf_event *events[] = { [TAG_ENTRY] = &traced->entry,
						 [TAG_EXIT] = &traced->exit,
						 [TAG_FAULT] = page_faults() };
	int rc = 0;

	for (size_t tag = 0; rc == 0 && tag < PI_COUNT(events); tag++) {
		struct pi_perf_rings *rings = tag == TAG_FAULT ? traced->faults : traced->syscalls;
		struct pi_perf_request request = { .event = events[tag],
						   .period = 1,
						   .tag = (uint16_t)tag,
						   .user = true,
						   .kernel = plan->kernel_mode };
		rc = rings ? pi_perf_rings_watch(rings, &request, target) : 0;
	}
	return rc;
}

/* False if the tracepoint has not the fields that it should. */
static bool describe_syscall(const struct pi_traced *traced, const struct pi_perf_record *hit,
			     struct pi_record *record)
{
	int64_t fields[2];

	if (hit->detail.raw_size < traced->number_offset + sizeof(fields))
		return false;
	memcpy(fields, hit->detail.raw + traced->number_offset, sizeof(fields));

	uint32_t number = (uint32_t)fields[0];
	bool failed = fields[1] < 0 && fields[1] >= -LARGEST_ERRNO;
	if (hit->tag == TAG_ENTRY) {
		record->type = PI_RECORD_SYSCALL;
		/* A 32-bit program numbers them otherwise. */
		record->syscall = (struct pi_syscall_record){
			number, hit->detail.is_32_bit ? "" : pi_syscall_name(number)
		};
	} else {
		record->type = PI_RECORD_SYSCALL_RETURN;
		record->syscall_return = (struct pi_syscall_return_record){
			number, failed ? (uint32_t)-fields[1] : 0, failed ? 0 : (uint64_t)fields[1]
		};
	}
	return true;
}

static void describe_mapping(const struct pi_mapping_info *info, struct pi_record *record)
{
	record->type = PI_RECORD_MAPPING;
	/* As perf_event has it. */
	record->mapping =
		(struct pi_mapping_record){ info->start, info->end - info->start, info->offset,
					    info->path[0] ? info->path : "//anon" };
}

static void add(struct pi_recorder *recorder, struct pi_target *target,
		const struct pi_record *record)
{
	/* Our own doings would make more for us to do. */
	if (target->pid == recorder->own_pid)
		return;
	pi_target_announce(recorder, target, record->tid, NULL, record->time_ns);
	pi_writer_add(recorder->writer, record);
	recorder->totals.traced++;
}

void pi_traced_on_record(struct pi_recorder *recorder, struct pi_target *target,
			 const struct pi_perf_record *hit)
{
	const struct pi_traced *traced = &recorder->perf.traced;
	struct pi_record record = { .time_ns = hit->time_ns, .pid = hit->pid, .tid = hit->tid };

	if (hit->type == PI_PERF_MAPPING && traced->mappings) {
		describe_mapping(&hit->mapping, &record);
	} else if (hit->type == PI_PERF_DETAIL && hit->tag == TAG_FAULT) {
		record.type = PI_RECORD_PAGE_FAULT;
		record.page_fault =
			(struct pi_page_fault_record){ hit->detail.address, hit->detail.pc };
	} else if (hit->type != PI_PERF_DETAIL || !describe_syscall(traced, hit, &record)) {
		return;
	}
	add(recorder, target, &record);
}

void pi_traced_list_mappings(struct pi_recorder *recorder, struct pi_target *target)
{
	struct pi_record record = { .time_ns = recorder->round_ns,
				    .pid = (uint32_t)target->pid,
				    .tid = (uint32_t)target->pid };
	PI_CLEANUP(free) char *line = NULL;
	size_t size = 0;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/maps", target->process->memory.pid);
	FILE *maps = recorder->perf.traced.mappings ? fopen(path, "re") : NULL;
	if (!maps)
		return;
	for (struct pi_mapping_info info; getline(&line, &size, maps) > 0;) {
		if (!pi_parse_maps_line(line, &info))
			continue;
		describe_mapping(&info, &record);
		add(recorder, target, &record);
	}
	fclose(maps);
}
