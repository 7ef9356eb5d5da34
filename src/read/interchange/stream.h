/* stream.h: the bytes of another tool's file, unpacked if they are in gzip. */
#ifndef PI_READ_INTERCHANGE_STREAM_H
#define PI_READ_INTERCHANGE_STREAM_H

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/util.h"

/* The bytes that were taken from a descriptor to tell its format. */
struct pi_head {
	uint8_t bytes[1024];
	size_t size;
};

struct pi_stream;

/* Fills the head, unless the input ends first. */
PI_MUST_CHECK int pi_head_read(struct pi_head *head, int fd, struct pi_err *err);

/* Gives `head`, then the rest of `fd`, which it borrows. NULL when memory is out. */
struct pi_stream *pi_stream_new(int fd, const struct pi_head *head);

/* Accepts NULL. */
void pi_stream_free(struct pi_stream *stream);
PI_DEFINE_CLEANUP(struct pi_stream *, pi_stream_free)

/* The first unpacked bytes, which later reads give again. Call it before any read. */
PI_MUST_CHECK int pi_stream_peek(struct pi_stream *stream, const struct pi_head **head,
				 struct pi_err *err);

/* Gives the number of bytes, 0 at the end, or -errno. `size` is below 2 GB. */
PI_MUST_CHECK ssize_t pi_stream_read(struct pi_stream *stream, void *out, size_t size,
				     struct pi_err *err);

#endif
