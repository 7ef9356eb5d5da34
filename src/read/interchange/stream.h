/* stream.h: the bytes of another tool's file, unpacked if they are in gzip. */
#ifndef PI_READ_INTERCHANGE_STREAM_H
#define PI_READ_INTERCHANGE_STREAM_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <zlib.h>

#include "base/error.h"
#include "base/util.h"

/* The bytes that were taken from a descriptor to tell its format. */
struct pi_head {
	uint8_t bytes[1024];
	size_t size;
};

/* Fills the head, unless the input ends first. */
PI_MUST_CHECK int pi_head_read(struct pi_head *head, int fd, struct pi_err *err);

/* Writes the head and the rest of `fd` to `copy`. */
PI_MUST_CHECK int pi_head_copy(int fd, const struct pi_head *head, int copy, struct pi_err *err);

static inline bool pi_is_gzip(const struct pi_head *head)
{
	return head->size >= 2 && head->bytes[0] == 0x1f && head->bytes[1] == 0x8b;
}

struct pi_stream {
	FILE *file;
	struct pi_head head; /* the first bytes of `file` */
	int fd;
	bool is_packed;
	z_stream zlib;
	int rc; /* of unpacking */
	struct pi_err err;
	uint8_t packed[1 << 16];
	uint64_t position;
	char buffer[1 << 16];
};

/* Reads `head`, then the rest of `fd`, which it borrows. Close it after any result. */
PI_MUST_CHECK int pi_stream_open(struct pi_stream *stream, int fd, const struct pi_head *head,
				 struct pi_err *err);

/* In place of `file`, before any read: the same bytes in a file that can seek, for the caller to
 * close. That is a temporary one for gzip or a pipe. NULL on failure. */
FILE *pi_stream_seekable(struct pi_stream *stream, struct pi_err *err);

/* When the file was last written, since 1970. */
uint64_t pi_stream_time_ns(const struct pi_stream *stream);

/* Returns `rc`, or the stream's own failure, which is the cause of any other. */
int pi_stream_close(struct pi_stream *stream, int rc, struct pi_err *err);

#endif
