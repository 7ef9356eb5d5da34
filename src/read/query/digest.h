/* digest.h: sums up a segment as a plain report would, for the recorder to store. */
#ifndef PI_READ_QUERY_DIGEST_H
#define PI_READ_QUERY_DIGEST_H

#include "format/segments/digester.h"

pi_digest_maker pi_make_digest;

#endif
