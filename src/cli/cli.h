/* cli.h: the subcommands, one a file. Each gets its own name as argv[0] and gives the exit status.
 */
#ifndef PI_CLI_H
#define PI_CLI_H

enum {
	PI_EXIT_OK,
	PI_EXIT_FAILURE,
	PI_EXIT_USAGE
};

#define PI_DEFAULT_FILE "pinspect.data"

int pi_cmd_record(int argc, char **argv);
int pi_cmd_report(int argc, char **argv);
int pi_cmd_info(int argc, char **argv);
int pi_cmd_export(int argc, char **argv);
int pi_cmd_dump(int argc, char **argv);
int pi_cmd_swtrace(int argc, char **argv);
int pi_cmd_doctor(int argc, char **argv);

/* Prints "pinspect: ", the message made safe for a terminal, and a newline to stderr. */
__attribute__((format(printf, 1, 2))) void pi_cli_message(const char *format, ...);

/* The same with a pointer to the subcommand's --help. Gives PI_EXIT_USAGE. */
__attribute__((format(printf, 2, 3))) int pi_cli_usage_error(const char *command,
							     const char *format, ...);

/* Explains why getopt_long() gave '?' or ':' (its option string starts with ':' or "+:"). */
int pi_cli_bad_option(const char *command, int result, char **argv);

#endif
