/* hprof.h: the records of an HPROF file that describe the heap, one at a time. HotSpot's
 * heapDumper.cpp defines the format. */
#ifndef PI_READ_HEAP_HPROF_H
#define PI_READ_HEAP_HPROF_H

#include "base/vector.h"
#include "read/heap/input.h"

enum pi_hprof_type {
	PI_HPROF_REFERENCE = 2,
	PI_HPROF_BOOLEAN = 4,
	PI_HPROF_LONG = 11,
	PI_HPROF_TYPES
};

/* What an item's members mean. */
enum pi_hprof_kind {
	PI_HPROF_STRING,     /* id; the payload is its text */
	PI_HPROF_CLASS_NAME, /* id, serial; other: the name */
	PI_HPROF_FRAME,	     /* id; other: the method's name; serial: of its class */
	PI_HPROF_STACK,	     /* serial: of the thread; the payload is `count` frames */
	PI_HPROF_ROOT,	     /* id, root; of a local: serial of the thread, count: depth */
	PI_HPROF_CLASS,	     /* id; other: its superclass; the rest is in the reader */
	PI_HPROF_INSTANCE,   /* id; other: its class; the payload is its fields */
	PI_HPROF_OBJECTS,    /* id; other: its class; the payload is `count` references */
	PI_HPROF_PRIMITIVES, /* id, count; other: the elements' type */
};

struct pi_hprof_item {
	enum pi_hprof_kind kind;
	uint64_t id, other, payload_size;
	uint32_t serial, count;
	const char *root; /* what kind of root, in words */
	bool is_local;
};

struct pi_hprof_field {
	uint64_t name, value;
	uint8_t type;
	bool is_static;
};

/* One of a file's dumps. Files may be joined, and the old hprof agent adds heaps to one file. */
struct pi_hprof_place {
	uint32_t number;       /* from 1; 0 stands for a file's only dump */
	uint64_t header;       /* the offset of the one that it comes after */
	uint32_t heaps_before; /* since that header */
};

/* Reading a file's only dump gives this if there is a second. */
#define PI_HPROF_SEVERAL (-ETOOMANYREFS)

struct pi_hprof {
	struct pi_heap_input input; /* at the item's payload, which need not be read */
	unsigned id_size;
	uint64_t time_ms;
	uint64_t item_start, item_end, segment_end;
	struct pi_hprof_place place;
	uint32_t heaps; /* that have begun */
	bool awaits_end, ended;

	/* Of the last class. */
	uint64_t loader, signers, domain;
	PI_VECTOR(struct pi_hprof_field) fields;
};

/* Borrows `fd`. Close it in any case. */
PI_MUST_CHECK int pi_hprof_open(struct pi_hprof *hprof, int fd, struct pi_hprof_place place,
				struct pi_err *err);
void pi_hprof_close(struct pi_hprof *hprof);

/* Finds the dump of that number, or with 0 the last. */
PI_MUST_CHECK int pi_hprof_locate(int fd, uint32_t number, struct pi_hprof_place *place,
				  struct pi_err *err);

/* Returns 1, 0 at the end of a whole dump, or -errno. */
PI_MUST_CHECK int pi_hprof_next(struct pi_hprof *hprof, struct pi_hprof_item *item,
				struct pi_err *err);

/* Blames the current item, unless the file ended inside it. Returns -errno. */
PI_MUST_CHECK int pi_hprof_damaged(const struct pi_hprof *hprof, const char *what,
				   struct pi_err *err);

/* 0 if there is no such type. */
static inline unsigned pi_hprof_size(uint64_t type, unsigned reference_size)
{
	static const uint8_t sizes[PI_HPROF_TYPES] = {
		[PI_HPROF_BOOLEAN] = 1, 2, 4, 8, 1, 2, 4, 8
	};

	if (type == PI_HPROF_REFERENCE)
		return reference_size;
	return type < PI_HPROF_TYPES ? sizes[type] : 0;
}

static inline uint64_t pi_hprof_id(struct pi_hprof *hprof)
{
	return pi_heap_input_number(&hprof->input, hprof->id_size);
}

#endif
