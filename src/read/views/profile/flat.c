#include "read/views/profile/flat.h"

#include "base/hash.h"

#define MAX_ROWS (1u << 25)

/* A label's sums over all groups. */
struct tally {
	uint64_t last_path; /* the latest that holds it */
	uint64_t self, total;
};

struct builder {
	struct pi_flat *flat;
	const struct pi_scan *scan;
	enum pi_flat_order order;
	struct pi_index index;		 /* of the groups' rows, from 1 */
	PI_VECTOR(struct tally) tallies; /* by label */
	uint64_t paths;
};

/* Leaves in the prefix cache the place where each label of the path first occurs. A deep recursion
 * has few of them, so the frames that a path shares with the one before cost little. */
static void tally_path(struct builder *builder, const struct pi_path *path)
{
	uint64_t now = ++builder->paths, value = path->value;
	struct tally *tallies = builder->tallies.items;
	const uint32_t *labels = path->labels;
	uint32_t *places = path->cache->items;
	size_t count = 0;

	for (size_t old = path->cache->count; count < old && places[count] < path->kept; count++) {
		struct tally *tally = &tallies[labels[places[count]]];
		tally->last_path = now;
		tally->total += value;
	}
	for (uint32_t i = path->kept, depth = path->depth; i < depth; i++) {
		/* No branch here, since it could not be predicted. */
		struct tally *tally = &tallies[labels[i]];
		bool is_first = tally->last_path != now;
		tally->last_path = now;
		tally->total += value * is_first;
		places[count] = i;
		count += is_first;
	}
	tallies[labels[path->depth - 1]].self += value;
	path->cache->count = count;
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

	struct pi_row row = { .group = group, .label = label, .split = (uint32_t)flat->rows.count };
	if (flat->rows.count == MAX_ROWS || !pi_vector_push(&flat->rows, row) ||
	    !pi_index_add(&builder->index, hash, (uint32_t)flat->rows.count))
		return NULL;
	return &flat->rows.items[flat->rows.count - 1];
}

static bool add_grouped(struct builder *builder, const struct pi_path *path)
{
	struct pi_flat *flat = builder->flat;
	uint32_t leaf = path->labels[path->depth - 1];

	for (size_t i = 0; i < path->cache->count; i++) {
		struct pi_row *row =
			grouped_row(builder, path->group, path->labels[path->cache->items[i]]);
		if (!row)
			return false;
		row->total += path->value;
		row->self += row->label == leaf ? path->value : 0;
		row->partner_total += path->partner_samples;
		row->partner_self += row->label == leaf ? path->partner_samples : 0;
		if (!pi_has_states(builder->scan->event))
			continue;
		if (!pi_vector_extend(&flat->splits, flat->rows.count))
			return false;
		flat->splits.items[row->split].states[path->state] += path->value;
	}
	return true;
}

/* Then a label's tally is all that its row needs. */
static bool is_plain(const struct pi_scan *scan)
{
	return scan->query.grouping == PI_GROUP_NONE && !pi_has_states(scan->event) &&
	       !scan->partner;
}

static bool add_path(struct builder *builder, const struct pi_path *path)
{
	if (!pi_vector_extend(&builder->tallies, builder->scan->labels.all.count))
		return false;
	tally_path(builder, path);
	return is_plain(builder->scan) || add_grouped(builder, path);
}

static bool add_stored(void *context, const struct pi_stored_total *stored)
{
	struct builder *builder = context;
	struct pi_flat *flat = builder->flat;

	if (!pi_vector_extend(&builder->tallies, builder->scan->labels.all.count))
		return false;
	if (is_plain(builder->scan)) {
		builder->tallies.items[stored->label].self += stored->self;
		builder->tallies.items[stored->label].total += stored->total;
		return true;
	}

	struct pi_row *row = grouped_row(builder, 0, stored->label);
	if (!row)
		return false;
	*(stored->is_of_partner ? &row->partner_self : &row->self) += stored->self;
	*(stored->is_of_partner ? &row->partner_total : &row->total) += stored->total;
	if (!pi_has_states(builder->scan->event))
		return true;
	if (!pi_vector_extend(&flat->splits, flat->rows.count))
		return false;
	flat->splits.items[row->split].states[stored->state] += stored->total;
	return true;
}

static bool add_ungrouped_rows(const struct builder *builder)
{
	for (uint32_t label = 1; label < builder->tallies.count; label++) {
		const struct tally *tally = &builder->tallies.items[label];
		struct pi_row row = { .label = label, .self = tally->self, .total = tally->total };
		/* A filter may have named a frame that it then left out. */
		if ((tally->last_path || tally->total) &&
		    !pi_vector_push(&builder->flat->rows, row))
			return false;
	}
	return true;
}

static int larger_first(uint64_t a, uint64_t b)
{
	return (a < b) - (a > b);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct pi_row *a = left, *b = right;
	const struct builder *builder = context;
	const struct pi_labels *labels = &builder->scan->labels;
	const struct tally *tallies = builder->tallies.items;
	int order = larger_first(tallies[a->group].total, tallies[b->group].total);

	if (order == 0)
		order = larger_first(b->group, a->group);
	if (order == 0)
		order = larger_first(a->label == a->group, b->label == b->group);
	if (order == 0 && builder->order == PI_BY_SELF)
		order = larger_first(a->self, b->self);
	if (order == 0)
		order = larger_first(a->total, b->total);
	if (order == 0)
		order = larger_first(a->self, b->self);
	if (order == 0)
		order = strcmp(pi_label(labels, a->label)->text, pi_label(labels, b->label)->text);
	return order
		       ?: strcmp(pi_label(labels, a->label)->module,
				 pi_label(labels, b->label)->module);
}

int pi_flat_build(struct pi_flat *flat, struct pi_scan *scan, enum pi_flat_order order,
		  struct pi_err *err)
{
	struct builder builder = { .flat = flat, .scan = scan, .order = order };
	struct pi_path path;
	bool grown = true;
	int rc;

	pi_scan_accept_totals(scan,
			      (struct pi_totals_sink){ .add = add_stored, .context = &builder });
	while (grown && (rc = pi_scan_next(scan, &path, err)) > 0)
		grown = add_path(&builder, &path);
	if (rc == 0 && is_plain(scan))
		grown = add_ungrouped_rows(&builder);
	if (rc == 0 && flat->rows.count > 0)
		qsort_r(flat->rows.items, flat->rows.count, sizeof(struct pi_row), compare_rows,
			&builder);
	pi_index_clear(&builder.index);
	free(builder.tallies.items);
	if (!grown && flat->rows.count == MAX_ROWS)
		return pi_fail(err, E2BIG, "the profile has more than %u rows; filter the samples",
			       MAX_ROWS);
	return grown ? rc : pi_fail(err, ENOMEM, "out of memory");
}

void pi_flat_clear(struct pi_flat *flat)
{
	free(flat->rows.items);
	free(flat->splits.items);
	*flat = (struct pi_flat){ 0 };
}
