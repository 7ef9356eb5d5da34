#include "base/quantity.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"

#define MAX_DECIMALS 18

struct unit {
	const char *name;
	uint64_t size;
};

/* A number is digits ÷ scale. */
struct quantity {
	uint64_t digits, scale;
	bool too_long;
	const char *unit;
	size_t unit_length;
};

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " \t");
}

static bool split(const char *text, struct quantity *quantity)
{
	bool point = false, any = false;
	int decimals = 0;

	*quantity = (struct quantity){ .scale = 1 };
	for (text = skip_spaces(text); isdigit((unsigned char)*text) || (*text == '.' && !point);
	     text++) {
		if (*text == '.') {
			point = true;
			continue;
		}
		any = true;
		if (point && ++decimals > MAX_DECIMALS)
			continue;
		if (point)
			quantity->scale *= 10;
		if (__builtin_mul_overflow(quantity->digits, 10, &quantity->digits) ||
		    __builtin_add_overflow(quantity->digits, *text - '0', &quantity->digits))
			quantity->too_long = true;
	}
	quantity->unit = skip_spaces(text);
	quantity->unit_length = strcspn(quantity->unit, " \t");
	return any && *skip_spaces(quantity->unit + quantity->unit_length) == '\0';
}

/* 0 if the unit is not among them. */
static uint64_t unit_size(const struct quantity *quantity, const struct unit *units, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (strlen(units[i].name) == quantity->unit_length &&
		    strncasecmp(units[i].name, quantity->unit, quantity->unit_length) == 0)
			return units[i].size;
	return 0;
}

static int multiply(const char *text, const struct quantity *quantity, uint64_t size,
		    const char *smallest, uint64_t *value, struct pi_err *err)
{
	unsigned __int128 product = (unsigned __int128)quantity->digits * size;

	if (quantity->too_long || product / quantity->scale > INT64_MAX)
		return pi_fail(err, ERANGE, "'%s' is too large", text);
	if (product % quantity->scale != 0)
		return pi_fail(err, EINVAL, "'%s' is not a whole number%s", text, smallest);
	*value = (uint64_t)(product / quantity->scale);
	return 0;
}

int pi_parse_duration(const char *text, uint64_t *ns, struct pi_err *err)
{
	/* Keyboards give either the micro sign or the Greek letter. */
	static const struct unit units[] = {
		{ "ns", 1 },
		{ "us", PI_US },
		{ "\u00b5s", PI_US },
		{ "\u03bcs", PI_US },
		{ "ms", PI_MS },
		{ "s", PI_SECOND },
		{ "sec", PI_SECOND },
		{ "m", 60 * PI_SECOND },
		{ "min", 60 * PI_SECOND },
		{ "h", 3600 * PI_SECOND },
		{ "d", 86400 * PI_SECOND },
		{ "w", 7 * 86400 * PI_SECOND },
		{ "second", PI_SECOND },
		{ "seconds", PI_SECOND },
		{ "minute", 60 * PI_SECOND },
		{ "minutes", 60 * PI_SECOND },
		{ "hour", 3600 * PI_SECOND },
		{ "hours", 3600 * PI_SECOND },
		{ "day", 86400 * PI_SECOND },
		{ "days", 86400 * PI_SECOND },
		{ "week", 7 * 86400 * PI_SECOND },
		{ "weeks", 7 * 86400 * PI_SECOND },
	};
	struct quantity quantity;

	if (!split(text, &quantity))
		return pi_fail(err, EINVAL, "'%s' is not a duration such as 500us or 1.5s", text);

	uint64_t size = unit_size(&quantity, units, PI_COUNT(units));
	if (size == 0 && (quantity.unit_length > 0 || quantity.digits > 0))
		return pi_fail(err, EINVAL, "'%s' needs one of the units ns, us, ms, s, m, h, d",
			       text);
	return multiply(text, &quantity, size, " of nanoseconds", ns, err);
}

int pi_parse_count(const char *text, uint64_t *count, struct pi_err *err)
{
	static const struct unit units[] = {
		{ "", 1 },
		{ "k", 1000 },
		{ "m", 1000000 },
		{ "g", 1000000000 },
	};
	struct quantity quantity;
	uint64_t size = split(text, &quantity) ? unit_size(&quantity, units, PI_COUNT(units)) : 0;

	if (size == 0)
		return pi_fail(err, EINVAL, "'%s' is not a count such as 500 or 10k", text);
	return multiply(text, &quantity, size, "", count, err);
}

int pi_parse_size(const char *text, uint64_t *bytes, struct pi_err *err)
{
	const uint64_t kb = 1024, mb = kb * kb, gb = mb * kb, tb = gb * kb;
	const struct unit units[] = {
		{ "", mb },    { "b", 1 },   { "k", kb },   { "kb", kb },  { "kib", kb },
		{ "m", mb },   { "mb", mb }, { "mib", mb }, { "g", gb },   { "gb", gb },
		{ "gib", gb }, { "t", tb },  { "tb", tb },  { "tib", tb },
	};
	struct quantity quantity;
	uint64_t size = split(text, &quantity) ? unit_size(&quantity, units, PI_COUNT(units)) : 0;

	if (size == 0)
		return pi_fail(err, EINVAL, "'%s' is not a size such as 512M or 2G", text);

	unsigned __int128 whole = (unsigned __int128)quantity.digits * size / quantity.scale;
	if (quantity.too_long || whole > INT64_MAX)
		return pi_fail(err, ERANGE, "'%s' is too large", text);
	*bytes = (uint64_t)whole;
	return 0;
}

int pi_parse_percent(const char *text, double *percent, struct pi_err *err)
{
	char *end;
	double number = strtod(text, &end);
	const char *unit = skip_spaces(end);

	if (end == text || *skip_spaces(unit + (*unit == '%')) || !(number >= 0 && number <= 100))
		return pi_fail(err, EINVAL, "'%s' is not a number from 0 to 100", text);
	*percent = number;
	return 0;
}
