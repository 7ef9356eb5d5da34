#include "read/fleet/digest.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/hash.h"
#include "format/branch_trace.h"
#include "read/fleet/schema.h"
#include "sys/machine_id.h"

#define MINUTE_NS (PI_MINUTE_S * PI_SECOND)
#define MAX_DAYS 90 /* servers refuse an insert into more than 100 partitions */
#define MAX_SUMS ((size_t)1 << 25)
#define MAX_GROUPS ((size_t)1 << 21)
#define MAX_DICTIONARY_BYTES ((size_t)1 << 30)
#define MAX_NOTES 8
#define HOST_KEY "host="

/* Without an event, it is that of the minute's own row. The strings are the summary's. */
struct key {
	uint64_t minute; /* since 1970 */
	const struct pi_event_summary *event;
	const char *process;
	uint64_t interval;
};

struct pi_digest_group {
	struct pi_map weights; /* by stack + 1, since a map cannot hold 0 */
	uint64_t lost;
	double squares;
	uint64_t cpu_ns, pauses, pause_ns;
	struct pi_cost_record cost;
};

/* A thread's latest stack. */
struct pi_digest_thread {
	PI_VECTOR(uint64_t) functions;
	PI_VECTOR(uint64_t) hashes; /* of the stack up to each frame */
};

bool pi_digest_takes(const struct pi_event_summary *event)
{
	return pi_has_stacks(event) && !pi_is_exact(event) && *event->event.name &&
	       event->event.interval > 0 && !(event->event.traits & PI_TRAIT_INSTRUCTIONS);
}

bool pi_digest_ends_at(const struct pi_digest *digest, const struct pi_record *record)
{
	const struct pi_summary *summary = &digest->summary;

	return record->type == PI_RECORD_SESSION && summary->has_session &&
	       (summary->has_end || record->session.id != summary->session.id);
}

static uint64_t realtime(const struct pi_digest *digest, uint64_t time_ns)
{
	return digest->summary.session.realtime_ns + pi_since_start(&digest->summary, time_ns);
}

/* Valid until the next call. NULL when memory is out. */
static struct pi_digest_group *group_of(struct pi_digest *digest, struct key key)
{
	const struct pi_sum *sum = pi_tally_add(&digest->keys, &key, sizeof(key), 0);

	if (!sum || digest->keys.sums.count > MAX_GROUPS ||
	    !pi_vector_extend(&digest->groups, digest->keys.sums.count))
		return NULL;
	return &digest->groups.items[sum - digest->keys.sums.items];
}

static uint64_t function_of(struct pi_digest *digest, uint32_t frame)
{
	if (frame < digest->functions.count && digest->functions.items[frame])
		return digest->functions.items[frame];

	uint32_t function = pi_names_frame(digest->names, frame)->function;
	if (!pi_vector_extend(&digest->functions, (size_t)frame + 1) ||
	    !pi_vector_extend(&digest->ids, (size_t)function + 1))
		return 0;

	uint64_t *id = &digest->ids.items[function];
	if (!*id)
		*id = pi_dictionary_add_function(digest->dictionary, digest->names, function);
	return digest->functions.items[frame] = *id;
}

/* Brings the sample's lane up to date. NULL when memory is out. */
static const struct pi_digest_thread *follow(struct pi_digest *digest, const struct pi_entry *entry)
{
	const struct pi_sample_record *sample = &entry->record.sample;

	if (!pi_vector_extend(&digest->thread_states, (size_t)entry->thread_state + 1))
		return NULL;

	struct pi_digest_thread *thread_state = &digest->thread_states.items[entry->thread_state];
	if (!pi_vector_reserve(&thread_state->functions, sample->depth) ||
	    !pi_vector_reserve(&thread_state->hashes, sample->depth))
		return NULL;
	for (size_t i = PI_MIN(entry->kept, thread_state->hashes.count); i < sample->depth; i++) {
		if (!(thread_state->functions.items[i] = function_of(digest, sample->frames[i])))
			return NULL;
		thread_state->hashes.items[i] =
			pi_hash_mix(i ? thread_state->hashes.items[i - 1] : 1,
				    thread_state->functions.items[i]);
	}
	thread_state->hashes.count = sample->depth;
	return thread_state;
}

static bool add_weight(struct pi_digest *digest, struct key key, uint64_t stack, uint64_t weight)
{
	struct pi_digest_group *group = group_of(digest, key);
	struct pi_map_slot *slot = group ? pi_map_put(&group->weights, stack + 1) : NULL;

	if (!slot)
		return false;
	digest->sums += slot->number == 0;
	slot->number += weight;
	/* An off-CPU sample's weight is so many observations. Any other sample is one. */
	group->squares += (double)weight * (pi_has_states(key.event) ? 1 : (double)weight);
	return digest->sums <= MAX_SUMS;
}

