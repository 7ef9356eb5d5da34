/* replay.h: goes through the instruction trace of a recording again, block by block. */
#ifndef PI_READ_VIEWS_ITRACE_REPLAY_H
#define PI_READ_VIEWS_ITRACE_REPLAY_H

#include "base/arena.h"
#include "format/block_calls.h"
#include "format/branch_trace.h"
#include "read/query/scan.h"
#include "read/symbols/source_lines.h"

struct pi_replayed_block {
	struct pi_code_block block; /* its function is an id in the replay's names */
	uint32_t index;		    /* counts up from 0 through the whole file */
	uint32_t machine;
	struct pi_record_bytes lines;
	struct pi_replayed_line *places; /* found when first asked for */
};

struct pi_replayed_line {
	const char *file; /* NULL if unknown */
	uint32_t line;
};

struct pi_replayed_thread {
	uint32_t pid, tid;
	struct pi_open_calls calls;
	uint64_t instructions; /* so far */
	void *user;	       /* freed with the replay */
};

struct pi_replay;

/* The callbacks return false when memory is out, or output has failed. */
struct pi_replay_visitor {
	/* The calls from `calls.open.count` up to `depth_before` have just ended. */
	bool (*block)(struct pi_replay *replay, struct pi_replayed_thread *thread,
		      struct pi_replayed_block *block, size_t depth_before);
	/* After the calls have followed PI_FLOW_SIGNAL or PI_FLOW_RESUME. */
	bool (*mark)(struct pi_replay *replay, struct pi_replayed_thread *thread, uint32_t step,
		     size_t depth_before);
};

/* Set the first group and zero the rest. */
struct pi_replay {
	struct pi_scan *scan;
	struct pi_replay_visitor visitor;
	void *context;

	struct pi_labels labels;
	struct pi_names *names;
	struct pi_arena arena;
	struct pi_branch_codec codec;
	PI_VECTOR(struct pi_replayed_block *) numbered;
	uint32_t block_count;
	pi_steps steps;
	struct pi_map threads, binaries;
	uint64_t instructions, unreadable; /* selected, and in flow that could not be decoded */
	bool has_flow;
	bool stopped; /* a visitor sets this when it wants no more */
};

/* Visits what the scan's query selects. Fails if the recording has no instruction trace. */
PI_MUST_CHECK int pi_replay_run(struct pi_replay *replay, struct pi_err *err);

/* Demangled. The strings last as long as the replay. */
const char *pi_replay_function(struct pi_replay *replay, const struct pi_code_block *block);
const char *pi_replay_module(const struct pi_replay *replay, const struct pi_code_block *block);

/* The source line of an instruction; for inlined code, that of the outermost call. */
struct pi_replayed_line pi_replay_line(struct pi_replay *replay, struct pi_replayed_block *block,
				       unsigned index);

void pi_replay_clear(struct pi_replay *replay);

#endif
