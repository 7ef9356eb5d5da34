/* Takes any text as a table of points, a path, a statement and a traceparent header. */
#include "base/request_names.h"
#include "calltree/points.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	PI_CLEANUP(free) char *text = strndup((const char *)data, size);
	struct pi_points points = { 0 };
	struct pi_err err;
	char name[64];
	uint64_t id[2];

	if (pi_points_parse(&points, text, &err) < 0 && !*err.msg)
		abort();
	pi_points_clear(&points);
	pi_name_of_path(text, name, sizeof(name));
	pi_name_of_statement(text, name, sizeof(name));
	pi_find_trace_id(text, id);
	return 0;
}
