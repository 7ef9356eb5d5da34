#include "sys/machine_id.h"

#include <fcntl.h>
#include <string.h>

#include "base/hash.h"
#include "base/util.h"

/* Other programs then get other hashes of the same id. */
#define SEED UINT64_C(0x70696e7370656374)

uint64_t pi_hash_machine_id(const char *id)
{
	size_t length = strspn(id, "0123456789abcdef-");

	/* An image may have an empty file, or the word "uninitialized". */
	return length < 32 ? 0 : pi_hash_bytes(id, length, SEED) >> 11;
}

static uint64_t hash_file(const char *path)
{
	PI_CLEANUP(pi_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	char id[40] = "";

	return fd >= 0 && read(fd, id, sizeof(id) - 1) > 0 ? pi_hash_machine_id(id) : 0;
}

uint64_t pi_machine_id(void)
{
	return hash_file("/etc/machine-id") ?: hash_file("/proc/sys/kernel/random/boot_id");
}
