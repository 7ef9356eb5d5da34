/* journal_reader.h: what draining a journal shares with turning its calls into records. */
#ifndef PI_RECORD_SOURCES_ITT_JOURNAL_READER_H
#define PI_RECORD_SOURCES_ITT_JOURNAL_READER_H

#include "record/core/targets.h"
#include "record/sources/itt/journals.h"

/* The depths of a thread's nested tasks that are open in the recording. */
typedef PI_VECTOR(uint32_t) pi_depths;

/* Generated code that has a name from `time_ns` on. */
struct pi_code_load {
	uint64_t time_ns, address, size;
	pid_t pid;
	char *name;
};

/* The state of the source. */
struct pi_itt {
	struct pi_recording *recording;
	PI_VECTOR(struct pi_code_load) loads; /* of this round, in the order of time */
	size_t applied;
};

struct pi_journal_reader {
	struct pi_journal_reader *next; /* of the same process */
	struct pi_journal *journal;
	enum pi_journal_origin origin;
	struct pi_recording *recording;
	struct pi_target *target;

	/* Stamps become times along the line from `older` to `now`. */
	struct pi_moment older, newer, now;
	uint64_t ns_a_stamp; /* shifted by PI_TICK_SCALE_SHIFT */

	const struct pi_names *names; /* the table to which `strings` refers */
	struct pi_map strings;	      /* by a name's number */
	struct pi_map depths;	      /* by tid, or by fiber with the top bit set */
	uint64_t lost;
	bool told_out_of_names, read_maps;
	uint16_t read[PI_JOURNAL_BLOCKS]; /* bytes of each block */
};

#define PI_NAME_MASK ((1u << PI_NAME_BITS) - 1)

static inline uint32_t pi_step_depth(uint64_t what)
{
	return (uint32_t)(what >> 2 * PI_NAME_BITS);
}

uint32_t pi_journal_add_string(struct pi_journal_reader *reader, uint32_t number);

/* Returns the string for the name in the low bits of `what`. */
static inline uint32_t pi_journal_string(struct pi_journal_reader *reader, uint64_t what)
{
	uint32_t number = what & PI_NAME_MASK;
	const struct pi_map_slot *slot = number ? pi_map_find(&reader->strings, number) : NULL;

	return slot ? (uint32_t)slot->number : number ? pi_journal_add_string(reader, number) : 0;
}

/* NULL when memory is out. */
pi_depths *pi_journal_depths(struct pi_journal_reader *reader, uint32_t tid, uint64_t fiber);

/* Takes a begin or an end at this depth, and first ends the tasks whose own ends were lost. Returns
 * false if it is to be left out. `base` has the thread and the time. */
bool pi_journal_nest(struct pi_journal_reader *reader, pi_depths *open, uint32_t depth, bool begins,
		     const struct pi_record *base, uint64_t fiber);

/* Adds the record for a call. `record` has the thread and the time. */
void pi_journal_take_call(struct pi_journal_reader *reader, const struct pi_journal_call *call,
			  const char *text, struct pi_record *record);

#endif
