/*
 * branch_trace.h: the order in which a thread ran its blocks, at about a bit for each.
 *
 * A block remembers the last two that followed it; a return uses those that followed the return to
 * the same call. One choice bit says which of the two came, and any other step is a surprise.
 * Each record starts with nothing remembered.
 */
#ifndef PI_FORMAT_BRANCH_TRACE_H
#define PI_FORMAT_BRANCH_TRACE_H

#include "base/vector.h"
#include "format/record.h"

/* This event's samples weigh one instruction each. */
#define PI_ITRACE_EVENT "itrace"

/* A step is a block's number, or one of these. */
enum {
	PI_FLOW_SIGNAL = 1, /* a handler begins */
	PI_FLOW_RESUME,	    /* it has returned */
	PI_FIRST_BLOCK
};

typedef PI_VECTOR(uint32_t) pi_steps;
typedef PI_VECTOR(uint8_t) pi_flow_bytes;

/* A zeroed one knows no block. */
struct pi_branch_codec {
	PI_VECTOR(struct pi_branch_history) blocks;
	uint32_t epoch;
	pi_flow_bytes choices, surprises;
};

/* Numbers are given in rising order, or given again. False if not, or when memory is out. */
bool pi_branch_define(struct pi_branch_codec *codec, uint32_t number, enum pi_block_end end);

/* The record's bytes last until the next call. False when memory is out. */
bool pi_branch_encode(struct pi_branch_codec *codec, const pi_steps *steps,
		      struct pi_branches_record *record);

/* False if the record is malformed or names an unknown block, or when memory is out. */
bool pi_branch_decode(struct pi_branch_codec *codec, const struct pi_branches_record *record,
		      pi_steps *steps);

/* Packs the lines of a block record into `out`, which has 5 bytes for each. Returns the size. */
uint32_t pi_branch_pack_lines(const uint32_t *lines, size_t count, uint8_t *out);

void pi_branch_codec_clear(struct pi_branch_codec *codec);

#endif
