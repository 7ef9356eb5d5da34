/* run.h: stores many small records of one thread, just as the writer would one by one. */
#ifndef PI_FORMAT_RUN_H
#define PI_FORMAT_RUN_H

#include "format/columns.h"
#include "format/writer.h"

struct pi_run {
	struct pi_columns *columns;
	uint32_t thread;   /* its number in the segment */
	uint64_t *time_ns; /* of its latest record */
};

static inline uint64_t pi_zigzag(uint64_t change)
{
	return change << 1 ^ (0 - (change >> 63));
}

/* These give false when memory is out. The steps' names are numbers of the segment. */
bool pi_run_put_steps(struct pi_run run, const struct pi_task_step *steps, size_t count);
bool pi_run_put_hooks(struct pi_run run, const struct pi_plain_hook *hooks, size_t count);

#endif
