/* Reads any bytes as a heap dump, compares it with itself, and prints it in both forms. */
#include <sys/mman.h>

#include "read/heap/print.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_and_print(struct pi_heap_analysis *after, const struct pi_heap_analysis *before)
{
	static char output[1 << 16];
	FILE *out = fmemopen(output, sizeof(output), "w");
	struct pi_heap_limits limits = { SIZE_MAX, SIZE_MAX };
	struct pi_err err;

	if (after->reached_count > after->count || after->reached_bytes > after->bytes ||
	    pi_heap_compare(after, before, &err) < 0 || after->bytes_growth != 0)
		abort();
	pi_heap_sort_rows(after, PI_HEAP_BY_RETAINED);
	pi_heap_print(out, after, limits);
	pi_heap_write_json(out, after, limits);
	fclose(out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	PI_CLEANUP(pi_close) int fd = memfd_create("dump", MFD_CLOEXEC);
	struct pi_heap_query query = { .class_name = size & 1 ? "Node" : NULL };
	struct pi_heap_analysis before = { 0 }, after = { 0 };
	struct pi_err err;

	if (fd < 0 || write(fd, data, size) != (ssize_t)size)
		abort();
	if (pi_heap_analyse(&before, fd, &(struct pi_heap_query){ 0 }, &err) == 0 &&
	    pi_heap_analyse(&after, fd, &query, &err) == 0)
		check_and_print(&after, &before);
	pi_heap_analysis_clear(&before);
	pi_heap_analysis_clear(&after);
	return 0;
}
