/* continuation_offsets.h: how to get from a thread to the frames that its virtual thread left in
 * the Java heap. The recorder finds this out, and the agent follows it at each sample, before the
 * heap changes. */
#ifndef PI_PROTOCOL_CONTINUATION_OFFSETS_H
#define PI_PROTOCOL_CONTINUATION_OFFSETS_H

#include <stdint.h>

/* The most bytes of a stack chunk that come before its frames. */
#define PI_LARGEST_CHUNK_HEADER 128

/* How a field of an object refers to another. */
enum pi_reference_form {
	PI_REFERENCE_PLAIN,
	PI_REFERENCE_NARROW,  /* 32 bits, with a base and a shift */
	PI_REFERENCE_SHIFTED, /* generational ZGC: a colour, which also tells the shift */
};

struct pi_continuation_offsets {
	uint64_t thread_vtable; /* of a JavaThread */
	uint32_t thread_key;	/* the pthread key of the JVM's own object for a thread */
	uint32_t thread_entry;	/* in a JavaThread: its innermost ContinuationEntry */

	/* In libjvm: where the frame that holds an entry goes on. 0 until there has been one. */
	uint64_t entry_pc_variable;

	/* Offsets in a Continuation and in a StackChunk. */
	uint32_t tail;
	uint32_t chunk_owner, chunk_parent, chunk_sp, chunk_bottom, chunk_size, chunk_frames;

	uint32_t form; /* enum pi_reference_form */
	uint32_t narrow_shift;
	uint64_t narrow_base;
	uint64_t identity_mask; /* the bits in which two addresses of one object agree */
	uint64_t stale_colours; /* ZGC: the address of the mask of out-of-date colours; else 0 */
};

/* The address in a PI_REFERENCE_SHIFTED. */
static inline uint64_t pi_unshift_reference(uint64_t raw)
{
	const unsigned first_colour_bit = 12, colour = raw >> first_colour_bit & 0xf;

	return colour ? raw >> (first_colour_bit + 1 + __builtin_ctz(colour)) : 0;
}

#endif
