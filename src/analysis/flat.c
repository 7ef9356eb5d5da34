#include "analysis/flat.h"

#include "base/hash.h"

#define MAX_ROWS (1u << 25)

struct builder {
	struct pi_flat *flat;
	const struct pi_labels *labels;
	enum pi_flat_order order;
	/* Without groups a label's row is at that index. With them, this gives the index plus 1. */
	struct pi_index index;
	PI_VECTOR(uint64_t) last_path; /* by label: the latest path that holds it */
	uint64_t paths;
};

/*
 * Leaves in the memo the place where each label of the path first occurs. A deep recursion has few
 * of them, so the frames that a path shares with the one before cost little.
 */
static void find_distinct(struct builder *builder, const struct pi_path *path)
{
	uint64_t *last_path = builder->last_path.items, now = ++builder->paths;
	const uint32_t *labels = path->labels;
	uint32_t *places = path->memo->items;
	size_t count = 0;

	for (size_t old = path->memo->count; count < old && places[count] < path->kept; count++)
		last_path[labels[places[count]]] = now;
	for (uint32_t i = path->kept, depth = path->depth; i < depth; i++) {
		/* No branch here, since it could not be predicted. */
		places[count] = i;
		count += last_path[labels[i]] != now;
		last_path[labels[i]] = now;
	}
	path->memo->count = count;
}

/* NULL if there is no room for it. */
static struct pi_row *grouped_row(struct builder *builder, uint32_t group, uint32_t label)
{
	struct pi_flat *flat = builder->flat;
	uint64_t hash = pi_hash_mix((uintptr_t)builder, (uint64_t)group << 32 | label);
	struct pi_index_search search = pi_index_search(&builder->index, hash);

	for (uint32_t id; (id = pi_index_next(&search));) {
		struct pi_row *row = &flat->rows.items[id - 1];
		if (row->group == group && row->label == label)
			return row;
	}
	if (flat->rows.count == MAX_ROWS ||
	    !pi_vector_push(&flat->rows, (struct pi_row){ .group = group, .label = label }) ||
	    !pi_index_add(&builder->index, hash, (uint32_t)flat->rows.count))
		return NULL;
	return &flat->rows.items[flat->rows.count - 1];
}

static bool add_grouped(struct builder *builder, const struct pi_path *path)
{
	uint32_t leaf = path->labels[path->depth - 1];

	for (size_t i = 0; i < path->memo->count; i++) {
		struct pi_row *row =
			grouped_row(builder, path->group, path->labels[path->memo->items[i]]);
		if (!row)
			return false;
		row->total += path->value;
		row->self += row->label == leaf ? path->value : 0;
	}
	return true;
}

static bool add_ungrouped(struct builder *builder, const struct pi_path *path)
{
	struct pi_flat *flat = builder->flat;
	uint64_t value = path->value;

	while (flat->rows.count < builder->labels->all.count) {
		struct pi_row row = { .label = (uint32_t)flat->rows.count };
		if (!pi_vector_push(&flat->rows, row))
			return false;
	}
	for (size_t i = 0, count = path->memo->count; i < count; i++)
		flat->rows.items[path->labels[path->memo->items[i]]].total += value;
	flat->rows.items[path->labels[path->depth - 1]].self += value;
	return true;
}

static bool add_path(struct builder *builder, const struct pi_path *path)
{
	if (!pi_vector_extend(&builder->last_path, builder->labels->all.count))
		return false;
	find_distinct(builder, path);
	return path->group ? add_grouped(builder, path) : add_ungrouped(builder, path);
}

static int larger_first(uint64_t a, uint64_t b)
{
	return (a < b) - (a > b);
}

struct sorter {
	const struct builder *builder;
	const uint64_t *group_totals; /* by label */
};

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct pi_row *a = left, *b = right;
	const struct sorter *sorter = context;
	const struct pi_labels *labels = sorter->builder->labels;
	int order = larger_first(sorter->group_totals[a->group], sorter->group_totals[b->group]);

	if (order == 0)
		order = larger_first(b->group, a->group);
	if (order == 0)
		order = larger_first(a->label == a->group, b->label == b->group);
	if (order == 0 && sorter->builder->order == PI_BY_SELF)
		order = larger_first(a->self, b->self);
	if (order == 0)
		order = larger_first(a->total, b->total);
	if (order == 0)
		order = larger_first(a->self, b->self);
	if (order == 0)
		order = strcmp(pi_label(labels, a->label)->text, pi_label(labels, b->label)->text);
	return order ? order : larger_first(b->label, a->label);
}

static bool sort_rows(const struct builder *builder)
{
	PI_CLEANUP(free)
	uint64_t *group_totals = calloc(builder->labels->all.count + 1, sizeof(*group_totals));
	struct pi_flat *flat = builder->flat;
	size_t used = 0;

	if (!group_totals)
		return false;
	for (size_t i = 0; i < flat->rows.count; i++) {
		struct pi_row row = flat->rows.items[i];
		if (row.label == row.group)
			group_totals[row.group] = row.total;
		if (row.total > 0)
			flat->rows.items[used++] = row;
	}
	flat->rows.count = used;
	if (used > 0)
		qsort_r(flat->rows.items, used, sizeof(struct pi_row), compare_rows,
			&(struct sorter){ builder, group_totals });
	return true;
}

int pi_flat_build(struct pi_flat *flat, struct pi_scan *scan, enum pi_flat_order order,
		  struct pi_err *err)
{
	struct builder builder = { .flat = flat, .labels = &scan->labels, .order = order };
	struct pi_path path;
	bool grown = true;
	int rc;

	while (grown && (rc = pi_scan_next(scan, &path, err)) > 0)
		grown = add_path(&builder, &path);
	pi_index_clear(&builder.index);
	free(builder.last_path.items);
	if (!grown && flat->rows.count == MAX_ROWS)
		return pi_fail(err, E2BIG, "the profile has more than %u rows; filter the samples",
			       MAX_ROWS);
	if (!grown || (rc == 0 && !sort_rows(&builder)))
		return pi_fail(err, ENOMEM, "out of memory");
	return rc;
}

void pi_flat_clear(struct pi_flat *flat)
{
	free(flat->rows.items);
	*flat = (struct pi_flat){ 0 };
}
