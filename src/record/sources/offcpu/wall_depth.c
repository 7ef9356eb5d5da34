#include "record/sources/offcpu/wall_depth.h"

#include <stdio.h>
#include <sys/stat.h>

#include "record/core/targets.h"
#include "record/sources/offcpu/thread_table.h"
#include "sys/perf/tracepoint.h"
#include "sys/procfs.h"

#define FIRST_PID_NAMESPACE 0xeffffffc /* PROC_PID_INIT_INO */
#define MOST_TIDS 100000

/* The byte common_flags of every tracepoint, and its bits for hard and soft interrupts. */
#define FLAGS_OFFSET 2
#define IN_INTERRUPT 0x18

enum {
	WAKING,
	SWITCH
};

/* Tracepoints name threads by their ids in the first PID namespace. In another, sched_switch has
 * both ids of the thread that leaves. Returns the number of events. */
static int find_tracepoints(struct pi_perf_event events[PI_MAX_TRACED_EVENTS],
			    struct pi_wall_depth *depth)
{
	PI_CLEANUP(pi_close) int tracefs = pi_tracefs_open(&(struct pi_err){ 0 });
	struct stat space;

	depth->in_namespace =
		stat("/proc/self/ns/pid", &space) == 0 && space.st_ino != FIRST_PID_NAMESPACE;
	if (tracefs < 0 || !pi_tracepoint_find(tracefs, "sched/sched_waking", &events[WAKING]) ||
	    !pi_tracepoint_find(tracefs, "sched/sched_switch", &events[SWITCH]) ||
	    !pi_tracepoint_offset(tracefs, events[WAKING].name, "pid", &depth->woken_offset) ||
	    !pi_tracepoint_offset(tracefs, events[SWITCH].name, "prev_pid", &depth->leaving_offset))
		return 0;
	return 1 + depth->in_namespace;
}

int pi_wall_find_wakeups(struct pi_perf_event events[PI_MAX_TRACED_EVENTS],
			 struct pi_err *err PI_UNUSED)
{
	return find_tracepoints(events, &(struct pi_wall_depth){ 0 });
}

void pi_wall_depth_open(struct pi_wall_depth *depth, const struct pi_plan *plan)
{
	struct pi_perf_event events[PI_MAX_TRACED_EVENTS];

	if (!(depth->is_on = pi_plan_has_deep_waits(plan)))
		return;
	pi_kernel_frames_open(&depth->kernel_frames);
	find_tracepoints(events, depth);
}

void pi_wall_depth_release(struct pi_wall_depth *depth)
{
	pi_kernel_frames_release(&depth->kernel_frames);
	pi_map_clear(&depth->tids);
	free(depth->frames.items);
}

/* The waker may have ended by the time that the other thread runs. */
static void name_waker(struct pi_wall_switches *switches, const struct pi_target *target,
		       uint32_t tid)
{
	const struct pi_thread *thread = pi_map_get(&target->threads, tid);
	const char *own = thread ? thread->java_name ?: thread->name : "";
	const char *name = *own ? own : target->name;

	*(char *)mempcpy(switches->waker, name, PI_MIN(strlen(name), sizeof(switches->waker) - 1)) =
		'\0';
}

void pi_wall_on_tracepoint(struct pi_thread_table *table, const struct pi_target *target,
			   const struct pi_perf_record *hit)
{
	struct pi_wall_depth *depth = &table->depth;
	bool is_waking = hit->tag == pi_traced_tag(table->wall_event, WAKING);
	uint32_t offset = is_waking ? depth->woken_offset : depth->leaving_offset, tid;
	struct pi_map_slot *slot;

	if ((!is_waking && hit->tag != pi_traced_tag(table->wall_event, SWITCH)) ||
	    hit->detail.raw_size < offset + sizeof(tid))
		return;
	memcpy(&tid, hit->detail.raw + offset, sizeof(tid));
	if (!is_waking) {
		if (depth->tids.count >= MOST_TIDS)
			pi_map_clear(&depth->tids);
		if (hit->tid && (slot = pi_map_put(&depth->tids, tid)))
			slot->number = hit->tid;
		return;
	}
	if (depth->in_namespace)
		tid = (slot = pi_map_find(&depth->tids, tid)) ? (uint32_t)slot->number : 0;

	/* An interrupt has nothing to do with the thread that it hits. */
	struct pi_thread_entry *woken = tid ? pi_thread_table_find(table, tid) : NULL;
	if (woken && target && woken->wall.switches.activity != PI_ON_CPU &&
	    !(hit->detail.raw[FLAGS_OFFSET] & IN_INTERRUPT))
		name_waker(&woken->wall.switches, target, hit->tid);
}

