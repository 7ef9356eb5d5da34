/* values.h: the program's typed numbers in the three forms that a recording has. */
#ifndef PI_AGENT_ITT_VALUES_H
#define PI_AGENT_ITT_VALUES_H

#include <ittnotify.h>
#include <string.h>

#include "format/annotations.h"

union pi_itt_value {
	uint64_t bits;
	double real;
};

static inline enum pi_number_form pi_itt_form(unsigned type)
{
	if (type == __itt_metadata_float || type == __itt_metadata_double)
		return PI_NUMBER_REAL;
	return type == __itt_metadata_s64 || type == __itt_metadata_s32 ||
			       type == __itt_metadata_s16
		       ? PI_NUMBER_SIGNED
		       : PI_NUMBER_UNSIGNED;
}

static inline bool pi_itt_type_is_known(unsigned type)
{
	return type >= __itt_metadata_u64 && type <= __itt_metadata_double;
}

/* Item `index` of an array of a known type, which need not be aligned. */
static inline union pi_itt_value pi_itt_value(unsigned type, const void *items, size_t index)
{
	static const uint8_t sizes[] = { 0, 8, 8, 4, 4, 2, 2, 4, 8 };
	union pi_itt_value value = { 0 };
	float single;

	memcpy(&value, (const char *)items + index * sizes[type], sizes[type]);
	memcpy(&single, &value, sizeof(single));
	if (type == __itt_metadata_s32)
		value.bits = (uint64_t)(int32_t)value.bits;
	else if (type == __itt_metadata_s16)
		value.bits = (uint64_t)(int16_t)value.bits;
	else if (type == __itt_metadata_float)
		value.real = single;
	return value;
}

#endif
