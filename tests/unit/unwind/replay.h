/*
 * replay.h: samples of a JVM, with the memory and symbols that unwinding them read.
 *
 * A fixture is a gzip file: a struct replay_head, then its symbols, pages and samples. Bytes of a
 * page that were never read are zero. Each sample is followed by its stack and its expected text.
 * No file of the JVM is needed, so a walk ends at the first native frame.
 */
#ifndef PI_TESTS_REPLAY_H
#define PI_TESTS_REPLAY_H

#include <stdio.h>

#include "unwind/hotspot/hotspot.h"

#define REPLAY_PAGE 4096
#define REPLAY_TEXT 4096

struct replay_head {
	uint64_t symbols, pages, samples;
};

/* Its address includes the bias. */
struct replay_symbol {
	uint64_t address;
	char name[120];
};

struct replay_page {
	uint64_t address;
	uint8_t bytes[REPLAY_PAGE];
};

struct replay_sample {
	struct pi_regs regs;
	uint32_t stack_size, text_size;
};

/* Opens the JVM of a process that has no mappings, so that all native code is unknown. */
static inline bool replay_open_jvm(struct pi_process *process, struct pi_elf *libjvm, uint64_t bias)
{
	struct pi_mapping library = { .bias = bias,
				      .module = &(struct pi_loaded_module){ .elf = libjvm } };

	pi_process_begin_round(process, 1);
	process->runtime_state = pi_hotspot_runtime.open(process, &library);
	process->runtime = process->runtime_state ? &pi_hotspot_runtime : NULL;
	return process->runtime != NULL;
}

/* Writes the frames that the JVM generated, root first, as "Class.method:line/tier;" or "stub;". */
static inline void replay_text(const struct pi_names *names, const pi_frame_list *frames,
			       char text[REPLAY_TEXT])
{
	FILE *out = fmemopen(text, REPLAY_TEXT, "w");

	*text = '\0';
	for (size_t i = frames->count; i-- > 0;) {
		const struct pi_frame *frame = pi_names_frame(names, frames->items[i]);
		const struct pi_function *function = pi_names_function(names, frame->function);
		const char *name = pi_names_string(names, function->name);
		if (function->kind == PI_FUNCTION_JAVA)
			fprintf(out, "%s.%s:%u/%d;", pi_names_string(names, function->owner), name,
				frame->position, frame->tier);
		else if (function->kind == PI_FUNCTION_STUB)
			fprintf(out, "%s;", name);
	}
	fclose(out);
}

#endif
