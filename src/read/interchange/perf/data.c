/* Reads the sections and the records of perf.data, from a file or as `perf record -o -` writes it.
 */
#include "read/interchange/import.h"

#include <zstd.h>

#include "base/buffer.h"
#include "read/interchange/perf/importer.h"

#define PIPE_HEADER_SIZE 16
#define LARGEST_SECTION ((uint64_t)256 << 20)
#define FEATURES 256
#define SEVERAL_FILES 24

/* Records wait to be sorted until the next round ends, or until they take this much. */
#define LARGEST_QUEUE ((size_t)64 << 20)

/* zstd packs up to 30,000 to 1. */
#define MOST_UNPACKED ((uint64_t)256 << 30)

/* The records that perf adds to the kernel's. */
enum {
	ATTRIBUTE = 64,
	TRACING_DATA = 66,
	END_OF_ROUND = 68,
	HARDWARE_TRACE = 71,
	FEATURE = 80,
	COMPRESSED,
	COMPRESSED_WITH_SIZE = 83,
};

struct section {
	uint64_t offset, size;
};

struct header {
	char magic[8];
	uint64_t size, attribute_size;
	struct section attributes, data, unused;
	uint64_t features[FEATURES / 64];
};

struct queued {
	uint64_t time_ns;
	size_t offset;
};

struct reader {
	struct pi_perf_importer importer;
	FILE *in;
	struct pi_buffer section, unpacked, queue;
	PI_VECTOR(struct queued) order;
	uint64_t latest_ns, latest_of_last_round_ns, unpacked_bytes;
	ZSTD_DCtx *zstd;
	bool has_trace, is_cut;
};

bool pi_looks_like_perf_data(const struct pi_head *head)
{
	return head->size >= 8 &&
	       (memcmp(head->bytes, "PERFILE2", 8) == 0 || memcmp(head->bytes, "2ELIFREP", 8) == 0);
}

static struct pi_cursor take_bytes(struct reader *reader, uint64_t size)
{
	reader->section.count = 0;

	uint8_t *room = size <= LARGEST_SECTION ? pi_buffer_grow(&reader->section, size) : NULL;
	return room && fread(room, 1, size, reader->in) == size
		       ? pi_cursor(room, size)
		       : (struct pi_cursor){ .failed = true };
}

static struct pi_cursor take_section(struct reader *reader, struct section section)
{
	return section.offset <= INT64_MAX &&
			       fseeko(reader->in, (off_t)section.offset, SEEK_SET) == 0
		       ? take_bytes(reader, section.size)
		       : (struct pi_cursor){ .failed = true };
}

static struct section section_at(struct reader *reader, uint64_t offset)
{
	struct pi_cursor bytes =
		take_section(reader, (struct section){ offset, sizeof(struct section) });
	uint64_t start = pi_cursor_fixed(&bytes, 8);

	return (struct section){ start, pi_cursor_fixed(&bytes, 8) };
}

static int read_sections(struct reader *reader, const struct header *header, struct pi_err *err)
{
	uint64_t size = header->attribute_size, at = header->data.offset + header->data.size;

	if (header->features[0] >> SEVERAL_FILES & 1)
		return pi_fail(
			err, ENOTSUP,
			"is from `perf record --threads`; join its files with `perf inject`");
	for (uint64_t used = 0;
	     size > sizeof(struct section) && header->attributes.size - used >= size;
	     used += size) {
		uint64_t offset = header->attributes.offset + used,
			 own = size - sizeof(struct section);
		struct perf_event_attr attr = { 0 };
		struct pi_cursor bytes =
			take_section(reader, (struct section){ offset, PI_MIN(own, sizeof(attr)) });

		if (!bytes.failed)
			memcpy(&attr, bytes.at, bytes.left);
		if (bytes.failed ||
		    !pi_perf_add_attribute(&reader->importer, pi_cursor(&attr, sizeof(attr)),
					   take_section(reader, section_at(reader, offset + own))))
			return pi_fail(err, EBADMSG,
				       "its list of events is damaged, or has more than %d",
				       PI_PERF_MOST_ATTRIBUTES);
	}
	/* A perf that was killed has written neither the size of its data nor any feature. */
	for (uint64_t feature = 0; header->data.size > 0 && feature < 64; feature++) {
		if (!(header->features[0] >> feature & 1))
			continue;
		pi_perf_take_feature(&reader->importer, feature,
				     take_section(reader, section_at(reader, at)));
		at += sizeof(struct section);
	}
	reader->is_cut = header->data.size == 0;
	return take_section(reader, (struct section){ header->data.offset, 0 }).failed
		       ? pi_fail(err, EBADMSG, "its header is damaged")
		       : 0;
}

