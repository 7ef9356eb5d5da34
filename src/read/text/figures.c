#include "read/text/figures.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"

struct pi_figure pi_count_figure(uint64_t count)
{
	struct pi_figure figure = { 0 };
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (int i = 0, used = 0; i < length; i++) {
		if (i > 0 && (length - i) % 3 == 0)
			figure.text[used++] = ',';
		figure.text[used++] = digits[i];
	}
	return figure;
}

struct pi_figure pi_duration_figure(uint64_t ns)
{
	static const char *const units[] = { "ns", "µs", "ms", "s" };
	struct pi_figure figure;
	double value = (double)ns;
	int unit = 0;

	/* What would round to 1000 goes to the next unit too. */
	for (; value >= 999.5 && unit < 3; unit++)
		value /= 1000;
	if (value >= 999.5)
		snprintf(figure.text, sizeof(figure.text), "%.24s s",
			 pi_count_figure(ns / PI_SECOND + (ns % PI_SECOND >= PI_SECOND / 2)).text);
	else
		snprintf(figure.text, sizeof(figure.text), "%.3g %s", value, units[unit]);
	return figure;
}

void pi_print_figure(FILE *out, int width, const char *text)
{
	for (const char *byte = text; *byte; byte++)
		width += (*byte & 0xc0) == 0x80;
	fprintf(out, "%*s", width, text);
}
