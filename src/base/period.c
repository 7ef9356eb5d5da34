#include "base/period.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/quantity.h"

#define SPACES " \t\r\n"
#define DIGITS "0123456789"
#define DAY_SECONDS 86400
/* Nanoseconds since 1970 fit in 63 bits until the year 2262. */
#define LAST_SECOND (INT64_MAX / (int64_t)PI_SECOND - 1)

struct moment {
	enum {
		EXACT,
		AGO,
		DATED,
		TIME_OF_DAY
	} form;
	uint64_t ns; /* of the first two the whole, of the others the fraction of a second */
	struct tm fields;
	bool has_zone;
	int zone_seconds;
};

static bool take_word(const char **at, const char *word)
{
	if (strncasecmp(*at, word, strlen(word)) != 0)
		return false;
	*at += strlen(word);
	return true;
}

static void skip_spaces(const char **at)
{
	*at += strspn(*at, SPACES);
}

/* Takes the first of the formats of strptime() that fits. The list ends with NULL. */
static bool take_fields(const char **at, struct tm *fields, const char *const *formats)
{
	for (; *formats; formats++) {
		struct tm parsed = *fields;
		const char *end = strptime(*at, *formats, &parsed);
		if (end) {
			*at = end;
			*fields = parsed;
			return true;
		}
	}
	return false;
}

static uint64_t take_fraction(const char **at)
{
	uint64_t ns = 0, worth = PI_SECOND;

	if ((**at == '.' || **at == ',') && isdigit((unsigned char)(*at)[1]))
		for (++*at; isdigit((unsigned char)**at); ++*at)
			ns += (uint64_t)(**at - '0') * (worth /= 10);
	return ns;
}

static bool take_date(const char **at, struct tm *fields)
{
	bool found =
		take_fields(at, fields, (const char *[]){ "%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", NULL });
	struct tm normal = *fields;

	timegm(&normal);
	return found && normal.tm_mday == fields->tm_mday;
}

/* After a date, the colons may be left out. */
static bool take_time(const char **at, struct moment *moment)
{
	const char *formats[] = { "%T",	  "%R", "24:00", moment->form == DATED ? "%H%M%S" : NULL,
				  "%H%M", NULL };

	/* The end of the day, unless a format sets the hour. */
	moment->fields.tm_hour = 24;

	bool found = take_fields(at, &moment->fields, formats);
	moment->ns = take_fraction(at);
	return found;
}

static bool take_zone(const char **at, struct moment *moment)
{
	struct tm zone = { 0 };

	skip_spaces(at);
	moment->has_zone = take_word(at, "Z") || take_word(at, "UTC") || take_word(at, "GMT");
	moment->has_zone |= take_fields(at, &zone, (const char *[]){ "%z", NULL });
	moment->zone_seconds = (int)zone.tm_gmtoff;
	return abs(moment->zone_seconds) < DAY_SECONDS;
}

/* Gives the moment the date that its zone has at `ns`, plus `days`. */
static void set_day(struct moment *moment, uint64_t ns, int days)
{
	time_t seconds = (time_t)(ns / PI_SECOND) + moment->zone_seconds;
	struct tm day;

	(moment->has_zone ? gmtime_r : localtime_r)(&seconds, &day);
	moment->fields.tm_year = day.tm_year;
	moment->fields.tm_mon = day.tm_mon;
	moment->fields.tm_mday = day.tm_mday + days;
}

static bool parse_calendar(const char *at, uint64_t now_ns, struct moment *moment)
{
	bool yesterday = take_word(&at, "yesterday"), named = yesterday || take_word(&at, "today");
	bool dated = !named && strspn(at, DIGITS) >= 4;

	*moment = (struct moment){ .form = named || dated ? DATED : TIME_OF_DAY };
	if (dated && !take_date(&at, &moment->fields))
		return false;
	skip_spaces(&at);
	if (((dated && take_word(&at, "T")) || isdigit((unsigned char)*at) || !(named || dated)) &&
	    !take_time(&at, moment))
		return false;
	if (!take_zone(&at, moment))
		return false;
	if (!dated)
		set_day(moment, now_ns, -yesterday);
	return at[strspn(at, SPACES)] == '\0';
}

