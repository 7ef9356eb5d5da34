#include "read/query/call_sums.h"

#include <stdlib.h>

struct pi_call_sum *pi_call_sum(struct pi_call_sums *sums, uint32_t caller, uint32_t callee)
{
	struct pi_map_slot *slot = pi_map_put(&sums->places, (uint64_t)caller << 32 | callee);

	if (!slot || (!slot->number &&
		      !pi_vector_push(&sums->calls,
				      (struct pi_call_sum){ .caller = caller, .callee = callee })))
		return NULL;
	slot->number = slot->number ?: sums->calls.count;
	return &sums->calls.items[slot->number - 1];
}

uint64_t pi_call_total(const struct pi_call_sums *sums, uint32_t caller, uint32_t callee)
{
	const struct pi_map_slot *slot =
		pi_map_find(&sums->places, (uint64_t)caller << 32 | callee);

	return slot && slot->number ? sums->calls.items[slot->number - 1].total : 0;
}

bool pi_call_sums_add(struct pi_call_sums *sums, const uint32_t *labels, size_t depth,
		      uint64_t value)
{
	uint64_t now = ++sums->paths;

	for (size_t i = 0; i < depth; i++) {
		if (!pi_vector_extend(&sums->labels, (size_t)labels[i] + 1))
			return false;

		struct pi_label_sum *sum = &sums->labels.items[labels[i]];
		sum->total += value * (sum->last_path != now);
		sum->self += value * (i + 1 == depth);
		sum->last_path = now;
		if (i == 0)
			continue;

		struct pi_call_sum *call = sum->last_caller == labels[i - 1]
						   ? &sums->calls.items[sum->last_call]
						   : pi_call_sum(sums, labels[i - 1], labels[i]);
		if (!call)
			return false;
		sum->last_caller = labels[i - 1];
		sum->last_call = (uint32_t)(call - sums->calls.items);
		call->total += value * (call->last_path != now);
		call->last_path = now;
	}
	return true;
}

void pi_call_sums_clear(struct pi_call_sums *sums)
{
	free(sums->labels.items);
	free(sums->calls.items);
	pi_map_clear(&sums->places);
	*sums = (struct pi_call_sums){ 0 };
}