/* The scheduler's own frames end every wait, and /proc leaves them out. */
static const struct pi_wall_stack *intern_kernel_frames(struct pi_thread_table *table)
{
	const struct pi_names *names = table->recording->modules.names;
	pi_frame_list *frames = &table->recording->frames;
	size_t inner = 0;

	for (size_t i = 0; i < frames->count; i++) {
		uint32_t function = pi_names_frame(names, frames->items[i])->function;
		const char *name = pi_names_string(names, pi_names_function(names, function)->name);

		if (strstr(name, "schedule") || strcmp(name, "do_nanosleep") == 0)
			inner = i + 1;
	}
	if ((frames->count -= inner) == 0)
		return NULL;
	memmove(frames->items, frames->items + inner, frames->count * sizeof(*frames->items));
	return pi_wall_stack_of(table, PI_STACK_WHOLE, true);
}

const struct pi_wall_stack *pi_wall_kernel_stack_of(struct pi_thread_table *table,
						    const struct pi_perf_record *sample)
{
	if (!table->depth.kernel_frames.symbols)
		return NULL;
	table->recording->frames.count = 0;
	pi_kernel_frames_add(&table->depth.kernel_frames, table->recording->modules.names,
			     sample->sample.kernel_pcs, sample->sample.kernel_depth,
			     &table->recording->frames);
	return intern_kernel_frames(table);
}

/* A line is like "[<0>] pipe_read+0x2f/0x90". */
const struct pi_wall_stack *pi_wall_poll_kernel(struct pi_thread_table *table,
						const struct pi_thread_entry *entry)
{
	pi_frame_list *frames = &table->recording->frames;
	char text[4096];

	if (pi_procfs_read(text, sizeof(text), "/proc/%u/task/%u/stack", entry->pid, entry->tid) <=
	    0)
		return NULL;
	frames->count = 0;
	for (const char *at = text; (at = strstr(at, ">] "));) {
		at += strlen(">] ");

		size_t length = strcspn(at, "+\n");
		uint32_t frame =
			at[length] == '+'
				? pi_kernel_frame_named(table->recording->modules.names, at, length)
				: 0;
		if (frame && !pi_vector_push(frames, frame))
			break;
	}
	return intern_kernel_frames(table);
}

static uint32_t waker_frame(struct pi_names *names, const struct pi_wall_switches *switches)
{
	char name[sizeof(switches->waker) + 16];

	snprintf(name, sizeof(name), "[woken by %s]", switches->waker);
	return pi_kernel_frame_named(names, name, strlen(name));
}

void pi_wall_deepen(struct pi_thread_table *table, const struct pi_thread_entry *entry,
		    const struct pi_wall_stack *stack, struct pi_sample_record *sample)
{
	const struct pi_wall_stack *kernel = stack->kernel;
	pi_frame_list *frames = &table->depth.frames;
	size_t depth = stack->depth + (kernel ? kernel->depth : 0);

	if (!table->depth.is_on || depth == 0 || !pi_vector_reserve(frames, depth + 1))
		return;
	memcpy(frames->items, stack->frames, stack->depth * sizeof(*frames->items));
	if (kernel)
		memcpy(frames->items + stack->depth, kernel->frames,
		       kernel->depth * sizeof(*frames->items));
	frames->items[depth] =
		stack == entry->wall.switches.ended_in && entry->wall.switches.waker[0]
			? waker_frame(table->recording->modules.names, &entry->wall.switches)
			: 0;
	sample->frames = frames->items;
	sample->depth = (uint32_t)depth + (frames->items[depth] != 0);
}
