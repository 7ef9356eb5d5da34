#include "record/sources/tasks/tasks.h"

#include <stdio.h>

#include "protocol/task_log.h"
#include "record/sources/jvm/jvm_samples.h"

#define EMBED(symbol, file)                                                                       \
	__asm__(".pushsection .rodata\n" #symbol ":\n.incbin \"" PI_POINTS_FOLDER "/" file "\"\n" \
		".byte 0\n.popsection");                                                          \
	extern const char symbol[] __attribute__((visibility("hidden")))

EMBED(request_points, "requests.points");
EMBED(handoff_points, "handoffs.points");

#define LONGEST_NAME 1024
#define FETCH_TIMEOUT_NS (300 * PI_MS)

struct name {
	char *texts;	       /* the domain's, then its own */
	uint32_t domain, name; /* strings; 0 until they are needed */
};

struct overlapped {
	struct pi_instance id;
	uint32_t name;
};

struct parked_stack {
	uint32_t key;
	enum pi_stack_status status;
	pi_frame_list frames; /* root first */
};

struct jvm {
	struct parked_stack parked[PI_PARKED_SLOTS];
	PI_VECTOR(struct name) names;
	struct pi_map depths;	  /* by thread or fiber, while it has a task */
	struct pi_map overlapped; /* by serial number */
};

struct tasks {
	struct pi_recording *recording;
	struct pi_map jvms; /* by pid */
	bool has_traced;
};

/* One payload. */
struct reader {
	struct pi_recording *recording;
	struct pi_target *target;
	struct jvm *jvm;
	struct pi_moment to;
	uint64_t ns_a_stamp;
	uint32_t tid, depth; /* of the sample's thread */
	size_t count;
	struct pi_task_step steps[PI_MAX_STEPS];
};

size_t pi_write_points(const struct pi_plan *plan, char *text, size_t size)
{
	return (size_t)snprintf(text, size, "%s\n%s%s%s%s", plan->points ?: "",
				pi_plan_find(plan, &pi_requests_source) >= 0 ? request_points : "",
				handoff_points, plan->traced ? "trace " : "", plan->traced ?: "");
}

static void define_name(struct tasks *tasks, struct jvm *jvm, uint32_t number,
			struct pi_record_bytes text)
{
	size_t size = PI_MIN(text.size, LONGEST_NAME);
	char *texts = number < PI_MOST_TASK_NAMES && pi_vector_extend(&jvm->names, number + 1)
			      ? calloc(1, size + 2)
			      : NULL;

	if (!texts)
		return;
	free(jvm->names.items[number].texts);
	jvm->names.items[number] = (struct name){ memcpy(texts, text.bytes, size), 0, 0 };
	tasks->has_traced |= strcmp(texts, "trace") == 0;
}

static inline struct name name_of(const struct reader *reader, uint32_t number)
{
	struct name *name =
		number < reader->jvm->names.count ? &reader->jvm->names.items[number] : NULL;

	if (name && name->texts && !name->name) {
		name->domain = pi_recording_string(reader->recording, name->texts);
		name->name = pi_recording_string(reader->recording, strchr(name->texts, '\0') + 1);
	}
	return name ? *name : (struct name){ 0 };
}

static inline uint64_t time_of(const struct reader *reader, uint64_t when)
{
	int64_t age =
		(int64_t)((reader->to.stamp - (when >> PI_OP_BITS)) << PI_OP_BITS) >> PI_OP_BITS;

	return reader->to.ns -
	       (uint64_t)((unsigned __int128)(uint64_t)PI_MAX(age, 0) * reader->ns_a_stamp >>
			  PI_TICK_SCALE_SHIFT);
}

static uint32_t outer_tid(const struct reader *reader, uint32_t tid)
{
	return reader->target->link->same_pids || tid & PI_VIRTUAL_TID
		       ? tid
		       : pi_target_outer_tid(reader->target, tid);
}

static void add_steps(struct reader *reader)
{
	reader->recording->totals.traced += reader->count;
	pi_writer_add_steps(reader->recording->writer, (uint32_t)reader->target->pid, reader->tid,
			    reader->steps, reader->count);
	reader->count = 0;
}

static uint32_t depth_in(const struct jvm *jvm, uint64_t key)
{
	const struct pi_map_slot *slot = pi_map_find(&jvm->depths, key);

	return slot ? (uint32_t)slot->number : 0;
}

static void set_depth(struct jvm *jvm, uint64_t key, uint32_t depth)
{
	struct pi_map_slot *slot = depth ? pi_map_put(&jvm->depths, key) : NULL;

	if (slot)
		slot->number = depth;
	else
		pi_map_remove(&jvm->depths, key);
}

