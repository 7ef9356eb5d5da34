#include "classfile/pool.h"

#include "base/hash.h"

/* Keeps what was emitted from `start` on as a constant, unless an equal one was added before. */
static uint16_t settle(struct pi_class_pool *pool, size_t start)
{
	struct pi_buffer *added = &pool->added;
	size_t size = added->count - start;
	struct pi_map_slot *slot =
		added->failed ? NULL
			      : pi_map_put(&pool->by_hash,
					   pi_hash_bytes(added->items + start, size, 0) | 1);

	if (slot && slot->number &&
	    memcmp(added->items + (slot->number >> 16), added->items + start, size) == 0) {
		added->count = start;
		return (uint16_t)slot->number;
	}
	if (!slot || pool->count >= UINT16_MAX) {
		added->count = start;
		pool->full = true;
		return 0;
	}
	slot->number = (uint64_t)start << 16 | pool->count;
	return (uint16_t)pool->count++;
}

/* A constant that refers to one other, or to two. */
static uint16_t add_reference(struct pi_class_pool *pool, uint8_t tag, uint16_t first,
			      uint16_t second)
{
	size_t start = pool->added.count;

	pi_emit8(&pool->added, tag);
	pi_emit16(&pool->added, first);
	if (tag != PI_CONSTANT_CLASS)
		pi_emit16(&pool->added, second);
	return settle(pool, start);
}

uint16_t pi_pool_utf(struct pi_class_pool *pool, struct pi_utf text)
{
	size_t start = pool->added.count;

	pi_emit8(&pool->added, PI_CONSTANT_UTF8);
	pi_emit16(&pool->added, (uint32_t)text.length);
	pi_buffer_put(&pool->added, text.text, text.length);
	return settle(pool, start);
}

uint16_t pi_pool_class(struct pi_class_pool *pool, struct pi_utf name)
{
	return add_reference(pool, PI_CONSTANT_CLASS, pi_pool_utf(pool, name), 0);
}

uint16_t pi_pool_integer(struct pi_class_pool *pool, uint32_t value)
{
	size_t start = pool->added.count;

	pi_emit8(&pool->added, PI_CONSTANT_INTEGER);
	pi_emit32(&pool->added, value);
	return settle(pool, start);
}

uint16_t pi_pool_method(struct pi_class_pool *pool, const char *owner, const char *name,
			const char *descriptor)
{
	uint16_t class = pi_pool_class(pool, pi_utf(owner));
	uint16_t name_index = pi_pool_utf(pool, pi_utf(name));
	uint16_t type_index = pi_pool_utf(pool, pi_utf(descriptor));
	uint16_t pair = add_reference(pool, PI_CONSTANT_NAME_AND_TYPE, name_index, type_index);

	return add_reference(pool, PI_CONSTANT_METHOD, class, pair);
}

void pi_pool_clear(struct pi_class_pool *pool)
{
	free(pool->added.items);
	pi_map_clear(&pool->by_hash);
}
