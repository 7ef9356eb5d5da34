/* pfm.h: each CPU model's own events, from libpfm4, whose headers clash with the kernel's. */
#ifndef PI_CLI_RECORD_PFM_H
#define PI_CLI_RECORD_PFM_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct pi_event_code {
	uint32_t type;
	uint64_t config, config1;
};

/* Returns -ENOENT, and no message, if this CPU has no event of that name. */
int pi_pfm_encode(const char *name, struct pi_event_code *code, struct pi_err *err);

/* Calls `visit` for each of this CPU's events, alone and with each of its unit masks. */
void pi_pfm_each(void (*visit)(void *context, const char *name, const char *description),
		 void *context);

#endif
