/* Reads any bytes as the records of a jitdump file. */
#include <sys/mman.h>

#include "unwind/symbols/jitdump.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const uint32_t header[] = { 0x4A695444, 1, 12 };
	PI_CLEANUP(pi_close) int fd = memfd_create("jitdump", 0);
	struct pi_jit_names names = { 0 };
	uint64_t offset = 0;

	if (write(fd, header, sizeof(header)) < 0 || write(fd, data, size) < 0)
		abort();
	pi_jitdump_read(fd, &offset, &names);
	pi_jit_names_clear(&names);
	return 0;
}
