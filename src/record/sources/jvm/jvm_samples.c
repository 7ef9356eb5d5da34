#include "record/sources/jvm/jvm_samples.h"

#include "format/vitals.h"
#include "record/sources/heap/malloc.h"
#include "record/sources/jvm/continuations.h"
#include "record/sources/tasks/tasks.h"

/* A sampled object that is not known to have died. */
struct object {
	uint32_t tid, weight, depth;
	uint8_t status;
	bool survived;
	uint32_t frames[];
};

/* Returns the length of the next text, without its NUL. The sender can still change the bytes. */
static size_t take_text(struct pi_record_bytes *rest, const char **text)
{
	*text = (const char *)rest->bytes;

	size_t length = strnlen(*text, rest->size), taken = PI_MIN(length + 1, rest->size);
	rest->bytes += taken;
	rest->size -= (uint32_t)taken;
	return length;
}

static uint32_t take_string(struct pi_names *names, struct pi_record_bytes *rest)
{
	const char *text;
	size_t length = take_text(rest, &text);

	return length ? pi_names_add_string(names, text, length) : 0;
}

static uint32_t add_frame(struct pi_names *names, uint32_t owner, uint32_t name, uint32_t line)
{
	struct pi_function function = { .kind = owner ? PI_FUNCTION_JAVA : PI_FUNCTION_STUB,
					.owner = owner,
					.name = name };

	return pi_names_add_frame(
		names, (struct pi_frame){ .function = pi_names_add_function(names, function),
					  .position = line });
}

static void read_frames(struct pi_names *names, struct pi_record_bytes rest, pi_frame_list *frames)
{
	while (rest.size > 0 && frames->count < PI_MAX_DEPTH) {
		uint32_t owner = take_string(names, &rest), name = take_string(names, &rest),
			 line = 0;
		const char *digits;
		for (size_t length = take_text(&rest, &digits); length > 0; length--)
			line = line * 10 + (uint8_t)(*digits++ - '0');

		uint32_t frame = add_frame(names, owner, name, line);
		if (!frame || !pi_vector_push(frames, frame))
			return;
	}
}

static bool is_java(const struct pi_names *names, uint32_t frame)
{
	return pi_names_function(names, pi_names_frame(names, frame)->function)->kind ==
	       PI_FUNCTION_JAVA;
}

/* Makes a holder's stack the same whether it came from the unwinder or from JVMTI. */
static void keep_java_frames(const struct pi_names *names, pi_frame_list *frames)
{
	size_t kept = 1;

	for (size_t i = 1; i < frames->count; i++)
		if (is_java(names, frames->items[i]))
			frames->items[kept++] = frames->items[i];
	frames->count = kept;
}

/* The frames from `first` to the first Java method are the JVM's calls into our agent. */
static void drop_our_frames(const struct pi_names *names, pi_frame_list *frames, size_t first)
{
	for (size_t i = first; i < frames->count; i++) {
		if (is_java(names, frames->items[i])) {
			memmove(frames->items + first, frames->items + i,
				(frames->count - i) * sizeof(uint32_t));
			frames->count -= i - first;
			return;
		}
	}
}

/* Above the place of a throw lie its class's constructors, and our probe. */
static void drop_constructors(const struct pi_names *names, pi_frame_list *frames, uint32_t class)
{
	size_t dropped = 0;

	for (size_t i = 1; i < frames->count; i++) {
		const struct pi_function *function =
			pi_names_function(names, pi_names_frame(names, frames->items[i])->function);
		bool is_ours = strstr(pi_names_string(names, function->owner), ".Pinspect");

		if (!is_ours && strcmp(pi_names_string(names, function->name), "<init>") != 0)
			break;
		if (is_ours || function->owner == class)
			dropped = i;
	}
	memmove(frames->items + 1, frames->items + 1 + dropped,
		(frames->count - 1 - dropped) * sizeof(uint32_t));
	frames->count -= dropped;
}

