/* pool.h: constants that are added behind those of a class. */
#ifndef PI_CLASSFILE_POOL_H
#define PI_CLASSFILE_POOL_H

#include "base/map.h"
#include "classfile/class.h"

struct pi_class_pool {
	struct pi_buffer added;
	uint32_t count;	       /* as the class file states it: one more than the last index */
	struct pi_map by_hash; /* the index and place of each added one */
	bool full;	       /* one of these gave 0 */
};

/* These functions return an index, the same for equal constants, or 0. */
uint16_t pi_pool_utf(struct pi_class_pool *pool, struct pi_utf text);
uint16_t pi_pool_class(struct pi_class_pool *pool, struct pi_utf name);
uint16_t pi_pool_integer(struct pi_class_pool *pool, uint32_t value);
uint16_t pi_pool_method(struct pi_class_pool *pool, const char *owner, const char *name,
			const char *descriptor);

void pi_pool_clear(struct pi_class_pool *pool);

#endif
