/* destination.h: where an export goes. A file is replaced only by a whole new one. */
#ifndef PI_CLI_READ_DESTINATION_H
#define PI_CLI_READ_DESTINATION_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/util.h"

struct pi_destination {
	FILE *stream;
	const char *name; /* for messages */
	char *target;	  /* NULL unless a regular file is written */
	char *temporary;  /* the name that the new file has meanwhile, if it has one */
	mode_t mode;	  /* that it gets in the end */
	bool has_secrets; /* set by the caller: it stays private instead */
};

/* NULL and "-" are standard output. */
PI_MUST_CHECK int pi_destination_open(struct pi_destination *destination, const char *path,
				      struct pi_err *err);

/* Closes it. If `rc`, the result of writing, is 0 and every write succeeded, the new file takes its
 * place; otherwise it is removed. Returns the first failure. */
PI_MUST_CHECK int pi_destination_close(struct pi_destination *destination, int rc,
				       struct pi_err *err);

#endif
