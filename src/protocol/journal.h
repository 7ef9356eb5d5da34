/*
 * journal.h: the memory in which an ITT collector leaves a program's calls for the recorder.
 *
 * Each thread fills a block of its own and then takes the first free one, so only as much memory
 * is touched as the recorder is behind. Names are stored once, and are never dropped.
 */
#ifndef PI_PROTOCOL_JOURNAL_H
#define PI_PROTOCOL_JOURNAL_H

#include <stdatomic.h>
#include <stddef.h>

#include "base/clock.h"
#include "base/ticks.h"
#include "format/annotations.h"
#include "protocol/drains.h"

/* Changes with anything in this file. */
#define PI_JOURNAL_PROTOCOL 2

/* The protocol, the recorder's socket and token, and whether it takes stacks: in hex, with
 * commas. */
#define PI_JOURNAL_VARIABLE "PINSPECT_ITT_RECORDER"

#define PI_JOURNAL_BLOCKS 8192
#define PI_BLOCK_ROOM (8192 - 16)
#define PI_JOURNAL_MAX_TEXT 4000 /* of a name or a call, without its NUL */

/* A name's number is its place in `names` over PI_NAME_ALIGN. */
#define PI_NAME_BITS 22
#define PI_NAME_ALIGN 8
#define PI_DEPTH_BITS 20
#define PI_OP_BITS 8

enum pi_journal_op {
	PI_OP_PUSH = 1, /* these two are a bare step */
	PI_OP_POP,
	PI_OP_BEGIN,
	PI_OP_BEGIN_FUNCTION,
	PI_OP_END,
	PI_OP_MARKER,
	PI_OP_METADATA,
	PI_OP_RELATION,
	PI_OP_COUNTER,
	PI_OP_ENTITY,
	PI_OP_SYNC,
	PI_OP_MOUNT,
	PI_OP_CONTROL,
	PI_OP_THREAD_NAME, /* without a name, the thread has ended */
	PI_OP_CODE,
};

/* A nested task's depth, from 1, lets the recorder pair what is left after a pause or a loss. */
struct pi_journal_step {
	uint64_t when; /* the low bits of the stamp, above the op */
	uint64_t what; /* from the top: depth, domain, name */
};

static inline uint64_t pi_step_what(uint32_t depth, uint32_t domain, uint32_t name)
{
	return ((uint64_t)depth << PI_NAME_BITS | domain) << PI_NAME_BITS | name;
}

struct pi_journal_call {
	struct pi_journal_step step;
	uint64_t time_ns; /* the program's own, or 0 */
	uint64_t value;	  /* a fiber, a counter's value or an address */
	struct pi_instance id, other;
	uint32_t code_size;
	uint16_t text_size; /* it follows, without a NUL, padded to 8 bytes */
	uint8_t kind;	    /* the enum of the op's record */
	uint8_t numbers;
};

struct pi_journal_block {
	_Atomic uint32_t used;
	_Atomic uint32_t closed;
	uint64_t tid; /* as the process sees it */
	uint8_t bytes[PI_BLOCK_ROOM];
};

struct pi_moment {
	uint64_t stamp, ns;
};

struct pi_journal {
	/* Written by the recorder. */
	_Atomic int32_t recorder_pid; /* 0 where the process could not reach it by that number */
	_Atomic uint32_t stopped;

	/* Written by the process. */
	_Alignas(64) uint32_t stamps_are_ticks; /* or else nanoseconds */
	struct pi_moment opened;
	struct pi_drains drains;
	_Atomic uint32_t out_of_names;
	_Atomic uint64_t claims, lost;

	/* The process sets these, and the recorder clears them. */
	_Alignas(64) _Atomic uint64_t taken[PI_JOURNAL_BLOCKS / 64];
	_Atomic uint64_t claim_of[PI_JOURNAL_BLOCKS]; /* from 1; 0 until the block is ready */

	_Alignas(4096) struct pi_journal_block blocks[PI_JOURNAL_BLOCKS];
	char names[PI_NAME_ALIGN << PI_NAME_BITS];
};

/* Both clocks at once, from the try that was interrupted least. */
static inline struct pi_moment pi_journal_moment(bool stamps_are_ticks)
{
	struct pi_moment best = { 0 };
	uint64_t shortest = UINT64_MAX;

	if (!stamps_are_ticks) {
		best.stamp = best.ns = pi_now();
		return best;
	}
	for (int i = 0; i < 4; i++) {
		uint64_t before = pi_ticks_in_order(), ns = pi_now();
		uint64_t span = pi_ticks_in_order() - before;
		if (span < shortest) {
			shortest = span;
			best = (struct pi_moment){ before + span / 2, ns };
		}
	}
	return best;
}

#endif
