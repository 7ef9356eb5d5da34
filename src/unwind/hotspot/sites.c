#include "unwind/hotspot/sites.h"

#include "unwind/hotspot/freshness.h"
#include "unwind/hotspot/scopes.h"
#include "unwind/hotspot/stubs.h"

static bool describes_return(struct pi_hotspot *jvm, struct pi_blob *blob, uint64_t pc)
{
	return blob->kind == PI_BLOB_METHOD && pi_scopes_describe_return(jvm, blob, pc);
}

struct pi_site *pi_site_at(struct pi_hotspot *jvm, uint64_t pc, bool interrupted)
{
	uint64_t key = pc << 1 | interrupted;
	struct pi_site *site = pi_map_get(&jvm->sites, key);

	if (site && pi_blob_is_fresh(jvm, site->blob, false))
		return site;

	struct pi_blob *blob = pi_blob_at(jvm, pc, false);
	bool described = blob && !interrupted && describes_return(jvm, blob, pc);
	/* A return to where the method has no call is how a stale blob shows itself. A stub may be
	 * a compiler's buffer, which is freed with no counter moving. */
	if (blob && (blob->kind == PI_BLOB_STUB ||
		     (blob->kind == PI_BLOB_METHOD && !interrupted && !described))) {
		blob = pi_blob_at(jvm, pc, true);
		described = blob && !interrupted && describes_return(jvm, blob, pc);
	}
	if (!blob)
		return NULL;
	if (site && site->blob == blob)
		return site;

	site = pi_arena_alloc(&jvm->arena, sizeof(*site));
	struct pi_map_slot *slot = site ? pi_map_put(&jvm->sites, key) : NULL;
	if (!slot)
		return NULL;
	*site = (struct pi_site){ .blob = blob, .described = described };
	slot->pointer = site;
	return site;
}

bool pi_site_add_frames(struct pi_hotspot *jvm, struct pi_site *site, uint64_t pc,
			struct pi_walk *walk)
{
	if (!site->frames) {
		uint32_t frames[PI_MAX_INLINED];
		size_t count = 0;
		if (site->blob->method)
			count = pi_scopes_frames(jvm, site->blob, pc, walk->interrupted, frames);
		else if (site->blob->kind >= PI_BLOB_INTERPRETER)
			frames[count++] = pi_stub_frame(jvm, pi_stub_at(jvm, site->blob, pc).name);
		/* The method's class is gone. The next sample may find another method here. */
		if (count == 0)
			return pi_walk_add(walk, pi_freshness_lost_frame(jvm));

		uint32_t *kept = pi_arena_alloc(&jvm->arena, count * sizeof(*kept));
		if (!kept)
			return false;
		site->frames = memcpy(kept, frames, count * sizeof(*kept));
		site->frame_count = (uint16_t)count;
	}
	for (size_t i = 0; i < site->frame_count; i++)
		if (!pi_walk_add(walk, site->frames[i]))
			return false;
	return true;
}

const uint8_t *pi_site_code(struct pi_hotspot *jvm, struct pi_site *site, uint64_t pc)
{
	static const uint8_t unreadable[2 * PI_CODE_WINDOW];

	if (!site->code) {
		uint8_t *code = pi_arena_alloc(&jvm->arena, sizeof(unreadable));
		if (!code ||
		    !pi_memory_read(jvm->memory, pc - PI_CODE_WINDOW, code, sizeof(unreadable)))
			return unreadable + PI_CODE_WINDOW;
		site->code = code;
	}
	return site->code + PI_CODE_WINDOW;
}

void pi_site_cache_step(struct pi_hotspot *jvm, const struct pi_site *site,
			struct pi_cached_step step)
{
	step.checked_ns = site->blob->checked_ns;
	if (site->frames)
		pi_step_cache_add(&jvm->process->steps, step, site->frames, site->frame_count);
}
