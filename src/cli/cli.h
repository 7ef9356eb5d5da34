/* cli.h: messages and exit statuses, for all subcommands. */
#ifndef PI_CLI_CLI_H
#define PI_CLI_CLI_H

#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"
#include "cli/command.h"

enum {
	PI_EXIT_OK,
	PI_EXIT_FAILURE,
	PI_EXIT_USAGE
};

/* Prints "pinspect: ", the message made safe for a terminal, and a newline to stderr. */
__attribute__((format(printf, 1, 2))) void pi_cli_message(const char *format, ...);

__attribute__((format(printf, 1, 0))) void pi_cli_vmessage(const char *format, va_list args);

/* Prints such a message, and exits with PI_EXIT_FAILURE. */
__attribute__((format(printf, 1, 2), noreturn)) void pi_cli_fail(const char *format, ...);

/* A callback that prints "pinspect: warning: " and the text. */
void pi_cli_warn(const char *text);

/* Prints the failure if `rc` is negative. Returns the exit status. */
int pi_cli_status(int rc, const struct pi_err *err);

/* Standard output if `path` is NULL. NULL if it cannot be opened. */
FILE *pi_cli_open_output(const char *path, struct pi_err *err);

/* Accepts NULL. Says so if a write has failed, and gives the exit status. */
int pi_cli_close_output(FILE *out, const char *path);

/* Ends as a command did, so that a shell or a supervisor sees the same. */
int pi_cli_exit_like(int wait_status);

/* The exit status for a command whose exec failed with this errno. */
int pi_cli_exec_status(int code);

/* Returns the exit status. */
int pi_cli_write_asprof(const char *command, char **files);

#endif
