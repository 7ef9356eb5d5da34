#include "read/interchange/stream.h"

#include <stdbool.h>
#include <string.h>
#include <zlib.h>

#define GZIP_ONLY (MAX_WBITS + 16)
/* Deflate packs up to 1,000 to 1, so a file's size is no bound on the time to read it. */
#define MAX_UNPACKED ((uint64_t)16 << 30)

struct pi_stream {
	int fd;
	bool packed, inside_member;
	z_stream zlib; /* its input is what is left of `raw`, packed or not */
	uint64_t unpacked;
	struct pi_head peeked;
	size_t peeked_used;
	uint8_t raw[1 << 16];
};

int pi_head_read(struct pi_head *head, int fd, struct pi_err *err)
{
	ssize_t got = 1;

	for (head->size = 0; got > 0 && head->size < sizeof(head->bytes);
	     head->size += (size_t)got) {
		got = TEMP_FAILURE_RETRY(
			read(fd, head->bytes + head->size, sizeof(head->bytes) - head->size));
		if (got < 0)
			return pi_fail(err, errno, "%m");
	}
	return 0;
}

struct pi_stream *pi_stream_new(int fd, const struct pi_head *head)
{
	PI_CLEANUP(free) struct pi_stream *stream = calloc(1, sizeof(*stream));

	if (!stream)
		return NULL;
	stream->fd = fd;
	stream->packed = head->size >= 2 && memcmp(head->bytes, "\x1f\x8b", 2) == 0;
	stream->zlib.next_in = memcpy(stream->raw, head->bytes, head->size);
	stream->zlib.avail_in = (uInt)head->size;
	if (stream->packed && inflateInit2(&stream->zlib, GZIP_ONLY) != Z_OK)
		return NULL;
	return pi_take(stream);
}

void pi_stream_free(struct pi_stream *stream)
{
	if (stream && stream->packed)
		inflateEnd(&stream->zlib);
	free(stream);
}

/* Gives how many raw bytes are waiting, which is 0 only at the end. */
static ssize_t refill(struct pi_stream *stream, struct pi_err *err)
{
	if (stream->zlib.avail_in > 0)
		return stream->zlib.avail_in;

	ssize_t got = TEMP_FAILURE_RETRY(read(stream->fd, stream->raw, sizeof(stream->raw)));
	if (got < 0)
		return pi_fail(err, errno, "%m");
	stream->zlib.next_in = stream->raw;
	stream->zlib.avail_in = (uInt)got;
	return got;
}

static ssize_t read_plain(struct pi_stream *stream, void *out, size_t size, struct pi_err *err)
{
	ssize_t waiting = refill(stream, err);

	if (waiting <= 0)
		return waiting;
	size = PI_MIN(size, (size_t)waiting);
	memcpy(out, stream->zlib.next_in, size);
	stream->zlib.next_in += size;
	stream->zlib.avail_in -= (uInt)size;
	return (ssize_t)size;
}

/* Files that were joined with cat have several members. */
static ssize_t read_packed(struct pi_stream *stream, void *out, size_t size, struct pi_err *err)
{
	z_stream *zlib = &stream->zlib;

	zlib->next_out = out;
	zlib->avail_out = (uInt)size;
	while (zlib->avail_out == size) {
		ssize_t waiting = refill(stream, err);
		if (waiting < 0 || (waiting == 0 && !stream->inside_member))
			return waiting;

		int status = inflate(zlib, Z_NO_FLUSH);
		if (status == Z_BUF_ERROR)
			return pi_fail(err, EBADMSG, "the gzip data is cut short");
		if (status != Z_OK && status != Z_STREAM_END)
			return pi_fail(err, EBADMSG, "the gzip data is damaged (%s)",
				       zlib->msg ? zlib->msg : zError(status));
		stream->inside_member = status == Z_OK;
		if (status == Z_STREAM_END)
			inflateReset(zlib);
	}
	stream->unpacked += size - zlib->avail_out;
	if (stream->unpacked > MAX_UNPACKED)
		return pi_fail(err, EFBIG, "unpacks to more than 16 GB");
	return (ssize_t)(size - zlib->avail_out);
}

int pi_stream_peek(struct pi_stream *stream, const struct pi_head **head, struct pi_err *err)
{
	struct pi_head *peeked = &stream->peeked;

	for (ssize_t got = 1; got > 0 && peeked->size < sizeof(peeked->bytes);) {
		got = (stream->packed ? read_packed
				      : read_plain)(stream, peeked->bytes + peeked->size,
						    sizeof(peeked->bytes) - peeked->size, err);
		if (got < 0)
			return (int)got;
		peeked->size += (size_t)got;
	}
	*head = peeked;
	return 0;
}

ssize_t pi_stream_read(struct pi_stream *stream, void *out, size_t size, struct pi_err *err)
{
	size_t again = PI_MIN(size, stream->peeked.size - stream->peeked_used);

	if (again == 0)
		return (stream->packed ? read_packed : read_plain)(stream, out, size, err);
	memcpy(out, stream->peeked.bytes + stream->peeked_used, again);
	stream->peeked_used += again;
	return (ssize_t)again;
}
