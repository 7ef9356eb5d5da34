#include "record/sources/jvm/continuations.h"

#include "unwind/hotspot/hotspot.h"

void pi_link_offer_recipe(struct pi_link *link, struct pi_process *process)
{
	if (!link || !process->hotspot || link->pool->has_recipe)
		return;
	link->pool->knows_jvm = pi_hotspot_is_understood(process->hotspot);

	const struct pi_frozen_recipe *recipe = pi_hotspot_recipe(process->hotspot);
	if (recipe) {
		link->pool->recipe = *recipe;
		/* Release: an agent that sees the flag sees the whole recipe. */
		atomic_store_explicit(&link->pool->has_recipe, 1, memory_order_release);
	}
}
