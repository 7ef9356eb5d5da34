/* chunk_reader.h: finds the intact chunks of a recording, and unpacks them into columns. */
#ifndef PI_FORMAT_CHUNK_READER_H
#define PI_FORMAT_CHUNK_READER_H

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/util.h"
#include "base/vector.h"
#include "format/layout.h"

struct pi_chunk {
	struct pi_cursor column[PI_COLUMNS];
	uint64_t offset;
	uint64_t work_left; /* for its stacks */
	bool begins_segment;
};

/* Nearly every number is one byte, and a reader takes dozens for each sample. */
static inline uint64_t pi_take_number(struct pi_chunk *chunk, enum pi_column which)
{
	struct pi_cursor *column = &chunk->column[which];

	if (__builtin_expect(column->left == 0 || *column->at >= 0x80, 0))
		return pi_cursor_varint(column);
	column->left--;
	return *column->at++;
}

/* Set `fd` in a zeroed struct to begin. */
struct pi_chunk_reader {
	int fd;
	PI_VECTOR(uint8_t) input;
	size_t start;	 /* of the unread part of `input` */
	uint64_t offset; /* of the same in the file */
	uint64_t limit;	 /* where the file is taken to end; 0: at its end */
	bool at_end;
	bool cut_short;
	enum {
		PI_BEFORE_FILE,
		PI_BEFORE_CHUNKS,
		PI_AMONG_CHUNKS,
		PI_IN_DAMAGE,
	} place;
	bool found_segment;
	uint64_t chain;
	uint64_t checked_in_vain; /* bytes */
	struct ZSTD_DCtx_s *zstd;
	PI_VECTOR(uint8_t) raw;
};

/* Returns 1 with a chunk that is valid until the next call, 0 at the end, or -errno. After
 * -EBADMSG, which means that something was skipped or is missing, reading can go on. */
PI_MUST_CHECK int pi_chunk_read(struct pi_chunk_reader *reader, struct pi_chunk *chunk,
				struct pi_err *err);

/* Gives up the rest of the segment, whose last chunk made no sense. Returns -EBADMSG. */
int pi_chunk_reject(struct pi_chunk_reader *reader, uint64_t offset, const char *cause,
		    struct pi_err *err);

/* Makes a zeroed reader take over these bytes, and read them in place of a file. */
void pi_chunk_reader_take(struct pi_chunk_reader *reader, struct pi_buffer *bytes);

/* Passes over a whole segment, whose last checksum is `chain`. False if the file cannot seek. */
bool pi_chunk_reader_skip(struct pi_chunk_reader *reader, uint64_t size, uint64_t chain);

void pi_chunk_reader_clear(struct pi_chunk_reader *reader);

#endif
