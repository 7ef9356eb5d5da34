#include "format/writer.h"

#include "base/map.h"
#include "base/text.h"
#include "format/chunk_writer.h"
#include "format/fields.h"
#include "format/run.h"
#include "format/stack_encoder.h"

#define FULL_CHUNK ((size_t)256 << 10)
#define FULL_SEGMENT ((size_t)16 << 20)

/* Fewer samples are read within 20 ms anyway, and their digest would be a large part of the file.
 */
#define FEWEST_DIGESTED 32768
/* A digest of more would hold up a recorder that goes on for longer than a round. */
#define MOST_DIGESTED_IN_A_HURRY 150000

/* A record's type and fields in stored form. */
struct body {
	enum pi_record_type type;
	uint64_t time_ns;
	struct pi_buffer bytes;
};

/* A record that each segment which needs it repeats. */
struct sticky {
	struct body body; /* type 0: none */
	uint32_t pid, tid;
	uint64_t segment; /* the last one that holds it */
};

/* Whatever has records: a thread, or with tid 0 a process or the whole recording. */
struct thread {
	uint32_t pid, tid;
	struct sticky name;
	uint64_t segment; /* the one in which the rest is valid */
	uint32_t number;
	uint32_t greatest_depth;
	uint64_t time_ns;
	PI_VECTOR(uint32_t) stack;
};

struct process {
	struct sticky name;
	struct pi_map threads; /* by tid + 1 */
};

struct segment {
	uint64_t number; /* from 1 */
	bool begun;
	uint32_t threads, names;
	size_t raw_size, stack_room, samples;
	uint64_t time_ns;
};

/* The totals of the records that are not in a file yet. */
struct unwritten {
	uint64_t weights[PI_MAX_EVENTS]; /* of samples and losses */
	uint64_t samples;		 /* the weight of those alone */
	struct pi_usage_record usage;
	struct pi_cost_record cost;
};

struct pi_writer {
	struct pi_chunk_writer chunks;
	struct pi_stack_encoder stacks;
	struct segment segment;
	struct sticky session, events[PI_MAX_EVENTS];
	struct pi_map processes;	  /* by pid + 1 */
	PI_VECTOR(uint32_t) name_numbers; /* in the segment, by string */
	struct body scratch;
	uint64_t first_segment; /* of the file */
	struct unwritten unwritten;
	int failure;
	struct pi_err why;
};

struct pi_writer *pi_writer_new(int fd, const struct pi_names *names)
{
	struct pi_writer *writer = calloc(1, sizeof(*writer));

	if (!writer)
		return NULL;
	writer->chunks.fd = fd;
	writer->stacks.names = names;
	writer->stacks.columns = &writer->chunks.columns;
	writer->segment.number = 1;
	return writer;
}

static void free_thread(struct thread *thread)
{
	if (!thread)
		return;
	free(thread->name.body.bytes.items);
	free(thread->stack.items);
	free(thread);
}

static void free_process(struct process *process)
{
	if (!process)
		return;
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&process->threads, slot));)
		free_thread(slot->pointer);
	pi_map_clear(&process->threads);
	free(process->name.body.bytes.items);
	free(process);
}

void pi_writer_free(struct pi_writer *writer)
{
	if (!writer)
		return;
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&writer->processes, slot));)
		free_process(slot->pointer);
	pi_map_clear(&writer->processes);
	for (int i = 0; i < PI_MAX_EVENTS; i++)
		free(writer->events[i].body.bytes.items);
	free(writer->session.body.bytes.items);
	free(writer->name_numbers.items);
	free(writer->scratch.bytes.items);
	pi_stack_encoder_clear(&writer->stacks);
	pi_chunk_writer_clear(&writer->chunks);
	free(writer);
}

void pi_writer_forget(struct pi_writer *writer, uint32_t pid, uint32_t tid)
{
	struct process *process = pi_map_get(&writer->processes, pid + UINT64_C(1));

	if (process && tid == 0) {
		free_process(process);
		pi_map_remove(&writer->processes, pid + UINT64_C(1));
	} else if (process) {
		free_thread(pi_map_get(&process->threads, tid + UINT64_C(1)));
		pi_map_remove(&process->threads, tid + UINT64_C(1));
	}
}

/* The map's object for `id`, zeroed if it is new. NULL when memory is out. */
static void *find_or_add(struct pi_map *map, uint32_t id, size_t size)
{
	void *object = pi_map_get(map, id + UINT64_C(1));

	if (object)
		return object;
	struct pi_map_slot *slot = pi_map_put(map, id + UINT64_C(1));
	return slot ? slot->pointer = calloc(1, size) : NULL;
}

