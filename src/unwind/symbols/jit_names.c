#include "unwind/symbols/jit_names.h"

#include "base/util.h"

/* The index of the first range that ends after the address. */
static size_t first_after(const struct pi_jit_names *names, uint64_t address)
{
	size_t low = 0;

	for (size_t count = names->ranges.count; count > 0;) {
		size_t half = count / 2;
		bool before = names->ranges.items[low + half].end <= address;
		low += before ? half + 1 : 0;
		count = before ? count - half - 1 : half;
	}
	return low;
}

static void add(struct pi_jit_names *names, struct pi_jit_range added)
{
	size_t total = names->ranges.count, first = first_after(names, added.start), last = first;

	if (!pi_vector_reserve(&names->ranges, total + 2))
		return;

	struct pi_jit_range *items = names->ranges.items, parts[3];
	size_t count = 0, kept = 0;
	while (last < total && items[last].start < added.end)
		last++;
	if (first == last && total >= PI_MAX_JIT_NAMES)
		return;
	if (first < last && items[first].start < added.start) {
		parts[count] = items[first];
		parts[count++].end = added.start;
	}
	parts[count++] = added;
	if (first < last && items[last - 1].end > added.end) {
		parts[count] = items[last - 1];
		parts[count++].start = added.end;
	}
	for (size_t i = 0; i < count; i++) {
		parts[kept] = parts[i];
		kept += (parts[kept].name = strdup(parts[i].name)) != NULL;
	}
	for (size_t i = first; i < last; i++)
		free(items[i].name);
	memmove(&items[first + kept], &items[last], (total - last) * sizeof(*items));
	memcpy(&items[first], parts, kept * sizeof(*items));
	names->ranges.count = total - (last - first) + kept;
}

void pi_jit_names_add(struct pi_jit_names *names, uint64_t address, uint64_t size, const char *name)
{
	if (address + size > address)
		add(names, (struct pi_jit_range){ address, address + size, address, (char *)name });
}

bool pi_jit_names_find(const struct pi_jit_names *names, uint64_t address, struct pi_symbol *symbol)
{
	size_t index = first_after(names, address);

	if (index == names->ranges.count || address < names->ranges.items[index].start)
		return false;

	const struct pi_jit_range *range = &names->ranges.items[index];
	*symbol = (struct pi_symbol){ .address = range->entry,
				      .size = range->end - range->entry,
				      .name = range->name };
	return true;
}

void pi_jit_names_inherit(struct pi_jit_names *child, const struct pi_jit_names *parent)
{
	for (size_t i = 0; i < parent->ranges.count; i++)
		add(child, parent->ranges.items[i]);
}

void pi_jit_names_clear(struct pi_jit_names *names)
{
	for (size_t i = 0; i < names->ranges.count; i++)
		free(names->ranges.items[i].name);
	free(names->ranges.items);
	*names = (struct pi_jit_names){ 0 };
}
