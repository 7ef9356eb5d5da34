/* embed.h: puts lines and inlined functions into a recording that has just been made. */
#ifndef PI_READ_SYMBOLS_EMBED_H
#define PI_READ_SYMBOLS_EMBED_H

#include "base/error.h"
#include "base/util.h"

/* Writes the new recording to `to`. */
PI_MUST_CHECK int pi_embed_symbols(int from, int to, void (*warn)(const char *text),
				   struct pi_err *err);

#endif
