#include <ctype.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/lines.h"
#include "base/quantity.h"
#include "cli/cli.h"
#include "cli/help.h"
#include "protocol/jprof/link.h"
#include "sys/runtime_dir.h"

#define BLANKS " \t\r\n"
#define LONGEST_DELAY_S 1e6

struct step {
	const char *text;
	bool runs;
	uint64_t delay_ns;
};

struct agent {
	int fd;
	pid_t pid; /* 0 over TCP */
};

struct driver {
	uint64_t pid, port;
	bool all, absolute, wants_help, leaves;
	PI_VECTOR(struct step) steps;
	PI_VECTOR(struct agent) agents;
};

static void parse_number(const char *option, const char *text, uint64_t most, uint64_t *number)
{
	struct pi_err err;

	if (pi_parse_count(text, number, &err) < 0 || *number == 0 || *number > most)
		pi_usage_error("'%s' is no value for %s", text, option);
}

static void parse_delay(const char *text, uint64_t *ns)
{
	char *end;
	double seconds = strtod(text, &end);
	struct pi_err err;

	if (!*end && seconds >= 0 && seconds <= LONGEST_DELAY_S)
		*ns = (uint64_t)(seconds * PI_SECOND);
	else if (pi_parse_duration(text, ns, &err) < 0 || *ns > LONGEST_DELAY_S * PI_SECOND)
		pi_usage_error("'%s' is no delay in seconds", text);
}

static void check_host(const char *host)
{
	char own[256] = "";

	gethostname(own, sizeof(own) - 1);
	if (strcasecmp(host, "localhost") != 0 && strcmp(host, "127.0.0.1") != 0 &&
	    strcasecmp(host, own) != 0)
		pi_usage_error("the agent listens on loopback only; run rtdriver on %s itself",
			       host);
}

static bool is(const char *option, const char *name)
{
	return strcasecmp(option, name) == 0;
}

/* The original's options are words with one dash, which getopt cannot tell from letters. */
static void take_option(struct driver *driver, char ***next)
{
	const char *option = *(*next)++;

	driver->all |= is(option, "-b");
	driver->absolute |= is(option, "-ta");
	driver->wants_help |= is(option, "-h") || is(option, "--help");
	if (is(option, "-b") || is(option, "-ta") || is(option, "-l") || driver->wants_help)
		return;

	bool is_step = is(option, "-c") || is(option, "-cx");
	bool is_host = is(option, "-n") || is(option, "-a");
	if (!is_step && !is_host && !is(option, "-p") && !is(option, "--pid"))
		pi_usage_error("unknown option '%s'", option);
	if (!**next)
		pi_usage_error("%s needs a value", option);

	const char *value = *(*next)++;
	struct step step = { value, is(option, "-cx"), 0 };
	if (is_step && **next && ***next != '-')
		parse_delay(*(*next)++, &step.delay_ns);
	if (is_host)
		check_host(value);
	else if (is(option, "-p"))
		parse_number(option, value, UINT16_MAX, &driver->port);
	else if (!is_step)
		parse_number(option, value, INT32_MAX, &driver->pid);
	else if (!pi_vector_push(&driver->steps, step))
		pi_cli_fail("out of memory");
}

static int add_agent(struct driver *driver, int fd, pid_t pid, struct pi_err *err)
{
	if (fd < 0)
		return fd;
	return pi_vector_push(&driver->agents, (struct agent){ fd, pid })
		       ? 0
		       : pi_fail(err, ENOMEM, "out of memory");
}

static int refuse_several(const pi_jprof_pids *pids, struct pi_err *err)
{
	char list[256];
	size_t used = 0;

	for (size_t i = 0; i < pids->count && used < sizeof(list); i++)
		used += snprintf(list + used, sizeof(list) - used, " %d", pids->items[i]);
	return pi_fail(err, EINVAL, "several JVMs have the agent; use -b, or --pid with one of%s",
		       list);
}

static int connect_agents(struct driver *driver, struct pi_err *err)
{
	PI_CLEANUP(pi_close) int dir = pi_runtime_dir_open(err);
	pi_jprof_pids pids = { 0 };
	pid_t pid = (pid_t)driver->pid;

	if (dir < 0)
		return dir;
	if (driver->port)
		return add_agent(driver, pi_jprof_connect_port(dir, (unsigned)driver->port, err), 0,
				 err);
	if (pid)
		return add_agent(driver, pi_jprof_connect(dir, pid, err), pid, err);

	int rc = pi_jprof_list(dir, &pids, err);
	if (rc == 0 && pids.count == 0)
		rc = pi_fail(err, ESRCH, "no JVM of yours is running with -agentlib:jprof");
	if (rc == 0 && pids.count > 1 && !driver->all)
		rc = refuse_several(&pids, err);
	for (size_t i = 0; i < pids.count && rc == 0; i++)
		rc = add_agent(driver, pi_jprof_connect(dir, pids.items[i], err), pids.items[i],
			       err);
	free(pids.items);
	return rc;
}

static bool send_command(struct driver *driver, const char *command)
{
	bool done = true;

	for (size_t i = 0; i < driver->agents.count; i++) {
		const struct agent *agent = &driver->agents.items[i];
		struct pi_err reply;
		if (pi_jprof_ask(agent->fd, command, &reply) == 0)
			continue;
		if (driver->agents.count > 1)
			pi_err_prefix(&reply, "process %d", agent->pid);
		pi_cli_message("%s", reply.msg);
		done = false;
	}
	if (done)
		printf("%s: ok\n", command);
	fflush(stdout);
	return done;
}

