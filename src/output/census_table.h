/* census_table.h: the report of an event whose records are counted. */
#ifndef PI_CENSUS_TABLE_H
#define PI_CENSUS_TABLE_H

#include <stdio.h>

#include "analysis/census.h"

/* At most `limit` rows of a finished census; 0 means all. */
void pi_print_census(FILE *out, const struct pi_census *census, size_t limit);

#endif
