#include "format/event_traits.h"

#include <string.h>

#include "base/util.h"

static const struct {
	const char *name;
	uint32_t traits;
} named[] = {
	{ "alloc", PI_TRAIT_ALLOCATIONS },   { "live", PI_TRAIT_ALLOCATIONS | PI_TRAIT_SURVIVORS },
	{ "lock", PI_TRAIT_LOCK_WAITS },     { "holders", PI_TRAIT_LOCK_HOLDERS },
	{ "itt", PI_TRAIT_TASKS },	     { "sched", PI_TRAIT_SCHEDULING },
	{ "itrace", PI_TRAIT_INSTRUCTIONS }, { "hooks", PI_TRAIT_HOOKS },
	{ "syscalls", PI_TRAIT_SYSCALLS },   { "exceptions", PI_TRAIT_PAGE_FAULTS },
	{ "mappings", PI_TRAIT_MAPPINGS },
};

uint32_t pi_implied_traits(const struct pi_event_record *event)
{
	uint32_t traits = event->unit == PI_UNIT_NONE ? 0 : PI_TRAIT_STACKS;

	if (event->unit == PI_UNIT_BYTES || event->unit == PI_UNIT_WAIT_NS)
		traits |= PI_TRAIT_CLASS_LEAF;
	for (size_t i = 0; i < PI_COUNT(named); i++)
		if (strcmp(event->name, named[i].name) == 0)
			traits |= named[i].traits;
	return traits;
}
