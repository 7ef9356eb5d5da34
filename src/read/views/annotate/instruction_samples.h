/* instruction_samples.h: the ticks of each instruction that samples ended in, and the generated
 * code that the recording holds. A zeroed struct is empty. */
#ifndef PI_READ_VIEWS_ANNOTATE_INSTRUCTION_SAMPLES_H
#define PI_READ_VIEWS_ANNOTATE_INSTRUCTION_SAMPLES_H

#include "read/query/scan.h"
#include "read/query/tally.h"

/* Recordings may be joined, and each numbers its own code. */
struct pi_code_id {
	uint32_t recording, number;
};

struct pi_sampled_instruction {
	struct pi_code_id code; /* zeros outside generated code, as are the next two */
	uint32_t pid, offset;
	uint32_t depth;
	uint32_t frames[]; /* the function that has the code, then those inlined into it */
};

struct pi_instruction_samples {
	struct pi_tally ticks; /* by struct pi_sampled_instruction */
	struct pi_tally ids;   /* the value of each is its place in `code`, from 1 */
	PI_VECTOR(struct pi_code_record) code;
	struct pi_arena bytes;
	uint32_t recording;
	uint64_t session_ns;
};

/* Takes every path that the scan has left. */
PI_MUST_CHECK int pi_instruction_samples_build(struct pi_instruction_samples *samples,
					       struct pi_scan *scan, struct pi_err *err);

/* NULL if the recording lacks it. */
const struct pi_code_record *
pi_instruction_samples_code(const struct pi_instruction_samples *samples, struct pi_code_id id);

void pi_instruction_samples_clear(struct pi_instruction_samples *samples);

#endif
