/* The page gets boxes (the nodes that are drawn), sites (a label with a line and a mode), leaves (a
 * box with the site that a sample ended in) and samples. A sample whose node is not drawn has the
 * nearest box above it, but still its own site. So each function's own value is exact. */
#include "read/html/stacks.h"

#include "read/html/pack.h"
#include "read/query/own_code.h"
#include "read/query/tally.h"
#include "read/views/profile/pruned_tree.h"

struct site {
	uint32_t label, position, mode;
};

struct leaf {
	uint32_t box, site;
};

struct placed {
	struct leaf leaf;
	uint32_t sample;
};

struct packer {
	const struct pi_page_stacks *stacks;
	struct pi_pruned_tree pruned;
	struct pi_pack pack;
	uint32_t *box_of_node;
	struct pi_tally sites;
	PI_VECTOR(uint32_t) site_of_frame; /* plus 1 */
	uint32_t *site_of_sample, *leaf_of_sample;
	PI_VECTOR(struct leaf) leaves;
	uint32_t *label_numbers; /* plus 1 */
};

static bool find_boxes(struct packer *packer)
{
	const struct pi_tree *tree = packer->stacks->tree;
	uint32_t *boxes = packer->box_of_node = calloc(tree->nodes.count, sizeof(*boxes));

	if (!boxes)
		return false;
	for (uint32_t box = 0; box < packer->pruned.count; box++)
		boxes[packer->pruned.branches[box].node] = box;
	for (size_t node = 1; node < tree->nodes.count; node++)
		if (boxes[node] == 0)
			boxes[node] = boxes[tree->nodes.items[node].parent];
	return true;
}

/* A native position with this bit is a line, not an offset. */
#define NATIVE_LINE (1u << 30)

/* Returns the site plus 1, or 0. */
static uint32_t site_of(struct packer *packer, const struct pi_sample *sample)
{
	const struct pi_page_stacks *stacks = packer->stacks;

	if (!pi_vector_extend(&packer->site_of_frame, (size_t)sample->leaf + 1))
		return 0;

	uint32_t *known = &packer->site_of_frame.items[sample->leaf];
	if (sample->leaf && *known && !stacks->ends_in_classes)
		return *known;

	struct site site = { stacks->tree->nodes.items[sample->node].label, 0, PI_TIER_NONE };
	if (sample->leaf) {
		const struct pi_frame *frame = pi_names_frame(stacks->labels->names, sample->leaf);
		site.position = frame->line ? NATIVE_LINE | frame->line : frame->position;
		site.mode = frame->tier;
	}

	const struct pi_sum *sum = pi_tally_add(&packer->sites, &site, sizeof(site), 0);
	return *known = sum ? (uint32_t)(sum - packer->sites.sums.items) + 1 : 0;
}

/* Returns the samples in order of box, for the caller to free. */
static struct placed *sort_by_box(const struct packer *packer)
{
	size_t count = packer->stacks->count;
	PI_CLEANUP(free) uint32_t *starts = calloc(packer->pruned.count + 1, sizeof(*starts));
	PI_CLEANUP(free) uint32_t *boxes = calloc(count + 1, sizeof(*boxes));
	struct placed *order = starts && boxes ? calloc(count + 1, sizeof(*order)) : NULL;

	if (!order)
		return NULL;
	for (size_t i = 0; i < count; i++)
		boxes[i] = packer->box_of_node[packer->stacks->samples[i].node];
	for (size_t i = 0; i < count; i++)
		starts[boxes[i] + 1]++;
	for (size_t box = 1; box < packer->pruned.count; box++)
		starts[box] += starts[box - 1];
	for (uint32_t i = 0; i < count; i++)
		order[starts[boxes[i]]++] =
			(struct placed){ { boxes[i], packer->site_of_sample[i] }, i };
	return order;
}

static bool find_sites(struct packer *packer)
{
	size_t count = packer->stacks->count;

	packer->site_of_sample = calloc(count + 1, sizeof(uint32_t));
	if (!packer->site_of_sample)
		return false;
	for (size_t i = 0; i < count; i++) {
		uint32_t site = site_of(packer, &packer->stacks->samples[i]);
		if (site == 0)
			return false;
		packer->site_of_sample[i] = site - 1;
	}
	return true;
}

static bool find_leaves(struct packer *packer)
{
	size_t count = packer->stacks->count;
	/* Each site's latest leaf, plus 1: the wanted one if it is among those of this box. */
	PI_CLEANUP(free) uint32_t *latest = calloc(packer->sites.sums.count + 1, sizeof(*latest));
	PI_CLEANUP(free) struct placed *order = latest ? sort_by_box(packer) : NULL;

	packer->leaf_of_sample = calloc(count + 1, sizeof(uint32_t));
	if (!order || !packer->leaf_of_sample)
		return false;
	for (size_t i = 0, first = 0; i < count; i++) {
		uint32_t *leaf = &latest[order[i].leaf.site];
		if (i > 0 && order[i].leaf.box != order[i - 1].leaf.box)
			first = packer->leaves.count;
		if (*leaf <= first) {
			if (!pi_vector_push(&packer->leaves, order[i].leaf))
				return false;
			*leaf = (uint32_t)packer->leaves.count;
		}
		packer->leaf_of_sample[order[i].sample] = *leaf - 1;
	}
	return true;
}