/* After a loss, tasks whose end is missing are closed, and those inside one whose begin is missing
 * are left out. */
static void take_nested(struct reader *reader, struct pi_task_entry entry,
			const struct pi_task_detail *detail, struct pi_record record)
{
	uint8_t op = (uint8_t)entry.when & ~(PI_TASK_DETAILED | PI_TASK_HANDED_OVER);
	uint64_t key = detail->fiber | UINT64_C(1) << 63;
	uint32_t depth = detail->fiber ? depth_in(reader->jvm, key) : reader->depth;
	bool begins = op == PI_TASK_PUSH;
	struct name name = name_of(reader, entry.name);

	record.type = PI_RECORD_TASK_END;
	record.task_end = (struct pi_task_end_record){ .lost = true, .fiber = detail->fiber };
	for (; depth > 0 && depth + begins > entry.depth; depth--)
		pi_target_add_traced(reader->recording, reader->target, &record);
	record.task_end = (struct pi_task_end_record){ .fiber = detail->fiber,
						       .failed = op == PI_TASK_POP_FAILED };
	if (begins) {
		record.type = PI_RECORD_TASK_BEGIN;
		record.task_begin = (struct pi_task_begin_record){ name.name, name.domain,
								   .fiber = detail->fiber };
		if (entry.when & PI_TASK_HANDED_OVER)
			record.task_begin.parent =
				(struct pi_instance){ outer_tid(reader,
								(uint32_t)detail->values.d1),
						      detail->values.d2, detail->values.d3 };
		else
			record.task_begin.id = detail->values;
	}
	if (entry.depth > 0 && depth + begins == entry.depth) {
		pi_target_add_traced(reader->recording, reader->target, &record);
		depth = entry.depth - !begins;
	}
	if (detail->fiber)
		set_depth(reader->jvm, key, depth);
	else
		reader->depth = depth;
}

static void open_overlapped(struct reader *reader, struct pi_task_entry entry,
			    struct pi_instance id, struct pi_record record)
{
	struct pi_map_slot *slot = pi_map_put(&reader->jvm->overlapped, entry.depth);
	struct name name = name_of(reader, entry.name);

	if (!slot || !(slot->pointer = slot->pointer ?: malloc(sizeof(struct overlapped))))
		return;
	id.d3 |= (uint64_t)entry.depth << 8;
	*(struct overlapped *)slot->pointer = (struct overlapped){ id, entry.name };
	record.type = PI_RECORD_TASK_BEGIN;
	record.task_begin = (struct pi_task_begin_record){ name.name, name.domain,
							   PI_TASK_OVERLAPPED, .id = id };
	pi_target_add_traced(reader->recording, reader->target, &record);
}

static void close_overlapped(struct reader *reader, uint32_t serial, bool failed,
			     struct pi_record record)
{
	PI_CLEANUP(free) struct overlapped *open = pi_map_get(&reader->jvm->overlapped, serial);

	if (!open)
		return;
	pi_map_remove(&reader->jvm->overlapped, serial);
	record.type = PI_RECORD_TASK_END;
	record.task_end = (struct pi_task_end_record){ PI_TASK_OVERLAPPED,
						       .domain = name_of(reader, open->name).domain,
						       .id = open->id, .failed = failed };
	pi_target_add_traced(reader->recording, reader->target, &record);
}

static void take_entry(struct reader *reader, struct pi_task_entry entry,
		       const struct pi_task_detail *detail)
{
	uint8_t op = (uint8_t)entry.when & ~(PI_TASK_DETAILED | PI_TASK_HANDED_OVER);
	struct pi_record record = { .time_ns = time_of(reader, entry.when),
				    .pid = (uint32_t)reader->target->pid,
				    .tid = detail->tid ? outer_tid(reader, (uint32_t)detail->tid)
						       : reader->tid };

	add_steps(reader);
	if (op < PI_TASK_OPEN) {
		take_nested(reader, entry, detail, record);
	} else if (op == PI_TASK_OPEN) {
		open_overlapped(reader, entry, detail->values, record);
	} else if (op == PI_TASK_MOUNT) {
		record.type = PI_RECORD_MOUNT;
		record.mount.fiber = detail->fiber;
		pi_target_add_traced(reader->recording, reader->target, &record);
	} else {
		close_overlapped(reader, entry.depth, op == PI_TASK_CLOSE_FAILED, record);
	}
}

