#include "read/html/pack.h"

#define LEAST_WORKER (1 << 16)

bool pi_pack_begin(struct pi_pack *pack)
{
	*pack = (struct pi_pack){ 0 };
	pack->json.out = open_memstream(&pack->text, &pack->length);
	return pack->json.out != NULL;
}

static void put_count(struct pi_pack *pack, size_t count)
{
	pi_buffer_put(&pack->waiting, &(uint32_t){ (uint32_t)count }, sizeof(uint32_t));
}

static void end_text(struct pi_pack *pack)
{
	if (!pack->json.out)
		return;
	pack->waiting.failed |= fclose(pi_take(pack->json.out)) != 0;
	put_count(pack, pack->length);
	pi_buffer_put(&pack->waiting, pack->text, pack->length);
	free(pack->text);
}

static void *pack_taken(void *context)
{
	struct pi_pack *pack = context;

	pi_gzip_add(&pack->gzip, pack->taken.items, pack->taken.count);
	pack->gzip.packed.failed |= pack->taken.failed;
	pack->taken.count = 0;
	return NULL;
}

/* The count, the bytes that a number needs, then all lowest bytes, all second bytes and so on. */
void pi_pack_end_column(struct pi_pack *pack)
{
	const uint64_t *values = pack->column.items;
	size_t count = pack->column.count;
	uint64_t bits = 0;
	uint8_t width = 0;

	end_text(pack);
	pack->column.count = 0;
	for (size_t i = 0; i < count; i++)
		bits |= values[i];
	for (; bits; bits >>= 8)
		width++;
	put_count(pack, count);
	pi_buffer_put(&pack->waiting, &width, 1);
	for (unsigned byte = 0; byte < width; byte++) {
		uint8_t *plane = pi_buffer_grow(&pack->waiting, count);
		for (size_t i = 0; plane && i < count; i++)
			plane[i] = (uint8_t)(values[i] >> 8 * byte);
	}
	if (pack->waiting.count >= LEAST_WORKER && pi_worker_is_idle(&pack->worker)) {
		PI_SWAP(pack->waiting, pack->taken);
		pi_worker_start(&pack->worker, pack_taken, pack);
	}
}

static void put_base64(FILE *out, const uint8_t *bytes, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (size_t at = 0; at < size; at += 3) {
		size_t left = size - at;
		uint32_t group = (uint32_t)bytes[at] << 16 | (left > 1 ? bytes[at + 1] << 8 : 0) |
				 (left > 2 ? bytes[at + 2] : 0);
		for (size_t i = 0; i < 4; i++)
			putc_unlocked(i <= left ? digits[group >> (18 - 6 * i) & 63] : '=', out);
	}
}

bool pi_pack_end(struct pi_pack *pack, struct pi_json *json, const char *key)
{
	const struct pi_buffer *packed = &pack->gzip.packed;

	end_text(pack);
	pi_worker_finish(&pack->worker);
	PI_SWAP(pack->waiting, pack->taken);
	pack_taken(pack);
	pi_gzip_finish(&pack->gzip);
	pi_json_open(json, key, '"');
	put_base64(json->out, packed->items, packed->count);
	pi_json_close(json, '"');

	bool done = !packed->failed;
	pi_gzip_clear(&pack->gzip);
	pi_buffer_clear(&pack->waiting);
	pi_buffer_clear(&pack->taken);
	free(pack->column.items);
	return done;
}
