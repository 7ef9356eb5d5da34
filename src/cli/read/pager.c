#include "cli/read/pager.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"
#include "read/text/colour.h"

static const char *command;
static FILE *terminal, *pager;

static ssize_t write_to_pager(void *unused, const char *bytes, size_t size)
{
	(void)unused;
	if (!pager) {
		/* Quit if it fits the screen, pass colours on, and leave the text there. */
		setenv("LESS", "FRX", 0);
		pager = popen(command, "we");
		/* Leaving the pager early is no failure. */
		signal(SIGPIPE, SIG_IGN);
	}
	fwrite(bytes, 1, size, pager ? pager : terminal);
	return (ssize_t)size;
}

void pi_pager_begin(void)
{
	const char *kind = getenv("TERM");

	pi_colour_detect();
	command = getenv("PINSPECT_PAGER") ?: getenv("PAGER");
	if (!command)
		command = "if command -v less >/dev/null; then exec less; else exec cat; fi";
	if (!*command || !kind || strcmp(kind, "dumb") == 0 || !isatty(STDOUT_FILENO) ||
	    tcgetpgrp(STDOUT_FILENO) != getpgrp())
		return;

	FILE *paged = fopencookie(NULL, "w", (cookie_io_functions_t){ .write = write_to_pager });
	if (paged) {
		terminal = stdout;
		stdout = paged;
	}
}

void pi_pager_end(void)
{
	if (!terminal)
		return;
	fclose(stdout);
	stdout = pi_take(terminal);
	if (!pager)
		return;
	/* Ctrl-C is the pager's now. If we ended, the shell would fight it for the terminal. */
	signal(SIGINT, SIG_IGN);
	pclose(pi_take(pager));
}
