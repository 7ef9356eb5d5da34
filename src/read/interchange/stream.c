#include "read/interchange/stream.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"

/* Deflate packs up to 1,000 to 1, so a file's size is no bound on the time to read it. */
#define MAX_UNPACKED ((uint64_t)16 << 30)
#define GZIP_WINDOW (MAX_WBITS + 16)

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

static ssize_t fail(struct pi_stream *stream, int rc)
{
	stream->rc = rc;
	return -1;
}

/* gzread() would silently drop what follows the last member, as in `cat a.gz b.txt`. */
static ssize_t unpack(struct pi_stream *stream, void *out, size_t size)
{
	z_stream *zlib = &stream->zlib;

	if (stream->position > MAX_UNPACKED)
		return fail(stream, pi_fail(&stream->err, EFBIG, "unpacks to more than 16 GB"));
	zlib->next_out = out;
	zlib->avail_out = (uInt)size;
	while (zlib->avail_out > 0) {
		if (zlib->avail_in == 0) {
			ssize_t got = TEMP_FAILURE_RETRY(
				read(stream->fd, stream->packed, sizeof(stream->packed)));
			if (got < 0)
				return fail(stream, pi_fail(&stream->err, errno, "%m"));
			if (got == 0 && zlib->total_in > 0)
				return fail(stream, pi_fail(&stream->err, EBADMSG,
							    "the gzip data is cut short"));
			if (got == 0)
				break;
			zlib->next_in = stream->packed;
			zlib->avail_in = (uInt)got;
		}
		int code = inflate(zlib, Z_NO_FLUSH);
		if (code == Z_STREAM_END)
			inflateReset(zlib);
		else if (code != Z_OK)
			return fail(stream,
				    pi_fail(&stream->err, EBADMSG, "the gzip data is damaged: %s",
					    zlib->msg ?: zError(code)));
	}
	return (ssize_t)(size - zlib->avail_out);
}

static ssize_t read_stream(void *cookie, char *out, size_t size)
{
	struct pi_stream *stream = cookie;
	ssize_t got;

	if (stream->position < stream->head.size) {
		got = (ssize_t)PI_MIN(size, stream->head.size - stream->position);
		memcpy(out, stream->head.bytes + stream->position, (size_t)got);
	} else if (stream->is_packed) {
		got = unpack(stream, out, size);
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
		if (inflateInit2(&stream->zlib, GZIP_WINDOW) != Z_OK)
			return pi_fail(err, ENOMEM, "out of memory");
		stream->is_packed = true;
		stream->zlib.next_in = memcpy(stream->packed, head->bytes, head->size);
		stream->zlib.avail_in = (uInt)head->size;

		ssize_t size = unpack(stream, stream->head.bytes, sizeof(stream->head.bytes));
		if (size < 0)
			return stream->rc;
		stream->head.size = (size_t)size;
	}
	stream->file = fopencookie(stream, "r", (cookie_io_functions_t){ .read = read_stream });
	if (!stream->file)
		return pi_fail(err, ENOMEM, "out of memory");
	setbuffer(stream->file, stream->buffer, sizeof(stream->buffer));
	return 0;
}

FILE *pi_stream_seekable(struct pi_stream *stream, struct pi_err *err)
{
	bool is_plain =
		!stream->is_packed && lseek(stream->fd, 0, SEEK_CUR) == (off_t)stream->head.size;
	FILE *file = is_plain ? fdopen(fcntl(stream->fd, F_DUPFD_CLOEXEC, 0), "r") : tmpfile();
	char block[1 << 16];

	for (size_t size;
	     file && !is_plain && (size = fread(block, 1, sizeof(block), stream->file)) > 0;)
		fwrite(block, 1, size, file);
	if (file && !ferror(file) && fseeko(file, 0, SEEK_SET) == 0)
		return file;
	pi_err_set(err, "write to a temporary file: %m");
	if (file)
		fclose(file);
	return NULL;
}

uint64_t pi_stream_time_ns(const struct pi_stream *stream)
{
	struct stat file;

	return fstat(stream->fd, &file) == 0 ? pi_timespec_ns(file.st_mtim) : 0;
}

int pi_stream_close(struct pi_stream *stream, int rc, struct pi_err *err)
{
	if (stream->file)
		fclose(stream->file);
	if (stream->is_packed)
		inflateEnd(&stream->zlib);
	if (stream->rc < 0)
		*err = stream->err;
	return stream->rc ?: rc;
}