static void take_entries(struct reader *reader, const uint8_t *at, const uint8_t *end)
{
	for (struct pi_task_entry entry; (size_t)(end - at) >= sizeof(entry);) {
		struct pi_task_detail detail = { 0 };

		memcpy(&entry, at, sizeof(entry));
		at += sizeof(entry);

		uint8_t op = (uint8_t)entry.when;
		bool begins = op == PI_TASK_PUSH;
		if ((begins || op == PI_TASK_POP) && entry.depth > 0 &&
		    entry.depth == reader->depth + begins) {
			struct name name =
				begins ? name_of(reader, entry.name) : (struct name){ 0 };

			reader->depth = entry.depth - !begins;
			reader->steps[reader->count++] =
				(struct pi_task_step){ time_of(reader, entry.when), name.name,
						       name.domain, begins };
			if (reader->count == PI_MAX_STEPS)
				add_steps(reader);
			continue;
		}
		if (op & PI_TASK_DETAILED) {
			if ((size_t)(end - at) < sizeof(detail))
				break;
			memcpy(&detail, at, sizeof(detail));
			at += sizeof(detail);
		}
		take_entry(reader, entry, &detail);
	}
	add_steps(reader);
}

static struct jvm *jvm_of(struct tasks *tasks, const struct pi_target *target)
{
	struct pi_map_slot *slot = pi_map_put(&tasks->jvms, (uint64_t)target->pid);

	return slot ? slot->pointer ?: (slot->pointer = calloc(1, sizeof(struct jvm))) : NULL;
}

void pi_parked_take(struct pi_recording *recording, struct pi_target *target,
		    const struct pi_agent_sample *sample)
{
	struct jvm *jvm = jvm_of(pi_recording_state_of(recording, &pi_tasks_source), target);
	struct pi_parked parked;

	if (!jvm || sample->payload.size < sizeof(parked))
		return;
	memcpy(&parked, sample->payload.bytes, sizeof(parked));

	struct parked_stack *stack = &jvm->parked[parked.key % PI_PARKED_SLOTS];
	struct pi_record record = {
		.type = PI_RECORD_SAMPLE,
		.time_ns = PI_MIN(parked.sampled_ns, sample->time_ns),
		.pid = (uint32_t)target->pid,
		.tid = parked.fiber | PI_VIRTUAL_TID,
		.sample = { .event = (uint32_t)recording->settings.jvm_sources[PI_SOURCE_PARKED]
					     .event,
			    .weight = sample->weight,
			    .status = PI_STACK_TRUNCATED,
			    .state = PI_STATE_SLEEPING },
	};
	if (parked.has_stack) {
		stack->key = parked.key;
		stack->status = pi_jvm_samples_read_stack(
			recording, target, sample,
			(struct pi_record_bytes){ .bytes = sample->payload.bytes + sizeof(parked),
						  .size = sample->payload.size -
							  (uint32_t)sizeof(parked) });
		pi_recording_use_frames(recording, &record);
		PI_SWAP(stack->frames, recording->frames);
		recording->frames.count = 0;
	}
	if (stack->key == parked.key && stack->frames.count > 0) {
		record.sample.status = stack->status;
		record.sample.frames = stack->frames.items;
		record.sample.depth = (uint32_t)stack->frames.count;
	}
	pi_target_announce(recording, target, record.tid, "virtual thread", record.time_ns);
	pi_recording_add_sample(recording, &record);
	pi_target_forget_thread(recording, target, record.tid);
}

void pi_task_log_take(struct pi_recording *recording, struct pi_target *target,
		      const struct pi_agent_sample *sample)
{
	struct tasks *tasks = pi_recording_state_of(recording, &pi_tasks_source);
	struct jvm *jvm = jvm_of(tasks, target);
	struct pi_task_log_header header;
	struct reader reader;

	if (!jvm)
		return;
	if (sample->object)
		define_name(tasks, jvm, sample->object, sample->payload);
	if (sample->object || sample->payload.size < sizeof(header))
		return;
	memcpy(&header, sample->payload.bytes, sizeof(header));
	reader.recording = recording;
	reader.target = target;
	reader.jvm = jvm;
	reader.to = header.to;
	reader.ns_a_stamp = (uint64_t)(((unsigned __int128)(header.to.ns - header.from.ns)
					<< PI_TICK_SCALE_SHIFT) /
				       PI_MAX(header.to.stamp - header.from.stamp, 1));
	reader.tid = outer_tid(&reader, sample->tid) ?: (uint32_t)target->pid;
	reader.depth = depth_in(reader.jvm, reader.tid);
	reader.count = 0;
	pi_target_announce(recording, target, reader.tid, NULL, sample->time_ns);
	take_entries(&reader, sample->payload.bytes + sizeof(header),
		     sample->payload.bytes + sample->payload.size);
	set_depth(reader.jvm, reader.tid, reader.depth);
}

