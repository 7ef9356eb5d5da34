#include "format/reader.h"

#include <stdio.h>

#include "base/secrets.h"
#include "base/text.h"
#include "format/event_traits.h"
#include "format/fields.h"
#include "format/merger.h"
#include "format/provisional.h"
#include "format/scaler.h"
#include "format/segments/shortcuts.h"
#include "format/series.h"
#include "format/stack_decoder.h"

struct thread {
	uint32_t pid, tid;
	uint64_t time_ns;
	uint32_t unreported; /* the first frame that a skipped record changed */
	struct pi_decoded_stack stack;
	pi_provisional_path path;
};

struct pi_reader {
	struct pi_chunk_reader chunks;
	struct pi_shortcuts shortcuts;
	bool is_raw; /* it gives one segment as it is stored */
	struct pi_chunk chunk;
	struct pi_stack_decoder stacks;
	PI_VECTOR(struct thread) threads; /* of the segment */
	PI_VECTOR(uint32_t) names;	  /* of the segment: their strings */
	uint64_t time_ns;
	PI_VECTOR(char) text;	 /* the latest record's */
	PI_VECTOR(char) command; /* the same record's, masked */
	bool full_commands;	 /* as the latest session says */
	bool gave_record;
	bool awaits_end, damaged; /* the current file */
	struct pi_file_health health;
	struct pi_provisional provisional;
	bool has_read_all;
	uint64_t last_ns; /* of the latest record that it gave */

	const struct pi_series *series; /* NULL for one file */
	const struct pi_part *part;	/* the one that is open, or NULL */
	size_t next_part;
	struct pi_merger merger;

	bool skims;			    /* it gives only event records, without their times */
	struct pi_scaler intervals, scaler; /* as learnt, and at work */
	struct pi_entry unfinished;	    /* of which the scaler has more to give */
};

struct pi_reader *pi_reader_new(int fd)
{
	struct pi_reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return NULL;
	reader->chunks.fd = fd;
	reader->stacks.names = pi_names_new();
	if (reader->stacks.names)
		return reader;
	free(reader);
	return NULL;
}

struct pi_reader *pi_reader_of_segment(struct pi_buffer *segment)
{
	struct pi_reader *reader = pi_reader_new(-1);
	struct pi_segment_header header;

	if (!reader)
		return NULL;
	memcpy(&header, segment->items, sizeof(header));
	pi_chunk_reader_take(&reader->chunks, segment);
	reader->chunks.chain = header.chain;
	reader->is_raw = true;
	return reader;
}

bool pi_reader_list_threads(const struct pi_reader *reader, pi_ids *ids)
{
	for (size_t i = 0; i < reader->threads.count; i++)
		if (!pi_vector_push(ids, reader->threads.items[i].pid) ||
		    !pi_vector_push(ids, reader->threads.items[i].tid))
			return false;
	return true;
}

bool pi_reader_skip(struct pi_reader *reader, struct pi_skipping skipping)
{
	if (pi_scaler_changes_weights(&reader->scaler))
		return false;
	reader->shortcuts.skipping = skipping;
	return true;
}

struct pi_reader *pi_reader_of_series(const struct pi_series *series)
{
	struct pi_reader *reader = pi_reader_new(-1);

	if (reader)
		reader->series = series;
	return reader;
}

uint64_t pi_reader_position(const struct pi_reader *reader)
{
	return reader->series ? reader->health.bytes + reader->chunks.offset
			      : reader->chunks.offset;
}

bool pi_reader_unread(struct pi_reader *reader, const void *bytes, size_t size)
{
	if (!pi_vector_extend(&reader->chunks.input, size))
		return false;
	if (size > 0)
		memcpy(reader->chunks.input.items, bytes, size);
	return true;
}

static void forget_segment(struct pi_reader *reader)
{
	for (size_t i = 0; i < reader->threads.count; i++) {
		free(reader->threads.items[i].stack.frames.items);
		free(reader->threads.items[i].stack.numbers.items);
		free(reader->threads.items[i].path.items);
	}
	reader->threads.count = reader->names.count = 0;
	reader->time_ns = 0;
	pi_stack_decoder_clear(&reader->stacks);
}

void pi_reader_free(struct pi_reader *reader)
{
	if (!reader)
		return;
	forget_segment(reader);
	pi_shortcuts_end_file(&reader->shortcuts);
	if (reader->part)
		pi_close(reader->chunks.fd);
	pi_provisional_clear(&reader->provisional);
	pi_merger_clear(&reader->merger);
	pi_chunk_reader_clear(&reader->chunks);
	pi_names_free(reader->stacks.names);
	free(reader->threads.items);
	free(reader->names.items);
	free(reader->text.items);
	free(reader->command.items);
	free(reader);
}

