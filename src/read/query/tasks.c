#include "read/query/tasks.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/util.h"
#include "unwind/symbols/demangle.h"

#define MAX_OPEN ((size_t)1 << 23)
#define LONGEST_CYCLE 256

/* Empty stacks are kept for their next task, until there are this many. */
#define IDLE_STACKS 256

/* Open spans that one kind of end would close, the latest last. */
typedef PI_VECTOR(struct pi_task_span) span_stack;

struct process {
	struct pi_map stacks;	  /* by key_of() */
	struct pi_map sync_names; /* by address */
	bool has_paused;
};

const char *pi_span_kind_name(unsigned kind)
{
	static const char *const names[PI_SPAN_KINDS] = { "task",  "overlapped", "region", "frame",
							  "event", "gc",	 "wait",   "hold" };

	return kind < PI_SPAN_KINDS ? names[kind] : "unknown";
}

static const char *keep(struct pi_tasks *tasks, const char *text)
{
	const struct pi_sum *sum = pi_tally_add(&tasks->own_texts, text, strlen(text) + 1, 0);

	return sum ? sum->key : NULL;
}

static const char *text_of(struct pi_tasks *tasks, uint32_t string, bool symbol)
{
	size_t place = 2 * (size_t)string + symbol;

	if (!pi_vector_extend(&tasks->texts, place + 1))
		return NULL;
	if (!tasks->texts.items[place]) {
		const char *text = pi_names_string(tasks->names, string);
		char plain[4096];
		tasks->texts.items[place] = keep(
			tasks, symbol && pi_demangle(text, plain, sizeof(plain)) ? plain : text);
	}
	return tasks->texts.items[place];
}

const char *pi_tasks_text(struct pi_tasks *tasks, uint32_t string)
{
	return text_of(tasks, string, false);
}

/* A hash, where the parts do not fit: a collision needs billions of open tasks. */
static uint64_t key_of(unsigned kind, uint32_t tid, uint64_t fiber, uint32_t name, uint32_t domain,
		       const struct pi_instance *id)
{
	if (kind == PI_TASK_NESTED)
		return fiber ? pi_hash_mix(0, fiber) | UINT64_C(1) << 63 : tid + UINT64_C(1);

	bool of_thread = kind == PI_TASK_EVENT || kind == PI_SPAN_WAIT;
	uint64_t hash = pi_hash_mix(kind, (uint64_t)domain << 32 | (of_thread ? tid : 0));
	hash = pi_hash_mix(hash, kind == PI_TASK_EVENT ? name : 0);
	return pi_hash_mix(pi_hash_mix(pi_hash_mix(hash, id->d1), id->d2), id->d3) | UINT64_C(1)
											     << 63;
}

static void *find_or_add(struct pi_map *map, uint64_t key, size_t size)
{
	void *object = pi_map_get(map, key);
	struct pi_map_slot *slot = object ? NULL : pi_map_put(map, key);

	return slot ? slot->pointer = calloc(1, size) : object;
}

static void free_stack(span_stack *stack)
{
	if (stack)
		free(stack->items);
	free(stack);
}

static void find_recursion(const span_stack *stack, struct pi_task_span *span)
{
	uint64_t around = stack->count > 0 ? stack->items[stack->count - 1].name_bits : 0,
		 own = UINT64_C(1) << ((uintptr_t)span->name / 8 % 61);

	span->name_bits = around | own;
	for (size_t i = 1;
	     around & own && !span->is_recursive && i <= PI_MIN(stack->count, LONGEST_CYCLE); i++)
		span->is_recursive = stack->items[stack->count - i].name == span->name &&
				     stack->items[stack->count - i].domain == span->domain;
}

static bool push(struct pi_tasks *tasks, span_stack *stack, struct pi_task_span span)
{
	/* Most stacks of the kinds that pair by id never hold a second span. */
	if (stack && !stack->items && (stack->items = malloc(sizeof(span))))
		stack->capacity = 1;
	if (!stack || !span.name || !span.domain || tasks->open == MAX_OPEN)
		return false;
	span.depth = span.kind == PI_TASK_NESTED ? (uint32_t)stack->count : 0;
	if (span.kind == PI_TASK_NESTED)
		find_recursion(stack, &span);
	if (!pi_vector_push(stack, span))
		return false;
	tasks->open++;
	return !tasks->on_begin || tasks->on_begin(tasks->context, &stack->items[stack->count - 1]);
}

