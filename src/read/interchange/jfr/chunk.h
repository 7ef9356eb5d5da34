/* chunk.h: one chunk of a JFR file. Its metadata describes every type, so fields are found by their
 * names. No byte is trusted. */
#ifndef PI_READ_INTERCHANGE_JFR_CHUNK_H
#define PI_READ_INTERCHANGE_JFR_CHUNK_H

#include <stdio.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/map.h"

#define PI_JFR_HEADER_SIZE 68

/* The fields that we use. Of the names between '|', a type has at most one. */
/* clang-format off */
#define PI_JFR_FIELDS(X) \
	X(START, "startTime") X(DURATION, "duration|samplingPeriod") \
	X(THREAD, "eventThread|sampledThread") X(STACK, "stackTrace") \
	X(CLASS, "objectClass|monitorClass|parkedClass|thrownClass") X(STATE, "state|when") \
	X(WEIGHT, "weight|samples|tlabSize|lostSamples|count|heapUsed") X(SIZE, "allocationSize|size") \
	X(ADDRESS, "address") X(METHOD, "method") X(TYPE, "type") X(NAME, "name|osName|operation") \
	X(TEXT, "value|descriptor|javaName|cause|javaArguments") X(ID, "id|gcId|osThreadId|pid") \
	X(NUMBER, "lineNumber|javaThreadId|compileLevel|hwThreads|sumOfPauses") \
	X(FLAG, "truncated|safepoint|failed|isOsr") X(FRAMES, "frames")
/* clang-format on */

enum pi_jfr_role {
#define X(role, names) PI_JFR_F_##role,
	PI_JFR_FIELDS(X)
#undef X
	PI_JFR_ROLES
};

struct pi_jfr_class {
	const char *name;
	uint64_t id;
	uint8_t form; /* how a value is stored */
	bool has_only_varints;
	size_t field_count;
	struct pi_jfr_field *fields;
	const struct pi_jfr_field *by_role[PI_JFR_ROLES];
	struct pi_map pool; /* offsets in the chunk, by key plus 1 */
	const void *tag;    /* the caller's */
};

/* An event, or a value that has fields. */
struct pi_jfr_object {
	const struct pi_jfr_class *class;  /* NULL if it is missing, which gives 0 and "" */
	uint64_t values[PI_JFR_ROLES + 1]; /* numbers and keys, or else offsets */
};

/* A zeroed chunk is empty, and can be loaded again and again. */
struct pi_jfr_chunk {
	struct pi_buffer bytes;
	uint64_t start_ns, duration_ns, start_ticks; /* the first is since 1970 */
	double tick_ns;
	bool is_unfinished, is_damaged;

	struct pi_arena arena;
	struct pi_map classes; /* by id plus 1 */
	const struct pi_jfr_class *strings;
	uint64_t work_left;
};

/* Returns 1, or 0 at the end of the file, or -errno. */
PI_MUST_CHECK int pi_jfr_chunk_load(struct pi_jfr_chunk *chunk, FILE *in, struct pi_err *err);
void pi_jfr_chunk_clear(struct pi_jfr_chunk *chunk);

static inline struct pi_cursor pi_jfr_events(const struct pi_jfr_chunk *chunk)
{
	return pi_cursor(chunk->bytes.items + PI_JFR_HEADER_SIZE,
			 chunk->bytes.count - PI_JFR_HEADER_SIZE);
}

/* The next event's type, which is NULL if it has none, and its fields. False after the last. */
bool pi_jfr_next_event(struct pi_jfr_chunk *chunk, struct pi_cursor *events,
		       const struct pi_jfr_class **class, struct pi_cursor *body);

/* Most of a file is frames, and most frames recur. This gives the next value's bytes, padded with
 * zeros, and their number; or 0 unless they are a few varints. */
size_t pi_jfr_peek(const struct pi_jfr_class *class, const struct pi_cursor *body,
		   unsigned __int128 *bytes);

/* False if it is damaged. */
bool pi_jfr_decode(struct pi_jfr_chunk *chunk, const struct pi_jfr_class *class,
		   struct pi_cursor *body, struct pi_jfr_object *object);

static inline bool pi_jfr_has(const struct pi_jfr_object *object, enum pi_jfr_role role)
{
	return object->class && object->class->by_role[role];
}

/* Of a field that is a constant, it gives the key. */
static inline uint64_t pi_jfr_number(const struct pi_jfr_object *object, enum pi_jfr_role role)
{
	return pi_jfr_has(object, role) ? object->values[role] : 0;
}

struct pi_jfr_object pi_jfr_member(struct pi_jfr_chunk *chunk, const struct pi_jfr_object *object,
				   enum pi_jfr_role role);

/* Of a string, or of a type that stands for one. It lasts until `text` is used again. */
const char *pi_jfr_text(struct pi_jfr_chunk *chunk, const struct pi_jfr_object *object,
			enum pi_jfr_role role, struct pi_buffer *text);

/* Returns the number of an array's elements, and sets their type and their bytes. */
uint64_t pi_jfr_array(const struct pi_jfr_chunk *chunk, const struct pi_jfr_object *object,
		      enum pi_jfr_role role, const struct pi_jfr_class **class,
		      struct pi_cursor *elements);

#endif
