/* help.h: prints a command's table to standard output in three forms. Each returns PI_EXIT_OK. */
#ifndef PI_CLI_HELP_H
#define PI_CLI_HELP_H

#include "cli/command.h"

int pi_print_help(const struct pi_command *command);

/* The manual page, in roff. */
int pi_print_manual(const struct pi_command *command);

/* Lines of `word:description`: the options if `word` is one, else the values of `previous`. */
int pi_print_completions(const struct pi_command *command, const char *previous, const char *word);

#endif