static void take_lock_fact(struct pi_recording *recording, struct pi_record record,
			   struct pi_record_bytes rest)
{
	struct pi_names *names = recording->modules.names;
	uint32_t kind = take_string(names, &rest), method = take_string(names, &rest),
		 domain = pi_recording_string(recording, PI_VITALS_DOMAIN);

	record.type = method ? PI_RECORD_METADATA : PI_RECORD_MARKER;
	if (method)
		record.metadata =
			(struct pi_metadata_record){ kind, domain, PI_SCOPE_PROCESS,
						     .value = pi_names_string(names, method) };
	else
		record.marker = (struct pi_marker_record){ kind, domain, .scope = PI_SCOPE_THREAD };
	pi_writer_add(recording->writer, &record);
}

static void keep_object(struct pi_target *target, uint32_t number, const struct pi_record *record)
{
	const struct pi_sample_record *sample = &record->sample;
	size_t size = sample->depth * sizeof(uint32_t);
	struct object *object = malloc(sizeof(*object) + size);
	struct pi_map_slot *slot = object ? pi_map_put(&target->objects, number) : NULL;

	if (!slot) {
		free(object);
		return;
	}
	*object = (struct object){ record->tid, sample->weight, sample->depth, sample->status,
				   false };
	memcpy(object->frames, sample->frames, size);
	free(slot->pointer);
	slot->pointer = object;
}

static struct pi_record live_sample(const struct pi_recording *recording,
				    const struct pi_target *target, const struct object *object)
{
	return (struct pi_record){
		.type = PI_RECORD_SAMPLE,
		.time_ns = recording->round_ns,
		.pid = (uint32_t)target->pid,
		.tid = object->tid,
		.sample = { .event =
				    (uint32_t)recording->settings.jvm_sources[PI_SOURCE_LIVE].event,
			    .weight = object->weight,
			    .status = object->status,
			    .depth = object->depth,
			    .frames = object->frames },
	};
}

/* With provisional records, the file has what is live whenever it ends. */
static void add_provisional(struct pi_recording *recording, const struct pi_target *target,
			    enum pi_provisional_action action, const struct object *object)
{
	struct pi_record record = live_sample(recording, target, object);

	record.type = PI_RECORD_PROVISIONAL;
	record.provisional.action = (uint8_t)action;
	pi_writer_add(recording->writer, &record);
}

static void drop_provisional(struct pi_recording *recording, const struct pi_target *target)
{
	if (target->objects.capacity > 0)
		add_provisional(recording, target, PI_PROVISIONAL_DROP, &(struct object){ 0 });
}

static void take_liveness_updates(struct pi_recording *recording, struct pi_target *target,
				  struct pi_record_bytes liveness_updates)
{
	uint32_t liveness;

	for (size_t at = 0; at + sizeof(liveness) <= liveness_updates.size;
	     at += sizeof(liveness)) {
		memcpy(&liveness, liveness_updates.bytes + at, sizeof(liveness));

		struct object *object =
			pi_map_get(&target->objects, liveness & ~PI_LIVENESS_SURVIVED);
		if (object && liveness & PI_LIVENESS_SURVIVED) {
			if (!object->survived)
				add_provisional(recording, target, PI_PROVISIONAL_ADD, object);
			object->survived = true;
		} else if (object) {
			if (object->survived)
				add_provisional(recording, target, PI_PROVISIONAL_REMOVE, object);
			free(object);
			pi_map_remove(&target->objects, liveness);
		}
	}
}

enum pi_stack_status pi_jvm_samples_read_stack(struct pi_recording *recording,
					       struct pi_target *target,
					       const struct pi_agent_sample *sample,
					       struct pi_record_bytes text)
{
	pi_frame_list *frames = &recording->frames;
	size_t first = frames->count;

	if (text.size > 0) {
		read_frames(recording->modules.names, text, frames);
		return PI_STACK_WHOLE;
	}

