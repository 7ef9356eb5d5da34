#include "recorder/command_line.h"

#include "target/procfs.h"

bool pi_command_line_read(const struct pi_plan *plan __attribute__((unused)), pid_t pid,
			  char text[PI_COMMAND_LINE_SIZE])
{
	ssize_t length = pi_procfs_read(text, PI_COMMAND_LINE_SIZE, "/proc/%d/cmdline", pid);

	for (ssize_t i = 0; i + 1 < length; i++)
		if (text[i] == '\0')
			text[i] = ' ';
	return length > 0;
}

void pi_command_line_print(const struct pi_plan *plan __attribute__((unused)), char *const words[],
			   FILE *to)
{
	for (char *const *word = words; *word; word++)
		fprintf(to, word[1] ? "%s " : "%s", *word);
}
