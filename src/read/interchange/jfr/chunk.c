#include "read/interchange/jfr/values.h"

#include <endian.h>

#include "base/clock.h"

#define LARGEST_CHUNK ((uint64_t)INT32_MAX)
#define READ_STEP ((size_t)4 << 20)
#define WORK_A_BYTE 64

enum {
	METADATA,
	CHECKPOINT
};

struct header {
	char magic[4];
	uint16_t major, minor;
	uint64_t size, checkpoint, metadata, start_ns, duration_ns, start_ticks, ticks_a_second;
	uint8_t state; /* 0 once it is finished */
	uint8_t padding[2], flags;
};

static void forget(struct pi_jfr_chunk *chunk)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&chunk->classes, slot));)
		pi_map_clear(&((struct pi_jfr_class *)slot->pointer)->pool);
	pi_map_clear(&chunk->classes);
	pi_arena_clear(&chunk->arena);
	*chunk = (struct pi_jfr_chunk){ .bytes = chunk->bytes };
	chunk->bytes.count = 0;
}

void pi_jfr_chunk_clear(struct pi_jfr_chunk *chunk)
{
	forget(chunk);
	pi_buffer_clear(&chunk->bytes);
}

static bool next_body(struct pi_cursor *events, uint64_t *type, struct pi_cursor *body)
{
	struct pi_cursor head = *events;
	uint64_t size = pi_jfr_integer(&head);

	*type = pi_jfr_integer(&head);
	if (events->left == 0)
		return false;

	size_t used = events->left - head.left;
	if (head.failed || size < used)
		pi_cursor_fail(events);
	pi_cursor_take(events, size);
	*body = pi_cursor(head.at, size - used);
	return !events->failed;
}

bool pi_jfr_next_event(struct pi_jfr_chunk *chunk, struct pi_cursor *events,
		       const struct pi_jfr_class **class, struct pi_cursor *body)
{
	uint64_t type;
	bool found = next_body(events, &type, body);

	chunk->is_damaged |= events->failed;
	*class = found && type > CHECKPOINT ? pi_map_get(&chunk->classes, type + 1) : NULL;
	return found;
}

static void read_pools(struct pi_jfr_chunk *chunk, struct pi_cursor body)
{
	/* Its time, its duration, the distance to the one before, and its kind. */
	for (int i = 0; i < 3; i++)
		pi_jfr_integer(&body);
	pi_cursor_u8(&body);
	for (uint64_t pools = pi_jfr_integer(&body); pools > 0 && !body.failed; pools--) {
		struct pi_jfr_class *class = pi_map_get(&chunk->classes, pi_jfr_integer(&body) + 1);

		for (uint64_t left = pi_jfr_integer(&body); left > 0 && !body.failed; left--) {
			uint64_t key = pi_jfr_integer(&body),
				 offset = (uint64_t)(body.at - chunk->bytes.items);

			pi_jfr_skip(chunk, class, &body);

			struct pi_map_slot *slot =
				class && !body.failed ? pi_map_put(&class->pool, key + 1) : NULL;
			if (slot)
				slot->number = offset;
		}
	}
	chunk->is_damaged |= body.failed;
}

/* The header's offsets lag behind in a chunk that is being written, so the events are searched. */
static bool read_types_and_pools(struct pi_jfr_chunk *chunk)
{
	struct pi_cursor events = pi_jfr_events(chunk), body, metadata = { .failed = true };
	PI_VECTOR(struct pi_cursor) checkpoints = { 0 };

	for (uint64_t type; next_body(&events, &type, &body);) {
		if (type == METADATA)
			metadata = body;
		else if (type == CHECKPOINT && !pi_vector_push(&checkpoints, body))
			chunk->is_damaged = true;
	}

	bool has_types = pi_jfr_read_metadata(chunk, metadata);
	for (size_t i = 0; has_types && i < checkpoints.count; i++)
		read_pools(chunk, checkpoints.items[i]);
	free(checkpoints.items);
	return has_types;
}

int pi_jfr_chunk_load(struct pi_jfr_chunk *chunk, FILE *in, struct pi_err *err)
{
	struct header header;

	forget(chunk);

	size_t got = fread(&header, 1, PI_JFR_HEADER_SIZE, in);
	if (got == 0)
		return 0;
	if (got < PI_JFR_HEADER_SIZE || memcmp(header.magic, "FLR", sizeof(header.magic)) != 0)
		return pi_fail(err, EBADMSG, "the header of a JFR chunk is cut short or damaged");
	if (be16toh(header.major) != 2)
		return pi_fail(err, ENOTSUP,
			       "is JFR of version %u.%u; pinspect reads version 2, which OpenJDK "
			       "writes from 8u262 on",
			       be16toh(header.major), be16toh(header.minor));

	/* A writer that has died may have left no size. */
	uint64_t size =
		be64toh(header.size) > PI_JFR_HEADER_SIZE ? be64toh(header.size) : LARGEST_CHUNK;
	if (size > LARGEST_CHUNK)
		return pi_fail(err, EFBIG, "a JFR chunk has more than 2 GB");
	pi_buffer_put(&chunk->bytes, &header, PI_JFR_HEADER_SIZE);
	while (got > 0 && chunk->bytes.count < size) {
		size_t step = PI_MIN(size - chunk->bytes.count, READ_STEP);
		uint8_t *room = pi_buffer_grow(&chunk->bytes, step);

		if (!room)
			return pi_fail(err, ENOMEM, "out of memory");
		got = fread(room, 1, step, in);
		chunk->bytes.count -= step - got;
	}
	chunk->start_ns = be64toh(header.start_ns);
	chunk->duration_ns = be64toh(header.duration_ns);
	chunk->start_ticks = be64toh(header.start_ticks);
	chunk->tick_ns = (double)PI_SECOND / (double)PI_MAX(be64toh(header.ticks_a_second), 1);
	chunk->is_unfinished = header.state != 0 || chunk->bytes.count < size;
	chunk->work_left = chunk->bytes.count * WORK_A_BYTE;
	return read_types_and_pools(chunk)
		       ? 1
		       : pi_fail(err, EBADMSG,
				 "a JFR chunk is %s, and lacks the description of its events",
				 chunk->is_unfinished ? "unfinished" : "damaged");
}