static uint32_t label_of_box(const struct packer *packer, size_t box)
{
	return packer->stacks->tree->nodes.items[packer->pruned.branches[box].node].label;
}

static const struct site *site_at(const struct packer *packer, size_t site)
{
	return packer->sites.sums.items[site].key;
}

static void put_label(struct packer *packer, uint32_t id, uint32_t *count)
{
	const struct pi_label *label = pi_label(packer->stacks->labels, id);
	struct pi_json *json = &packer->pack.json;

	if (packer->label_numbers[id])
		return;
	packer->label_numbers[id] = ++*count;
	pi_json_open(json, NULL, '[');
	pi_json_string(json, NULL, label->text);
	pi_json_string(json, NULL, pi_label_kind_name(label->kind));
	pi_json_string(json, NULL, label->module);
	pi_json_number(json, NULL, pi_is_own_code(label->kind, label->name, label->module));
	pi_json_close(json, ']');
}

/* Only those in use, numbered from 1. The page's label 0 is the root's. */
static void put_labels(struct packer *packer)
{
	uint32_t count = 0;

	pi_json_open(&packer->pack.json, NULL, '[');
	for (size_t box = 1; box < packer->pruned.count; box++)
		put_label(packer, label_of_box(packer, box), &count);
	for (size_t site = 0; site < packer->sites.sums.count; site++)
		put_label(packer, site_at(packer, site)->label, &count);
	pi_json_close(&packer->pack.json, ']');
}

static void put_boxes_and_sites(struct packer *packer)
{
	const struct pi_page_stacks *stacks = packer->stacks;
	const struct pi_branch *branches = packer->pruned.branches;
	const uint32_t *numbers = packer->label_numbers;
	size_t boxes = packer->pruned.count, sites = packer->sites.sums.count;
	struct pi_pack *pack = &packer->pack;

	pi_pack_column(pack, i, boxes, i ? branches[i - 1].depth + 1 - branches[i].depth : 0);
	pi_pack_column(pack, i, boxes, numbers[label_of_box(packer, i)]);
	pi_pack_column(pack, i, boxes,
		       stacks->tree->with_modes ? stacks->tree->votes.items[branches[i].node].mode
						: 0);

	pi_pack_column(pack, i, sites, numbers[site_at(packer, i)->label]);
	pi_pack_column(pack, i, sites, site_at(packer, i)->position);
	pi_pack_column(pack, i, sites, site_at(packer, i)->mode);
}

static void put_leaves_and_samples(struct packer *packer)
{
	const struct pi_page_stacks *stacks = packer->stacks;
	const struct pi_sample *samples = stacks->samples;
	const struct leaf *leaves = packer->leaves.items;
	struct pi_pack *pack = &packer->pack;
	uint64_t tick = stacks->tick_ns;

	pi_pack_column(pack, i, packer->leaves.count, leaves[i].box - (i ? leaves[i - 1].box : 0));
	pi_pack_column(pack, i, packer->leaves.count, leaves[i].site);

	pi_pack_column(pack, i, stacks->count, samples[i].thread - (i ? samples[i - 1].thread : 0));
	pi_pack_column(pack, i, stacks->count,
		       samples[i].time_ns / tick - (i && samples[i].thread == samples[i - 1].thread
							    ? samples[i - 1].time_ns / tick
							    : 0));
	pi_pack_column(pack, i, stacks->count, packer->leaf_of_sample[i]);
	pi_pack_column(pack, i, stacks->count, samples[i].value / stacks->step);
	pi_pack_column(pack, i, stacks->count, samples[i].state);
}

int pi_put_page_stacks(struct pi_json *json, const struct pi_page_stacks *stacks,
		       struct pi_err *err)
{
	struct pi_pruned_tree_rules rules = { .budget = stacks->box_budget, .by_name = true };
	struct packer packer = { .stacks = stacks };

	int rc = pi_pruned_tree_build(&packer.pruned, stacks->tree, stacks->labels, rules, err);
	if (rc < 0)
		return rc;
	pi_json_number(json, "omitted", packer.pruned.omitted);
	pi_json_number(json, "leastTotal", packer.pruned.least_total / stacks->step);

	packer.label_numbers = calloc(stacks->labels->all.count + 1, sizeof(uint32_t));
	bool done = packer.label_numbers && find_sites(&packer) && pi_pack_begin(&packer.pack);
	if (done) {
		put_labels(&packer);
		/* The boxes and sites are compressed while the leaves are found. */
		put_boxes_and_sites(&packer);
		done = find_boxes(&packer) && find_leaves(&packer);
		if (done)
			put_leaves_and_samples(&packer);
		done &= pi_pack_end(&packer.pack, json, "pack");
	}
	free(packer.pruned.branches);
	free(packer.box_of_node);
	free(packer.site_of_frame.items);
	free(packer.site_of_sample);
	free(packer.leaf_of_sample);
	free(packer.leaves.items);
	free(packer.label_numbers);
	pi_tally_clear(&packer.sites);
	return done ? 0 : pi_fail(err, ENOMEM, "out of memory");
}
