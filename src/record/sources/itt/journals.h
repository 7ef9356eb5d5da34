/* journals.h: the recorder's side of ITT. Nothing in a journal is trusted. */
#ifndef PI_RECORD_SOURCES_ITT_JOURNALS_H
#define PI_RECORD_SOURCES_ITT_JOURNALS_H

#include <stdbool.h>

#include "protocol/journal.h"

struct pi_recording;
struct pi_target;
struct pi_journal_reader;

enum pi_journal_origin {
	PI_JOURNAL_OWN, /* we are inside the program, which goes on using it */
	PI_JOURNAL_SAME_PIDS,
	PI_JOURNAL_OTHER_PIDS,
};

/* Takes over the journal, even if it fails. A process has one for each copy of the collector. */
bool pi_journals_add(struct pi_target *target, struct pi_journal *journal,
		     enum pi_journal_origin origin);

/* Tells the target's collectors to stop. */
void pi_journals_free(struct pi_target *target);

/* Adds all calls made so far, of every process. */
void pi_journals_drain(struct pi_recording *recording);

#endif
