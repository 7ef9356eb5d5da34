/* messages.h: what `pinspect record` says on stderr, as the session's callbacks. */
#ifndef PI_CLI_RECORD_MESSAGES_H
#define PI_CLI_RECORD_MESSAGES_H

#include "record/launch/session.h"

void pi_record_tell_attached(void);
void pi_record_tell_complete(const char *path, const struct pi_totals *totals);
void pi_record_tell_failure(const char *path, const char *cause);
void pi_record_tell_message(const char *text);
void pi_record_tell_kept(const char *path);
void pi_record_tell_killed(const char *path);

void pi_record_tell_no_symbols(const char *path, const char *cause);

#endif
