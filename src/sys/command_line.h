/* command_line.h: the commands of processes, as they go into a recording. */
#ifndef PI_SYS_COMMAND_LINE_H
#define PI_SYS_COMMAND_LINE_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#define PI_COMMAND_LINE_SIZE 4096

/* How much of each process's command goes into the recording. */
enum pi_command_policy {
	PI_COMMANDS_MASKED,  /* all but what looks like a credential */
	PI_COMMANDS_PROGRAM, /* the program, and a JVM's main class, jar or module */
	PI_COMMANDS_FULL,
};

/* The command of a running process, which is ours for pid 0. False, and empty, if it has none or
 * has ended. */
bool pi_command_line_of(pid_t pid, enum pi_command_policy policy, char text[PI_COMMAND_LINE_SIZE]);

/* Prints the command that is about to be recorded. */
void pi_command_line_print(enum pi_command_policy policy, char *const words[], FILE *to);

#endif
