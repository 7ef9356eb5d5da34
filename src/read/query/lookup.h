/* lookup.h: finds the function that a person means. */
#ifndef PI_READ_QUERY_LOOKUP_H
#define PI_READ_QUERY_LOOKUP_H

#include "base/error.h"
#include "base/util.h"
#include "read/query/labels.h"

/* Tries the whole name, then its end after a '.' or ':', then any part; each first in the same
 * letter case. Sets *name to a label's own pointer. Fails if none fits, or several equally well. */
PI_MUST_CHECK int pi_lookup_name(const struct pi_labels *labels, const char *wanted,
				 const char **name, struct pi_err *err);

#endif
