#include "format/chunk_reader.h"

#include <inttypes.h>
#include <zstd.h>

#define READ_SIZE ((size_t)64 << 10)
/* How far into a file that does not begin as a recording a segment is looked for. */
#define FOREIGN_SEARCH (2 * (uint64_t)PI_MAX_CHUNK)

static size_t available(const struct pi_chunk_reader *reader)
{
	return reader->input.count - reader->start;
}

static const uint8_t *unread(const struct pi_chunk_reader *reader)
{
	return reader->input.items + reader->start;
}

static void consume(struct pi_chunk_reader *reader, size_t size)
{
	reader->start += size;
	reader->offset += size;
}

/* Makes `size` bytes available, or all that the file has left. */
static int fill(struct pi_chunk_reader *reader, size_t size, struct pi_err *err)
{
	while (available(reader) < size && !reader->at_end) {
		if (reader->start > available(reader)) {
			memmove(reader->input.items, unread(reader), available(reader));
			reader->input.count = available(reader);
			reader->start = 0;
		}
		if (!pi_vector_reserve(&reader->input, reader->input.count + READ_SIZE))
			return pi_fail(err, ENOMEM, "out of memory");
		uint64_t left = reader->limit ? reader->limit - reader->offset - available(reader)
					      : READ_SIZE;
		ssize_t got = TEMP_FAILURE_RETRY(read(reader->fd,
						      reader->input.items + reader->input.count,
						      PI_MIN(left, READ_SIZE)));
		/* Some file systems report a bad block as EBADMSG, after which we would go on. */
		if (got < 0)
			return pi_fail(err, errno == EBADMSG ? EIO : errno, "%m");
		reader->input.count += (size_t)got;
		reader->at_end = got == 0;
	}
	return 0;
}

static bool begins_with(const struct pi_chunk_reader *reader, const char *text)
{
	return available(reader) >= strlen(text) && memcmp(unread(reader), text, strlen(text)) == 0;
}

int pi_chunk_reject(struct pi_chunk_reader *reader, uint64_t offset, const char *cause,
		    struct pi_err *err)
{
	reader->place = PI_IN_DAMAGE;
	return pi_fail(err, EBADMSG, "damaged in the chunk at byte %" PRIu64 " (%s)", offset,
		       cause);
}

static int cut_short(struct pi_chunk_reader *reader, const char *part, struct pi_err *err)
{
	reader->place = PI_IN_DAMAGE;
	reader->cut_short = true;
	return pi_fail(err, EBADMSG, "cut short: ends at byte %" PRIu64 ", inside %s",
		       reader->offset + available(reader), part);
}

static int check_start(struct pi_chunk_reader *reader, struct pi_err *err)
{
	static const struct {
		const char *magic, *what;
	} others[] = {
		{ "PERFILE2", "; it looks like a file of perf" },
		{ "FLR", "; it looks like a JFR file" },
		{ "\x1f\x8b", "; it looks compressed with gzip" },
		{ "\177ELF", "; it looks like a program" },
		{ "", "" },
	};

	if (available(reader) == 0)
		return pi_fail(err, ENODATA, "the file is empty");
	if (begins_with(reader, PI_MAGIC))
		return 0;
	if (available(reader) < PI_MAGIC_SIZE &&
	    memcmp(unread(reader), PI_MAGIC, available(reader)) == 0)
		return cut_short(reader, "a header", err);

	size_t i = 0;
	while (!begins_with(reader, others[i].magic))
		i++;
	reader->place = PI_IN_DAMAGE;
	return pi_fail(err, EBADMSG, "does not begin as a pinspect recording%s", others[i].what);
}

/* Moves to the next magic or the end of the file. */
static int skip_damage(struct pi_chunk_reader *reader, struct pi_err *err)
{
	for (;;) {
		int rc = fill(reader, READ_SIZE, err);
		if (rc < 0)
			return rc;

		const uint8_t *magic =
			memmem(unread(reader), available(reader), PI_MAGIC, PI_MAGIC_SIZE);
		if (magic) {
			consume(reader, (size_t)(magic - unread(reader)));
			return 0;
		}
		if (!reader->found_segment && reader->offset > FOREIGN_SEARCH)
			reader->at_end = true;
		consume(reader, available(reader) - (reader->at_end ? 0 : PI_MAGIC_SIZE - 1));
		if (reader->at_end)
			return 0;
	}
}

static int begin_segment(struct pi_chunk_reader *reader, struct pi_err *err)
{
	struct pi_segment_header header;
	uint64_t offset = reader->offset;

	if (available(reader) < sizeof(header)) {
		int rc = cut_short(reader, "a header", err);
		consume(reader, available(reader));
		return rc;
	}
	memcpy(&header, unread(reader), sizeof(header));
	if (header.version != PI_FORMAT_VERSION) {
		consume(reader, PI_MAGIC_SIZE);
		reader->place = PI_IN_DAMAGE;
		return pi_fail(err, EBADMSG,
			       "has format version %" PRIu32 " at byte %" PRIu64
			       ", but this pinspect reads version %d: %s",
			       header.version, offset, PI_FORMAT_VERSION,
			       header.version ? "use a newer one" : "the file is damaged");
	}
	if (!reader->zstd && !(reader->zstd = ZSTD_createDCtx()))
		return pi_fail(err, ENOMEM, "out of memory");
	ZSTD_DCtx_reset(reader->zstd, ZSTD_reset_session_only);
	ZSTD_DCtx_setParameter(reader->zstd, ZSTD_d_windowLogMax, PI_MAX_WINDOW_LOG);

	bool follows_gap =
		reader->place != PI_IN_DAMAGE && header.chain != 0 && header.chain != reader->chain;
	consume(reader, sizeof(header));
	reader->chain = header.chain;
	reader->place = PI_BEFORE_CHUNKS;
	reader->found_segment = true;
	if (follows_gap)
		return pi_fail(err, EBADMSG, "a part is missing before byte %" PRIu64, offset);
	return 0;
}

