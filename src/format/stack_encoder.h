/* stack_encoder.h: writes stacks as what cannot be predicted from the earlier ones of a segment,
 * and defines each frame, function and string where it is first used. */
#ifndef PI_FORMAT_STACK_ENCODER_H
#define PI_FORMAT_STACK_ENCODER_H

#include "format/columns.h"
#include "format/names.h"
#include "format/recent.h"

/* Numbers that count up from 1 in a segment, by id in the name table. 0: not yet defined. */
struct pi_numbering {
	PI_VECTOR(uint32_t) numbers;
	uint32_t count;
};

/* Set `names` and `columns` in a zeroed struct to begin. */
struct pi_stack_encoder {
	const struct pi_names *names;
	struct pi_columns *columns;
	/* Entry 0 is the caller of every root; the others are at their id plus 1. */
	PI_VECTOR(struct pi_encoded_frame) frames;
	PI_VECTOR(struct pi_encoded_function) functions;
	uint32_t frame_count, function_count;
	struct pi_numbering modules, strings, descriptors;
	pi_recent_pool pool;
};

/* The first `kept` frames are those of the thread's previous stack. */
void pi_encode_stack(struct pi_stack_encoder *encoder, const uint32_t *frames, uint32_t kept,
		     uint32_t depth);

/* Forgets the segment and releases the memory; `names` and `columns` stay. */
void pi_stack_encoder_clear(struct pi_stack_encoder *encoder);

#endif
