/* delta.h: EDHD's report of what has changed in the heap, by class. */
#ifndef PI_AGENT_JPROF_DUMPS_DELTA_H
#define PI_AGENT_JPROF_DUMPS_DELTA_H

#include <stdbool.h>
#include <stdio.h>

/* Compares two texts of GC.class_histogram; `before` is empty for the first dump. False when memory
 * is out. */
bool pi_delta_print(FILE *out, const char *before, const char *after);

#endif
