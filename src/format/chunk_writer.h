/* chunk_writer.h: compresses columns, and writes them as the chunks of segments. */
#ifndef PI_CHUNK_WRITER_H
#define PI_CHUNK_WRITER_H

#include "base/error.h"
#include "base/util.h"
#include "format/columns.h"

/* Set `fd` in a zeroed struct to begin. */
struct pi_chunk_writer {
	int fd;
	struct pi_columns columns; /* the next chunk */
	bool in_segment;	   /* clear it to make the next chunk begin a segment */
	uint64_t chain;
	struct ZSTD_CCtx_s *zstd;
	pi_bytes out;
};

/* Writes the columns, unless they are empty, and empties them. */
PI_MUST_CHECK int pi_chunk_write(struct pi_chunk_writer *writer, struct pi_err *err);

void pi_chunk_writer_clear(struct pi_chunk_writer *writer);

#endif