static struct thread *find_thread(struct pi_writer *writer, uint32_t pid, uint32_t tid,
				  struct process **process)
{
	*process = find_or_add(&writer->processes, pid, sizeof(**process));
	struct thread *thread =
		*process ? find_or_add(&(*process)->threads, tid, sizeof(*thread)) : NULL;

	if (thread) {
		thread->pid = pid;
		thread->tid = tid;
	}
	return thread;
}

static bool append_text(struct pi_buffer *bytes, const char *text)
{
	/* Enough to finish the character that crosses the limit. */
	size_t length = strnlen(text, PI_MAX_STRING + 4);

	if (!pi_vector_reserve(bytes, bytes->count + length * PI_TEXT_GROWTH + 1))
		return false;

	char *out = (char *)bytes->items + bytes->count;
	bytes->count += pi_utf8_prefix(out, pi_text_repair(out, text, length), PI_MAX_STRING);
	bytes->items[bytes->count++] = 0;
	return true;
}

static bool append_bytes(struct pi_buffer *bytes, struct pi_record_bytes added)
{
	if (!pi_vector_reserve(bytes, bytes->count + PI_MAX_VARINT + added.size))
		return false;
	bytes->count += pi_store_varint(bytes->items + bytes->count, added.size);
	if (added.size > 0)
		memcpy(bytes->items + bytes->count, added.bytes, added.size);
	bytes->count += added.size;
	return true;
}

static bool encode_body(struct body *body, const struct pi_record *record)
{
	const struct pi_record_layout *layout = pi_record_layout(record->type);
	struct pi_buffer *bytes = &body->bytes;
	size_t least = 0; /* bytes are stored whole, so that a short body cannot claim many */

	body->type = record->type;
	body->time_ns = record->time_ns;
	bytes->count = 0;
	for (const struct pi_field *field = layout->fields; field < layout->fields + layout->count;
	     field++) {
		if (field->type == PI_FIELD_TEXT) {
			if (!append_text(bytes, pi_field_text(record, field)))
				return false;
		} else if (field->type == PI_FIELD_BYTES) {
			struct pi_record_bytes added = pi_field_bytes(record, field);
			if (!append_bytes(bytes, added))
				return false;
			least = added.size > 0 ? bytes->count : least;
		} else if (pi_vector_reserve(bytes, bytes->count + PI_MAX_VARINT)) {
			bytes->count += pi_store_varint(bytes->items + bytes->count,
							pi_field_number(record, field));
		} else {
			return false;
		}
	}
	/* What is missing at the end reads as zeros. */
	while (bytes->count > least && bytes->items[bytes->count - 1] == 0)
		bytes->count--;
	return true;
}

static void put_thread(struct pi_writer *writer, struct thread *thread)
{
	struct pi_columns *columns = &writer->chunks.columns;

	if (thread->segment == writer->segment.number) {
		pi_put_number(columns, PI_COLUMN_THREADS, thread->number);
		return;
	}
	pi_put_number(columns, PI_COLUMN_THREADS, 0);
	pi_put_number(columns, PI_COLUMN_IDS, thread->pid);
	pi_put_number(columns, PI_COLUMN_IDS, thread->tid);
	thread->segment = writer->segment.number;
	thread->number = ++writer->segment.threads;
	thread->time_ns = writer->segment.time_ns;
	thread->greatest_depth = 0;
	thread->stack.count = 0;
}

static void put_record(struct pi_writer *writer, struct thread *thread, const struct body *body,
		       unsigned flags)
{
	struct pi_columns *columns = &writer->chunks.columns;

	pi_put_number(columns, PI_COLUMN_RECORDS, body->type << PI_HEAD_SHIFT | flags);
	pi_put_number(columns, PI_COLUMN_RECORDS, body->bytes.count);
	pi_put_bytes(columns, PI_COLUMN_RECORDS, body->bytes.items, body->bytes.count);
	put_thread(writer, thread);

	pi_put_number(columns, PI_COLUMN_TIMES, pi_zigzag(body->time_ns - thread->time_ns));
	thread->time_ns = writer->segment.time_ns = body->time_ns;
}

