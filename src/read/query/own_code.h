/* own_code.h: tells a user's own functions from those of the platform and of common libraries. */
#ifndef PI_READ_QUERY_OWN_CODE_H
#define PI_READ_QUERY_OWN_CODE_H

#include <stdbool.h>
#include <stdint.h>

/* `kind` is a label's, and `module` a file's name or "". */
bool pi_is_own_code(uint8_t kind, const char *name, const char *module);

/* Whether its name says that it only waits, so that its caller is the one to name. */
bool pi_only_waits(const char *name);

#endif
