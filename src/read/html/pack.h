/* pack.h: bulk data for the page, which web/data/pack.js reads: a JSON text, then columns of
 * numbers, in gzip and base64. */
#ifndef PI_READ_HTML_PACK_H
#define PI_READ_HTML_PACK_H

#include "base/worker.h"
#include "read/interchange/gzip.h"
#include "read/text/json.h"

struct pi_pack {
	struct pi_json json; /* write one value here, before the first column */
	char *text;
	size_t length;
	PI_VECTOR(uint64_t) column;
	struct pi_buffer waiting; /* for the worker to be free */
	struct pi_worker worker;  /* packs `taken` into `gzip` */
	struct pi_buffer taken;
	struct pi_gzip gzip;
};

/* False when memory is out; there is then nothing to end. The pack must not move. */
bool pi_pack_begin(struct pi_pack *pack);

static inline void pi_pack_add(struct pi_pack *pack, uint64_t value)
{
	if (!pi_vector_push(&pack->column, value))
		pack->waiting.failed = true;
}

/* What was added since the previous column. */
void pi_pack_end_column(struct pi_pack *pack);

/* A column of `value` for each `i` below `count`. */
#define pi_pack_column(pack, i, count, value)         \
	do {                                          \
		for (size_t i = 0; i < (count); i++)  \
			pi_pack_add((pack), (value)); \
		pi_pack_end_column(pack);             \
	} while (0)

/* Writes it as a string, and releases it. False if memory ran out at any time. */
bool pi_pack_end(struct pi_pack *pack, struct pi_json *json, const char *key);

#endif
