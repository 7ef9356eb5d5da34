/* cli.h: the subcommands, one a file. Each gets its own name as argv[0] and gives the exit status.
 */
#ifndef PI_CLI_CLI_H
#define PI_CLI_CLI_H

#include <stdio.h>

#include "base/error.h"

enum {
	PI_EXIT_OK,
	PI_EXIT_FAILURE,
	PI_EXIT_USAGE
};

#define PI_DEFAULT_FILE "pinspect.data"

int pi_cmd_record(int argc, char **argv);
int pi_cmd_report(int argc, char **argv);
int pi_cmd_view(int argc, char **argv);
int pi_cmd_diff(int argc, char **argv);
int pi_cmd_info(int argc, char **argv);
int pi_cmd_export(int argc, char **argv);
int pi_cmd_dump(int argc, char **argv);
int pi_cmd_push(int argc, char **argv);
int pi_cmd_swtrace(int argc, char **argv);
int pi_cmd_ptt(int argc, char **argv);
int pi_cmd_cpi(int argc, char **argv);
int pi_cmd_ai(int argc, char **argv);
int pi_cmd_rmss(int argc, char **argv);
int pi_cmd_rtdriver(int argc, char **argv);
int pi_cmd_hdump(int argc, char **argv);
int pi_cmd_doctor(int argc, char **argv);

/* Prints "pinspect: ", the message made safe for a terminal, and a newline to stderr. */
__attribute__((format(printf, 1, 2))) void pi_cli_message(const char *format, ...);

/* The same with a pointer to the subcommand's --help. Gives PI_EXIT_USAGE. */
__attribute__((format(printf, 2, 3))) int pi_cli_usage_error(const char *command,
							     const char *format, ...);

/* Explains why getopt_long() gave '?' or ':' (its option string starts with ':' or "+:"). */
int pi_cli_bad_option(const char *command, int result, char **argv);

/* Standard output if `path` is NULL. NULL if it cannot be opened. */
FILE *pi_cli_open_output(const char *path, struct pi_err *err);

/* Accepts NULL. Says so if a write has failed, and gives the exit status. */
int pi_cli_close_output(FILE *out, const char *path);

/* Ends as a command did, so that a shell or a supervisor sees the same. */
int pi_cli_exit_like(int wait_status);

/* The exit status for a command whose exec failed with this errno. */
int pi_cli_exec_status(int code);

#endif