struct pi_names *pi_reader_names(const struct pi_reader *reader)
{
	return reader->stacks.names;
}

const struct pi_file_health *pi_reader_health(const struct pi_reader *reader)
{
	return &reader->health;
}

static void warn(struct pi_reader *reader, const char *text)
{
	struct pi_file_health *health = &reader->health;
	const char *path = reader->part ? reader->part->path : "";

	reader->damaged = true;
	if (reader->part && reader->part->growing && reader->chunks.cut_short)
		return;
	if (health->warning_count < PI_MAX_WARNINGS) {
		health->warning_count++;
	} else {
		text = "damaged in further places";
		path = "";
	}
	path += strlen(path) - PI_MIN(strlen(path), 150);
	snprintf(health->warnings[health->warning_count - 1], sizeof(health->warnings[0]),
		 "%.150s%s%.160s", path, *path ? ": " : "", text);
}

/* Threads share this column with stacks, so whoever decodes those has read it. */
static uint64_t take_id(struct pi_reader *reader)
{
	return reader->shortcuts.stacks ? pi_read_ahead_next_id(reader->shortcuts.stacks)
					: pi_take_number(&reader->chunk, PI_COLUMN_IDS);
}

static int take_thread(struct pi_reader *reader, struct thread **thread)
{
	struct pi_chunk *chunk = &reader->chunk;
	uint64_t number = pi_take_number(chunk, PI_COLUMN_THREADS);

	if (number == 0) {
		uint64_t pid = take_id(reader), tid = take_id(reader);
		if ((pid | tid) > UINT32_MAX || reader->threads.count == PI_MAX_SEGMENT_THREADS)
			return -EBADMSG;
		struct thread added = { .pid = (uint32_t)pid,
					.tid = (uint32_t)tid,
					.time_ns = reader->time_ns };
		if (!pi_vector_push(&reader->threads, added))
			return -ENOMEM;
		number = reader->threads.count;
	}
	if (number > reader->threads.count)
		return -EBADMSG;
	*thread = &reader->threads.items[number - 1];

	uint64_t step = pi_take_number(chunk, PI_COLUMN_TIMES);
	(*thread)->time_ns += step >> 1 ^ (0 - (step & 1));
	reader->time_ns = (*thread)->time_ns;
	return 0;
}

/* Copies a string out of the body, where the last one may lack its NUL. NULL if it is invalid. */
static const char *take_text(struct pi_reader *reader, struct pi_cursor *body)
{
	const char *text = (const char *)body->at;
	size_t length = strnlen(text, body->left);

	if (length > PI_MAX_STRING || !pi_text_is_valid(text, length))
		return NULL;
	pi_cursor_take(body, PI_MIN(length + 1, body->left));

	char *copy = memcpy(reader->text.items + reader->text.count, text, length);
	copy[length] = '\0';
	reader->text.count += length + 1;
	return copy;
}

static struct pi_record_bytes take_bytes(struct pi_cursor *body)
{
	uint64_t size = body->left > 0 ? pi_cursor_varint(body) : 0;

	return (struct pi_record_bytes){ pi_cursor_take(body, size), (uint32_t)size };
}

/* Fields that the body lacks are zero; those that this release does not know are left over. */
static int decode_body(struct pi_reader *reader, const struct pi_record_layout *layout,
		       struct pi_cursor body, struct pi_record *record)
{
	reader->text.count = 0;
	if (!pi_vector_reserve(&reader->text, body.left + layout->count))
		return -ENOMEM;
	for (const struct pi_field *field = layout->fields; field < layout->fields + layout->count;
	     field++) {
		if (field->type == PI_FIELD_TEXT) {
			const char *text = take_text(reader, &body);
			if (!text)
				return -EBADMSG;
			pi_field_set_text(record, field, text);
		} else if (field->type == PI_FIELD_BYTES) {
			pi_field_set_bytes(record, field, take_bytes(&body));
		} else if (field->type == PI_FIELD_NAME && body.left > 0) {
			uint64_t number = pi_cursor_varint(&body);
			if (number > reader->names.count)
				return -EBADMSG;
			pi_field_set_number(record, field,
					    number ? reader->names.items[number - 1] : 0);
		} else if (body.left > 0 &&
			   !pi_field_set_number(record, field, pi_cursor_varint(&body))) {
			return -EBADMSG;
		}
	}
	if (record->type == PI_RECORD_EVENT && !record->event.traits)
		record->event.traits = pi_implied_traits(&record->event);
	return !body.failed && pi_record_is_valid(record) ? 0 : -EBADMSG;
}