static bool decompress(struct pi_chunk_reader *reader, const struct pi_chunk_header *header,
		       const uint8_t *packed)
{
	ZSTD_inBuffer in = { packed, header->packed_size, 0 };
	/* The spare byte shows data that is longer than it claims. */
	ZSTD_outBuffer out = { reader->raw.items, header->raw_size + 1, 0 };

	while (in.pos < in.size && out.pos < out.size)
		if (ZSTD_isError(ZSTD_decompressStream(reader->zstd, &out, &in)))
			return false;
	return out.pos == header->raw_size;
}

/* Columns that this release does not know are skipped; those that the chunk lacks are empty. */
static bool split_columns(struct pi_cursor raw, struct pi_chunk *chunk)
{
	uint64_t count = pi_cursor_varint(&raw), sizes[PI_COLUMNS] = { 0 };

	for (uint64_t i = 0; i < count && !raw.failed; i++) {
		uint64_t size = pi_cursor_varint(&raw);
		if (i < PI_COLUMNS)
			sizes[i] = size;
	}
	for (int i = 0; i < PI_COLUMNS; i++)
		chunk->column[i] = pi_cursor(pi_cursor_take(&raw, sizes[i]), sizes[i]);
	return !raw.failed;
}

/* A bad chunk's size cannot be trusted, so the next segment is looked for inside it. A file made of
 * false headers would then be checksummed over and over; that is allowed only for a while. */
static int reject_checksum(struct pi_chunk_reader *reader, size_t size, struct pi_err *err)
{
	int rc = pi_chunk_reject(reader, reader->offset, "wrong checksum", err);

	reader->checked_in_vain += size;
	if (reader->checked_in_vain > 4 * (reader->offset + PI_MAX_CHUNK))
		consume(reader, size);
	return rc;
}

static int read_chunk(struct pi_chunk_reader *reader, struct pi_chunk *chunk, struct pi_err *err)
{
	struct pi_chunk_header header;
	uint64_t offset = reader->offset;

	if (available(reader) < sizeof(header))
		return cut_short(reader, "a header", err);
	memcpy(&header, unread(reader), sizeof(header));

	uint64_t work = (uint64_t)header.stored_size * PI_WORK_PER_BYTE;
	if (header.stored_size > PI_MAX_CHUNK || header.packed_size > header.stored_size ||
	    header.raw_size > PI_MIN(work, PI_MAX_CHUNK))
		return pi_chunk_reject(reader, offset, "impossible size", err);

	size_t size = sizeof(header) + header.stored_size;
	int rc = fill(reader, size, err);
	if (rc < 0)
		return rc;
	if (available(reader) < size)
		return cut_short(reader, "a chunk", err);

	const uint8_t *stored = unread(reader) + sizeof(header);
	if (pi_chunk_checksum(&header, stored, reader->chain) != header.checksum)
		return reject_checksum(reader, size, err);
	consume(reader, size);
	if (!pi_vector_reserve(&reader->raw, (size_t)header.raw_size + 1))
		return pi_fail(err, ENOMEM, "out of memory");

	struct pi_chunk found = { .offset = offset,
				  .work_left = work - header.raw_size,
				  .begins_segment = reader->place == PI_BEFORE_CHUNKS };
	if (!decompress(reader, &header, stored))
		return pi_chunk_reject(reader, offset, "bad compressed data", err);
	if (!split_columns(pi_cursor(reader->raw.items, header.raw_size), &found))
		return pi_chunk_reject(reader, offset, "bad column sizes", err);
	reader->chain = header.checksum;
	reader->place = PI_AMONG_CHUNKS;
	*chunk = found;
	return 1;
}

int pi_chunk_read(struct pi_chunk_reader *reader, struct pi_chunk *chunk, struct pi_err *err)
{
	for (;;) {
		int rc = reader->place == PI_IN_DAMAGE ? skip_damage(reader, err) : 0;
		if (rc == 0)
			rc = fill(reader, sizeof(struct pi_segment_header), err);
		if (rc == 0 && reader->place == PI_BEFORE_FILE)
			rc = check_start(reader, err);
		if (rc < 0)
			return rc;

		if (available(reader) == 0)
			return reader->place == PI_BEFORE_CHUNKS
				       ? cut_short(reader, "a segment", err)
				       : 0;
		if (!begins_with(reader, PI_MAGIC))
			return read_chunk(reader, chunk, err);
		rc = begin_segment(reader, err);
		if (rc < 0)
			return rc;
	}
}

void pi_chunk_reader_clear(struct pi_chunk_reader *reader)
{
	free(reader->input.items);
	free(reader->raw.items);
	ZSTD_freeDCtx(reader->zstd);
	*reader = (struct pi_chunk_reader){ 0 };
}

void pi_chunk_reader_take(struct pi_chunk_reader *reader, struct pi_buffer *bytes)
{
	reader->input.items = bytes->items;
	reader->input.count = bytes->count;
	reader->input.capacity = bytes->capacity;
	reader->at_end = true;
	*bytes = (struct pi_buffer){ 0 };
}

bool pi_chunk_reader_skip(struct pi_chunk_reader *reader, uint64_t size, uint64_t chain)
{
	if (size > available(reader) &&
	    lseek(reader->fd, (off_t)(size - available(reader)), SEEK_CUR) < 0)
		return false;
	reader->start += PI_MIN(size, available(reader));
	reader->offset += size;
	reader->chain = chain;
	reader->place = PI_AMONG_CHUNKS;
	reader->found_segment = true;
	return true;
}
