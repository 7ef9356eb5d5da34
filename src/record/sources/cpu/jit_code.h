/* jit_code.h: keeps generated code in the recording, since it is gone after the run. Each sample in
 * such code says which piece it was in and where. A piece's bytes are written at most once. */
#ifndef PI_RECORD_SOURCES_CPU_JIT_CODE_H
#define PI_RECORD_SOURCES_CPU_JIT_CODE_H

#include "base/map.h"
#include "base/vector.h"
#include "format/record.h"

struct pi_process;
struct pi_recording;

/* Set `recording` in a zeroed struct. */
struct pi_jit_code {
	struct pi_recording *recording;
	struct pi_map places; /* indexes into `pieces`, from 1, by identity */
	PI_VECTOR(struct pi_code_piece) pieces;
	uint32_t numbered;
	uint64_t samples, written_bytes;
};

void pi_jit_code_clear(struct pi_jit_code *code);

/* Sets the code and offset of a sample that was interrupted at `pc`, and whose stack is in the
 * recording's frames, innermost first. Adds the code's record if the plan says that it is due. */
void pi_jit_code_mark(struct pi_jit_code *code, struct pi_process *process, uint64_t pc,
		      struct pi_record *sample);

#endif
