/* notes.h: what the reader of a recording must know about its call trees. */
#ifndef PI_CALLTREE_NOTES_H
#define PI_CALLTREE_NOTES_H

#include "calltree/profile.h"

struct pi_call_notes {
	const struct pi_call_profile *profile;
	const uint32_t *occurred; /* by method: not 0 if it has a node */
	size_t occurred_count;
	bool folds;
	void (*note)(void *context, const char *text);
	void *context;
};

void pi_call_notes(const struct pi_call_notes *notes);

/* What follows the name of a method with these traits; perhaps nothing. */
const char *pi_call_mark(uint32_t traits);

#endif
