/* Spends its time in the kernel, in reads that a pending signal would cut short. */
#include <fcntl.h>
#include <unistd.h>

#include "work.h"

FRAME double read_zeros(int fd)
{
	static char buffer[4 << 20];
	double start = cpu_ms();
	while (cpu_ms() - start < 600)
		CHECK(read(fd, buffer, sizeof(buffer)) == sizeof(buffer));
	return cpu_ms() - start;
}

int main(void)
{
	int fd = open("/dev/zero", O_RDONLY);
	CHECK(fd >= 0);
	print_truth("read_zeros", read_zeros(fd));
	return 0;
}
