/* chunk_writer.h: compresses columns, and writes them as the chunks of segments. */
#ifndef PI_FORMAT_CHUNK_WRITER_H
#define PI_FORMAT_CHUNK_WRITER_H

#include "base/error.h"
#include "base/util.h"
#include "format/columns.h"
#include "format/segments/digester.h"

/* Set `fd` in a zeroed struct to begin. */
struct pi_chunk_writer {
	int fd;
	struct pi_columns columns; /* the next chunk */
	bool in_segment;	   /* clear it to make the next chunk begin a segment */
	uint64_t chain;
	uint64_t size;	 /* of the whole chunks in the file */
	int write_error; /* an errno, from which on chunks are dropped */
	struct ZSTD_CCtx_s *zstd;
	struct pi_buffer out;
	struct pi_digester digester;
};

/* Writes the columns, unless they are empty, and empties them. See `write_error` too. */
PI_MUST_CHECK int pi_chunk_write(struct pi_chunk_writer *writer, struct pi_err *err);

void pi_chunk_writer_clear(struct pi_chunk_writer *writer);

#endif