static int define_name(struct pi_reader *reader, const char *text)
{
	struct pi_names *names = reader->stacks.names;
	uint32_t string = pi_names_add_string(names, text, strlen(text));

	if (reader->names.count == PI_MAX_SEGMENT_NAMES)
		return -EBADMSG;
	if ((string == 0 && *text) || pi_names_bytes(names) > PI_MAX_NAME_BYTES)
		return -ENOMEM;
	return pi_vector_push(&reader->names, string) ? 0 : -ENOMEM;
}

/* Fleet tables know files by this, so it is made from the command as stored, before any masking. */
static uint64_t identify(const struct pi_session_record *session, uint64_t start_ns)
{
	uint64_t hash = pi_hash_mix(pi_hash_mix(0, session->realtime_ns), start_ns);

	hash = pi_hash_mix(pi_hash_mix(hash, session->run), session->part);
	hash = pi_hash_bytes(session->host, strlen(session->host), hash);
	return pi_hash_bytes(session->command, strlen(session->command), hash);
}

/* Release 0.1.0 stored credentials, and so may other tools. Returns 1 or -ENOMEM. */
static int mask_command(struct pi_reader *reader, const char **command)
{
	size_t length = strlen(*command), room = PI_MASK_GROWTH * length + 1;

	if (reader->full_commands || reader->is_raw)
		return 1;
	if (!pi_vector_reserve(&reader->command, room))
		return -ENOMEM;
	pi_mask_secrets(reader->command.items, room, *command, length);
	*command = reader->command.items;
	return 1;
}

static bool overran(const struct pi_chunk *chunk)
{
	bool failed = false;

	for (int i = 0; i < PI_COLUMNS; i++)
		failed |= chunk->column[i].failed;
	return failed;
}

/* Returns 1 with an entry, 0 for a record that is skipped, -EBADMSG or -ENOMEM. */
static int decode_record(struct pi_reader *reader, struct pi_entry *entry)
{
	struct pi_cursor *records = &reader->chunk.column[PI_COLUMN_RECORDS];
	uint64_t head = pi_cursor_varint(records), size = pi_cursor_varint(records);
	struct pi_cursor body = pi_cursor(pi_cursor_take(records, size), size);
	uint64_t type = head >> PI_HEAD_SHIFT;
	struct thread *thread;

	int rc = take_thread(reader, &thread);
	if (rc == 0 && (head & PI_HEAD_STACK)) {
		rc = reader->shortcuts.stacks
			     ? pi_read_ahead_next(reader->shortcuts.stacks, &thread->stack)
			     : pi_decode_stack(&reader->stacks, &reader->chunk, &thread->stack);
		thread->unreported = PI_MIN(thread->unreported, thread->stack.kept);
		thread->path.count = PI_MIN(thread->path.count, thread->stack.kept);
	}
	if (rc < 0)
		return rc;

	bool needs_stack = type == PI_RECORD_SAMPLE || type == PI_RECORD_PROVISIONAL;
	if (overran(&reader->chunk) || (needs_stack && !(head & PI_HEAD_STACK)))
		return -EBADMSG;

	/* Outside a digest, its records would count twice. */
	const struct pi_record_layout *layout =
		(type == PI_RECORD_SAMPLE_SUM || type == PI_RECORD_TOTAL) &&
				!pi_shortcuts_in_digest(&reader->shortcuts)
			? NULL
			: pi_record_layout(type);
	reader->health.unknown_records += !layout;
	if (!layout || ((head & PI_HEAD_REPEAT) && !reader->damaged && !reader->is_raw))
		return 0;

	memset(entry, 0, sizeof(*entry));
	entry->record.type = (enum pi_record_type)type;
	entry->record.time_ns = thread->time_ns;
	entry->record.pid = thread->pid;
	entry->record.tid = thread->tid;
	entry->repeated = head & PI_HEAD_REPEAT;
	rc = decode_body(reader, layout, body, &entry->record);
	if (rc < 0)
		return rc;
	if (type == PI_RECORD_NAME)
		return define_name(reader, entry->record.name.text);
	if (type == PI_RECORD_SESSION) {
		struct pi_session_record *session = &entry->record.session;
		session->id = identify(session, entry->record.time_ns);
		reader->full_commands = session->full_commands;
		return mask_command(reader, &session->command);
	}
	if (type == PI_RECORD_PROCESS)
		return mask_command(reader, &entry->record.process.command);
	if (needs_stack) {
		entry->record.sample.depth = thread->stack.depth;
		entry->record.sample.frames = thread->stack.frames.items;
		entry->thread_state = (uint32_t)(thread - reader->threads.items);
	}
	if (type == PI_RECORD_SAMPLE || (needs_stack && reader->is_raw)) {
		entry->kept = thread->unreported;
		thread->unreported = thread->stack.depth;
	}
	return 1;
}

