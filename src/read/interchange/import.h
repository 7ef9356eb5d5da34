/* import.h: turns another tool's profile, in gzip or not, into a recording. */
#ifndef PI_READ_INTERCHANGE_IMPORT_H
#define PI_READ_INTERCHANGE_IMPORT_H

#include <stdbool.h>

#include "read/interchange/builder.h"
#include "read/interchange/stream.h"

bool pi_is_recording(const struct pi_head *head);

/* Whether the file is for pi_import(). Any other is for the reader, which can pass over damage. */
bool pi_is_foreign(const struct pi_head *head);

/* Reads `head` and the rest of `fd`, and writes a recording to `out`. `event` is the one that will
 * be read, or NULL for the default; another may be left out if it cannot be imported. */
PI_MUST_CHECK int pi_import(int fd, const struct pi_head *head, const char *event, int out,
			    struct pi_err *err);

/* The importers, each in its format's folder, with the test that tells its files. */
bool pi_looks_like_text(const struct pi_head *head);
PI_MUST_CHECK int pi_import_collapsed(struct pi_stream *stream, struct pi_builder *builder,
				      struct pi_err *err);

bool pi_looks_like_pprof(const struct pi_head *head);
PI_MUST_CHECK int pi_import_pprof(struct pi_stream *stream, struct pi_builder *builder,
				  struct pi_err *err);

bool pi_looks_like_jfr(const struct pi_head *head);
PI_MUST_CHECK int pi_import_jfr(struct pi_stream *stream, struct pi_builder *builder,
				struct pi_err *err);

bool pi_looks_like_perf_data(const struct pi_head *head);
PI_MUST_CHECK int pi_import_perf_data(struct pi_stream *stream, struct pi_builder *builder,
				      struct pi_err *err);

bool pi_looks_like_perf_script(const struct pi_head *head);
PI_MUST_CHECK int pi_import_perf_script(struct pi_stream *stream, struct pi_builder *builder,
					struct pi_err *err);

bool pi_looks_like_legacy_pprof(const struct pi_head *head);
/* Fails, and says how to convert the file. */
int pi_refuse_legacy_pprof(struct pi_stream *stream, struct pi_builder *builder,
			   struct pi_err *err);

#endif
