/* dictionary.h: the tables that all profiles of an OTLP request share. Each function gives an
 * index, and equal entries have the same. */
#ifndef PI_READ_INTERCHANGE_OTLP_DICTIONARY_H
#define PI_READ_INTERCHANGE_OTLP_DICTIONARY_H

#include "read/query/samples.h"
#include "read/query/tally.h"

/* Their fields in the dictionary, from 1. */
enum pi_otlp_table {
	PI_OTLP_MAPPINGS,
	PI_OTLP_LOCATIONS,
	PI_OTLP_FUNCTIONS,
	PI_OTLP_LINKS,
	PI_OTLP_STRINGS,
	PI_OTLP_ATTRIBUTES,
	PI_OTLP_STACKS,
	PI_OTLP_TABLES
};

struct pi_otlp_dictionary {
	struct pi_tally tables[PI_OTLP_TABLES]; /* of encoded entries */
	struct pi_buffer entry, list;
	struct pi_map locations; /* of the current scan, by key */
	bool failed;
};

/* For a zeroed struct. */
void pi_otlp_begin(struct pi_otlp_dictionary *dictionary);

uint64_t pi_otlp_string(struct pi_otlp_dictionary *dictionary, const char *text);
uint64_t pi_otlp_link(struct pi_otlp_dictionary *dictionary, const uint8_t *trace_id);

/* The value is the text, or without one the number. */
uint64_t pi_otlp_attribute(struct pi_otlp_dictionary *dictionary, const char *key, const char *text,
			   uint64_t number);
void pi_otlp_put_value(struct pi_buffer *out, unsigned field, const char *text, uint64_t number);

/* Of a node in a tree by frame. */
uint64_t pi_otlp_stack(struct pi_otlp_dictionary *dictionary, const struct pi_labels *labels,
		       const struct pi_tree *tree, uint32_t node);

void pi_otlp_put_dictionary(struct pi_buffer *out, unsigned field,
			    const struct pi_otlp_dictionary *dictionary);
void pi_otlp_clear(struct pi_otlp_dictionary *dictionary);

#endif
