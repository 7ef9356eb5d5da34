#include "format/block_calls.h"

/* Bounds the search, so that no order of blocks takes quadratic time. */
#define FURTHEST_SEARCH 4096

void pi_open_calls_go_back(struct pi_open_calls *calls, const struct pi_code_block *block)
{
	const struct pi_open_call *open = calls->open.items;
	size_t count = calls->open.count;
	size_t floor = count > FURTHEST_SEARCH ? count - FURTHEST_SEARCH : 0;

	/* A JVM's interpreter runs every method, and calls them by jumps. */
	bool is_telling = block->offset != 0 && block->kind != PI_FUNCTION_STUB;
	for (size_t i = count; i-- > floor;) {
		const struct pi_code_block *site = open[i].site;
		if (site->address + site->size == block->address ||
		    (is_telling && site->function == block->function)) {
			calls->open.count = i;
			return;
		}
		/* A handler returns to the code that ends it, which is still part of the signal. */
		if (open[i].by_signal && calls->end == PI_END_RETURN)
			return;
	}
}

void pi_open_calls_signal(struct pi_open_calls *calls, uint64_t mark)
{
	if (calls->last && calls->open.count < PI_MAX_OPEN_CALLS)
		(void)pi_vector_push(&calls->open,
				     (struct pi_open_call){ calls->last, true, calls->end, mark });
	calls->end = PI_END_OTHER;
}

bool pi_open_calls_resume(struct pi_open_calls *calls)
{
	calls->end = PI_END_OTHER;
	for (size_t i = calls->open.count; i-- > 0 && calls->open.count - i <= FURTHEST_SEARCH;) {
		const struct pi_open_call *call = &calls->open.items[i];
		if (call->by_signal) {
			calls->last = call->site;
			calls->end = call->interrupted;
			calls->open.count = i;
			return true;
		}
	}
	return false;
}
