/* stack_decoder.h: the reverse of stack_encoder.h. */
#ifndef PI_FORMAT_STACK_DECODER_H
#define PI_FORMAT_STACK_DECODER_H

#include "format/chunk_reader.h"
#include "format/names.h"
#include "format/recent.h"

/* A thread's latest stack. The vectors' counts are the greatest depth so far. */
struct pi_decoded_stack {
	pi_ids frames;	/* ids in the name table */
	pi_ids numbers; /* the same frames, as the segment numbers them */
	uint32_t depth;
	uint32_t kept; /* from the stack before */
};

/* Set `names`, to which definitions are added, in a zeroed struct to begin. */
struct pi_stack_decoder {
	struct pi_names *names;
	/* By their number in the segment. Entry 0 is the caller of every root. */
	PI_VECTOR(struct pi_decoded_frame) frames;
	PI_VECTOR(struct pi_decoded_function) functions;
	pi_ids modules, strings, descriptors;
	pi_recent_pool pool;
	size_t stack_room;
	bool out_of_memory;
};

/* Replaces the stack with the thread's next. Returns 0, -EBADMSG or -ENOMEM. */
PI_MUST_CHECK int pi_decode_stack(struct pi_stack_decoder *decoder, struct pi_chunk *chunk,
				  struct pi_decoded_stack *stack);

/* Forgets the segment and releases the memory; `names` stays. */
void pi_stack_decoder_clear(struct pi_stack_decoder *decoder);

#endif