	struct pi_unwound unwound = pi_unwind(pi_target_process(recording, target), sample->regs,
					      &sample->stack, frames);
	pi_link_offer_offsets(target->link, target->process);
	drop_our_frames(recording->modules.names, frames, first);
	return unwound.status;
}

static void take_stack(struct pi_recording *recording, struct pi_target *target,
		       const struct pi_agent_sample *sample, enum pi_jvm_source source)
{
	struct pi_names *names = recording->modules.names;
	pi_frame_list *frames = &recording->frames;
	struct pi_record_bytes rest = sample->payload;
	struct pi_record record = {
		.type = PI_RECORD_SAMPLE,
		.time_ns = sample->time_ns,
		.pid = (uint32_t)target->pid,
		.tid = target->link->same_pids ? sample->tid
					       : pi_target_outer_tid(target, sample->tid),
		.sample.event = (uint32_t)recording->settings.jvm_sources[source].event,
		.sample.weight = sample->weight,
	};
	uint32_t class = take_string(names, &rest);

	if (!class) {
		take_lock_fact(recording, record, rest);
		return;
	}

	uint32_t leaf = add_frame(names, 0, class, source == PI_SOURCE_ALLOC ? 0 : sample->object);
	if (!leaf || !pi_vector_push(frames, leaf))
		return;
	pi_target_announce(recording, target, record.tid,
			   sample->thread_name[0] ? sample->thread_name : NULL, sample->time_ns);
	record.sample.status = pi_jvm_samples_read_stack(recording, target, sample, rest);
	if (rest.size == 0) {
		if (source == PI_SOURCE_HOLDERS)
			keep_java_frames(names, frames);
		if (source == PI_SOURCE_EXCEPTIONS)
			drop_constructors(names, frames, class);
	}
	pi_recording_use_frames(recording, &record);
	pi_recording_add_sample(recording, &record);
	if (source == PI_SOURCE_ALLOC && sample->object)
		keep_object(target, sample->object, &record);
	frames->count = 0;
}

void pi_jvm_samples_take(struct pi_recording *recording, struct pi_target *target,
			 const struct pi_agent_sample *sample)
{
	uint32_t source = sample->source - PI_MAX_SOURCES;

	if (source >= PI_JVM_SOURCES || !recording->settings.jvm_sources[source].interval)
		return;
	if (source == PI_SOURCE_LIVE)
		take_liveness_updates(recording, target, sample->payload);
	else if (source == PI_SOURCE_MALLOC || source == PI_SOURCE_LEAKS)
		pi_blocks_take(recording, target, sample);
	else if (source == PI_SOURCE_TASKS)
		pi_task_log_take(recording, target, sample);
	else if (source == PI_SOURCE_PARKED)
		pi_parked_take(recording, target, sample);
	else
		take_stack(recording, target, sample, source);
}

void pi_jvm_samples_forget(struct pi_target *target)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&target->objects, slot));)
		free(slot->pointer);
	pi_map_clear(&target->objects);
}

/* Adds the samples of the target's objects that are still live, and forgets them. */
static void finish(void *state, struct pi_target *target)
{
	struct pi_recording *recording = state;

	drop_provisional(recording, target);
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&target->objects, slot));) {
		const struct object *object = slot->pointer;
		struct pi_record record = live_sample(recording, target, object);
		if (object->survived)
			pi_recording_add_sample(recording, &record);
	}
	pi_jvm_samples_forget(target);
}

/* Each file says again what is live. */
static void repeat(void *state, bool is_first PI_UNUSED)
{
	struct pi_recording *recording = state;

	for (struct pi_map_slot *at = NULL; (at = pi_map_next(&recording->targets, at));) {
		const struct pi_target *target = at->pointer;
		drop_provisional(recording, target);
		for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&target->objects, slot));)
			if (((const struct object *)slot->pointer)->survived)
				add_provisional(recording, target, PI_PROVISIONAL_ADD,
						slot->pointer);
	}
}