void pi_tasks_fetch(struct pi_recording *recording)
{
	uint64_t deadline = pi_now() + FETCH_TIMEOUT_NS;

	for (struct pi_map_slot *slot = NULL;
	     recording->settings.jvm_sources[PI_SOURCE_TASKS].interval &&
	     (slot = pi_map_next(&recording->targets, slot));) {
		const struct pi_target *target = slot->pointer;
		struct pi_pool *pool = target->link ? target->link->pool : NULL;

		if (!pool || !pool->has_probes)
			continue;
		pool->wants_tasks = true;
		while (pool->wants_tasks && !pool->stopped && pi_now() < deadline &&
		       pi_live_thread(target->pid))
			usleep(1000);
	}
}

static void free_jvm(struct jvm *jvm)
{
	if (!jvm)
		return;
	for (size_t i = 0; i < jvm->names.count; i++)
		free(jvm->names.items[i].texts);
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&jvm->overlapped, slot));)
		free(slot->pointer);
	for (size_t i = 0; i < PI_PARKED_SLOTS; i++)
		free(jvm->parked[i].frames.items);
	free(jvm->names.items);
	pi_map_clear(&jvm->depths);
	pi_map_clear(&jvm->overlapped);
	free(jvm);
}

static void end_process(void *state, struct pi_target *target)
{
	struct tasks *tasks = state;

	free_jvm(pi_map_get(&tasks->jvms, (uint64_t)target->pid));
	pi_map_remove(&tasks->jvms, (uint64_t)target->pid);
}

static void switch_names(void *state, const struct pi_names *from PI_UNUSED,
			 struct pi_names *to PI_UNUSED)
{
	struct tasks *tasks = state;

	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&tasks->jvms, slot));) {
		struct jvm *jvm = slot->pointer;

		for (size_t i = 0; jvm && i < jvm->names.count; i++)
			jvm->names.items[i].name = 0;
		for (size_t i = 0; jvm && i < PI_PARKED_SLOTS; i++)
			jvm->parked[i].frames.count = 0;
	}
}

static void flush(void *state, enum pi_flush_reason reason)
{
	const struct tasks *tasks = state;
	const char *list = tasks->recording->plan.traced;

	if (reason == PI_LAST_TIME && list && !tasks->has_traced)
		pi_recording_note(
			tasks->recording, 0,
			"--trace '%.200s' matched no loaded method that has bytecode. It takes "
			"whole names, such as com.acme.Shop.order. Object, Thread, references and "
			"lambdas' classes cannot be traced.",
			list);
}

static int open_tasks(struct pi_recording *recording, void **state, struct pi_err *err)
{
	struct tasks *tasks = *state = calloc(1, sizeof(*tasks));

	if (!tasks)
		return pi_fail(err, ENOMEM, "out of memory");
	tasks->recording = recording;
	if (pi_write_points(&recording->plan, NULL, 0) >= PI_MOST_POINTS_TEXT)
		return pi_fail(err, E2BIG,
			       "the points and the list of --trace have more than %d KB",
			       PI_MOST_POINTS_TEXT >> 10);
	return 0;
}

static void close_tasks(void *state)
{
	struct tasks *tasks = state;

	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&tasks->jvms, slot));)
		free_jvm(slot->pointer);
	pi_map_clear(&tasks->jvms);
	free(tasks);
}

static const struct pi_source_ops ops = {
	.open = open_tasks,
	.close = close_tasks,
	.on_exit = end_process,
	.flush = flush,
	.switch_names = switch_names,
};

const struct pi_event_source pi_requests_source = {
	.name = "requests",
	.summary = "a JVM's HTTP requests and SQL statements, as tasks",
	.unit = PI_UNIT_NONE,
	.traits = PI_TRAIT_TASKS,
	.needs = PI_NEEDS_JVM_SAMPLER,
	.engine = "jvmti",
	.jvm_source = PI_SOURCE_TASKS,
	.ops = &ops,
};

const struct pi_event_source pi_tasks_source = {
	.name = "tasks",
	.summary = "the calls that --trace and --points name",
	.unit = PI_UNIT_NONE,
	.traits = PI_TRAIT_TASKS,
	.needs = PI_NEEDS_JVM_SAMPLER,
	.engine = "jvmti",
	.jvm_source = PI_SOURCE_TASKS,
	.ops = &ops,
};