/* A wall sample stands for the intervals that end at its time, which may be in earlier minutes. */
static bool spread_weight(struct pi_digest *digest, struct key key, uint64_t stack,
			  const struct pi_record *record)
{
	uint64_t start = digest->summary.session.realtime_ns;
	uint64_t tick = realtime(digest, record->time_ns), left = record->sample.weight;

	while (pi_has_states(key.event) && key.minute > start / MINUTE_NS) {
		uint64_t inside = tick % MINUTE_NS / key.interval + 1;
		if (inside >= left)
			break;
		if (!add_weight(digest, key, stack, inside))
			return false;
		left -= inside;
		tick -= PI_MIN(inside * key.interval, tick - start);
		key.minute = tick / MINUTE_NS;
	}
	return add_weight(digest, key, stack, left);
}

static struct key key_of(const struct pi_digest *digest, const struct pi_record *record,
			 const struct pi_event_summary *event)
{
	const char *process = event ? pi_process_name(&digest->summary, record->pid) : "";

	return (struct key){ realtime(digest, record->time_ns) / MINUTE_NS, event,
			     *process ? process : NULL, event ? event->event.interval : 0 };
}

static bool add_sample(struct pi_digest *digest, const struct pi_entry *entry)
{
	const struct pi_record *record = &entry->record;
	const struct pi_sample_record *sample = &record->sample;
	const struct pi_event_summary *event = digest->summary.event_by_id[sample->event];
	const struct pi_digest_thread *thread_state = follow(digest, entry);

	if (!thread_state || !pi_digest_takes(event))
		return thread_state != NULL;

	/* CPU time has no thread states, which leaves their place to the cause of a gap. */
	unsigned state = event->event.unit == PI_UNIT_CPU_NS
				 ? pi_unsampled_known_cause(sample->unsampled)
				 : pi_sample_state(sample);
	uint64_t stack =
		pi_stack_id(sample->depth ? thread_state->hashes.items[sample->depth - 1] : 0,
			    PI_MIN(sample->status, PI_STACK_BROKEN), state);
	if (pi_stack_has_frames(stack) &&
	    !pi_dictionary_add_stack(digest->dictionary, stack, thread_state->functions.items,
				     sample->depth))
		return false;
	return digest->dictionary->memory.total <= MAX_DICTIONARY_BYTES &&
	       spread_weight(digest, key_of(digest, record, event), stack, record);
}

static bool add_lost(struct pi_digest *digest, const struct pi_record *record)
{
	const struct pi_event_summary *event = digest->summary.event_by_id[record->lost.event];

	if (!pi_digest_takes(event))
		return true;

	struct pi_digest_group *group = group_of(digest, key_of(digest, record, event));
	if (group)
		group->lost += record->lost.weight;
	return group != NULL;
}

static bool add_totals(struct pi_digest *digest, const struct pi_record *record)
{
	struct pi_digest_group *group = group_of(digest, key_of(digest, record, NULL));

	if (!group)
		return false;
	if (record->type == PI_RECORD_USAGE) {
		group->cpu_ns += record->usage.cpu_ns;
	} else if (record->type == PI_RECORD_COLLECTIONS) {
		group->pauses += record->collections.count;
		group->pause_ns += record->collections.pause_ns;
	} else {
		group->cost.captures += record->cost.captures;
		group->cost.capture_ns += record->cost.capture_ns;
		group->cost.recorder_cpu_ns += record->cost.recorder_cpu_ns;
	}
	return true;
}

static int check_times(const struct pi_summary *summary, struct pi_err *err)
{
	uint64_t length_ns = pi_since_start(summary, summary->last_ns);
	uint64_t start_s = summary->session.realtime_ns / PI_SECOND;

	if (!summary->has_session)
		return pi_fail(err, EBADMSG, "does not say where and when it was recorded");
	if (start_s < PI_DAY_S || start_s > UINT32_MAX - (MAX_DAYS + 1) * PI_DAY_S)
		return pi_fail(err, ERANGE, "its date is not between 1970-01-02 and 2105");
	if (length_ns / PI_SECOND > (uint64_t)MAX_DAYS * PI_DAY_S)
		return pi_fail(err, E2BIG, "is longer than %d days", MAX_DAYS);
	return 0;
}

static int too_large(struct pi_err *err)
{
	return pi_fail(err, E2BIG,
		       "has too many distinct stacks for the memory, or over 1 GB of them; record "
		       "shorter files with --rotate");
}

