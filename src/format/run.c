#include "format/run.h"

#define HOT static inline __attribute__((always_inline))

/* A head, a size, and three numbers of 32 bits. */
#define LARGEST_RECORD (2 * PI_MAX_VARINT)

/* Kept in registers, since a store of a byte could change anything in memory. */
struct cursor {
	uint8_t *record, *who, *when;
	uint64_t thread, last_ns;
};

/* The end of the column, with that much room behind it, or NULL. */
HOT uint8_t *make_room(struct pi_run run, enum pi_column which, size_t size)
{
	struct pi_buffer *column = &run.columns->column[which];

	return pi_vector_reserve(column, column->count + size) ? column->items + column->count
							       : NULL;
}

HOT bool begin(struct cursor *at, struct pi_run run, size_t count)
{
	*at = (struct cursor){ make_room(run, PI_COLUMN_RECORDS, count * LARGEST_RECORD),
			       make_room(run, PI_COLUMN_THREADS, count * PI_MAX_VARINT),
			       make_room(run, PI_COLUMN_TIMES, count * PI_MAX_VARINT), run.thread,
			       *run.time_ns };
	return at->record && at->who && at->when;
}

/* Returns the place for the fields. */
HOT uint8_t *begin_record(struct cursor *at, enum pi_record_type type, uint64_t time_ns)
{
	at->record += pi_store_varint(at->record, type << PI_HEAD_SHIFT);
	at->who += pi_store_varint(at->who, at->thread);
	at->when += pi_store_varint(at->when, pi_zigzag(time_ns - at->last_ns));
	at->last_ns = time_ns;
	return at->record + 1;
}

HOT void end_record(struct cursor *at, uint8_t *end)
{
	*at->record = (uint8_t)(end - at->record - 1);
	at->record = end;
}

HOT void finish(const struct cursor *at, struct pi_run run)
{
	struct pi_buffer *column = run.columns->column;

	column[PI_COLUMN_RECORDS].count = (size_t)(at->record - column[PI_COLUMN_RECORDS].items);
	column[PI_COLUMN_THREADS].count = (size_t)(at->who - column[PI_COLUMN_THREADS].items);
	column[PI_COLUMN_TIMES].count = (size_t)(at->when - column[PI_COLUMN_TIMES].items);
	*run.time_ns = at->last_ns;
}

bool pi_run_put_steps(struct pi_run run, const struct pi_task_step *steps, size_t count)
{
	struct cursor at;

	if (!begin(&at, run, count))
		return false;
	for (size_t i = 0; i < count; i++) {
		struct pi_task_step step = steps[i];
		uint8_t *end = begin_record(
			&at, step.begins ? PI_RECORD_TASK_BEGIN : PI_RECORD_TASK_END, step.time_ns);
		if (step.begins) {
			end += pi_store_varint(end, step.name);
			end += pi_store_varint(end, step.domain);
		}
		end_record(&at, end);
	}
	finish(&at, run);
	return true;
}

bool pi_run_put_hooks(struct pi_run run, const struct pi_plain_hook *hooks, size_t count)
{
	struct cursor at;

	if (!begin(&at, run, count))
		return false;
	for (size_t i = 0; i < count; i++) {
		struct pi_plain_hook hook = hooks[i];
		uint8_t *end = begin_record(&at, PI_RECORD_HOOK, hook.time_ns);
		end += pi_store_varint(end, hook.major);
		end += pi_store_varint(end, (uint32_t)hook.minor);
		if (hook.value != 0)
			end += pi_store_varint(end, (uint32_t)hook.value);
		end_record(&at, end);
	}
	finish(&at, run);
	return true;
}
