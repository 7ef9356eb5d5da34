/* Imports any bytes as perf.data. */
#include "read/interchange/import.h"

#include "importing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return fuzz_import(pi_import_perf_data, data, size);
}