/* Fewer digits would be a date, or a duration that lacks its unit. */
static bool parse_epoch(const char *at, struct moment *moment)
{
	bool marked = take_word(&at, "@");
	size_t digits = strspn(at, DIGITS);
	uint64_t seconds = strtoull(at, NULL, 10);

	if (digits < (marked ? 1 : 9) || seconds > LAST_SECOND)
		return false;
	at += digits;
	*moment = (struct moment){ .form = EXACT, .ns = seconds * PI_SECOND + take_fraction(&at) };
	return at[strspn(at, SPACES)] == '\0';
}

/* Parses a sum such as "1h30m". Overwrites the text. */
static bool parse_durations(char *text, uint64_t *ns)
{
	struct pi_err ignored;

	for (*ns = 0; *text;) {
		char *end = text + strspn(text, DIGITS "." SPACES);
		end += strcspn(end, DIGITS);

		char next = *end;
		uint64_t part;
		*end = '\0';
		if (pi_parse_duration(text, &part, &ignored) < 0 ||
		    __builtin_add_overflow(*ns, part, ns))
			return false;
		*end = next;
		text = end;
	}
	return true;
}

static bool parse_ago(const char *at, uint64_t now_ns, struct moment *moment)
{
	bool from_now = take_word(&at, "now");
	uint64_t ago_ns = 0;
	char duration[64];

	skip_spaces(&at);
	if (!take_word(&at, "-") && from_now && *at)
		return false;

	size_t length = strlen(at);
	while (length > 0 && strchr(SPACES, at[length - 1]))
		length--;
	if (length > 3 && strncasecmp(at + length - 3, "ago", 3) == 0)
		length -= 3;
	if (length >= sizeof(duration))
		return false;
	snprintf(duration, sizeof(duration), "%.*s", (int)length, at);
	if ((length == 0 && !from_now) || !parse_durations(duration, &ago_ns))
		return false;
	*moment = (struct moment){ .form = AGO, .ns = now_ns - PI_MIN(now_ns, ago_ns) };
	return true;
}

static int parse(const char *option, const char *text, uint64_t now_ns, struct moment *moment,
		 struct pi_err *err)
{
	const char *at = text + strspn(text, SPACES);

	if (parse_ago(at, now_ns, moment) || parse_epoch(at, moment) ||
	    parse_calendar(at, now_ns, moment))
		return 0;
	return pi_fail(err, EINVAL,
		       "%s: '%s' is not a time such as 10m (ago), 14:30, 2026-03-14 or "
		       "2026-03-14T14:30:00Z",
		       option, text);
}

static uint64_t time_of(const struct moment *moment)
{
	struct tm fields = moment->fields;

	if (moment->form == EXACT || moment->form == AGO)
		return moment->ns;
	fields.tm_isdst = -1;

	int64_t seconds =
		moment->has_zone ? timegm(&fields) - moment->zone_seconds : mktime(&fields);
	return seconds < 0 ? 0 : (uint64_t)PI_MIN(seconds, LAST_SECOND) * PI_SECOND + moment->ns;
}

int pi_period_resolve(struct pi_period *period, uint64_t now_ns, struct pi_err *err)
{
	struct moment since = { .form = AGO }, until = { .form = AGO };
	int rc = period->since ? parse("--since", period->since, now_ns, &since, err) : 0;

	if (rc == 0 && period->until)
		rc = parse("--until", period->until, now_ns, &until, err);
	if (rc < 0)
		return rc;

	/* A time of day begins the period when it was last seen, and ends it when it comes next. */
	if (since.form == TIME_OF_DAY) {
		uint64_t latest_ns = until.form == DATED ? time_of(&until) : now_ns;
		set_day(&since, latest_ns, 0);
		since.fields.tm_mday -= time_of(&since) > latest_ns;
	}
	period->since_ns = time_of(&since);
	if (until.form == TIME_OF_DAY && since.form != AGO) {
		set_day(&until, period->since_ns, 0);
		until.fields.tm_mday += time_of(&until) < period->since_ns;
	}
	period->until_ns = period->until ? PI_MAX(time_of(&until), 1) : 0;
	if (period->until && period->until_ns <= period->since_ns)
		return pi_fail(err, EINVAL, "--until (%s) must be later than --since (%s)",
			       pi_clock_text(period->until_ns).text,
			       pi_clock_text(period->since_ns).text);
	return 0;
}

struct pi_clock_text pi_clock_text(uint64_t realtime_ns)
{
	time_t seconds = (time_t)(realtime_ns / PI_SECOND);
	struct pi_clock_text result;
	struct tm fields;

	strftime(result.text, sizeof(result.text), "%F %T UTC", gmtime_r(&seconds, &fields));
	return result;
}
