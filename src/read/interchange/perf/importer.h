/* importer.h: what the files that import perf.data share. No byte of it is trusted. */
#ifndef PI_READ_INTERCHANGE_PERF_IMPORTER_H
#define PI_READ_INTERCHANGE_PERF_IMPORTER_H

#include <linux/perf_event.h>

#include "base/arena.h"
#include "base/cursor.h"
#include "read/interchange/builder.h"
#include "unwind/walk.h"

#define PI_PERF_MOST_ATTRIBUTES 4096

struct pi_perf_attribute {
	struct perf_event_attr attr;
	const char *name;  /* or NULL */
	int event;	   /* its id in the recording, or -1 */
	uint64_t interval; /* of that event */
};

/* Of a sample, the parts that we use. */
struct pi_perf_sample {
	const struct pi_perf_attribute *attribute; /* or NULL */
	uint64_t time_ns, pc, period;
	uint32_t pid, tid;
	struct pi_cursor chain, counts;
	struct pi_regs regs;
	struct pi_stack stack;
};

/* Set `builder` and `modules.names` in a zeroed struct. */
struct pi_perf_importer {
	struct pi_builder *builder;
	PI_VECTOR(struct pi_perf_attribute) attributes;
	struct pi_map by_id; /* places in that, from 1 */

	/* From the header's features. */
	struct pi_arena texts;
	struct pi_session_record session;
	struct pi_map build_ids; /* by the hash of a path */
	const char *machine;
	uint64_t clock_ns,
		wall_clock_ns; /* one moment by both; or the last sample and the file's time */

	bool has_begun;
	unsigned notes; /* a bit for each that is due */
	struct pi_modules modules;
	struct pi_map processes, thread_names, kernel_frames, last_counts;
	struct pi_kernel_symbols *kernel;
	uint64_t kernel_start, kernel_end, kernel_shift;
	pi_frame_list frames;
};

/* header.c */

/* Takes a perf_event_attr of any size, and the ids of its events. False past the limit. */
bool pi_perf_add_attribute(struct pi_perf_importer *importer, struct pi_cursor attr,
			   struct pi_cursor ids);
void pi_perf_take_feature(struct pi_perf_importer *importer, uint64_t feature,
			  struct pi_cursor body);

/* Hex digits, or NULL. */
const char *pi_perf_build_id_of(const struct pi_perf_importer *importer, const char *path);
const char *pi_perf_hex(struct pi_perf_importer *importer, const uint8_t *bytes, size_t size);

/* Takes a text that ends in a NUL, or gives "". */
const char *pi_perf_take_text(struct pi_cursor *body, uint64_t size);

/* Writes the session and the events. */
void pi_perf_begin(struct pi_perf_importer *importer, uint64_t time_ns);

/* The event of this name, without its modifiers, as a recording has it. */
struct pi_event_record pi_perf_event(char *name, uint64_t period);

/* sample.c: of any other record than a sample, it gives the time alone. False if it is damaged. */
bool pi_perf_parse(const struct pi_perf_importer *importer, const struct perf_event_header *header,
		   struct pi_cursor body, struct pi_perf_sample *sample);

/* The members of the sample's group, as of `perf record -e '{a,b}:S'`. */
bool pi_perf_next_count(struct pi_perf_sample *sample, uint64_t *id, uint64_t *count);

/* replay.c: takes the kernel's records, in the order of their times. */
PI_MUST_CHECK int pi_perf_replay(struct pi_perf_importer *importer,
				 const struct perf_event_header *header, struct pi_cursor body,
				 struct pi_err *err);
void pi_perf_tell_notes(struct pi_perf_importer *importer);
void pi_perf_importer_clear(struct pi_perf_importer *importer);

#endif
