#include "sys/machine.h"

#include <dirent.h>
#include <errno.h>
#include <sys/mman.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "base/util.h"
#include "sys/procfs.h"

#define MOST_ADDRESS_BITS 56
#define FEWEST_ADDRESS_BITS 36

#if defined(__x86_64__)
const char *pi_virtual_machine_sign(void)
{
	unsigned eax, ebx, ecx, edx;

	return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx >> 31 ? "the CPU reports a hypervisor"
								   : NULL;
}
#else
static bool mentions(const char *path, const char *word)
{
	char text[256];
	ssize_t length = pi_procfs_read(text, sizeof(text), "%s", path);

	return length > 0 && memmem(text, (size_t)length, word, strlen(word));
}

/* User mode cannot ask this CPU, so the firmware has to tell. */
const char *pi_virtual_machine_sign(void)
{
	static const char *const makers[] = { "QEMU",		"KVM",
					      "VMware",		"Xen",
					      "Parallels",	"Virtual",
					      "Compute Engine", "Amazon EC2",
					      "OpenStack",	"Cloud Hypervisor" };
	static const char product[] = "/sys/class/dmi/id/product_name";

	if (mentions("/sys/firmware/devicetree/base/compatible", "dummy-virt") ||
	    access("/sys/firmware/devicetree/base/hypervisor", F_OK) == 0)
		return "the device tree describes one";
	if (mentions("/sys/hypervisor/type", "xen"))
		return "the kernel reports Xen";
	/* Clouds rent whole machines under their own name too. */
	for (size_t i = 0; i < PI_COUNT(makers) && !mentions(product, "metal"); i++)
		if (mentions("/sys/class/dmi/id/sys_vendor", makers[i]) ||
		    mentions(product, makers[i]))
			return "the firmware names a hypervisor";
	return NULL;
}
#endif

bool pi_cores_are_alike(const char *event_sources)
{
	DIR *folder = opendir(event_sources);
	int kinds = 0;

	if (!folder)
		return false;
	/* The counters of a kind of core list its CPUs in this file; others have `cpumask`, or
	 * none. */
	for (const struct dirent *entry; (entry = readdir(folder));) {
		char cpus[8];
		kinds += pi_procfs_read(cpus, sizeof(cpus), "%s/%s/cpus", event_sources,
					entry->d_name) > 0;
	}
	closedir(folder);
	return kinds <= 1;
}

/* The kernel's half is as large as the program's, and ends at the top. */
uintptr_t pi_kernel_range_start(void)
{
	for (int bits = MOST_ADDRESS_BITS; bits >= FEWEST_ADDRESS_BITS; bits--) {
		void *wish = (void *)((uintptr_t)1 << (bits - 1));
		void *got = mmap(wish, 1, PROT_NONE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
		bool exists = got == wish || (got == MAP_FAILED && errno == EEXIST);
		if (got != MAP_FAILED)
			munmap(got, 1);
		if (exists)
			return UINTPTR_MAX << bits;
	}
	return 0;
}
