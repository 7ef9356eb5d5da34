/* receiver.h: turns the stream of changes.h into samples and notes. No byte is trusted. */
#ifndef PI_CALLTREE_RECEIVER_H
#define PI_CALLTREE_RECEIVER_H

#include "base/cursor.h"
#include "calltree/changes.h"

struct pi_call_receiver {
	/* The caller sets these, and zeroes the rest. */
	struct pi_writer *writer;
	struct pi_names *names;
	uint32_t pid, event;
	uint64_t time_ns;

	uint64_t calls, passes, probe_ns; /* so far */
	bool has_ended;

	bool is_provisional, left_out_frames;
	PI_VECTOR(struct pi_received_method) methods;
	PI_VECTOR(char *) notes;
	bool notes_are_old; /* of an earlier pass */
	uint32_t tid;
	char *thread_name;
	bool is_announced;
	PI_VECTOR(uint32_t) path;   /* the methods of the latest node */
	PI_VECTOR(uint32_t) frames; /* of the latest sample */
	uint32_t unchanged;	    /* of the path, since that sample */
	uint32_t skipped;	    /* by that sample */
};

/* Takes the whole items at the front, and leaves the cursor after them. It names the thread again
 * in each call, so others may write in between. Returns 0, -EBADMSG or -ENOMEM. */
PI_MUST_CHECK int pi_call_receiver_take(struct pi_call_receiver *receiver, struct pi_cursor *in);

void pi_call_receiver_switch_names(struct pi_call_receiver *receiver, struct pi_names *names);

/* Adds the latest notes. */
void pi_call_receiver_add_notes(struct pi_call_receiver *receiver);

void pi_call_receiver_clear(struct pi_call_receiver *receiver);

/* For trees that are at hand: adds a sample of the event 0 for each node, and notes. */
bool pi_call_profile_record(const struct pi_call_profile *profile, struct pi_writer *writer,
			    struct pi_names *names, uint64_t time_ns);

#endif
