/* print.h: an analysis of a heap, for people or as JSON. */
#ifndef PI_READ_HEAP_PRINT_H
#define PI_READ_HEAP_PRINT_H

#include <stdio.h>

#include "read/heap/analysis.h"

struct pi_heap_limits {
	size_t findings, rows;
};

void pi_heap_print(FILE *out, const struct pi_heap_analysis *analysis,
		   struct pi_heap_limits limits);
void pi_heap_write_json(FILE *out, const struct pi_heap_analysis *analysis,
			struct pi_heap_limits limits);

#endif
