/* rotation.h: carries a recording from file to file, and through the times when none can be
 * written. */
#ifndef PI_RECORD_OUTPUT_ROTATION_H
#define PI_RECORD_OUTPUT_ROTATION_H

#include "record/core/recorder.h"
#include "record/output/folder.h"

struct pi_rotation_rules {
	struct pi_limit file; /* if it is not set, nothing rotates */
	struct pi_limit keep;
	void (*on_message)(
		const char *text); /* reports an error that recording survives, and its end */
};

/* A zeroed rotation is closed. */
struct pi_rotation {
	struct pi_rotation_rules rules;
	struct pi_folder folder;
	struct pi_folder_file file; /* without a descriptor during an outage */
	uint64_t due_ns;	    /* the end of this file, or during an outage the next try */
	uint64_t outage_ns;	    /* since 1970: when the current outage began, or 0 */
	struct pi_err cause;	    /* of the outage */
	uint64_t quiet_until_ns;
	bool told_outage;
	bool stuck; /* no new file could be made at the last try */
};

/* Opens the folder, and a first file in it. */
PI_MUST_CHECK int pi_rotation_open(struct pi_rotation *rotation, const char *path,
				   const struct pi_rotation_rules *rules, struct pi_err *err);

/* Finishes the file as far as it was written. */
void pi_rotation_close(struct pi_rotation *rotation, struct pi_recorder *recorder);

bool pi_rotation_is_due(const struct pi_rotation *rotation, struct pi_recorder *recorder);

/* Goes on in a new file. `cpu_ns` is as for pi_recorder_end_file(). Fails only if the recording
 * must end. */
PI_MUST_CHECK int pi_rotation_rotate(struct pi_rotation *rotation, struct pi_recorder *recorder,
				     uint64_t cpu_ns, struct pi_err *err);

/* Flushes in place of pi_recorder_flush(). Fails only if the recording must end. */
PI_MUST_CHECK int pi_rotation_flush(struct pi_rotation *rotation, struct pi_recorder *recorder,
				    struct pi_err *err);

#endif
