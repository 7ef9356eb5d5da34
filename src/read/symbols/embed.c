#include "read/symbols/embed.h"

#include "format/writer.h"
#include "read/query/digest.h"
#include "read/symbols/symbolizer.h"

static int copy(struct pi_reader *reader, struct pi_symbolizer *symbolizer,
		struct pi_writer *writer, struct pi_err *err)
{
	struct pi_entry entry;
	int rc;

	pi_writer_make_digests(writer, pi_make_digest);
	while ((rc = pi_reader_next(reader, &entry, err)) > 0) {
		if (!pi_symbolize(symbolizer, &entry))
			return pi_fail(err, ENOMEM, "out of memory");
		if (entry.provisional)
			return pi_fail(err, EBADMSG, "some of its samples are not final");
		if (entry.record.type == PI_RECORD_END)
			pi_writer_finish_digests(writer, false);
		pi_writer_add(writer, &entry.record);
	}
	if (rc == 0 && !pi_reader_health(reader)->complete)
		return pi_fail(err, EBADMSG, "it is incomplete");
	return rc ?: pi_writer_flush(writer, err);
}

int pi_embed_symbols(int from, int to, void (*warn)(const char *text), struct pi_err *err)
{
	PI_CLEANUP(pi_reader_free) struct pi_reader *reader = pi_reader_new(from);
	struct pi_writer *writer = reader ? pi_writer_new(to, pi_reader_names(reader)) : NULL;

	if (!writer)
		return pi_fail(err, ENOMEM, "out of memory");

	struct pi_symbol_store store = { .warn = warn, .is_fresh = true };
	struct pi_symbolizer symbolizer = { &store, .names = pi_reader_names(reader) };
	int rc = copy(reader, &symbolizer, writer, err);
	pi_writer_free(writer);
	pi_symbolizer_clear(&symbolizer);
	pi_symbol_store_clear(&store);
	return rc;
}
