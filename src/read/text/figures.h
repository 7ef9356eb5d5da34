/* figures.h: numbers as people read them. Each result's text lasts to the end of the statement. */
#ifndef PI_READ_TEXT_FIGURES_H
#define PI_READ_TEXT_FIGURES_H

#include <stdint.h>
#include <stdio.h>

struct pi_figure {
	char text[32];
};

/* 1,234,567 */
struct pi_figure pi_count_figure(uint64_t count);

/* 250 ns, 1.5 µs, 10 ms, 8.25 s */
struct pi_figure pi_duration_figure(uint64_t ns);

/* At the right of `width` columns. printf would count the two bytes of µ. */
void pi_print_figure(FILE *out, int width, const char *text);

/* 0 if the whole is. */
static inline double pi_percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

#endif
