/* importing.h: what the fuzzers of imports share. Whatever is accepted must read back whole. */
#ifndef PI_TEST_IMPORTING_H
#define PI_TEST_IMPORTING_H

#include <sys/mman.h>

#include "read/interchange/builder.h"
#include "read/interchange/stream.h"
#include "read/query/scan.h"

typedef int importer(struct pi_stream *stream, struct pi_builder *builder, struct pi_err *err);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline int fuzz_import(importer *import, const uint8_t *data, size_t size)
{
	PI_CLEANUP(pi_close) int in = memfd_create("foreign", MFD_CLOEXEC);
	PI_CLEANUP(pi_close) int out = memfd_create("recording", MFD_CLOEXEC);
	struct pi_builder builder;
	struct pi_head head;
	struct pi_err err;

	if (pwrite(in, data, size, 0) != (ssize_t)size || pi_head_read(&head, in, &err) < 0 ||
	    pi_builder_begin(&builder, out, &err) < 0)
		abort();

	struct pi_stream stream;
	int imported = pi_stream_open(&stream, in, &head, &err) ?: import(&stream, &builder, &err);
	if (pi_stream_close(&stream, imported, &err) == 0) {
		PI_CLEANUP(pi_scan_free)
		struct pi_scan *scan = pi_scan_new(out, &(struct pi_query){ 0 });
		lseek(out, 0, SEEK_SET);

		int rc = pi_scan_summarize(scan, &err);
		if (rc != -EOVERFLOW && (rc < 0 || !pi_reader_health(scan->reader)->complete ||
					 scan->summary.counts.samples != builder.samples))
			abort();
	}
	pi_builder_clear(&builder);
	return 0;
}

#endif