/* Like decode_record(), but leaves the other columns alone, which makes it many times as fast. */
static int skim_record(struct pi_reader *reader, struct pi_entry *entry)
{
	struct pi_cursor *records = &reader->chunk.column[PI_COLUMN_RECORDS];

	while (records->left > 0) {
		uint64_t type = pi_take_number(&reader->chunk, PI_COLUMN_RECORDS) >> PI_HEAD_SHIFT;
		uint64_t size = pi_take_number(&reader->chunk, PI_COLUMN_RECORDS);
		const uint8_t *body = pi_cursor_take(records, size);
		if (records->failed)
			return -EBADMSG;
		if (type != PI_RECORD_EVENT)
			continue;
		memset(entry, 0, sizeof(*entry));
		entry->record.type = PI_RECORD_EVENT;
		return decode_body(reader, pi_record_layout(type), pi_cursor(body, size),
				   &entry->record)
			       ?: 1;
	}
	return 0;
}

static void end_file(struct pi_reader *reader)
{
	if (reader->awaits_end && !reader->damaged && !(reader->part && reader->part->growing))
		warn(reader, "has no end: it is still being written, or its recorder was stopped");
	reader->awaits_end = false;
}

static int finish(struct pi_reader *reader, struct pi_err *err)
{
	struct pi_file_health *health = &reader->health;

	if (!reader->gave_record)
		return pi_fail(err, EBADMSG, "%s",
			       health->warning_count ? health->warnings[0] : "holds no records");
	end_file(reader);
	health->complete = health->warning_count == 0 && !health->growing &&
			   !(reader->series && reader->series->left_out);
	health->bytes = pi_reader_position(reader);
	health->hosts = reader->merger.hosts.count;
	health->machines = reader->merger.machines.count;
	return 0;
}

/* Recordings may be joined with cat, so an end is due before each further session too. */
static void track_end(struct pi_reader *reader, enum pi_record_type type)
{
	if (type == PI_RECORD_SESSION && reader->awaits_end && !reader->damaged)
		warn(reader, "holds several recordings, of which one has no end");
	reader->awaits_end = type != PI_RECORD_END && !reader->is_raw;
	reader->gave_record = true;
}

static int next_record(struct pi_reader *reader, struct pi_entry *entry, struct pi_err *err)
{
	int rc = reader->skims ? skim_record(reader, entry) : decode_record(reader, entry);

	if (rc == -ENOMEM)
		return pi_fail(err, ENOMEM, "out of memory, or more than 1 GB of names");
	if (rc < 0) {
		reader->chunk.column[PI_COLUMN_RECORDS].left = 0;
		return pi_chunk_reject(pi_shortcuts_in_digest(&reader->shortcuts)
					       ? &reader->shortcuts.digest
					       : &reader->chunks,
				       reader->chunk.offset, "bad record", err);
	}
	if (rc == 0)
		return 0;
	track_end(reader, entry->record.type);
	if (reader->part && !reader->part->imported &&
	    !pi_merger_adapt(&reader->merger, &entry->record))
		return pi_fail(err, ENOMEM, "out of memory");
	reader->last_ns = entry->record.time_ns;
	if (entry->record.type == PI_RECORD_EVENT &&
	    !pi_provisional_define(&reader->provisional, &entry->record.event))
		return pi_fail(err, ENOMEM, "out of memory");
	if (entry->record.type != PI_RECORD_PROVISIONAL || reader->is_raw)
		return 1;
	return pi_provisional_add(&reader->provisional, &entry->record,
				  &reader->threads.items[entry->thread_state].path)
		       ? 0
		       : pi_fail(err, ENOMEM, "out of memory");
}

/* The same as pi_reader_next(), for one file. */
static int next_in_file(struct pi_reader *reader, struct pi_entry *entry, struct pi_err *err)
{
	for (;;) {
		int rc;
		if (reader->chunk.column[PI_COLUMN_RECORDS].left > 0) {
			rc = next_record(reader, entry, err);
			if (rc > 0)
				return rc;
		} else {
			rc = pi_shortcuts_read(&reader->shortcuts, &reader->chunks, reader->damaged,
					       reader->stacks.names, &reader->chunk, err);
			if (rc == 0)
				return 0;
			if (rc > 0 && reader->chunk.begins_segment) {
				forget_segment(reader);
				reader->health.segments++;
			}
		}
		if (rc == -EBADMSG)
			warn(reader, err->msg);
		else if (rc < 0)
			return rc;
	}
}