static int by_time(const void *left, const void *right)
{
	const struct queued *a = left, *b = right;

	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns)
		       ?: (a->offset > b->offset) - (a->offset < b->offset);
}

/* Replays the records up to a time, and keeps the others. */
static int release(struct reader *reader, uint64_t until_ns, struct pi_err *err)
{
	struct pi_buffer rest = { 0 };
	size_t kept = 0;
	int rc = 0;

	if (reader->order.count > 0)
		qsort(reader->order.items, reader->order.count, sizeof(struct queued), by_time);
	for (size_t i = 0; rc == 0 && i < reader->order.count; i++) {
		struct queued queued = reader->order.items[i];
		const uint8_t *record = reader->queue.items + queued.offset;
		struct perf_event_header header;

		memcpy(&header, record, sizeof(header));
		if (queued.time_ns <= until_ns) {
			rc = pi_perf_replay(
				&reader->importer, &header,
				pi_cursor(record + sizeof(header), header.size - sizeof(header)),
				err);
		} else {
			reader->order.items[kept++] = (struct queued){ queued.time_ns, rest.count };
			pi_buffer_put(&rest, record, header.size);
		}
	}
	reader->order.count = kept;
	reader->queue.count = 0;
	pi_buffer_put(&reader->queue, rest.items, rest.count);
	reader->queue.failed |= rest.failed;
	pi_buffer_clear(&rest);
	pi_modules_tidy(&reader->importer.modules);
	return rc ?: reader->queue.failed ? pi_fail(err, ENOMEM, "out of memory") : 0;
}

/* Each CPU's records come in turn, and only neighbouring rounds overlap in time. */
static int take_record(struct reader *reader, const struct perf_event_header *header,
		       struct pi_cursor body, struct pi_err *err)
{
	struct pi_perf_sample sample;

	if (header->type == END_OF_ROUND) {
		uint64_t until_ns = reader->latest_of_last_round_ns;

		reader->latest_of_last_round_ns = reader->latest_ns;
		return release(reader, until_ns, err);
	}
	if (header->type > PERF_RECORD_MMAP2 ||
	    !pi_perf_parse(&reader->importer, header, body, &sample))
		return 0;
	if (!pi_vector_push(&reader->order,
			    ((struct queued){ sample.time_ns, reader->queue.count })))
		return pi_fail(err, ENOMEM, "out of memory");
	reader->latest_ns = PI_MAX(reader->latest_ns, sample.time_ns);
	pi_buffer_put(&reader->queue, header, sizeof(*header));
	pi_buffer_put(&reader->queue, body.at, body.left);
	if (reader->queue.failed)
		return pi_fail(err, ENOMEM, "out of memory");
	return reader->queue.count > LARGEST_QUEUE ? release(reader, UINT64_MAX, err) : 0;
}

/* The pieces are one stream, so a record may go on in the next. */
static int take_compressed(struct reader *reader, struct pi_cursor body, struct pi_err *err)
{
	struct pi_buffer *unpacked = &reader->unpacked;
	ZSTD_inBuffer in = { body.at, body.left, 0 };
	ZSTD_outBuffer out = { 0 };
	int rc = 0;

	while (rc == 0 && (in.pos < in.size || out.pos == out.size)) {
		struct perf_event_header header;
		size_t at = 0;

		out = (ZSTD_outBuffer){ pi_buffer_grow(unpacked, ZSTD_DStreamOutSize()),
					ZSTD_DStreamOutSize(), 0 };
		if (!out.dst || !(reader->zstd = reader->zstd ?: ZSTD_createDCtx()))
			return pi_fail(err, ENOMEM, "out of memory");
		if (ZSTD_isError(ZSTD_decompressStream(reader->zstd, &out, &in)))
			return pi_fail(err, EBADMSG, "its zstd data is damaged");
		if ((reader->unpacked_bytes += out.pos) > MOST_UNPACKED)
			return pi_fail(err, EFBIG, "unpacks to more than 256 GB");
		for (unpacked->count -= out.size - out.pos;
		     rc == 0 && unpacked->count - at >= sizeof(header); at += header.size) {
			memcpy(&header, unpacked->items + at, sizeof(header));
			if (header.size < sizeof(header))
				return pi_fail(err, EBADMSG,
					       "its zstd data holds a damaged record");
			if (header.size > unpacked->count - at)
				break;
			rc = take_record(reader, &header,
					 pi_cursor(unpacked->items + at + sizeof(header),
						   header.size - sizeof(header)),
					 err);
		}
		memmove(unpacked->items, unpacked->items + at, unpacked->count -= at);
	}
	return rc;
}

