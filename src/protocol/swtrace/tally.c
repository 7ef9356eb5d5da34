#include "protocol/swtrace/tally.h"

#include <fcntl.h>

#include "protocol/swtrace/page.h"
#include "sys/runtime_dir.h"

#define TALLY_FILE PI_SWTRACE_FILE_PREFIX "tally"

struct pi_system_tally pi_system_tally_read(int dir)
{
	PI_CLEANUP(pi_close) int fd = pi_runtime_file_open(dir, TALLY_FILE, O_RDONLY, NULL);
	struct pi_system_tally tally;

	if (fd < 0 || read(fd, &tally, sizeof(tally)) != sizeof(tally))
		return (struct pi_system_tally){ 0 };
	return tally;
}

int pi_system_tally_write(int dir, const struct pi_system_tally *tally, struct pi_err *err)
{
	PI_CLEANUP(pi_close)
	int fd = pi_runtime_file_open(dir, TALLY_FILE, O_WRONLY | O_CREAT, err);

	if (fd < 0)
		return fd;
	if (write(fd, tally, sizeof(*tally)) != sizeof(*tally))
		return pi_fail(err, errno, "write " TALLY_FILE ": %m");
	return 0;
}
