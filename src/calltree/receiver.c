#include "calltree/receiver.h"

#include "calltree/notes.h"

/* A sample costs a file a byte for every 8,192 of its frames. So a path keeps its first WHOLE_DEPTH
 * frames and about LEAST_TAIL of its last or more, and whole steps are left out between them. */
#define WHOLE_DEPTH 32768u
#define LEAST_TAIL 64u
#define SKIP_STEP 1024u
#define SKIPPED_NAME "[frames left out]"

#define MOST_METHODS (PI_FIRST_METHOD + PI_METHOD_PAGES * PI_METHODS_A_PAGE)
#define MOST_NOTES 16

struct pi_received_method {
	char *owner, *name; /* NULL until it is defined */
	uint32_t traits;
	uint32_t frame; /* or 0 */
};

static uint32_t add_frame(struct pi_names *names, const struct pi_received_method *method,
			  const char *mark)
{
	/* In the name, so that no view or export can show the figures without it. */
	PI_CLEANUP(free) char *name = malloc(strlen(method->name) + strlen(mark) + 1);
	const char *owner = method->owner;

	if (!name)
		return 0;
	stpcpy(stpcpy(name, method->name), mark);

	struct pi_function function = {
		.kind = *owner ? PI_FUNCTION_JAVA : PI_FUNCTION_STUB,
		.owner = *owner ? pi_names_add_string(names, owner, strlen(owner)) : 0,
		.name = pi_names_add_string(names, name, strlen(name)),
	};
	struct pi_frame frame = {
		.function = pi_names_add_function(names, function),
		.tier = method->traits & PI_METHOD_NATIVE ? PI_TIER_JNI : PI_TIER_NONE,
	};
	return frame.function ? pi_names_add_frame(names, frame) : 0;
}

/* In a provisional sample a method has no mark, and is renamed as a whole when it gets one. */
static uint32_t frame_of(struct pi_call_receiver *receiver, uint32_t id)
{
	struct pi_received_method *method = &receiver->methods.items[id];

	if (!method->frame)
		method->frame =
			add_frame(receiver->names, method,
				  receiver->is_provisional ? "" : pi_call_mark(method->traits));
	return method->frame;
}

static struct pi_record record_of(const struct pi_call_receiver *receiver, enum pi_record_type type)
{
	return (struct pi_record){ .type = type,
				   .time_ns = receiver->time_ns,
				   .pid = receiver->pid };
}

static void add_provisional(struct pi_call_receiver *receiver, enum pi_provisional_action action,
			    const uint32_t *frames, uint32_t depth)
{
	struct pi_record record = record_of(receiver, PI_RECORD_PROVISIONAL);

	record.provisional = (struct pi_provisional_record){
		{ .event = receiver->event, .depth = depth, .frames = frames }, (uint8_t)action
	};
	pi_writer_add(receiver->writer, &record);
}

static int take_method(struct pi_call_receiver *receiver, uint64_t id, uint32_t traits,
		       const char *owner, const char *name)
{
	if (id >= MOST_METHODS)
		return -EBADMSG;
	if (!pi_vector_extend(&receiver->methods, id + 1))
		return -ENOMEM;

	struct pi_received_method *method = &receiver->methods.items[id];
	if (!method->name && (!(method->owner = strdup(owner)) || !(method->name = strdup(name))))
		return -ENOMEM;
	for (char *slash = method->owner; (slash = strchr(slash, '/'));)
		*slash = '.';
	method->traits = traits;
	method->frame = 0;
	if (!receiver->is_provisional || !*pi_call_mark(traits))
		return 0;

	uint32_t frames[] = { frame_of(receiver, (uint32_t)id),
			      add_frame(receiver->names, method, pi_call_mark(traits)) };
	if (!frames[0] || !frames[1])
		return -ENOMEM;
	add_provisional(receiver, PI_PROVISIONAL_RENAME, frames, PI_COUNT(frames));
	return 0;
}

static void leave_thread(struct pi_call_receiver *receiver)
{
	/* A JVM may have a million threads, one after the other. */
	if (receiver->is_announced && receiver->tid)
		pi_writer_forget(receiver->writer, receiver->pid, receiver->tid);
	receiver->is_announced = false;
	receiver->unchanged = 0;
}

static int take_thread(struct pi_call_receiver *receiver, uint32_t tid, const char *name)
{
	leave_thread(receiver);
	free(receiver->thread_name);
	receiver->thread_name = strdup(name);
	receiver->tid = tid;
	receiver->path.count = 0;
	return receiver->thread_name ? 0 : -ENOMEM;
}