/* Returns the bytes that follow the record without being counted in its size, or -errno. */
static int64_t take_own_record(struct reader *reader, const struct perf_event_header *header,
			       struct pi_cursor body, struct pi_err *err)
{
	struct pi_cursor rest = body;
	uint64_t first = pi_cursor_fixed(&rest, 8), size = PI_MIN(first >> 32, body.left);

	switch (header->type) {
	case ATTRIBUTE:
		return !reader->importer.has_begun &&
				       pi_perf_add_attribute(
					       &reader->importer, pi_cursor(body.at, size),
					       pi_cursor(body.at + size, body.left - size))
			       ? 0
			       : pi_fail(err, EBADMSG,
					 "has too many events, or one after its first sample");
	case FEATURE:
		pi_perf_take_feature(&reader->importer, first, rest);
		return 0;
	case TRACING_DATA:
		return (uint32_t)first;
	case HARDWARE_TRACE:
		reader->has_trace = true;
		return (int64_t)PI_MIN(first, INT64_MAX / 2);
	case COMPRESSED:
		return take_compressed(reader, body, err);
	case COMPRESSED_WITH_SIZE:
		return take_compressed(reader, pi_cursor(rest.at, PI_MIN(first, rest.left)), err);
	default:
		return take_record(reader, header, body, err);
	}
}

static int read_records(struct reader *reader, uint64_t size, struct pi_err *err)
{
	struct perf_event_header header;
	uint64_t used = 0;

	while (used < size && fread(&header, sizeof(header), 1, reader->in) == 1) {
		struct pi_cursor body = take_bytes(reader, header.size - sizeof(header));
		int64_t more = body.failed ? 0 : take_own_record(reader, &header, body, err);

		if (more < 0)
			return (int)more;
		if (body.failed || (more > 0 && fseeko(reader->in, more, SEEK_CUR) < 0)) {
			reader->is_cut = true;
			break;
		}
		used += header.size + (uint64_t)more;
	}
	reader->is_cut |= used < size && size != UINT64_MAX;
	return release(reader, UINT64_MAX, err);
}

static int read_file(struct reader *reader, struct pi_err *err)
{
	struct pi_builder *builder = reader->importer.builder;
	struct header header = { 0 };
	int rc = 0;

	if (fread(&header, PIPE_HEADER_SIZE, 1, reader->in) != 1 ||
	    (header.magic[0] == 'P' && header.size != PIPE_HEADER_SIZE &&
	     fread(&header.attribute_size, sizeof(header) - PIPE_HEADER_SIZE, 1, reader->in) != 1))
		return pi_fail(err, EBADMSG, "ends inside its header");
	if (header.magic[0] != 'P')
		return pi_fail(err, ENOTSUP,
			       "is from a big-endian machine; read the output of `perf script`");
	if (header.size != PIPE_HEADER_SIZE)
		rc = read_sections(reader, &header, err);
	if (rc < 0 || (rc = read_records(reader, header.data.size ?: UINT64_MAX, err)) < 0)
		return rc;
	if (!reader->importer.has_begun)
		return pi_fail(err, ENODATA, "%s",
			       reader->has_trace ? "holds a hardware trace, which is not decoded; "
						   "make samples of it with `perf inject --itrace`"
						 : "holds no samples");
	if (reader->has_trace)
		pi_builder_note(builder, "The file's hardware trace is not decoded.");
	if (reader->is_cut)
		pi_builder_note(builder,
				"The file is unfinished or damaged; what is intact was read.");
	pi_perf_tell_notes(&reader->importer);
	return pi_builder_end(builder, builder->last_ns, err);
}

int pi_import_perf_data(struct pi_stream *stream, struct pi_builder *builder, struct pi_err *err)
{
	struct reader reader = { .importer = { builder, .modules.names = builder->names,
					       .wall_clock_ns = pi_stream_time_ns(stream) },
				 .in = pi_stream_seekable(stream, err) };
	int rc = reader.in ? read_file(&reader, err) : -EIO;

	if (reader.in)
		fclose(reader.in);
	ZSTD_freeDCtx(reader.zstd);
	pi_buffer_clear(&reader.section);
	pi_buffer_clear(&reader.unpacked);
	pi_buffer_clear(&reader.queue);
	free(reader.order.items);
	pi_perf_importer_clear(&reader.importer);
	return rc;
}
