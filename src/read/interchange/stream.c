#include "read/interchange/stream.h"

#include <string.h>
#include <sys/mman.h>

/* Deflate packs up to 1,000 to 1, so a file's size is no bound on the time to read it. */
#define MAX_UNPACKED ((uint64_t)16 << 30)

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

int pi_head_copy(int fd, const struct pi_head *head, int copy, struct pi_err *err)
{
	char block[1 << 16];
	ssize_t size = (ssize_t)head->size;

	memcpy(block, head->bytes, head->size);
	for (; size > 0; size = TEMP_FAILURE_RETRY(read(fd, block, sizeof(block))))
		if (write(copy, block, (size_t)size) != size)
			return pi_fail(err, errno, "write to a temporary file: %m");
	return size < 0 ? pi_fail(err, errno, "%m") : 0;
}

int pi_gzip_error(gzFile file, struct pi_err *err)
{
	int code;
	const char *message = gzerror(file, &code);
	const char *after_name = strstr(message, ": ");

	if (code == Z_OK)
		return 0;
	if (code == Z_BUF_ERROR)
		return pi_fail(err, EBADMSG, "the gzip data is cut short");
	return pi_fail(err, code == Z_ERRNO ? EIO : EBADMSG, "%s%s",
		       code == Z_DATA_ERROR ? "the gzip data is damaged: " : "",
		       after_name ? after_name + 2 : message);
}

static ssize_t read_stream(void *cookie, char *out, size_t size)
{
	struct pi_stream *stream = cookie;
	ssize_t got;

	if (stream->position < stream->head.size) {
		got = (ssize_t)PI_MIN(size, stream->head.size - stream->position);
		memcpy(out, stream->head.bytes + stream->position, (size_t)got);
	} else if (stream->packed) {
		got = stream->position > MAX_UNPACKED ? -1
						      : gzread(stream->packed, out, (unsigned)size);
	} else {
		got = TEMP_FAILURE_RETRY(read(stream->fd, out, size));
	}
	stream->position += (uint64_t)PI_MAX(got, 0);
	return got;
}

int pi_stream_open(struct pi_stream *stream, int fd, const struct pi_head *head, struct pi_err *err)
{
	*stream = (struct pi_stream){ .head = *head, .fd = fd };
	if (pi_is_gzip(head)) {
		/* zlib needs the head too, which a pipe cannot take back. */
		PI_CLEANUP(pi_close) int copy = memfd_create("pinspect-input", MFD_CLOEXEC);
		int rc = pi_head_copy(fd, head, copy, err);
		if (rc < 0)
			return rc;
		lseek(copy, 0, SEEK_SET);
		if (!(stream->packed = gzdopen(dup(copy), "rb")))
			return pi_fail(err, errno, "%m");
		stream->head.size =
			gzfread(stream->head.bytes, 1, sizeof(stream->head.bytes), stream->packed);
	}
	stream->file = fopencookie(stream, "r", (cookie_io_functions_t){ .read = read_stream });
	if (!stream->file)
		return pi_fail(err, ENOMEM, "out of memory");
	setbuffer(stream->file, stream->buffer, sizeof(stream->buffer));
	return 0;
}

int pi_stream_close(struct pi_stream *stream, int rc, struct pi_err *err)
{
	if (stream->file)
		fclose(stream->file);
	if (!stream->packed)
		return rc;
	rc = stream->position > MAX_UNPACKED ? pi_fail(err, EFBIG, "unpacks to more than 16 GB") : pi_gzip_error(stream->packed, err) ?: rc;
	gzclose(stream->packed);
	return rc;
}
