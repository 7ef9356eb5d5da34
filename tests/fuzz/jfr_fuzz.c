/* Imports any bytes as JFR. */
#include "read/interchange/import.h"

#include "importing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return fuzz_import(pi_import_jfr, data, size);
}
