/* Knows the formats that pprof read before it had protobuf, in order to name them. */
#include "read/interchange/import.h"

#include <string.h>

#define BEGINNING(bytes, kind)                 \
	{                                      \
		bytes, sizeof(bytes) - 1, kind \
	}

static const char *kind_of(const struct pi_head *head)
{
	/* A CPU profile of gperftools begins with the words 0, 3 and 0, of 32 or 64 bits. */
	static const struct {
		const char *bytes;
		size_t size;
		const char *kind;
	} beginnings[] = {
		BEGINNING("\0\0\0\0\3\0\0\0\0\0\0\0", "CPU"),
		BEGINNING("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0", "CPU"),
		BEGINNING("\0\0\0\0\0\0\0\3\0\0\0\0", "CPU"),
		BEGINNING("\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\3", "CPU"),
		BEGINNING("heap profile:", "heap"),
		BEGINNING("--- heapz ", "heap"),
		BEGINNING("--- contention", "contention"),
		BEGINNING("--- mutex:", "mutex"),
		BEGINNING("--- threadz ", "thread"),
		BEGINNING("goroutine profile: total", "goroutine"),
		BEGINNING("threadcreate profile: total", "thread"),
	};

	for (size_t i = 0; i < PI_COUNT(beginnings); i++)
		if (head->size >= beginnings[i].size &&
		    memcmp(head->bytes, beginnings[i].bytes, beginnings[i].size) == 0)
			return beginnings[i].kind;
	return NULL;
}

bool pi_looks_like_legacy_pprof(const struct pi_head *head)
{
	return kind_of(head) != NULL;
}

int pi_refuse_legacy_pprof(struct pi_stream *stream, struct pi_builder *builder PI_UNUSED,
			   struct pi_err *err)
{
	return pi_fail(err, EBADMSG,
		       "is a %s profile in the legacy format of pprof; convert it with 'go tool "
		       "pprof -proto -output new.pb.gz PROGRAM FILE'",
		       kind_of(&stream->head));
}
