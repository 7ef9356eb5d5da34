#include "target/hotspot/flags.h"

#define MAX_FLAGS 8192

bool pi_hotspot_flag(struct pi_hotspot *jvm, const char *wanted, bool otherwise)
{
	const struct pi_layout *layout = &jvm->layout;
	struct pi_memory *memory = jvm->memory;
	uint64_t flag = pi_memory_word(memory, layout->flag_table);
	uint64_t count = pi_memory_word(memory, layout->flag_count);

	for (uint64_t i = 0; i < count && i < MAX_FLAGS; i++, flag += layout->flag_size) {
		char name[32];
		pi_memory_string(memory, pi_memory_word(memory, flag + layout->flag_name), name,
				 sizeof(name));
		if (strcmp(name, wanted) == 0)
			return pi_memory_number(
				memory, pi_memory_word(memory, flag + layout->flag_address), 1);
	}
	return otherwise;
}
