/* line.h: puts the lines of JProf's logs together. There are millions, and printf is slow. */
#ifndef PI_CALLTREE_LINE_H
#define PI_CALLTREE_LINE_H

#include "calltree/profile.h"

/* For all the numbers of a line. */
#define PI_LINE_ROOM 1024

/* These add a space, and give the new end. */
char *pi_put_count(char *at, uint64_t value, int width);
char *pi_put_metric(char *at, const struct pi_call_setup *setup, struct pi_call_metric metric,
		    const uint64_t amounts[PI_SOURCES], int width);

/* Writes the line so far and the method's name. */
void pi_put_method(FILE *out, char *line, char *at, const struct pi_call_method *method,
		   bool typed);

#endif
