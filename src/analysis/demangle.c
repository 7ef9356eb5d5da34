#include "analysis/demangle.h"

#include <setjmp.h>
#include <string.h>

/* Without this, libiberty declares a basename() that conflicts with the C library's. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#define LONGEST_SYMBOL 8192

struct sink {
	char *out;
	size_t size, used;
	jmp_buf full;
};

/* Back references let a short symbol expand without end, and a callback cannot say "stop". */
static void append(const char *text, size_t length, void *opaque)
{
	struct sink *sink = opaque;

	if (length >= sink->size - sink->used)
		longjmp(sink->full, 1);
	if (length > 0)
		memcpy(sink->out + sink->used, text, length);
	sink->used += length;
	sink->out[sink->used] = '\0';
}

static bool demangle(const char *symbol, const char *suffix, struct sink *sink)
{
	if (setjmp(sink->full))
		return false;

	/* Rust goes first, since its legacy symbols are valid C++ too. */
	if (!rust_demangle_callback(symbol, DMGL_NO_OPTS, append, sink)) {
		sink->used = 0;
		if (!cplus_demangle_v3_callback(symbol, DMGL_NO_OPTS, append, sink))
			return false;
	}
	if (sink->used == 0)
		return false;
	append(suffix, strlen(suffix), sink);
	return true;
}

bool pi_demangle(const char *symbol, char *out, size_t size)
{
	char bare[LONGEST_SYMBOL];
	size_t length = strcspn(symbol, "@"); /* as in @plt */

	if (symbol[0] != '_' || (symbol[1] != 'Z' && symbol[1] != 'R') || length >= sizeof(bare))
		return false;
	memcpy(bare, symbol, length);
	bare[length] = '\0';
	return demangle(bare, symbol + length, &(struct sink){ .out = out, .size = size });
}
