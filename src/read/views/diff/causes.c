#include "read/views/diff/causes.h"

#include <math.h>
#include <stdlib.h>

#include "base/util.h"

/* One call explains a change if it has this part of it. */
#define MOST 0.75
#define LONGEST_CHAIN 200

/* The call from or to a function whose change goes furthest in the direction of its own. */
struct link {
	uint32_t label;
	double change;
};

struct node {
	struct pi_change *change; /* with its callees; NULL if it has no samples */
	struct link caller, second_caller, callee;
	double self_change; /* if that is real */
};

static double change_of_call(const struct pi_comparison *comparison,
			     const struct pi_changes *totals, const struct pi_call_sum *call)
{
	double change = 0;

	for (const struct pi_diff_run *run = comparison->runs.items;
	     run < pi_vector_end(&comparison->runs); run++)
		change += (run->side == PI_AFTER ? 1 : -1) *
			  (double)pi_call_total(&run->sums, call->caller, call->callee) /
			  (double)run->total / (double)totals->runs[run->side];
	return change;
}

/* The part of a function's change that this is. */
static double part_of(const struct node *node, double change)
{
	return node->change && node->change->change != 0 ? change / node->change->change : 0;
}

static void link_calls(struct node *nodes, const struct pi_comparison *comparison,
		       const struct pi_changes *totals)
{
	for (const struct pi_diff_run *run = comparison->runs.items;
	     run < pi_vector_end(&comparison->runs); run++) {
		for (const struct pi_call_sum *call = run->sums.calls.items;
		     call < pi_vector_end(&run->sums.calls); call++) {
			struct node *caller = &nodes[call->caller], *callee = &nodes[call->callee];
			double change =
				caller != callee ? change_of_call(comparison, totals, call) : 0;

			if (part_of(caller, change) > part_of(caller, caller->callee.change))
				caller->callee = (struct link){ call->callee, change };
			if (call->caller != callee->caller.label &&
			    part_of(callee, change) > part_of(callee, callee->second_caller.change))
				callee->second_caller = (struct link){ call->caller, change };
			if (part_of(callee, callee->second_caller.change) >
			    part_of(callee, callee->caller.change))
				PI_SWAP(callee->caller, callee->second_caller);
		}
	}
	/* Overloads have one name, so A calls B calls A is common. Look for who called from
	 * outside. */
	for (uint32_t label = 1; label < comparison->labels.all.count; label++)
		if (nodes[nodes[label].caller.label].caller.label == label &&
		    part_of(&nodes[label], nodes[label].second_caller.change) >= MOST)
			nodes[label].caller = nodes[label].second_caller;
}

static bool is_real(const struct node *node)
{
	return node->change && node->change->real;
}

/* Follows the change down. In a recursion that leads back, and then the deepest one stands for it.
 */
static const struct node *origin_of(const struct node *nodes, const struct node *node)
{
	const struct node *path[LONGEST_CHAIN] = { node };

	for (size_t depth = 1; depth < LONGEST_CHAIN; depth++) {
		const struct node *next = &nodes[node->callee.label];

		if (part_of(node, node->callee.change) < MOST || !is_real(next))
			break;
		for (size_t i = 0; i < depth; i++) {
			if (path[i] != next)
				continue;
			/* All of one cycle must choose the same. */
			for (const struct node **other = path + i; other < path + depth; other++)
				next = PI_MAX(next, *other);
			return next;
		}
		node = path[depth] = next;
	}
	return node;
}

/* Whether the function merely kept its part of a caller at which the change began. */
static bool follows_caller(const struct node *nodes, const struct node *node)
{
	const struct pi_change *change = node->change;

	for (size_t depth = 0; depth < LONGEST_CHAIN && part_of(node, node->caller.change) >= MOST;
	     depth++) {
		node = &nodes[node->caller.label];
		if (!is_real(node) || node->change == change)
			return false;
		if (origin_of(nodes, node) != node)
			continue;

		const double *above = node->change->sides;
		double expected =
			change->sides[PI_BEFORE] > 0 && above[PI_BEFORE] > 0
				? node->change->change * change->sides[PI_BEFORE] / above[PI_BEFORE]
				: change->change * (above[PI_BEFORE] == 0);
		return expected / change->change >= MOST;
	}
	return false;
}

static uint32_t own_caller_of(const struct node *nodes, const struct pi_comparison *comparison,
			      uint32_t label)
{
	uint32_t caller = label;

	for (size_t depth = 0; depth < LONGEST_CHAIN && caller && !comparison->is_own.items[caller];
	     depth++)
		caller = part_of(&nodes[caller], nodes[caller].caller.change) >= 0.5
				 ? nodes[caller].caller.label
				 : 0;
	return caller && caller != label && comparison->is_own.items[caller] ? caller : 0;
}

static int explain(struct pi_changes *totals, struct pi_changes *selves,
		   const struct pi_comparison *comparison, struct pi_err *err)
{
	PI_CLEANUP(free)
	struct node *nodes = calloc(comparison->labels.all.count + 1, sizeof(*nodes));

	if (!nodes)
		return pi_fail(err, ENOMEM, "out of memory");
	for (size_t i = 0; i < totals->functions.count; i++)
		nodes[totals->functions.items[i].label].change = &totals->functions.items[i];
	link_calls(nodes, comparison, totals);
	for (struct pi_change *own = selves->functions.items;
	     own < selves->functions.items + selves->real_count; own++) {
		nodes[own->label].self_change = own->change;
		own->own_caller = own_caller_of(nodes, comparison, own->label);
	}
	for (struct pi_change *change = totals->functions.items;
	     change < totals->functions.items + totals->real_count; change++) {
		const struct node *node = &nodes[change->label];

		change->own_caller = own_caller_of(nodes, comparison, change->label);
		change->passes_on = origin_of(nodes, node) != node || follows_caller(nodes, node);
		if (!change->passes_on && part_of(node, node->self_change) < MOST &&
		    !pi_vector_push(&selves->subtrees, *change))
			return pi_fail(err, ENOMEM, "out of memory");
	}
	pi_changes_sort(totals);
	return 0;
}

int pi_causes_find(struct pi_changes *changes, const struct pi_comparison *comparison,
		   struct pi_change_rules rules, struct pi_err *err)
{
	struct pi_change_rules other_rules = rules;
	__attribute__((cleanup(pi_changes_clear))) struct pi_changes other = { 0 };

	other_rules.by_total = !rules.by_total;
	return pi_changes_find(changes, comparison, rules, err) ?: pi_changes_find(&other, comparison, other_rules, err) ?: explain(rules.by_total ? changes : &other, rules.by_total ? &other : changes, comparison, err);
}

bool pi_grew_passively(const struct pi_changes *changes, const struct pi_change *change,
		       double limit)
{
	double factor = 1 + changes->whole.change, held = 0, kept = 0;

	if (!changes->has_whole || factor >= 1 ||
	    change->sides[PI_AFTER] * factor - change->sides[PI_BEFORE] > limit)
		return false;
	/* A run that was merely shorter shrinks every function. A speed-up leaves most as they
	 * were. */
	for (const struct pi_change *other = changes->functions.items;
	     other < pi_vector_end(&changes->functions); other++) {
		double after = other->sides[PI_AFTER] * factor, before = other->sides[PI_BEFORE];

		held += after;
		kept += fabs(after - before) < fabs(after - before * factor) ? after : 0;
	}
	return kept > held / 2;
}