/* Stops at the first that fails. */
static bool send_line(struct driver *driver, const char *line)
{
	PI_CLEANUP(free) char *copy = strdup(line);
	bool done = copy != NULL;

	for (char *rest = copy; rest && done && !driver->leaves;) {
		char *command = strsep(&rest, ",");
		command += strspn(command, BLANKS);
		for (char *end = command + strlen(command);
		     end > command && isspace((uint8_t)end[-1]);)
			*--end = '\0';
		driver->leaves = is(command, "xx") || is(command, "exit_rtdriver");
		if (*command && !driver->leaves)
			done = send_command(driver, command);
		driver->leaves |= done && is(command, "shutdown");
	}
	return done;
}

static bool run_program(const char *text)
{
	char *const arguments[] = { "sh", "-c", (char *)text, NULL };
	int status = -1;
	pid_t pid;

	if (posix_spawn(&pid, "/bin/sh", NULL, NULL, arguments, environ) == 0)
		waitpid(pid, &status, 0);
	if (status != 0)
		pi_cli_message("'%s' failed", text);
	return status == 0;
}

/* A step that fails does not keep a later `end` from being sent. */
static bool take_steps(struct driver *driver)
{
	uint64_t start = pi_now();
	bool done = true;

	for (size_t i = 0; i < driver->steps.count && !driver->leaves; i++) {
		const struct step *step = &driver->steps.items[i];
		struct timespec until =
			pi_deadline((driver->absolute ? start : pi_now()) + step->delay_ns);
		while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
			continue;
		done &= step->runs ? run_program(step->text) : send_line(driver, step->text);
	}
	return done;
}

static bool read_commands(struct driver *driver)
{
	PI_LINES(lines, stdin);
	struct pi_err err;
	bool done = true;

	for (int rc = 1; rc > 0 && !driver->leaves;) {
		if (isatty(STDIN_FILENO) && fputs("rtdriver> ", stderr) >= 0)
			fflush(stderr);
		rc = pi_lines_next(&lines, &err);
		done &= rc > 0 ? send_line(driver, lines.text)
			       : pi_cli_status(rc, &err) == PI_EXIT_OK;
	}
	return done;
}

static int run(char **arguments)
{
	static struct driver driver;
	struct pi_err err;

	while (*arguments && !driver.wants_help)
		take_option(&driver, &arguments);
	if (driver.wants_help)
		return pi_print_help(&pi_rtdriver_command);
	if ((driver.pid != 0) + (driver.port != 0) + driver.all > 1)
		pi_usage_error("give only one of --pid, -p and -b");
	if (connect_agents(&driver, &err) < 0)
		pi_cli_fail("%s", err.msg);
	return (driver.steps.count ? take_steps : read_commands)(&driver) ? PI_EXIT_OK
									  : PI_EXIT_FAILURE;
}

static const struct pi_option table[] = {
	{ .value = "--pid PID", "that JVM; needed only if there are several" },
	{ .value = "-b", "all of them" },
	{ .value = "-p PORT", "the one with this PORT=, over TCP" },
	{ .value = "-l, -n HOST, -a IP", "this machine: the agent listens on no other address" },
	{ .value = "-c COMMANDS [DELAY]", "send these, after so many seconds" },
	{ .value = "-cx PROGRAM [DELAY]", "run this with the shell, likewise" },
	{ .value = "-ta", "delays count from the start, not from the step before" },
	{ .help = "Commands, in any letter case and separated by commas:" },
	{ .value = "start, start=N", "begin collecting, now or in N seconds" },
	{ .value = "flush", "write the logs, and go on" },
	{ .value = "end", "write them, take the probes out, and clear the trees" },
	{ .value = "reset", "take the probes out, and keep the trees" },
	{ .value = "tether", "end when this rtdriver does" },
	{ .value = "fgc", "force a garbage collection" },
	{ .value = "hd", "dump the heap; the agent needs the option EHD" },
	{ .value = "vmdump", "dump the JVM, as the option VMDUMPAGENT says" },
	{ .value = "jlmstart, jlm", "monitor locks; jlmlitestart or jlml: without times" },
	{ .value = "jlmdump, jd", "write log-jlm; jlmdumpr or jdr: and reset" },
	{ .value = "jlmreset, jlmstop", "begin to count anew; take the locks' probes out" },
	{ .value = "ping", "do nothing" },
	{ .value = "shutdown", "write the logs, and end the JVM" },
	{ .value = "exit_rtdriver, xx", "leave, and let the JVM run on" },
	{ 0 },
};

const struct pi_command pi_rtdriver_command = {
	"rtdriver",
	"control the JProf agent in a running JVM",
	.usage = "pinspect rtdriver [OPTION...]",
	.description = "Sends commands to a JVM of yours that has -agentlib:jprof. Without -c or "
		       "-cx it reads them from its input, a line at a time.",
	.examples = "pinspect rtdriver -c start -c end 30",
	.options = table,
	.syntax = PI_OPTIONS_OWN,
	.run = run,
};
