/*
 * wall.h: wall-clock samples, taken without waking a thread.
 *
 * Running time comes from samples of CPU time, and time spent waiting for a CPU from the kernel's
 * books. A blocked thread's stack is read once, and stands until the thread has run again.
 */
#ifndef PI_WALL_H
#define PI_WALL_H

#include "format/record.h"
#include "target/unwind/walk.h"

struct pi_recorder;
struct pi_member;
struct pi_look;

struct pi_wall_books {
	/* Where it is blocked. */
	bool resting;
	uint8_t state, status;
	uint32_t depth;
	uint32_t *frames;

	/* Time that no sample stands for yet. What is left over counts towards the next. */
	uint64_t blocked_ns, woken_ns; /* in that stack */
	uint64_t running_ns, queued_ns;

	/* By how much the kernel's books are ahead of our samples. */
	int64_t blocked_owed_ns, running_owed_ns;
};

void pi_wall_begin(struct pi_recorder *recorder, struct pi_wall_books *books);

/* Takes a sample of CPU time that stands for `ns`. */
void pi_wall_add_running(struct pi_recorder *recorder, const struct pi_record *sample, uint64_t ns);

void pi_wall_look(struct pi_recorder *recorder, struct pi_member *member,
		  const struct pi_look *look);
void pi_wall_write(struct pi_recorder *recorder, struct pi_member *member, bool last_time);
void pi_wall_forget_stack(struct pi_wall_books *books);

#endif