int pi_digest_add(struct pi_digest *digest, const struct pi_entry *entry, struct pi_err *err)
{
	const struct pi_record *record = &entry->record;

	/* Rows add up, and each file of a rotation has the live objects again. */
	if (entry->provisional)
		return 0;

	int rc =
		pi_summary_add(&digest->summary, record, err) ?: check_times(&digest->summary, err);
	bool added = true;

	if (rc < 0)
		return rc;
	digest->records++;
	if (record->type == PI_RECORD_SAMPLE)
		added = add_sample(digest, entry);
	else if (record->type == PI_RECORD_LOST)
		added = add_lost(digest, record);
	else if (record->type == PI_RECORD_USAGE || record->type == PI_RECORD_COST ||
		 record->type == PI_RECORD_COLLECTIONS)
		added = add_totals(digest, record);
	return added ? 0 : too_large(err);
}

/* What all of a recording's rows have, or are made from. */
struct printer {
	struct pi_digest *digest;
	struct pi_buffer *rows;
	struct pi_digest_manifest *manifest;
	bool incomplete;
};

static bool has_key(const struct pi_tags *tags, const char *key)
{
	for (size_t i = 0; i < tags->count; i++)
		if (pi_tags_share_key(key, tags->items[i]))
			return true;
	return false;
}

static void put_origin(struct pi_buffer *out, const struct pi_digest *digest,
		       const struct pi_tags *tags)
{
	const struct pi_session_record *session = &digest->summary.session;
	/* Older recordings have only the id of the boot, in front of their PID namespace. */
	uint64_t id = session->machine ?: pi_hash_machine_id(session->pid_space);
	bool adds_host = !has_key(tags, HOST_KEY);
	bool adds_machine = id != 0 && !has_key(tags, PI_MACHINE_KEY);
	char machine[64];

	pi_row_string(out, session->host);
	pi_row_number(out, session->id, 8);
	pi_row_number(out, digest->records, 8);
	pi_buffer_varint(out, tags->count + adds_host + adds_machine);
	for (size_t i = 0; i < tags->count; i++)
		pi_row_string(out, tags->items[i]);
	if (adds_host) {
		pi_buffer_varint(out, strlen(HOST_KEY) + strlen(session->host));
		pi_buffer_printf(out, HOST_KEY "%s", session->host);
	}
	snprintf(machine, sizeof(machine), PI_MACHINE_KEY "%" PRIu64, id);
	if (adds_machine)
		pi_row_string(out, machine);
}

static void put_key(struct printer *printer, const struct key *key, size_t piece)
{
	static const struct pi_event_record none = { .name = "", .engine = "" };
	const struct pi_event_record *event = key->event ? &key->event->event : &none;
	struct pi_buffer *rows = printer->rows;

	pi_row_number(rows, key->minute * PI_MINUTE_S / PI_DAY_S, 2);
	pi_row_number(rows, key->minute * PI_MINUTE_S, 4);
	pi_buffer_put(rows, printer->manifest->origin.items, printer->manifest->origin.count);
	printer->manifest->rows++;
	printer->manifest->first_s = PI_MIN(printer->manifest->first_s, key->minute * PI_MINUTE_S);
	printer->manifest->last_s = PI_MAX(printer->manifest->last_s, key->minute * PI_MINUTE_S);
	pi_row_string(rows, event->name);
	pi_row_string(rows, key->process ?: "");
	pi_row_number(rows, key->interval, 8);
	pi_row_number(rows, piece, 4);
	pi_row_number(rows,
		      key->event ? (uint64_t)(key->event - printer->digest->summary.events) : 0, 1);
	pi_row_number(rows, event->unit, 1);
	pi_row_number(rows, event->user_only, 1);
	pi_row_string(rows, event->engine);
}

static void put_samples(struct pi_buffer *rows, const struct pi_digest_group *totals,
			const struct pi_map_slot *sums, size_t count)
{
	uint64_t samples = 0;

	for (size_t i = 0; i < count; i++)
		samples += sums[i].number;
	pi_row_number(rows, samples, 8);
	pi_row_number(rows, totals->lost, 8);
	pi_buffer_put(rows, &totals->squares, 8);
	pi_buffer_varint(rows, count);
	for (size_t i = 0; i < count; i++)
		pi_row_number(rows, sums[i].key, 8);
	pi_buffer_varint(rows, count);
	for (size_t i = 0; i < count; i++)
		pi_row_number(rows, sums[i].number, 8);
}

