#include "read/views/profile/pruned_tree.h"

#include <math.h>

/* Totals below 0.01 % of the root's are told apart in so many steps. */
#define STEPS 4096
#define OMITTED UINT64_MAX

struct survivor {
	struct pi_branch branch;
	uint32_t label;
	uint32_t parent;     /* among the survivors */
	uint32_t size;	     /* with all below it */
	uint32_t next_place; /* in the pruned tree, for its next child */
};

struct builder {
	const struct pi_tree *tree;
	const struct pi_labels *labels;
	struct pi_pruned_tree_rules rules;
	uint64_t least_total;
	PI_VECTOR(struct survivor) survivors; /* in the tree's order, so parents come first */
};

static uint64_t least_total_within(size_t budget, const uint64_t *totals, size_t count)
{
	uint64_t ceiling = totals[0] / 10000, step = ceiling / STEPS + 1;
	size_t smaller[STEPS] = { 0 };

	if (budget == 0 || count <= budget)
		return 0;
	for (size_t i = 0; i < count; i++)
		if (totals[i] < ceiling)
			smaller[step == 1 ? totals[i] : totals[i] / step]++;

	size_t steps = 0;
	while (count > budget && steps < STEPS)
		count -= smaller[steps++];
	return PI_MIN(steps * step, ceiling);
}

/* Each total is replaced, once read, by the node's place among the survivors. */
static bool prune(struct builder *builder, uint64_t *totals)
{
	const struct pi_pruned_tree_rules *rules = &builder->rules;

	if (!pi_vector_push(&builder->survivors,
			    (struct survivor){ .branch.total = totals[0], .next_place = 1 }))
		return false;
	totals[0] = 0;
	for (uint32_t node = 1; node < builder->tree->nodes.count; node++) {
		uint64_t total = totals[node],
			 parent = totals[builder->tree->nodes.items[node].parent];
		totals[node] = OMITTED;
		if (total < builder->least_total || parent == OMITTED)
			continue;

		uint32_t depth = builder->survivors.items[parent].branch.depth + 1;
		if (rules->max_depth && depth > rules->max_depth)
			continue;
		totals[node] = builder->survivors.count;
		if (!pi_vector_push(&builder->survivors,
				    (struct survivor){ { node, depth, total },
						       builder->tree->nodes.items[node].label,
						       (uint32_t)parent,
						       1,
						       0 }))
			return false;
	}
	return true;
}

static const char *text_of(const struct builder *builder, const struct survivor *survivor)
{
	return pi_label(builder->labels, survivor->label)->text;
}

static int compare_survivors(const void *left, const void *right, void *context)
{
	const struct builder *builder = context;
	const struct survivor *a = &builder->survivors.items[*(const uint32_t *)left];
	const struct survivor *b = &builder->survivors.items[*(const uint32_t *)right];

	if (!builder->rules.by_name && a->branch.total != b->branch.total)
		return a->branch.total > b->branch.total ? -1 : 1;

	int order = strcmp(text_of(builder, a), text_of(builder, b));
	return order ? order : (a > b) - (a < b);
}

/* By parent first, which needs no comparisons, and then each family by itself. */
static bool sort_survivors(struct builder *builder, uint32_t *order)
{
	const struct survivor *survivors = builder->survivors.items;
	size_t count = builder->survivors.count;
	PI_CLEANUP(free) uint32_t *ends = calloc(count + 1, sizeof(*ends));

	if (!ends)
		return false;
	ends[0] = 1;
	for (size_t i = 1; i < count; i++)
		ends[survivors[i].parent + 1]++;
	for (size_t i = 1; i < count; i++)
		ends[i] += ends[i - 1];
	for (uint32_t i = 1; i < count; i++)
		order[ends[survivors[i].parent]++] = i;
	for (size_t i = 0, start = 1; i < count; start = ends[i++])
		if (ends[i] - start > 1)
			qsort_r(order + start, ends[i] - start, sizeof(*order), compare_survivors,
				builder);
	return true;
}

/* Knowing each subtree's size gives every place without a walk, which could be very deep. */
static struct pi_branch *arrange(struct builder *builder)
{
	struct survivor *survivors = builder->survivors.items;
	size_t count = builder->survivors.count;
	PI_CLEANUP(free) uint32_t *order = calloc(count, sizeof(*order));
	struct pi_branch *branches = order ? calloc(count, sizeof(*branches)) : NULL;

	if (!branches)
		return NULL;
	for (size_t i = count; i-- > 1;)
		survivors[survivors[i].parent].size += survivors[i].size;
	if (!sort_survivors(builder, order)) {
		free(branches);
		return NULL;
	}

	branches[0] = survivors[0].branch;
	for (size_t i = 1; i < count; i++) {
		struct survivor *survivor = &survivors[order[i]];
		uint32_t place = survivors[survivor->parent].next_place;
		survivors[survivor->parent].next_place += survivor->size;
		survivor->next_place = place + 1;
		branches[place] = survivor->branch;
	}
	return branches;
}

int pi_pruned_tree_build(struct pi_pruned_tree *pruned, const struct pi_tree *tree,
			 const struct pi_labels *labels, struct pi_pruned_tree_rules rules,
			 struct pi_err *err)
{
	PI_CLEANUP(free) uint64_t *totals = pi_tree_totals(tree);

	if (!totals)
		return pi_fail(err, ENOMEM, "out of memory");

	uint64_t by_share = (uint64_t)ceill((long double)totals[0] * rules.least_percent / 100);
	uint64_t by_budget = least_total_within(rules.budget, totals, tree->nodes.count);
	struct builder builder = { .tree = tree,
				   .labels = labels,
				   .rules = rules,
				   .least_total = PI_MAX(by_share, by_budget) };
	struct pi_branch *branches = prune(&builder, totals) ? arrange(&builder) : NULL;
	free(builder.survivors.items);
	if (!branches)
		return pi_fail(err, ENOMEM, "out of memory");
	*pruned = (struct pi_pruned_tree){ .branches = branches,
					   .count = builder.survivors.count,
					   .omitted = tree->nodes.count - builder.survivors.count,
					   .least_total = builder.least_total };
	return 0;
}
