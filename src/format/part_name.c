#include "format/part_name.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#include "base/clock.h"

#define UP_TO_SECONDS "pinspect-%Y%m%dT%H%M%S."

struct pi_part_name pi_part_name(uint64_t realtime_ns, bool finished)
{
	time_t seconds = (time_t)(realtime_ns / PI_SECOND);
	struct pi_part_name name;
	struct tm fields;
	size_t used =
		strftime(name.text, sizeof(name.text), UP_TO_SECONDS, gmtime_r(&seconds, &fields));

	snprintf(name.text + used, sizeof(name.text) - used, "%03uZ" PI_FINISHED "%s",
		 (unsigned)(realtime_ns % PI_SECOND / PI_MS), finished ? "" : PI_UNFINISHED);
	return name;
}

uint64_t pi_part_name_time(const char *name)
{
	struct tm fields = { 0 };
	const char *rest = strptime(name, UP_TO_SECONDS, &fields);

	if (!rest)
		return 0;

	uint64_t ns = (uint64_t)timegm(&fields) * PI_SECOND + strtoul(rest, NULL, 10) * PI_MS;
	return strcmp(name, pi_part_name(ns, !pi_is_unfinished_name(name)).text) == 0 ? ns : 0;
}

static bool ends_with(const char *text, const char *end)
{
	return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

bool pi_is_recording_name(const char *name)
{
	return *name != '.' && (ends_with(name, PI_FINISHED) || ends_with(name, ".jfr") ||
				pi_is_unfinished_name(name));
}

bool pi_is_unfinished_name(const char *name)
{
	return ends_with(name, PI_FINISHED PI_UNFINISHED);
}

/* A shared lock, so that two who ask at once do not take each other for the writer. */
bool pi_is_being_written(int fd)
{
	if (flock(fd, LOCK_SH | LOCK_NB) < 0)
		return errno == EWOULDBLOCK;
	flock(fd, LOCK_UN);
	return false;
}
