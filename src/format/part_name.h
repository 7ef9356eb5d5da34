/* part_name.h: what `record --rotate` calls its files, such as pinspect-20260314T150926.535Z.data.
 * The names sort by the time at which the files begin. */
#ifndef PI_FORMAT_PART_NAME_H
#define PI_FORMAT_PART_NAME_H

#include <stdbool.h>
#include <stdint.h>

#define PI_FINISHED ".data"
/* Follows that while the file is being written. Its writer holds flock(LOCK_EX) on it. */
#define PI_UNFINISHED ".part"

struct pi_part_name {
	char text[48];
};

/* The name holds whole milliseconds. */
struct pi_part_name pi_part_name(uint64_t realtime_ns, bool finished);

/* The time in a name that pi_part_name() could have given, or else 0. */
uint64_t pi_part_name_time(const char *name);

/* Whether the name ends in .data or .data.part, and is not hidden. */
bool pi_is_recording_name(const char *name);

bool pi_is_unfinished_name(const char *name);

/* Whether a recorder holds the file. */
bool pi_is_being_written(int fd);

/* What `record` writes and the readers open when no file is named. */
#define PI_DEFAULT_FILE "pinspect.data"

#endif
