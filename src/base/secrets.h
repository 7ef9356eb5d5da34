/* secrets.h: masks what looks like a credential in a command line. */
#ifndef PI_BASE_SECRETS_H
#define PI_BASE_SECRETS_H

#include <stddef.h>

/* Masking makes text at most this many times longer. */
#define PI_MASK_GROWTH 3

/* Copies a command, with *** for each credential. A NUL ends an argument, and becomes a blank;
 * where that has happened already, blanks and quotes are all that tells where a value ends. The
 * result is cut to fit `room`, with its NUL. The time is linear, and nothing is allocated. */
void pi_mask_secrets(char *out, size_t room, const char *command, size_t length);

#endif
