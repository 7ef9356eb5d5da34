#include "read/views/tasks/task_rows.h"

#include "base/hash.h"
#include "base/util.h"

#define MAX_ROWS (1u << 23)

struct pi_task_row *pi_task_row_of(struct pi_task_rows *rows, const struct pi_task_span *span)
{
	uint64_t hash =
		pi_hash_mix((uintptr_t)span->name, (uintptr_t)span->domain << 8 | span->kind);
	struct pi_index_search search = pi_index_search(&rows->index, hash);

	for (uint32_t id; (id = pi_index_next(&search));) {
		struct pi_task_row *row = &rows->all.items[id - 1];
		if (row->name == span->name && row->domain == span->domain &&
		    row->kind == span->kind)
			return row;
	}

	struct pi_task_row added = { .name = span->name,
				     .domain = span->domain,
				     .kind = span->kind };
	if (rows->all.count == MAX_ROWS || !pi_vector_push(&rows->all, added) ||
	    !pi_index_add(&rows->index, hash, (uint32_t)rows->all.count))
		return NULL;
	return &rows->all.items[rows->all.count - 1];
}

static void add_saturating(uint64_t *total, uint64_t amount)
{
	*total += PI_MIN(amount, UINT64_MAX - *total);
}

bool pi_task_row_add(struct pi_task_row *row, const struct pi_task_span *span)
{
	uint64_t length = pi_span_length(span);

	if (span->status != PI_SPAN_WHOLE) {
		row->partial++;
		return true;
	}
	row->failed += span->failed;
	if (length >= row->durations.longest)
		row->longest_start_ns = span->start_ns;
	add_saturating(&row->total_ns, span->is_recursive ? 0 : length);
	add_saturating(&row->self_ns, length - span->inner_ns);
	return pi_durations_add(&row->durations, length);
}

void pi_task_rows_clear(struct pi_task_rows *rows)
{
	for (size_t i = 0; i < rows->all.count; i++)
		pi_durations_clear(&rows->all.items[i].durations);
	free(rows->all.items);
	pi_index_clear(&rows->index);
	*rows = (struct pi_task_rows){ 0 };
}
