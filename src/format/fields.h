/* fields.h: the fields of each record type, in stored order. The writer, the reader and `dump` all
 * work from this table. A release may add types, and fields at the end of a type. */
#ifndef PI_FORMAT_FIELDS_H
#define PI_FORMAT_FIELDS_H

#include <stddef.h>
#include <stdint.h>

#include "format/names.h"
#include "format/record.h"

enum pi_field_type {
	PI_FIELD_NUMBER,
	PI_FIELD_SIGNED, /* int32_t */
	PI_FIELD_FLAG,
	PI_FIELD_ENUM,
	PI_FIELD_TEXT,
	PI_FIELD_BYTES,	   /* struct pi_record_bytes */
	PI_FIELD_OPTIONAL, /* a number for which 0 means none */
	PI_FIELD_NAME,	   /* a string of the name table */
};

struct pi_field {
	const char *name;
	enum pi_field_type type;
	size_t offset, size;	   /* in struct pi_record */
	const char *const *values; /* an enum's names, then NULL */
};

struct pi_record_layout {
	const char *name;
	const struct pi_field *fields;
	size_t count;
};

/* NULL for a type that this release does not know. */
const struct pi_record_layout *pi_record_layout(uint64_t type);

/* Of a known type, and within the bounds that record.h states. */
bool pi_record_is_valid(const struct pi_record *record);

/* False for a field that this record has no use for, or that only says which others it has. */
bool pi_field_is_shown(const struct pi_record *record, const struct pi_field *field);

/* A signed field gives its 32 bits. */
uint64_t pi_field_number(const struct pi_record *record, const struct pi_field *field);
/* Never NULL. */
const char *pi_field_text(const struct pi_record *record, const struct pi_field *field);
struct pi_record_bytes pi_field_bytes(const struct pi_record *record, const struct pi_field *field);
/* "unknown" for a value from a later release. */
const char *pi_field_value_name(const struct pi_record *record, const struct pi_field *field);

/* False if the value does not fit. */
bool pi_field_set_number(struct pi_record *record, const struct pi_field *field, uint64_t value);
void pi_field_set_text(struct pi_record *record, const struct pi_field *field, const char *text);
void pi_field_set_bytes(struct pi_record *record, const struct pi_field *field,
			struct pi_record_bytes bytes);

const char *pi_unit_name(unsigned unit);
const char *pi_state_name(unsigned state);
const char *pi_relation_name(unsigned relation);
const char *pi_function_kind_name(unsigned kind);
const char *pi_tier_name(unsigned tier);

#endif