static bool pop(struct pi_tasks *tasks, span_stack *stack, uint64_t end_ns, uint8_t status)
{
	struct pi_task_span *span = &stack->items[--stack->count];

	tasks->open--;
	span->status = status;
	span->end_ns = PI_MAX(end_ns, span->start_ns);
	span->inner_ns = PI_MIN(span->inner_ns, pi_span_length(span));
	/* With a clock of its own, a task may lie before the one in which it was reported. */
	if (span->depth > 0 && span->end_ns > span[-1].start_ns)
		span[-1].inner_ns +=
			PI_MIN(span->end_ns - PI_MAX(span->start_ns, span[-1].start_ns),
			       UINT64_MAX - span[-1].inner_ns);
	return tasks->on_end(tasks->context, span);
}

static bool end_latest(struct pi_tasks *tasks, struct process *process, uint64_t key,
		       uint64_t end_ns, uint8_t status, bool *matched)
{
	span_stack *stack = pi_map_get(&process->stacks, key);

	*matched = stack && stack->count > 0;
	if (!*matched)
		return true;

	bool done = pop(tasks, stack, end_ns, status);
	if (stack->count == 0 && process->stacks.count > IDLE_STACKS) {
		free_stack(stack);
		pi_map_remove(&process->stacks, key);
	}
	return done;
}

static bool add_begin(struct pi_tasks *tasks, struct process *process,
		      const struct pi_record *record)
{
	const struct pi_task_begin_record *begin = &record->task_begin;
	uint64_t key = key_of(begin->kind, record->tid, begin->fiber, begin->name, begin->domain,
			      &begin->id);
	/* A frame has only its domain to go by. */
	const char *name = text_of(
		tasks, begin->kind == PI_TASK_FRAME ? begin->domain : begin->name, begin->symbol);

	return begin->kind > PI_TASK_GC ||
	       push(tasks, find_or_add(&process->stacks, key, sizeof(span_stack)),
		    (struct pi_task_span){ .name = name && !*name ? keep(tasks, "[unnamed]") : name,
					   .domain = text_of(tasks, begin->domain, false),
					   .kind = begin->kind,
					   .pid = record->pid,
					   .tid = record->tid,
					   .fiber = begin->fiber,
					   .start_ns = record->time_ns,
					   .id = begin->id,
					   .parent = begin->parent });
}

static bool add_end(struct pi_tasks *tasks, struct process *process, const struct pi_record *record)
{
	const struct pi_task_end_record *end = &record->task_end;
	uint64_t key = key_of(end->kind, record->tid, end->fiber, end->name, end->domain, &end->id);
	bool matched;

	if (end->kind > PI_TASK_GC)
		return true;

	span_stack *stack = end->failed ? pi_map_get(&process->stacks, key) : NULL;
	if (stack && stack->count > 0)
		stack->items[stack->count - 1].failed = true;

	bool done = end_latest(tasks, process, key, record->time_ns,
			       end->lost ? PI_SPAN_END_LOST : PI_SPAN_WHOLE, &matched);
	tasks->lost_ends += matched && end->lost;
	/* A pause leaves out the begins of the other kinds, whose ends may come at any later
	 * time. */
	tasks->unmatched_ends += !matched && (!process->has_paused || end->kind == PI_TASK_NESTED);
	return done;
}

static bool name_sync(struct pi_tasks *tasks, struct process *process,
		      const struct pi_sync_record *sync)
{
	const char *name = pi_names_string(tasks->names, sync->name);
	const char *kind = pi_names_string(tasks->names, sync->kind_name);
	struct pi_map_slot *slot = pi_map_put(&process->sync_names, sync->address);
	char text[1024];

	snprintf(text, sizeof(text), "%s%s%s", kind, *kind && *name ? ": " : "", name);
	return slot && (slot->pointer = (void *)keep(tasks, text));
}

static bool begin_sync(struct pi_tasks *tasks, struct process *process,
		       const struct pi_record *record, uint8_t kind, uint64_t key)
{
	span_stack *stack = find_or_add(&process->stacks, key, sizeof(*stack));
	const char *name = pi_map_get(&process->sync_names, record->sync.address);
	char address[32];

	/* Clients repeat a prepare, and acquire what they never release. The last one counts. */
	if (stack && stack->count > 0) {
		stack->count = 0;
		tasks->open--;
	}
	if (!name || !*name) {
		snprintf(address, sizeof(address), "0x%" PRIx64, record->sync.address);
		name = keep(tasks, address);
	}
	return push(tasks, stack,
		    (struct pi_task_span){ .name = name,
					   .domain = keep(tasks, ""),
					   .kind = kind,
					   .pid = record->pid,
					   .tid = record->tid,
					   .start_ns = record->time_ns });
}

