#include "unwind/hotspot/prepare.h"

#include "unwind/hotspot/callers.h"
#include "unwind/hotspot/methods.h"
#include "unwind/hotspot/scopes.h"
#include "unwind/hotspot/sites.h"

void pi_hotspot_prepare(void *state, struct pi_walk *const *walks, size_t count)
{
	struct pi_hotspot *jvm = state;
	uint64_t pcs[PI_PREPARED_WALKS] = { 0 }, code[PI_PREPARED_WALKS] = { 0 };
	uint64_t methods[PI_MOST_PREFETCHED_METHODS];
	size_t method_count = 0;

	for (size_t i = 0; i < count; i++)
		pcs[i] = walks[i]->regs.r[PI_PC];
	pi_blobs_prefetch(jvm, pcs, count);
	for (size_t i = 0; i < count; i++) {
		const struct pi_walk *walk = walks[i];
		bool is_interpreted = pi_in_interpreter(jvm, pcs[i]);
		struct pi_site *site =
			is_interpreted ? NULL : pi_site_at(jvm, pcs[i], walk->interrupted);
		size_t room = PI_COUNT(methods) - method_count;

		if (is_interpreted && room > 0)
			method_count +=
				pi_stack_word(walk->stack, walk->regs.r[PI_FP] + PI_METHOD_SLOT,
					      &methods[method_count]);
		if (site && !site->frames && site->blob->method)
			method_count +=
				pi_scopes_methods(jvm, site->blob, pcs[i], walk->interrupted,
						  methods + method_count, room);
		if (site && !site->code && walk->interrupted)
			code[i] = pcs[i];
	}
	pi_memory_prefetch(jvm->memory, code, count);
	pi_methods_prefetch(jvm, methods, method_count);
}
