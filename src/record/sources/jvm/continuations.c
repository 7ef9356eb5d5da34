#include "record/sources/jvm/continuations.h"

#include "unwind/hotspot/hotspot.h"

void pi_link_offer_offsets(struct pi_link *link, struct pi_process *process)
{
	if (!link || !pi_hotspot_of(process) || link->pool->has_offsets)
		return;
	link->pool->knows_jvm = pi_hotspot_is_understood(pi_hotspot_of(process));

	const struct pi_continuation_offsets *offsets = pi_hotspot_offsets(pi_hotspot_of(process));
	if (offsets) {
		link->pool->offsets = *offsets;
		/* Release: an agent that sees the flag sees all the offsets. */
		atomic_store_explicit(&link->pool->has_offsets, 1, memory_order_release);
	}
}