static bool put_stack(struct pi_writer *writer, struct thread *thread,
		      const struct pi_sample_record *sample, size_t kept)
{
	size_t depth = sample->depth, shared = PI_MIN(depth, thread->stack.count);

	kept = PI_MIN(kept, shared);
	while (kept < shared && thread->stack.items[kept] == sample->frames[kept])
		kept++;
	pi_encode_stack(&writer->stacks, sample->frames, (uint32_t)kept, sample->depth);

	if (!pi_vector_reserve(&thread->stack, depth))
		return false;
	if (depth > kept)
		memcpy(thread->stack.items + kept, sample->frames + kept,
		       (depth - kept) * sizeof(*sample->frames));
	thread->stack.count = depth;
	if (depth > thread->greatest_depth) {
		writer->segment.stack_room += depth - thread->greatest_depth;
		thread->greatest_depth = sample->depth;
	}
	return true;
}

static bool repeat(struct pi_writer *writer, struct sticky *sticky)
{
	if (sticky->body.type == 0 || sticky->segment == writer->segment.number)
		return true;

	struct process *process;
	struct thread *thread = find_thread(writer, sticky->pid, sticky->tid, &process);
	if (!thread)
		return false;

	/* A sticky record that only an earlier file has counts as a change in this one. */
	bool is_change = sticky->segment < writer->first_segment;
	if (is_change)
		sticky->body.time_ns = writer->session.body.time_ns;
	put_record(writer, thread, &sticky->body, is_change ? 0 : PI_HEAD_REPEAT);
	sticky->segment = writer->segment.number;
	return true;
}

static bool begin_segment(struct pi_writer *writer)
{
	bool done = repeat(writer, &writer->session);

	for (int i = 0; i < PI_MAX_EVENTS && done; i++)
		done = repeat(writer, &writer->events[i]);
	writer->segment.begun = true;
	return done;
}

/* Replaces a string by its number in the segment, which is defined if it is new. */
static bool number_name(struct pi_writer *writer, struct thread *thread, uint32_t *name)
{
	if (*name == 0)
		return true;
	if (!pi_vector_extend(&writer->name_numbers, (size_t)*name + 1))
		return false;

	uint32_t *number = &writer->name_numbers.items[*name];
	if (*number == 0) {
		struct pi_record definition = {
			.type = PI_RECORD_NAME,
			.time_ns = writer->segment.time_ns,
			.name = { pi_names_string(writer->stacks.names, *name) },
		};
		if (!encode_body(&writer->scratch, &definition))
			return false;
		put_record(writer, thread, &writer->scratch, 0);
		*number = ++writer->segment.names;
	}
	*name = *number;
	return true;
}

static bool number_names(struct pi_writer *writer, struct thread *thread, struct pi_record *record)
{
	const struct pi_record_layout *layout = pi_record_layout(record->type);

	for (size_t i = 0; i < layout->count; i++)
		if (layout->fields[i].type == PI_FIELD_NAME &&
		    !number_name(writer, thread,
				 (uint32_t *)((char *)record + layout->fields[i].offset)))
			return false;
	return true;
}

/* Where the record is kept for later segments, or NULL. */
static struct sticky *sticky_place(struct pi_writer *writer, struct process *process,
				   struct thread *thread, const struct pi_record *record)
{
	switch (record->type) {
	case PI_RECORD_SESSION:
		return &writer->session;
	case PI_RECORD_EVENT:
		return &writer->events[record->event.id];
	case PI_RECORD_PROCESS:
		return &process->name;
	case PI_RECORD_THREAD:
		return &thread->name;
	default:
		return NULL;
	}
}

static bool add(struct pi_writer *writer, const struct pi_record *record, uint32_t kept)
{
	struct process *process;
	struct thread *thread = find_thread(writer, record->pid, record->tid, &process);

	if (!thread || (!writer->segment.begun && !begin_segment(writer)))
		return false;

	struct sticky *sticky = sticky_place(writer, process, thread, record);
	if (sticky) {
		sticky->pid = record->pid;
		sticky->tid = record->tid;
		sticky->segment = writer->segment.number;
	}
	struct body *body = sticky ? &sticky->body : &writer->scratch;
	struct pi_record numbered = *record;
	if (!repeat(writer, &process->name) || !repeat(writer, &thread->name) ||
	    !number_names(writer, thread, &numbered) || !encode_body(body, &numbered))
		return false;

	bool has_stack = record->type == PI_RECORD_SAMPLE || record->type == PI_RECORD_PROVISIONAL;
	writer->segment.samples += record->type == PI_RECORD_SAMPLE;
	put_record(writer, thread, body, has_stack ? PI_HEAD_STACK : 0);
	if (record->type == PI_RECORD_PROCESS) {
		numbered.process.goes_on = true;
		if (!encode_body(body, &numbered))
			return false;
	}
	return (!has_stack || put_stack(writer, thread, &record->sample, kept)) &&
	       !writer->chunks.columns.failed;
}