/* Brings the frames up to the path. Returns how many of them stay as they were, or -1. */
static ssize_t update_frames(struct pi_call_receiver *receiver)
{
	static const struct pi_received_method gap = { .owner = "", .name = SKIPPED_NAME };
	size_t depth = receiver->path.count;
	uint32_t skipped =
		(uint32_t)(depth - PI_MIN(depth, WHOLE_DEPTH + LEAST_TAIL)) / SKIP_STEP * SKIP_STEP;
	/* The gap's own frame takes the place of one more. */
	size_t kept = skipped == receiver->skipped && receiver->unchanged > WHOLE_DEPTH + skipped
			      ? receiver->unchanged - skipped
			      : PI_MIN(receiver->unchanged, WHOLE_DEPTH);

	if (!pi_vector_extend(&receiver->frames, depth - skipped))
		return -1;
	receiver->frames.count = depth - skipped;
	for (size_t i = kept; i < receiver->frames.count; i++) {
		uint32_t *frame = &receiver->frames.items[i];
		*frame =
			skipped && i == WHOLE_DEPTH
				? add_frame(receiver->names, &gap, "")
				: frame_of(receiver,
					   receiver->path.items[i < WHOLE_DEPTH ? i : i + skipped]);
		if (!*frame)
			return -1;
	}
	receiver->unchanged = (uint32_t)depth;
	receiver->skipped = skipped;
	receiver->left_out_frames |= skipped > 0;
	return (ssize_t)kept;
}

static int add_sample(struct pi_call_receiver *receiver, uint64_t calls, uint64_t ns)
{
	struct pi_record record = record_of(receiver, PI_RECORD_THREAD);
	ssize_t kept = update_frames(receiver);

	if (kept < 0)
		return -ENOMEM;
	record.tid = receiver->tid;
	record.thread.name = receiver->thread_name;
	if (!receiver->is_announced)
		pi_writer_add(receiver->writer, &record);
	receiver->is_announced = true;
	receiver->calls += calls;

	record.type = receiver->is_provisional ? PI_RECORD_PROVISIONAL : PI_RECORD_SAMPLE;
	record.provisional =
		(struct pi_provisional_record){ { .event = receiver->event,
						  .weight = 1,
						  .depth = (uint32_t)receiver->frames.count,
						  .frames = receiver->frames.items,
						  .calls = calls,
						  .ns = ns },
						PI_PROVISIONAL_ADD };
	pi_writer_add_changed(receiver->writer, &record, (uint32_t)kept);
	return 0;
}

static int take_node(struct pi_call_receiver *receiver, uint64_t depth, uint64_t method,
		     uint64_t calls, uint64_t ns)
{
	if (!receiver->thread_name || depth == 0 || depth > receiver->path.count + 1 ||
	    method >= receiver->methods.count || !receiver->methods.items[method].name)
		return -EBADMSG;
	receiver->path.count = depth - 1;
	receiver->unchanged = (uint32_t)PI_MIN(receiver->unchanged, depth - 1);
	if (!pi_vector_push(&receiver->path, (uint32_t)method))
		return -ENOMEM;
	return calls || ns ? add_sample(receiver, calls, ns) : 0;
}

static void forget_notes(struct pi_call_receiver *receiver)
{
	while (receiver->notes.count > 0)
		free(receiver->notes.items[--receiver->notes.count]);
}

static int take_note(struct pi_call_receiver *receiver, const char *text)
{
	if (receiver->notes_are_old)
		forget_notes(receiver);
	receiver->notes_are_old = false;
	if (receiver->notes.count == MOST_NOTES)
		return -EBADMSG;

	char *copy = strdup(text);
	if (copy && pi_vector_push(&receiver->notes, copy))
		return 0;
	free(copy);
	return -ENOMEM;
}

static int take_mark(struct pi_call_receiver *receiver, uint64_t kind)
{
	switch (kind) {
	case PI_CHANGE_PROVISIONAL:
	case PI_CHANGE_FINAL:
		if (receiver->is_provisional)
			add_provisional(receiver, PI_PROVISIONAL_DROP, NULL, 0);
		receiver->is_provisional = kind == PI_CHANGE_PROVISIONAL;
		receiver->calls = 0;
		pi_call_receiver_switch_names(receiver, receiver->names);
		return 0;
	case PI_CHANGE_PASS_END:
		receiver->passes++;
		receiver->notes_are_old = true;
		return 0;
	case PI_CHANGE_END:
		receiver->has_ended = true;
		return 0;
	default:
		return -EBADMSG;
	}
}