static void put_minute(struct printer *printer, const struct key *key,
		       const struct pi_digest_group *totals)
{
	const struct pi_summary *summary = &printer->digest->summary;
	uint64_t from = PI_MAX(key->minute * MINUTE_NS, summary->session.realtime_ns);
	uint64_t to =
		PI_MIN((key->minute + 1) * MINUTE_NS, realtime(printer->digest, summary->last_ns));
	size_t notes = key->event ? 0 : PI_MIN(summary->note_count, MAX_NOTES);
	const uint64_t columns[] = { key->event ? 0 : to - from,
				     totals->cpu_ns,
				     totals->cost.captures,
				     totals->cost.capture_ns,
				     totals->cost.recorder_cpu_ns,
				     totals->pauses,
				     totals->pause_ns };

	pi_buffer_put(printer->rows, columns, sizeof(columns));
	pi_row_number(printer->rows, printer->incomplete, 1);
	pi_buffer_varint(printer->rows, notes);
	for (size_t i = 0; i < notes; i++)
		pi_row_string(printer->rows, summary->notes[i]);
}

/* By the id alone, so that every push cuts a group into the same pieces. */
static size_t piece_of(uint64_t stack, size_t pieces)
{
	return (size_t)((stack >> 32) * pieces >> 32);
}

static bool put_group(struct printer *printer, const struct key *key,
		      const struct pi_digest_group *group)
{
	static const struct pi_digest_group nothing;
	const struct pi_map *weights = &group->weights;
	size_t pieces = weights->count / PI_PIECE_STACKS + 1;
	PI_CLEANUP(free) struct pi_map_slot *sums = calloc(weights->count + 1, sizeof(*sums));
	PI_CLEANUP(free) size_t *ends = calloc(pieces + 1, sizeof(*ends));
	uint32_t day = (uint32_t)(key->minute * PI_MINUTE_S / PI_DAY_S);

	if (!sums || !ends)
		return false;
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(weights, slot));)
		ends[piece_of(slot->key - 1, pieces) + 1]++;
	for (size_t piece = 1; piece < pieces; piece++)
		ends[piece] += ends[piece - 1];
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(weights, slot));) {
		uint64_t stack = slot->key - 1;
		sums[ends[piece_of(stack, pieces)]++] =
			(struct pi_map_slot){ stack, .number = slot->number };
		if (pi_stack_has_frames(stack) &&
		    !pi_dictionary_use_stack(printer->digest->dictionary, day, stack))
			return false;
	}
	for (size_t piece = 0, first = 0; piece < pieces; first = ends[piece++]) {
		const struct pi_digest_group *totals = piece == 0 ? group : &nothing;
		put_key(printer, key, piece);
		put_samples(printer->rows, totals, sums + first, ends[piece] - first);
		put_minute(printer, key, totals);
	}
	return true;
}

int pi_digest_finish(struct pi_digest *digest, const struct pi_tags *tags, bool damaged,
		     struct pi_buffer *rows, struct pi_digest_manifest *manifest,
		     struct pi_err *err)
{
	const struct pi_summary *summary = &digest->summary;
	struct printer printer = { digest, rows, manifest,
				   .incomplete = damaged || !summary->has_end };
	bool done = true;

	/* An idle minute was recorded too. */
	for (uint64_t minute = summary->session.realtime_ns / MINUTE_NS;
	     done && minute * MINUTE_NS < realtime(digest, summary->last_ns); minute++)
		done = group_of(digest, (struct key){ .minute = minute }) != NULL;
	/* And so was an event without samples, such as locks that nobody waited for. */
	for (size_t i = 0; done && i < summary->event_count; i++) {
		const struct pi_event_summary *event = &summary->events[i];
		struct key first = { summary->session.realtime_ns / MINUTE_NS, event, NULL,
				     event->event.interval };
		if (pi_digest_takes(event) && event->counts.samples == 0)
			done = group_of(digest, first) != NULL;
	}
	*manifest = (struct pi_digest_manifest){ .start = rows->count, .first_s = UINT64_MAX };
	put_origin(&manifest->origin, digest, tags);
	for (size_t i = 0; done && i < digest->groups.count; i++)
		done = put_group(&printer, digest->keys.sums.items[i].key,
				 &digest->groups.items[i]) &&
		       rows->count <= MAX_DICTIONARY_BYTES;
	done &= !manifest->origin.failed && !rows->failed;
	manifest->end = rows->count;
	return done ? 0 : too_large(err);
}

void pi_digest_clear(struct pi_digest *digest)
{
	for (size_t i = 0; i < digest->groups.count; i++)
		pi_map_clear(&digest->groups.items[i].weights);
	for (size_t i = 0; i < digest->thread_states.count; i++) {
		free(digest->thread_states.items[i].functions.items);
		free(digest->thread_states.items[i].hashes.items);
	}
	free(digest->groups.items);
	free(digest->thread_states.items);
	free(digest->functions.items);
	free(digest->ids.items);
	pi_tally_clear(&digest->keys);
	pi_summary_clear(&digest->summary);
	*digest = (struct pi_digest){ .dictionary = digest->dictionary, .names = digest->names };
}
