#include "unwind/hotspot/flags.h"

#define MAX_FLAGS 8192

/* The low bits of a flag's attributes say who set it; 0 is its default. */
#define ORIGIN_MASK 15

/* A flag's variable and the table of flags are both in libjvm's data. */
#define LARGEST_DATA (INT64_C(64) << 20)

/* The address of the flag's entry in the table, or 0. */
static uint64_t find_flag(struct pi_memory *memory, const struct pi_layout *layout,
			  const char *wanted)
{
	uint64_t flag = pi_memory_word(memory, layout->flag_table);
	uint64_t count = pi_memory_word(memory, layout->flag_count);

	for (uint64_t i = 0; i < count && i < MAX_FLAGS; i++, flag += layout->flag_size) {
		char name[32];
		pi_memory_string(memory, pi_memory_word(memory, flag + layout->flag_name), name,
				 sizeof(name));
		if (strcmp(name, wanted) == 0)
			return flag;
	}
	return 0;
}

bool pi_hotspot_flag(struct pi_hotspot *jvm, const char *wanted, bool otherwise)
{
	struct pi_memory *memory = jvm->memory;
	uint64_t flag = find_flag(memory, &jvm->layout, wanted);

	return flag ? pi_memory_number(memory,
				       pi_memory_word(memory, flag + jvm->layout.flag_address), 1)
		    : otherwise;
}

enum pi_flag_result pi_hotspot_describe_all_code(struct pi_memory *memory,
						 const struct pi_layout *layout)
{
	uint64_t flag = find_flag(memory, layout, "DebugNonSafepoints");
	uint64_t variable = flag ? pi_memory_word(memory, flag + layout->flag_address) : 0;
	uint8_t value = 0;

	/* While libjvm's constructors run, the tables may be half filled. */
	if (!variable || llabs((int64_t)(variable - flag)) > LARGEST_DATA ||
	    layout->flag_attributes == PI_ABSENT || layout->flag_attributes == 0 ||
	    !pi_memory_read(memory, variable, &value, sizeof(value)) || value > 1)
		return PI_FLAG_UNREACHABLE;
	if (pi_memory_number(memory, flag + layout->flag_attributes, 1) & ORIGIN_MASK)
		return PI_FLAG_CHOSEN;
	return value || pi_memory_write(memory, variable, &(uint8_t){ 1 }, 1) ? PI_FLAG_SET
									      : PI_FLAG_UNREACHABLE;
}

enum pi_reference_form pi_hotspot_reference_form(struct pi_hotspot *jvm)
{
	if (pi_hotspot_flag(jvm, "UseCompressedOops", false))
		return PI_REFERENCE_NARROW;
	/* The flag came with the newer ZGC, and went with the older one. */
	return pi_hotspot_flag(jvm, "UseZGC", false) &&
			       pi_hotspot_flag(jvm, "ZGenerational", jvm->version > 21)
		       ? PI_REFERENCE_SHIFTED
		       : PI_REFERENCE_PLAIN;
}
