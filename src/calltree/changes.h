/*
 * changes.h: what call trees have gained since they were last looked at, as a stream of bytes. A
 * JVM sends that to the recorder, where receiver.h makes records of it.
 *
 * The stream is a run of items. Each is its kind and then its fields. Numbers are varints, and a
 * text is its size and its bytes, of which the last is a NUL.
 */
#ifndef PI_CALLTREE_CHANGES_H
#define PI_CALLTREE_CHANGES_H

#include "calltree/profile.h"

enum pi_change_kind {
	PI_CHANGE_METHOD, /* number, traits, owner, name: before its first node, and for new traits
			   */
	PI_CHANGE_THREAD, /* tid, name: whose nodes follow */
	PI_CHANGE_NODE,	  /* depth, method, added calls, added ns: in pre-order, callers included */
	PI_CHANGE_PROVISIONAL, /* the nodes that follow will be sent again */
	PI_CHANGE_FINAL,       /* these replace them */
	PI_CHANGE_NOTE,	       /* text: a pass has all notes that hold, or none */
	PI_CHANGE_COST,	       /* ns that the probes of all timed calls so far have taken */
	PI_CHANGE_PASS_END,
	PI_CHANGE_END, /* nothing is missing */
};

/* Zero it, and keep it to one space and one setup. */
struct pi_call_changes {
	/* For trees whose methods' marks may change: all is sent again at the end. */
	bool is_provisional;

	PI_VECTOR(uint8_t) out; /* the caller takes the bytes away */
	bool has_begun, failed, folds;
	uint64_t timed_calls; /* that were sent */
	uint64_t *sent; /* the figures of each node, at an index that follows from its offset */
	size_t sent_size;
	PI_VECTOR(uint32_t) traits; /* by method: those that were sent plus 1, or 0 */
	PI_VECTOR(struct pi_pending_node) pending;
};

/* Adds a pass. Threads may run meanwhile. Only the last pass looks at every node; the others take
 * time in proportion to what has run. False when memory is out, and from then on. */
bool pi_call_changes_add(struct pi_call_changes *changes, const struct pi_call_profile *profile,
			 bool is_last);

/* Adds an item of a kind that has no fields, or with `text` a note. */
void pi_call_changes_mark(struct pi_call_changes *changes, enum pi_change_kind kind,
			  const char *text);

void pi_call_changes_clear(struct pi_call_changes *changes);

#endif
