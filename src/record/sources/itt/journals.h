/* journals.h: the recorder's side of ITT. Nothing in a journal is trusted. */
#ifndef PI_RECORD_SOURCES_ITT_JOURNALS_H
#define PI_RECORD_SOURCES_ITT_JOURNALS_H

#include "base/error.h"
#include "base/util.h"
#include "base/vector.h"
#include "protocol/journal.h"

struct pi_recorder;
struct pi_target;
struct pi_journal_reader;

enum pi_journal_origin {
	PI_JOURNAL_OWN, /* we are inside the program, which goes on using it */
	PI_JOURNAL_SAME_PIDS,
	PI_JOURNAL_OTHER_PIDS,
};

/* Generated code that has a name from `time_ns` on. */
struct pi_code_load {
	uint64_t time_ns, address, size;
	pid_t pid;
	char *name;
};

/* The loads of this round, in the order of time. */
struct pi_code_loads {
	PI_VECTOR(struct pi_code_load) all;
	size_t applied;
};

/* Takes over the journal, even if it fails. A process has one for each copy of the collector. */
bool pi_journals_add(struct pi_target *target, struct pi_journal *journal,
		     enum pi_journal_origin origin);

/* Tells the target's collectors to stop. */
void pi_journals_free(struct pi_target *target);

/* Adds all calls made so far, of every process. */
void pi_journals_drain(struct pi_recorder *recorder);

/* Gives code the names that it had at this time. UINT64_MAX ends the round. */
void pi_journals_name_code(struct pi_recorder *recorder, uint64_t time_ns);

/* Makes the command that we start use our collector. */
PI_MUST_CHECK int pi_journals_set_environment(const struct pi_recorder *recorder,
					      struct pi_err *err);

#endif
