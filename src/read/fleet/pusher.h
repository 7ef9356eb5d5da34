/* pusher.h: sends what waits in some folders and files. */
#ifndef PI_READ_FLEET_PUSHER_H
#define PI_READ_FLEET_PUSHER_H

#include "read/fleet/outbox.h"
#include "read/fleet/receiver.h"
#include "read/fleet/schema.h"
#include "read/text/figures.h"

/* Set the first five in a zeroed struct to begin. */
struct pi_pusher {
	struct pi_database *database;
	const struct pi_tags *tags;
	const char *cluster; /* on which to create missing tables, or NULL */
	void (*warn)(const char *text);
	struct pi_receiver *receiver; /* in place of ClickHouse, or NULL */

	PI_VECTOR(struct pi_outbox) outboxes;
	bool has_folder;
	bool has_checked; /* the tables, and nothing has failed since */
	bool cannot_save;
	char left_out[160]; /* the events that were last warned of */
	uint64_t sent_files, sent_samples;
	uint64_t losses; /* files that could not be read, or were deleted unsent */
};

/* Borrows the path of a folder or a recording. */
PI_MUST_CHECK int pi_pusher_add(struct pi_pusher *pusher, const char *path, struct pi_err *err);

/* Finds the files that have come and gone. */
PI_MUST_CHECK int pi_pusher_scan(struct pi_pusher *pusher, struct pi_err *err);

size_t pi_pusher_waiting(const struct pi_pusher *pusher);

/* Sends all that waits, the oldest first. After -EAGAIN a later call may succeed. */
PI_MUST_CHECK int pi_pusher_send(struct pi_pusher *pusher, struct pi_err *err);

void pi_pusher_clear(struct pi_pusher *pusher);

/* 1 file, 2 files */
struct pi_figure pi_files_figure(uint64_t count);

#endif
