/* sites.h: all that is known of one address in generated code, so that a step is one look-up. */
#ifndef PI_UNWIND_HOTSPOT_SITES_H
#define PI_UNWIND_HOTSPOT_SITES_H

#include "unwind/hotspot/blobs.h"

#define PI_CODE_WINDOW 48

struct pi_site {
	struct pi_blob *blob;
	const uint32_t *frames; /* NULL until they are needed */
	const uint8_t *code;	/* NULL until it is needed */
	uint16_t frame_count;
	bool described; /* the compiler says that a call returns here */
};

/* Returns NULL if there is no code at `pc`. */
struct pi_site *pi_site_at(struct pi_hotspot *jvm, uint64_t pc, bool interrupted);

/* Adds the site's frames to the walk. False if there is no room for them. */
bool pi_site_add_frames(struct pi_hotspot *jvm, struct pi_site *site, uint64_t pc,
			struct pi_walk *walk);

/* The bytes at pc, with PI_CODE_WINDOW on either side; zeros if they cannot be read. */
const uint8_t *pi_site_code(struct pi_hotspot *jvm, struct pi_site *site, uint64_t pc);

/* Lets later walks take this step from the site by themselves. */
void pi_site_cache_step(struct pi_hotspot *jvm, const struct pi_site *site,
			struct pi_cached_step step);

#endif