static void write_chunk(struct pi_writer *writer)
{
	writer->segment.raw_size += pi_columns_size(&writer->chunks.columns);
	if (writer->failure == 0)
		writer->failure = pi_chunk_write(&writer->chunks, &writer->why);
	if (!writer->chunks.write_error)
		writer->unwritten = (struct unwritten){ 0 };
}

static void end_segment(struct pi_writer *writer)
{
	write_chunk(writer);
	pi_digester_end_segment(&writer->chunks.digester,
				writer->segment.samples >= FEWEST_DIGESTED &&
					!writer->chunks.write_error,
				writer->chunks.size, writer->chunks.chain);
	writer->chunks.in_segment = false;
	writer->segment = (struct segment){ .number = writer->segment.number + 1 };
	writer->name_numbers.count = 0;
	pi_stack_encoder_clear(&writer->stacks);
}

/* Each bound leaves room, below the reader's limit, for the largest record. */
static bool segment_is_full(const struct pi_writer *writer)
{
	return writer->segment.raw_size >= FULL_SEGMENT ||
	       writer->segment.threads >= PI_MAX_SEGMENT_THREADS / 2 ||
	       writer->segment.names >= PI_MAX_SEGMENT_NAMES / 2 ||
	       writer->segment.stack_room >= PI_MAX_SEGMENT_STACKS / 2 ||
	       writer->stacks.frame_count >= PI_MAX_SEGMENT_FRAMES / 4 ||
	       writer->stacks.pool.count >= PI_RECENT_POOL_LIMIT / 16;
}

static void conclude(struct pi_writer *writer, bool added)
{
	const struct pi_columns *columns = &writer->chunks.columns;

	if (!added)
		writer->failure = pi_fail(&writer->why, ENOMEM, "out of memory");
	else if (segment_is_full(writer))
		end_segment(writer);
	else if (pi_columns_size(columns) + columns->stack_work / PI_WORK_PER_BYTE >= FULL_CHUNK)
		write_chunk(writer);
}

static void tally(struct unwritten *unwritten, const struct pi_record *record)
{
	if (record->type == PI_RECORD_SAMPLE && (record->sample.calls || record->sample.ns)) {
		unwritten->weights[record->sample.event] += record->sample.calls;
	} else if (record->type == PI_RECORD_SAMPLE) {
		unwritten->weights[record->sample.event] += record->sample.weight;
		unwritten->samples += record->sample.weight;
	} else if (record->type == PI_RECORD_LOST) {
		unwritten->weights[record->lost.event] += record->lost.weight;
	} else if (record->type == PI_RECORD_USAGE) {
		unwritten->usage.cpu_ns += record->usage.cpu_ns;
	} else if (record->type == PI_RECORD_COST) {
		unwritten->cost.captures += record->cost.captures;
		unwritten->cost.capture_ns += record->cost.capture_ns;
		unwritten->cost.recorder_cpu_ns += record->cost.recorder_cpu_ns;
	}
}

void pi_writer_add_changed(struct pi_writer *writer, const struct pi_record *record, uint32_t kept)
{
	if (writer->failure)
		return;
	if (!pi_record_is_valid(record) || record->type == PI_RECORD_NAME) {
		writer->failure =
			pi_fail(&writer->why, EINVAL, "invalid record of type %d", record->type);
		return;
	}
	tally(&writer->unwritten, record);
	writer->chunks.digester.ends_file = record->type == PI_RECORD_END;
	conclude(writer, add(writer, record, kept));
}

void pi_writer_add(struct pi_writer *writer, const struct pi_record *record)
{
	pi_writer_add_changed(writer, record, 0);
}

static struct pi_run run_of(struct pi_writer *writer, struct thread *thread)
{
	return (struct pi_run){ &writer->chunks.columns, thread->number, &thread->time_ns };
}

static bool add_steps(struct pi_writer *writer, uint32_t pid, uint32_t tid,
		      struct pi_task_step *steps, size_t count)
{
	struct pi_record first = { .type = steps->begins ? PI_RECORD_TASK_BEGIN
							 : PI_RECORD_TASK_END,
				   .time_ns = steps->time_ns,
				   .pid = pid,
				   .tid = tid };
	struct process *process;
	struct thread *thread = find_thread(writer, pid, tid, &process);

