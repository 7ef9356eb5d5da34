#include "format/chunk_writer.h"

#include <zstd.h>

/* Small tables: the recorder runs with cold caches, and pays for each page that it touches. */
#define LEVEL 1
#define WINDOW_LOG 18
#define HASH_LOG 13

/* A shorter column would not earn back the entropy table of a block of its own. */
#define SMALLEST_BLOCK 200
#define BLOCK_OVERHEAD 32

static int begin_segment(struct pi_chunk_writer *writer, struct pi_err *err)
{
	if (!writer->zstd && !(writer->zstd = ZSTD_createCCtx()))
		return pi_fail(err, ENOMEM, "out of memory");
	ZSTD_CCtx_reset(writer->zstd, ZSTD_reset_session_only);
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, LEVEL);
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_windowLog, WINDOW_LOG);
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_hashLog, HASH_LOG);

	struct pi_segment_header header = { .version = PI_FORMAT_VERSION, .chain = writer->chain };
	memcpy(header.magic, PI_MAGIC, PI_MAGIC_SIZE);
	memcpy(writer->out.items, &header, sizeof(header));
	writer->out.count = sizeof(header);
	writer->in_segment = true;
	return 0;
}

static int compress(struct pi_chunk_writer *writer, const void *bytes, size_t size, bool end_block,
		    struct pi_err *err)
{
	ZSTD_inBuffer in = { bytes, size, 0 };
	size_t unflushed;

	do {
		if (!pi_vector_reserve(&writer->out, writer->out.count + size / 2 + BLOCK_OVERHEAD))
			return pi_fail(err, ENOMEM, "out of memory");
		ZSTD_outBuffer out = { writer->out.items, writer->out.capacity, writer->out.count };
		unflushed = ZSTD_compressStream2(writer->zstd, &out, &in,
						 end_block ? ZSTD_e_flush : ZSTD_e_continue);
		if (ZSTD_isError(unflushed))
			return pi_fail(err, EIO, "compress: %s", ZSTD_getErrorName(unflushed));
		writer->out.count = out.pos;
	} while (in.pos < in.size || (end_block && unflushed > 0));
	return 0;
}

static int compress_columns(struct pi_chunk_writer *writer, size_t *raw_size, struct pi_err *err)
{
	struct pi_buffer *columns = writer->columns.column;
	uint8_t sizes[(PI_COLUMNS + 1) * PI_MAX_VARINT];
	size_t used = pi_store_varint(sizes, PI_COLUMNS);

	for (int i = 0; i < PI_COLUMNS; i++)
		used += pi_store_varint(sizes + used, columns[i].count);
	*raw_size = used + pi_columns_size(&writer->columns);

	int rc = compress(writer, sizes, used, false, err);
	for (int i = 0; i < PI_COLUMNS && rc == 0; i++) {
		bool end_block = columns[i].count >= SMALLEST_BLOCK || i == PI_COLUMNS - 1;
		rc = compress(writer, columns[i].items, columns[i].count, end_block, err);
		columns[i].count = 0;
	}
	return rc;
}

/* Pads the chunk that starts at `header_at`, and fills in its header. */
static int seal(struct pi_chunk_writer *writer, size_t header_at, size_t raw_size,
		struct pi_err *err)
{
	size_t start = header_at + sizeof(struct pi_chunk_header);
	size_t packed_size = writer->out.count - start;
	uint64_t work = raw_size + writer->columns.stack_work;
	size_t stored_size = PI_MAX(packed_size, (work + PI_WORK_PER_BYTE - 1) / PI_WORK_PER_BYTE);

	if (raw_size > PI_MAX_CHUNK || stored_size > PI_MAX_CHUNK)
		return pi_fail(err, EMSGSIZE, "one stack has more than %u MB of names",
			       PI_MAX_CHUNK >> 20);
	if (!pi_vector_reserve(&writer->out, start + stored_size))
		return pi_fail(err, ENOMEM, "out of memory");
	memset(writer->out.items + writer->out.count, 0, stored_size - packed_size);
	writer->out.count = start + stored_size;
	writer->columns.stack_work = 0;
	pi_digester_pad(&writer->digester, &writer->out, writer->size);
	if (writer->out.failed)
		return pi_fail(err, ENOMEM, "out of memory");
	stored_size = writer->out.count - start;

	struct pi_chunk_header header = { .stored_size = (uint32_t)stored_size,
					  .packed_size = (uint32_t)packed_size,
					  .raw_size = (uint32_t)raw_size };
	writer->chain = pi_chunk_checksum(&header, writer->out.items + start, writer->chain);
	header.checksum = writer->chain;
	memcpy(writer->out.items + header_at, &header, sizeof(header));
	return 0;
}

static void write_out(struct pi_chunk_writer *writer)
{
	for (size_t done = 0; done < writer->out.count && !writer->write_error;) {
		ssize_t written = TEMP_FAILURE_RETRY(
			write(writer->fd, writer->out.items + done, writer->out.count - done));
		if (written < 0)
			writer->write_error = errno;
		done += (size_t)written;
	}
	writer->size += writer->write_error ? 0 : writer->out.count;
	if (writer->digester.make)
		pi_buffer_put(&writer->digester.segment, writer->out.items, writer->out.count);
}

int pi_chunk_write(struct pi_chunk_writer *writer, struct pi_err *err)
{
	size_t headers = sizeof(struct pi_segment_header) + sizeof(struct pi_chunk_header);

	if (writer->columns.failed || !pi_vector_reserve(&writer->out, headers))
		return pi_fail(err, ENOMEM, "out of memory");
	if (pi_columns_size(&writer->columns) == 0)
		return 0;

	writer->out.count = 0;
	int rc = writer->in_segment ? 0 : begin_segment(writer, err);
	if (rc < 0)
		return rc;

	size_t header_at = writer->out.count, raw_size;
	writer->out.count += sizeof(struct pi_chunk_header);
	rc = compress_columns(writer, &raw_size, err);
	if (rc == 0)
		rc = seal(writer, header_at, raw_size, err);
	if (rc == 0)
		write_out(writer);
	return rc;
}

void pi_chunk_writer_clear(struct pi_chunk_writer *writer)
{
	for (int i = 0; i < PI_COLUMNS; i++)
		free(writer->columns.column[i].items);
	free(writer->out.items);
	pi_digester_clear(&writer->digester);
	ZSTD_freeCCtx(writer->zstd);
	*writer = (struct pi_chunk_writer){ 0 };
}
