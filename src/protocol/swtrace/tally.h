/* tally.h: what became of the system majors' records since the last discard. */
#ifndef PI_PROTOCOL_SWTRACE_TALLY_H
#define PI_PROTOCOL_SWTRACE_TALLY_H

#include <stdint.h>

#include "base/error.h"
#include "base/util.h"

/* A record that the kernel lost counts with those of its time. */
struct pi_system_tally {
	uint64_t newer, older; /* in the two files */
	uint64_t dropped, overwritten;
};

/* All zeros if there is none. */
struct pi_system_tally pi_system_tally_read(int dir);

PI_MUST_CHECK int pi_system_tally_write(int dir, const struct pi_system_tally *tally,
					struct pi_err *err);

#endif
