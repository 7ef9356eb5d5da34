/* dictionary.h: functions and stacks by ids that are the same on every machine, and which of them
 * each day's profiles use. A zeroed dictionary is empty. */
#ifndef PI_READ_FLEET_DICTIONARY_H
#define PI_READ_FLEET_DICTIONARY_H

#include "base/arena.h"
#include "base/map.h"
#include "format/names.h"
#include "read/fleet/database.h"

struct pi_dictionary {
	struct pi_map functions, stacks; /* id → the rest of its row */
	struct pi_map spellings;	 /* a hash of a function as it was recorded → its id */
	struct pi_map days;		 /* day + 1 → a map with the ids of its stacks */
	struct pi_arena memory;
	struct pi_buffer row;
};

/* Returns the function's id, or 0 when memory is out. */
uint64_t pi_dictionary_add_function(struct pi_dictionary *dictionary, const struct pi_names *names,
				    uint32_t function);

/* These two return false when memory is out. The stack has frames. */
bool pi_dictionary_add_stack(struct pi_dictionary *dictionary, uint64_t id,
			     const uint64_t *functions, uint32_t depth);
bool pi_dictionary_use_stack(struct pi_dictionary *dictionary, uint32_t day, uint64_t id);

/* Stores what is used and the database lacks. A stack is stored only after its functions. */
PI_MUST_CHECK int pi_dictionary_send(const struct pi_dictionary *dictionary,
				     struct pi_database *database, struct pi_err *err);

void pi_dictionary_clear(struct pi_dictionary *dictionary);

#endif
