/* vector.h: growable arrays of any type. A zeroed vector is empty; free(items) releases it. */
#ifndef PI_BASE_VECTOR_H
#define PI_BASE_VECTOR_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define PI_VECTOR(type)                 \
	struct {                        \
		type *items;            \
		size_t count, capacity; \
	}

/* Even adding 0 to the null pointer of an empty vector is undefined. */
#define pi_vector_end(vector) \
	((vector)->count ? (vector)->items + (vector)->count : (vector)->items)

bool pi_vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* Makes room for `wanted` items in all. False when memory is out; the vector is then unchanged. */
#define pi_vector_reserve(vector, wanted)                                \
	((wanted) <= (vector)->capacity ||                               \
	 pi_vector_grow(&(vector)->items, &(vector)->capacity, (wanted), \
			sizeof(__typeof__(*(vector)->items))))

/* Appends zeroed items until there are at least `wanted`. False when memory is out. */
#define pi_vector_extend(vector, wanted)                                                \
	((wanted) <= (vector)->count ||                                                 \
	 (pi_vector_reserve((vector), (wanted)) &&                                      \
	  (memset((vector)->items + (vector)->count, 0,                                 \
		  ((wanted) - (vector)->count) * sizeof(__typeof__(*(vector)->items))), \
	   (vector)->count = (wanted), true)))

/* Appends one item. False when memory is out. */
#define pi_vector_push(vector, ...)                          \
	(pi_vector_reserve((vector), (vector)->count + 1) && \
	 ((vector)->items[(vector)->count] = (__VA_ARGS__), ++(vector)->count))

#endif
