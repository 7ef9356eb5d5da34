/* session.h: one run of `pinspect record`, from its start to its end. */
#ifndef PI_RECORD_LAUNCH_SESSION_H
#define PI_RECORD_LAUNCH_SESSION_H

#include "format/segments/digester.h"
#include "record/attach/attach.h"
#include "record/output/output_file.h"
#include "record/output/rotation.h"

struct pi_session_options {
	struct pi_plan plan;
	const char *path; /* a folder if it rotates */
	struct pi_rotation_rules rotation;
	char *const *command;		  /* or NULL */
	struct pi_attach_targets targets; /* recorded if there is no command */

	pi_digest_maker *make_digest; /* from the readers, whose totals a digest holds */
	pi_reviser *embed_symbols;    /* likewise */
	void (*on_no_symbols)(const char *path, const char *cause);
	void (*on_attached)(void);
	/* Exactly one of these four is called once the recording has begun, perhaps before the
	 * end. */
	void (*on_complete)(const char *path, const struct pi_totals *totals);
	void (*on_failure)(const char *path, const char *cause);
	void (*on_kept)(const char *path);   /* the command did not start */
	void (*on_killed)(const char *path); /* called in the watchdog's process */
};

struct pi_session_result {
	int wait_status; /* the command's */
	bool complete;	 /* the recording */
	int exec_error;	 /* an errno, if the command could not be run */
};

/* Fails only if the recording did not begin. Takes over the process's signals and stdio. */
PI_MUST_CHECK int pi_session_run(const struct pi_session_options *options,
				 struct pi_session_result *result, struct pi_err *err);

#endif
