#include "output/page/pack.h"

bool pi_pack_begin(struct pi_pack *pack)
{
	*pack = (struct pi_pack){ 0 };
	pack->json.out = open_memstream(&pack->text, &pack->length);
	return pack->json.out != NULL;
}

static void put_count(struct pi_pack *pack, size_t count)
{
	pi_gzip_add(&pack->gzip, &(uint32_t){ (uint32_t)count }, sizeof(uint32_t));
}

static void end_text(struct pi_pack *pack)
{
	if (!pack->json.out)
		return;
	pack->gzip.packed.failed |= fclose(pi_take(pack->json.out)) != 0;
	put_count(pack, pack->length);
	pi_gzip_add(&pack->gzip, pack->text, pack->length);
	free(pack->text);
}

/* The count, the bytes that a number needs, then all lowest bytes, all second bytes and so on. */
void pi_pack_end_column(struct pi_pack *pack)
{
	const uint64_t *values = pack->column.items;
	size_t count = pack->column.count;
	PI_CLEANUP(free) uint8_t *plane = malloc(count + 1);
	uint64_t bits = 0;
	uint8_t width = 0;

	end_text(pack);
	pack->column.count = 0;
	pack->gzip.packed.failed |= !plane;
	for (size_t i = 0; i < count; i++)
		bits |= values[i];
	for (; bits; bits >>= 8)
		width++;
	put_count(pack, count);
	pi_gzip_add(&pack->gzip, &width, 1);
	for (unsigned byte = 0; plane && byte < width; byte++) {
		for (size_t i = 0; i < count; i++)
			plane[i] = (uint8_t)(values[i] >> 8 * byte);
		pi_gzip_add(&pack->gzip, plane, count);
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
	pi_gzip_finish(&pack->gzip);
	pi_json_open(json, key, '"');
	put_base64(json->out, packed->bytes.items, packed->bytes.count);
	pi_json_close(json, '"');

	bool done = !packed->failed;
	pi_gzip_clear(&pack->gzip);
	free(pack->column.items);
	return done;
}