	if (steps->begins)
		first.task_begin = (struct pi_task_begin_record){ .name = steps->name,
								  .domain = steps->domain };
	/* The usual way takes care of all that must come before a thread's first record. */
	if (!thread || !add(writer, &first, 0))
		return false;
	for (size_t i = 1; i < count; i++)
		if (steps[i].begins && (!number_name(writer, thread, &steps[i].name) ||
					!number_name(writer, thread, &steps[i].domain)))
			return false;
	if (count > 1 && !pi_run_put_steps(run_of(writer, thread), steps + 1, count - 1))
		return false;
	writer->segment.time_ns = thread->time_ns;
	return true;
}

void pi_writer_add_steps(struct pi_writer *writer, uint32_t pid, uint32_t tid,
			 struct pi_task_step *steps, size_t count)
{
	if (!writer->failure && count > 0)
		conclude(writer, add_steps(writer, pid, tid, steps, count));
}

void pi_writer_add_hooks(struct pi_writer *writer, const struct pi_record *first,
			 const struct pi_plain_hook *hooks, size_t count)
{
	if (writer->failure || count == 0 || !pi_record_is_valid(first)) {
		pi_writer_add(writer, first);
		return;
	}

	struct process *process;
	struct thread *thread = find_thread(writer, first->pid, first->tid, &process);
	bool added = thread && add(writer, first, 0) &&
		     pi_run_put_hooks(run_of(writer, thread), hooks, count);
	writer->segment.time_ns = hooks[count - 1].time_ns;
	conclude(writer, added);
}

void pi_writer_switch_names(struct pi_writer *writer, const struct pi_names *names)
{
	end_segment(writer);
	writer->stacks.names = names;
}

void pi_writer_make_digests(struct pi_writer *writer, pi_digest_maker *make)
{
	writer->chunks.digester.make = make;
}

void pi_writer_finish_digests(struct pi_writer *writer, bool hurries)
{
	size_t samples = writer->segment.samples;

	pi_digester_wait(&writer->chunks.digester);
	if (writer->chunks.digester.make && samples >= FEWEST_DIGESTED &&
	    (!hurries || samples <= MOST_DIGESTED_IN_A_HURRY))
		end_segment(writer);
	pi_digester_wait(&writer->chunks.digester);
}

int pi_writer_flush(struct pi_writer *writer, struct pi_err *err)
{
	write_chunk(writer);
	if (pi_writer_lost_file(writer))
		return pi_fail(err, writer->chunks.write_error, "%s",
			       strerror(writer->chunks.write_error));
	if (writer->failure)
		*err = writer->why;
	return writer->failure;
}

bool pi_writer_lost_file(const struct pi_writer *writer)
{
	return writer->chunks.write_error && !writer->failure;
}

uint64_t pi_writer_size(const struct pi_writer *writer)
{
	return writer->chunks.size;
}

static void make_up_for(struct pi_writer *writer, const struct unwritten *missed, uint64_t time_ns)
{
	for (uint32_t event = 0; event < PI_MAX_EVENTS; event++)
		if (missed->weights[event] > 0)
			pi_writer_add(writer, &(struct pi_record){
						      PI_RECORD_LOST, time_ns,
						      .lost = { event, missed->weights[event] } });
	if (missed->usage.cpu_ns > 0)
		pi_writer_add(writer, &(struct pi_record){ PI_RECORD_USAGE, time_ns,
							   .usage = missed->usage });
	if (missed->cost.recorder_cpu_ns > 0)
		pi_writer_add(writer,
			      &(struct pi_record){ PI_RECORD_COST, time_ns, .cost = missed->cost });
}

uint64_t pi_writer_switch_file(struct pi_writer *writer, int fd, const struct pi_record *session)
{
	struct pi_chunk_writer *chunks = &writer->chunks;

	writer->segment.samples = 0; /* it is too late for a digest */
	end_segment(writer);

	struct unwritten missed = writer->unwritten;
	writer->unwritten = (struct unwritten){ 0 };
	pi_digester_clear(&chunks->digester);
	chunks->fd = fd;
	chunks->chain = chunks->size = 0;
	chunks->write_error = 0;
	writer->first_segment = writer->segment.number;
	/* With the events, it then begins the segment. */
	conclude(writer, encode_body(&writer->session.body, session) && begin_segment(writer));
	make_up_for(writer, &missed, session->time_ns);
	return missed.samples;
}
