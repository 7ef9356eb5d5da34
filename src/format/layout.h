/* layout.h: the numbers that writer and reader agree on. docs/reference/format.md explains them. */
#ifndef PI_FORMAT_LAYOUT_H
#define PI_FORMAT_LAYOUT_H

#include <stdint.h>

#include "base/hash.h"
#include "format/record.h"

#define PI_MAGIC "PINSPECT"
#define PI_MAGIC_SIZE 8

struct __attribute__((packed)) pi_segment_header {
	char magic[PI_MAGIC_SIZE];
	uint32_t version;
	uint64_t chain; /* the checksum of the chunk before; 0 at the start of a recording */
};

/* No chunk is so large that its size could be taken for the magic. */
struct __attribute__((packed)) pi_chunk_header {
	uint32_t stored_size; /* the bytes that follow: zstd data, then padding */
	uint32_t packed_size;
	uint32_t raw_size;
	uint64_t checksum;
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "headers are stored as they are");

static inline uint64_t pi_chunk_checksum(const struct pi_chunk_header *header, const void *stored,
					 uint64_t chain)
{
	uint64_t sizes = (uint64_t)header->raw_size << 32 | header->packed_size;

	return pi_hash_bytes(stored, header->stored_size, chain ^ sizes);
}

/* Like values lie together, so that each kind gets an entropy code of its own. */
enum pi_column {
	PI_COLUMN_RECORDS,
	PI_COLUMN_THREADS,
	PI_COLUMN_TIMES,
	PI_COLUMN_KEPT,
	PI_COLUMN_RUNS,
	PI_COLUMN_STEPS,
	PI_COLUMN_CALLEES,
	PI_COLUMN_ORDINALS,
	PI_COLUMN_POSITIONS,
	PI_COLUMN_TAGS,
	PI_COLUMN_IDS,
	PI_COLUMN_TEXT,
	PI_COLUMN_DESCRIPTORS,
	PI_COLUMNS
};

/* A record begins with its type, shifted past these flags. */
enum {
	PI_HEAD_STACK = 1,
	PI_HEAD_REPEAT = 2, /* said before, and repeated to make the segment self-contained */
	PI_HEAD_SHIFT = 2,
};

/* What ends a run of predicted frames. */
enum {
	PI_STEP_END,
	PI_STEP_OTHER, /* plus n: entry n of the caller's recent frames */
};

enum {
	PI_CALLEE_NEW,
	PI_CALLEE_ID,
	PI_CALLEE_RECENT, /* plus n: entry n of the caller's recent functions */
};

/* How a new function refers to a module or a string. */
enum pi_reference {
	PI_REFERENCE_NONE,
	PI_REFERENCE_NEW,
	PI_REFERENCE_ID,
	PI_REFERENCE_CALLER, /* the same as the calling function's */
};

/* A new frame's tier is shifted past these flags. */
enum {
	PI_FRAME_INLINED = 1,
	PI_FRAME_OSR = 2,
	PI_FRAME_SHIFT = 2,
	PI_FRAME_HAS_LINE =
		32, /* above the tier; the line and the file follow among the descriptors */
};

/* A reader takes more than this for damage. */
#define PI_MAX_CHUNK (64u << 20)
#define PI_MAX_WINDOW_LOG 23
#define PI_MAX_STRING (256u << 10)
#define PI_MAX_SEGMENT_THREADS (1u << 16)
#define PI_MAX_SEGMENT_NAMES (1u << 20)
#define PI_MAX_SEGMENT_FRAMES (1u << 20)
#define PI_MAX_SEGMENT_STACKS (1u << 23) /* the sum of each thread's greatest depth */

/* A few bytes can describe a huge stack, so a chunk must pay for the work that it causes: one unit
 * for each raw byte, and pi_stack_work() for each stack. The writer pads a chunk that falls
 * short. */
#define PI_WORK_PER_BYTE 512

static inline uint64_t pi_stack_work(uint32_t kept, uint32_t depth)
{
	return kept / 16 + (depth - kept);
}

#endif