static bool add_sync(struct pi_tasks *tasks, struct process *process,
		     const struct pi_record *record)
{
	const struct pi_sync_record *sync = &record->sync;
	struct pi_instance holder = { sync->address, record->tid, 0 };
	uint64_t wait = key_of(PI_SPAN_WAIT, record->tid, 0, 0, 0, &holder);
	uint64_t hold = key_of(PI_SPAN_HOLD, record->tid, 0, 0, 0, &holder);
	bool matched;

	switch (sync->action) {
	case PI_SYNC_CREATE:
	case PI_SYNC_RENAME:
		return sync->address == 0 || name_sync(tasks, process, sync);
	case PI_SYNC_DESTROY:
		pi_map_remove(&process->sync_names, sync->address);
		return true;
	case PI_SYNC_PREPARE:
		return begin_sync(tasks, process, record, PI_SPAN_WAIT, wait);
	case PI_SYNC_CANCEL:
		return end_latest(tasks, process, wait, record->time_ns, PI_SPAN_WHOLE, &matched);
	case PI_SYNC_ACQUIRED:
		return end_latest(tasks, process, wait, record->time_ns, PI_SPAN_WHOLE, &matched) &&
		       begin_sync(tasks, process, record, PI_SPAN_HOLD, hold);
	case PI_SYNC_RELEASING:
		return end_latest(tasks, process, hold, record->time_ns, PI_SPAN_WHOLE, &matched);
	default:
		return true;
	}
}

static bool finish_process(struct pi_tasks *tasks, struct process *process, uint64_t end_ns)
{
	for (struct pi_map_slot *slot = NULL;
	     process && (slot = pi_map_next(&process->stacks, slot));) {
		span_stack *stack = slot->pointer;
		if (stack && stack->count > 0 && stack->items->kind >= PI_SPAN_WAIT) {
			stack->count = 0;
			tasks->open--;
		}
		while (stack && stack->count > 0) {
			tasks->unfinished++;
			if (!pop(tasks, stack, end_ns, PI_SPAN_UNFINISHED))
				return false;
		}
	}
	return true;
}

static void free_process(struct process *process)
{
	if (!process)
		return;
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&process->stacks, slot));)
		free_stack(slot->pointer);
	pi_map_clear(&process->stacks);
	pi_map_clear(&process->sync_names);
	free(process);
}

static bool restart_process(struct pi_tasks *tasks, const struct pi_record *record)
{
	struct process *process = pi_map_get(&tasks->processes, record->pid + UINT64_C(1));
	bool done = finish_process(tasks, process, record->time_ns);

	free_process(process);
	pi_map_remove(&tasks->processes, record->pid + UINT64_C(1));
	return done;
}

bool pi_tasks_add(struct pi_tasks *tasks, const struct pi_record *record)
{
	enum pi_record_type type = record->type;

	/* The other records may have times that the program made up. */
	if (type == PI_RECORD_SAMPLE || type == PI_RECORD_COST || type == PI_RECORD_END)
		tasks->last_ns = PI_MAX(tasks->last_ns, record->time_ns);
	if (type == PI_RECORD_PROCESS)
		return record->process.goes_on || restart_process(tasks, record);
	if (type != PI_RECORD_TASK_BEGIN && type != PI_RECORD_TASK_END && type != PI_RECORD_SYNC &&
	    type != PI_RECORD_CONTROL)
		return true;

	struct process *process =
		find_or_add(&tasks->processes, record->pid + UINT64_C(1), sizeof(*process));
	if (!process)
		return false;
	if (type == PI_RECORD_TASK_BEGIN)
		return add_begin(tasks, process, record);
	if (type == PI_RECORD_TASK_END)
		return add_end(tasks, process, record);
	if (type == PI_RECORD_SYNC)
		return add_sync(tasks, process, record);
	if (record->control.action != PI_CONTROL_RESUME) {
		process->has_paused = true;
		tasks->pauses++;
	}
	return true;
}

bool pi_tasks_finish(struct pi_tasks *tasks)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&tasks->processes, slot));)
		if (!finish_process(tasks, slot->pointer, tasks->last_ns))
			return false;
	return true;
}

struct pi_task_span *pi_tasks_innermost(const struct pi_tasks *tasks, uint32_t pid, uint32_t tid)
{
	const struct process *process = pi_map_get(&tasks->processes, pid + UINT64_C(1));
	const span_stack *stack = process ? pi_map_get(&process->stacks, tid + UINT64_C(1)) : NULL;

	return stack && stack->count > 0 ? &stack->items[stack->count - 1] : NULL;
}

void pi_tasks_clear(struct pi_tasks *tasks)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&tasks->processes, slot));)
		free_process(slot->pointer);
	pi_map_clear(&tasks->processes);
	pi_tally_clear(&tasks->own_texts);
	free(tasks->texts.items);
	*tasks = (struct pi_tasks){ 0 };
}
