/* columns.h: the columns of a chunk, while it is filled. A zeroed struct is empty. */
#ifndef PI_FORMAT_COLUMNS_H
#define PI_FORMAT_COLUMNS_H

#include <string.h>

#include "base/buffer.h"
#include "format/layout.h"

struct pi_columns {
	struct pi_buffer column[PI_COLUMNS];
	uint64_t stack_work;
	bool failed; /* memory ran out; stays set */
};

static inline void pi_put_number(struct pi_columns *columns, enum pi_column which, uint64_t value)
{
	struct pi_buffer *column = &columns->column[which];

	if (pi_vector_reserve(column, column->count + PI_MAX_VARINT))
		column->count += pi_store_varint(column->items + column->count, value);
	else
		columns->failed = true;
}

static inline void pi_put_bytes(struct pi_columns *columns, enum pi_column which, const void *bytes,
				size_t size)
{
	struct pi_buffer *column = &columns->column[which];

	if (size == 0)
		return;
	if (!pi_vector_reserve(column, column->count + size)) {
		columns->failed = true;
		return;
	}
	memcpy(column->items + column->count, bytes, size);
	column->count += size;
}

static inline size_t pi_columns_size(const struct pi_columns *columns)
{
	size_t size = 0;

	for (int i = 0; i < PI_COLUMNS; i++)
		size += columns->column[i].count;
	return size;
}

#endif