/* Returns 1, or 0 if the item is not whole yet. */
static int take_item(struct pi_call_receiver *receiver, struct pi_cursor *in)
{
	static const struct shape {
		uint8_t numbers, texts;
	} shapes[PI_CHANGE_END + 1] = { [PI_CHANGE_METHOD] = { 2, 2 },
					[PI_CHANGE_THREAD] = { 1, 1 },
					[PI_CHANGE_NODE] = { 4, 0 },
					[PI_CHANGE_NOTE] = { 0, 1 },
					[PI_CHANGE_COST] = { 1, 0 } };
	uint64_t kind = pi_cursor_varint(in), numbers[4] = { 0 };
	struct shape shape = shapes[PI_MIN(kind, PI_CHANGE_END)];
	const char *texts[2] = { "", "" };

	for (size_t i = 0; i < shape.numbers; i++)
		numbers[i] = pi_cursor_varint(in);
	for (size_t i = 0; i < shape.texts; i++) {
		uint64_t size = pi_cursor_varint(in);
		texts[i] = (const char *)pi_cursor_take(in, size);
		if (!in->failed && (size == 0 || texts[i][size - 1]))
			return -EBADMSG;
	}
	if (in->failed)
		return 0;
	switch (kind) {
	case PI_CHANGE_METHOD:
		return take_method(receiver, numbers[0], (uint32_t)numbers[1], texts[0], texts[1])
			       ?: 1;
	case PI_CHANGE_THREAD:
		return take_thread(receiver, (uint32_t)numbers[0], texts[0]) ?: 1;
	case PI_CHANGE_NODE:
		return take_node(receiver, numbers[0], numbers[1], numbers[2], numbers[3]) ?: 1;
	case PI_CHANGE_NOTE:
		return take_note(receiver, texts[0]) ?: 1;
	case PI_CHANGE_COST:
		receiver->probe_ns = PI_MAX(receiver->probe_ns, numbers[0]);
		return 1;
	default:
		return take_mark(receiver, kind) ?: 1;
	}
}

int pi_call_receiver_take(struct pi_call_receiver *receiver, struct pi_cursor *in)
{
	struct pi_cursor rest = *in;
	int rc;

	while ((rc = take_item(receiver, &rest)) > 0)
		*in = rest;
	leave_thread(receiver);
	return rc;
}

void pi_call_receiver_switch_names(struct pi_call_receiver *receiver, struct pi_names *names)
{
	receiver->names = names;
	receiver->unchanged = 0;
	for (size_t i = 0; i < receiver->methods.count; i++)
		receiver->methods.items[i].frame = 0;
}

void pi_call_receiver_add_notes(struct pi_call_receiver *receiver)
{
	struct pi_record record = record_of(receiver, PI_RECORD_NOTE);

	for (size_t i = 0; i < receiver->notes.count; i++) {
		record.note.text = receiver->notes.items[i];
		pi_writer_add(receiver->writer, &record);
	}
	record.note.text = "Some paths are more than 32,768 calls deep, and have " SKIPPED_NAME
			   " for their middle. Each method's calls and callers are still exact.";
	if (receiver->left_out_frames)
		pi_writer_add(receiver->writer, &record);
}

void pi_call_receiver_clear(struct pi_call_receiver *receiver)
{
	for (size_t i = 0; i < receiver->methods.count; i++) {
		free(receiver->methods.items[i].owner);
		free(receiver->methods.items[i].name);
	}
	forget_notes(receiver);
	free(receiver->methods.items);
	free(receiver->notes.items);
	free(receiver->thread_name);
	free(receiver->path.items);
	free(receiver->frames.items);
	*receiver = (struct pi_call_receiver){ 0 };
}

bool pi_call_profile_record(const struct pi_call_profile *profile, struct pi_writer *writer,
			    struct pi_names *names, uint64_t time_ns)
{
	struct pi_call_receiver receiver = {
		.writer = writer, .names = names, .pid = profile->pid, .time_ns = time_ns
	};
	struct pi_call_changes changes = { 0 };
	bool done = pi_call_changes_add(&changes, profile, true);
	struct pi_cursor in = pi_cursor(changes.out.items, changes.out.count);

	done = done && pi_call_receiver_take(&receiver, &in) == 0;
	pi_call_receiver_add_notes(&receiver);
	pi_call_receiver_clear(&receiver);
	pi_call_changes_clear(&changes);
	return done;
}
