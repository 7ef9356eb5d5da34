/* can_sample user|kernel: succeeds if the kernel lets this user sample there with perf_event. */
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "work.h"

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = 1000000,
		.exclude_kernel = strcmp(argv[1], "user") == 0,
	};
	return syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0;
}
