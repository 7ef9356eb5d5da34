/* symbolizer.h: gives the native frames of samples what their recorder did not have: names, lines
 * and inlined functions. */
#ifndef PI_READ_SYMBOLS_SYMBOLIZER_H
#define PI_READ_SYMBOLS_SYMBOLIZER_H

#include "format/reader.h"
#include "read/symbols/store.h"

/* Set `store` and `names` in a zeroed struct. */
struct pi_symbolizer {
	struct pi_symbol_store *store;
	struct pi_names *names; /* the reader's */
	pi_ids by_frame;	/* a place in `chains`, from 1, or 0 */
	pi_ids chains;		/* each is a count, and then the frames that stand for one */
	pi_ids stack;
};

/* The new stack lasts until the next call. False when memory is out. */
bool pi_symbolize(struct pi_symbolizer *symbolizer, struct pi_entry *entry);

void pi_symbolizer_clear(struct pi_symbolizer *symbolizer);

#endif