static void close_part(struct pi_reader *reader)
{
	end_file(reader);
	reader->health.bytes += reader->chunks.offset;
	pi_shortcuts_end_file(&reader->shortcuts);
	pi_close(reader->chunks.fd);
	pi_chunk_reader_clear(&reader->chunks);
	reader->chunk = (struct pi_chunk){ 0 };
	reader->damaged = reader->full_commands = false;
	reader->part = NULL;
}

static int open_part(struct pi_reader *reader, struct pi_err *err)
{
	reader->part = &reader->series->parts.items[reader->next_part++];
	reader->chunks.limit = reader->part->size;
	reader->shortcuts.start_ns =
		reader->part->start_ns - reader->series->parts.items[0].start_ns;
	reader->chunks.fd = pi_part_open(reader->part);
	if (reader->chunks.fd < 0)
		return pi_fail(err, -reader->chunks.fd, "%s",
			       reader->chunks.fd == -ENOENT ? "was deleted before it could be read"
							    : strerror(-reader->chunks.fd));
	reader->health.files++;
	reader->health.growing |= reader->part->growing;
	return 0;
}

static int next_in_series(struct pi_reader *reader, struct pi_entry *entry, struct pi_err *err)
{
	while (reader->part || reader->next_part < reader->series->parts.count) {
		int rc = reader->part ? 0 : open_part(reader, err);
		if (rc == 0)
			rc = next_in_file(reader, entry, err);
		if (rc > 0 || rc == -ENOMEM)
			return rc;
		if (rc < 0)
			warn(reader, err->msg);
		close_part(reader);
	}
	return 0;
}

/* After the last file come the provisional samples that are left. */
static int next_unscaled(struct pi_reader *reader, struct pi_entry *entry, struct pi_err *err)
{
	int rc = reader->has_read_all
			 ? 0
			 : (reader->series ? next_in_series : next_in_file)(reader, entry, err);

	if (rc != 0)
		return rc;
	reader->has_read_all = true;
	rc = pi_provisional_next(&reader->provisional, entry);
	if (rc <= 0)
		return rc < 0 ? pi_fail(err, ENOMEM, "out of memory") : 0;
	entry->record.time_ns = reader->last_ns;
	entry->thread_state += (uint32_t)reader->threads.count;
	return 1;
}

int pi_reader_next(struct pi_reader *reader, struct pi_entry *entry, struct pi_err *err)
{
	struct pi_scaler *scaler = &reader->scaler;

	if (pi_scaler_continue(scaler, &reader->unfinished.record)) {
		*entry = reader->unfinished;
		return 1;
	}

	int rc = next_unscaled(reader, entry, err);
	if (rc <= 0)
		return rc ?: finish(reader, err);
	rc = pi_scaler_adapt(scaler, &entry->record, err);
	if (scaler->weight_left > 0 || scaler->note_is_due)
		reader->unfinished = *entry;
	return rc ?: 1;
}

int pi_reader_unify_intervals(struct pi_reader *reader, struct pi_err *err)
{
	int fd = reader->chunks.fd;
	PI_CLEANUP(pi_reader_free) struct pi_reader *skimmer = pi_reader_new(fd);
	off_t position = reader->series ? 0 : lseek(fd, 0, SEEK_CUR);
	struct pi_entry entry;
	int rc;

	if (!skimmer)
		return pi_fail(err, ENOMEM, "out of memory");
	if (!reader->series &&
	    lseek(fd, position - (off_t)reader->chunks.input.count, SEEK_SET) < 0)
		return pi_fail(err, errno, "%m");
	skimmer->series = reader->series;
	skimmer->skims = skimmer->shortcuts.skipping.all = true;
	while ((rc = pi_reader_next(skimmer, &entry, err)) > 0)
		pi_scaler_learn(&reader->intervals, &entry.record.event);
	if (!reader->series)
		lseek(fd, position, SEEK_SET);
	reader->scaler = reader->intervals;
	/* The pass that follows reports what is wrong with the input. */
	return rc == -ENOMEM ? rc : 0;
}

void pi_reader_copy_intervals(struct pi_reader *reader, const struct pi_reader *other)
{
	reader->scaler = reader->intervals = other->intervals;
}

double pi_reader_weight_factor(const struct pi_reader *reader, const char *event)
{
	return pi_scaler_factor(&reader->scaler, event);
}
