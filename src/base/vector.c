#include "base/vector.h"

#include <stdlib.h>
#include <string.h>

#include "base/huge_pages.h"
#include "base/util.h"

bool pi_vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t grown = PI_MAX(wanted, *capacity ? *capacity * 2 : 4);
	void *memory;

	/* `items` points at a pointer of another type, so it may only be copied as bytes. */
	memcpy(&memory, items, sizeof(memory));
	memory = reallocarray(memory, grown, item_size);
	if (!memory)
		return false;
	pi_advise_huge_pages(memory, grown * item_size);
	memcpy(items, &memory, sizeof(memory));
	*capacity = grown;
	return true;
}
