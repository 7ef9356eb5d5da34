#include "calltree/line.h"

#define CPI_DECIMALS 3

static char *put_decimal(char *at, uint64_t value, int decimals, int width)
{
	char reversed[24];
	int length = 0;

	do {
		if (decimals > 0 && length == decimals)
			reversed[length++] = '.';
		reversed[length++] = (char)('0' + value % 10);
		value /= 10;
	} while (value > 0 || length <= decimals);
	for (; width > length; width--)
		*at++ = ' ';
	while (length > 0)
		*at++ = reversed[--length];
	*at++ = ' ';
	return at;
}

char *pi_put_count(char *at, uint64_t value, int width)
{
	return put_decimal(at, value, 0, width);
}

char *pi_put_metric(char *at, const struct pi_call_setup *setup, struct pi_call_metric metric,
		    const uint64_t amounts[PI_SOURCES], int width)
{
	return put_decimal(at, pi_call_metric_value(setup, metric, amounts),
			   metric.kind == PI_CPI ? CPI_DECIMALS - metric.digits : 0, width);
}

void pi_put_method(FILE *out, char *line, char *at, const struct pi_call_method *method, bool typed)
{
	if (typed) {
		*at++ = pi_call_method_type(method);
		*at++ = ':';
	}
	fwrite_unlocked(line, 1, (size_t)(at - line), out);
	fputs_unlocked(method->shown, out);
}