static void move_object(struct object *object, const struct pi_names *from, struct pi_names *to,
			pi_ids *moved)
{
	if (!pi_names_copy_frames(to, from, object->frames, object->depth, moved)) {
		object->depth = 0;
		object->status = PI_STACK_BROKEN;
	}
}

static void switch_names(void *state, const struct pi_names *from, struct pi_names *to)
{
	struct pi_recording *recording = state;

	pi_ids moved = { 0 };

	for (struct pi_map_slot *at = NULL; (at = pi_map_next(&recording->targets, at));) {
		struct pi_target *target = at->pointer;
		for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&target->objects, slot));)
			move_object(slot->pointer, from, to, &moved);
	}
	free(moved.items);
}

static void end_file(void *state, enum pi_flush_reason reason)
{
	struct pi_recording *recording = state;

	for (struct pi_map_slot *slot = NULL;
	     reason == PI_LAST_TIME && (slot = pi_map_next(&recording->targets, slot));)
		finish(recording, slot->pointer);
}

static const struct pi_source_ops ops = {
	.on_exit = finish,
	.begin_file = repeat,
	.end_file = end_file,
	.switch_names = switch_names,
};

static const struct pi_event_source live = {
	.name = "live",
	.unit = PI_UNIT_BYTES,
	.traits = PI_TRAIT_STACKS | PI_TRAIT_CLASS_LEAF | PI_TRAIT_ALLOCATIONS | PI_TRAIT_SURVIVORS,
	.needs = PI_NEEDS_JVM_SAMPLER,
	.engine = "jvmti",
	.jvm_source = PI_SOURCE_LIVE,
};

const struct pi_event_source pi_alloc_source = {
	.name = "alloc",
	.summary = "the stacks that allocate Java objects",
	.unit = PI_UNIT_BYTES,
	.traits = PI_TRAIT_STACKS | PI_TRAIT_CLASS_LEAF | PI_TRAIT_ALLOCATIONS,
	.needs = PI_NEEDS_JVM_SAMPLER,
	.interval = 512 << 10,
	.engine = "jvmti",
	.companion = &live,
	.jvm_source = PI_SOURCE_ALLOC,
	.ops = &ops,
};

static void describe_locks(const struct pi_plan *plan, struct pi_event_record *event)
{
	if (plan->has_native_locks)
		event->engine = pi_engine_names[plan->engine];
}

static const struct pi_event_source holders = {
	.name = "holders",
	.unit = PI_UNIT_WAIT_NS,
	.traits = PI_TRAIT_STACKS | PI_TRAIT_CLASS_LEAF | PI_TRAIT_LOCK_HOLDERS,
	.needs = PI_NEEDS_JVM_SAMPLER,
	.engine = "jvmti",
	.jvm_source = PI_SOURCE_HOLDERS,
	.without_agent = &pi_native_holders_source,
	.describe = describe_locks,
};

const struct pi_event_source pi_lock_source = {
	.name = "lock",
	.summary = "the stacks that wait for locks, and those that hold them",
	.unit = PI_UNIT_WAIT_NS,
	.traits = PI_TRAIT_STACKS | PI_TRAIT_CLASS_LEAF | PI_TRAIT_LOCK_WAITS,
	.needs = PI_NEEDS_JVM_SAMPLER,
	.interval = 100 * PI_US,
	.engine = "jvmti",
	.companion = &holders,
	.jvm_source = PI_SOURCE_LOCK,
	.without_agent = &pi_native_lock_source,
	.describe = describe_locks,
	.ops = &ops,
};

const struct pi_event_source pi_exceptions_source = {
	.name = "exceptions",
	.summary = "the stacks that make Java exceptions, with their classes",
	.unit = PI_UNIT_COUNT,
	.traits = PI_TRAIT_STACKS | PI_TRAIT_CLASS_LEAF | PI_TRAIT_EXCEPTIONS,
	.needs = PI_NEEDS_JVM_SAMPLER,
	.engine = "jvmti",
	.jvm_source = PI_SOURCE_EXCEPTIONS,
	.ops = &ops,
};
