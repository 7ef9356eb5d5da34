/* pinspect top: the last seconds of a process or the machine, as a table that keeps up. */
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/read/live_folder.h"
#include "cli/read/query_options.h"
#include "read/open/input.h"
#include "read/views/profile/live_table.h"

#define REFRESH_NS PI_SECOND
#define DEFAULT_WINDOW_NS (5 * PI_SECOND)
#define PLAIN_ROWS 20
#define KEYS \
	"up/down choose  Enter callers  e event  g grouping  s sort  m my code  p pause  q quit"

/* The alternate screen, with no cursor and no wrapping. */
#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_SCREEN "\033[?7h\033[?25h\033[?1049l"

static struct {
	const char *pids, *cgroup, *events, *interval;
	bool all, has_limit;
	uint64_t window_ns, iterations, limit;
} options = { .window_ns = DEFAULT_WINDOW_NS };

static struct {
	struct pi_live_folder folder;
	struct pi_live_table table;
	bool is_interactive, is_paused;
	struct termios terminal;
	uint64_t until_ns;  /* since 1970 */
	unsigned group_key; /* plus 1, or 0 */
	char event[64], next_event[64];
} top;

static void ignore_warning(const char *text PI_UNUSED)
{
}

static void find_next_event(const struct pi_scan *scan)
{
	const struct pi_summary *summary = &scan->summary;

	for (size_t step = summary->event_count; scan->event && step > 0; step--) {
		const struct pi_event_summary *event =
			&summary->events[((size_t)(scan->event - summary->events) + step) %
					 summary->event_count];

		if (pi_has_stacks(event) && !pi_is_exact(event))
			snprintf(top.next_event, sizeof(top.next_event), "%s", event->event.name);
	}
}

/* Returns false while there is nothing to show. */
static bool print_table(FILE *out)
{
	__attribute__((cleanup(pi_input_close))) struct pi_input input = { .warn = ignore_warning };
	struct pi_query query = pi_cli_query;
	const char *path = top.folder.path;
	struct pi_err err;

	if (!top.is_paused)
		top.until_ns = pi_clock_ns(CLOCK_REALTIME);
	query.period = (struct pi_period){ .since = "",
					   .since_ns = top.until_ns - options.window_ns,
					   .until = "",
					   .until_ns = top.until_ns };
	query.event = *top.event ? top.event : NULL;
	if (top.group_key) {
		query.grouping = PI_GROUP_NONE;
		query.detail.unit = PI_BY_FUNCTION;
		pi_cli_group_by(&query, top.group_key - 1);
	}
	if (pi_input_open(&input, &path, 1, &query, &err) < 0) {
		fputs("Waiting for samples.\n", out);
		return false;
	}
	if (pi_live_table_show(&top.table, input.scan, out, &err) < 0) {
		pi_print_safe(out, err.msg);
		fputc('\n', out);
	}
	find_next_event(input.scan);
	return true;
}

static void draw(void)
{
	struct winsize size = { 0 };
	PI_CLEANUP(free) char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	if (!out)
		return;
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);

	size_t lines = PI_MAX(size.ws_row ?: 24, PI_LIVE_HEAD_LINES + 2) - 1;
	top.table.rows = PI_MIN(lines - PI_LIVE_HEAD_LINES, options.limit ?: SIZE_MAX);
	print_table(out);
	fclose(out);
	fputs("\033[H", stdout);

	char *rest = text;
	for (size_t i = 0; i < lines; i++) {
		bool is_chosen =
			!top.table.shows_callers && i == PI_LIVE_HEAD_LINES + top.table.cursor;

		printf("\033[2K%s%s\033[0m\r\n", is_chosen ? "\033[7m" : "",
		       strsep(&rest, "\n") ?: "");
	}
	printf("\033[2K%s%s%s%s" KEYS, top.is_paused ? "[paused] " : "",
	       top.group_key ? "[by " : "", top.group_key ? pi_group_keys[top.group_key - 1] : "",
	       top.group_key ? "] " : "");
	fflush(stdout);
}

/* Returns false for a key that ends the command. */
static bool press(char key)
{
	struct pi_live_table *table = &top.table;

	/* The arrows send ESC [ A to D, whose last letters will do. */
	if (key == 'A' || key == 'k')
		table->cursor -= table->cursor > 0;
	else if (key == 'B' || key == 'j')
		table->cursor++;
	else if (key == '\n' || key == '\r' || key == 'c')
		table->shows_callers = !table->shows_callers && table->chosen;
	else if (key == 'C' || key == 'D')
		table->shows_callers = key == 'C' && table->chosen;
	else if (key == 'e')
		memcpy(top.event, top.next_event, sizeof(top.event));
	else if (key == 'g')
		top.group_key = pi_group_keys[top.group_key] ? top.group_key + 1 : 0;
	else if (key == 's')
		table->order = table->order == PI_BY_SELF ? PI_BY_TOTAL : PI_BY_SELF;
	else if (key == 'm')
		pi_cli_query.frames.only_own = !pi_cli_query.frames.only_own;
	else if (key == 'p' || key == ' ')
		top.is_paused = !top.is_paused;
	table->shows_callers &= key != 'e' && key != 'g' && key != 'm';
	return key != 'q';
}

static bool take_keys(void)
{
	char keys[64];
	ssize_t count = read(STDIN_FILENO, keys, sizeof(keys));

	for (ssize_t i = 0; i < count; i++)
		if (!press(keys[i]))
			return false;
	return count > 0;
}

static void take_terminal(void)
{
	struct termios raw = top.terminal;

	raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	raw.c_cc[VMIN] = 1;
	raw.c_cc[VSUSP] = _POSIX_VDISABLE; /* it would leave the shell on our screen */
	tcsetattr(STDIN_FILENO, TCSANOW, &raw);
	fputs(ENTER_SCREEN, stdout);
}

static void show_until_end(int signals)
{
	uint64_t due_ns = pi_now() + REFRESH_NS;

	for (uint64_t shown = 0; !options.iterations || shown < options.iterations;) {
		struct pollfd waits[] = { { signals, POLLIN, 0 },
					  { pi_live_folder_fd(&top.folder), POLLIN, 0 },
					  { top.is_interactive ? STDIN_FILENO : -1, POLLIN, 0 } };
		struct timespec wait = pi_timespec(due_ns - PI_MIN(due_ns, pi_now()));
		struct signalfd_siginfo signal;
		int ready = ppoll(waits, PI_COUNT(waits), &wait, NULL);

		if ((waits[0].revents && read(signals, &signal, sizeof(signal)) > 0 &&
		     signal.ssi_signo != SIGWINCH) ||
		    waits[1].revents || (waits[2].revents && !take_keys()))
			return;
		if (top.is_interactive && (ready > 0 || !top.is_paused))
			draw();
		if (ready == 0)
			shown +=
				top.is_interactive || (print_table(stdout) && putchar('\n') != EOF);
		if (fflush(stdout) != 0)
			return;
		due_ns = ready == 0 ? pi_now() + REFRESH_NS : due_ns;
	}
}

static int run(char **operands)
{
	const char *arguments[10] = { "-a" };
	const char *given[][2] = { { "-p", options.pids },
				   { "--cgroup", options.cgroup },
				   { "-e", options.events },
				   { "-i", options.interval } };
	size_t count = !options.pids;
	struct pi_err err;
	sigset_t taken;

	if (*operands)
		pi_usage_error("unexpected argument '%s'; name a process with -p", *operands);
	if (options.pids && (options.all || options.cgroup))
		pi_usage_error("give only one of -p, and -a or --cgroup");
	if (options.window_ns < PI_SECOND || options.window_ns > 600 * PI_SECOND)
		pi_usage_error("--window must be from 1s to 10m");
	for (size_t i = 0; i < PI_COUNT(given); i++)
		for (size_t part = 0; given[i][1] && part < 2; part++)
			arguments[count++] = given[i][part];
	arguments[count] = NULL;
	pi_cli_choose_names(true);
	pi_cli_query.detail.modules = pi_cli_query.in_own_unit = true;
	top.table.rows = !options.has_limit ? PLAIN_ROWS : options.limit ?: SIZE_MAX;
	if (pi_live_folder_start(&top.folder, arguments, options.window_ns, &err) < 0)
		return pi_cli_status(-1, &err);

	sigemptyset(&taken);
	for (const int *signal = (const int[]){ SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH, 0 };
	     *signal; signal++)
		sigaddset(&taken, *signal);
	sigprocmask(SIG_BLOCK, &taken, NULL);
	top.is_interactive = isatty(STDOUT_FILENO) && tcgetattr(STDIN_FILENO, &top.terminal) == 0;
	if (top.is_interactive) {
		take_terminal();
		draw();
	}
	show_until_end(signalfd(-1, &taken, SFD_CLOEXEC));
	if (top.is_interactive) {
		fputs(LEAVE_SCREEN, stdout);
		fflush(stdout);
		tcsetattr(STDIN_FILENO, TCSAFLUSH, &top.terminal);
	}
	return pi_live_folder_stop(&top.folder);
}

static const struct pi_option table[] = {
	{ "pid", 'p', "PID,...", "these processes and their descendants", .text = &options.pids },
	{ "all", 'a', NULL, "every process that you may observe (the default)",
	  .given = &options.all },
	{ "cgroup", 0, "CGROUP", "every such process in this cgroup", .text = &options.cgroup },
	{ "event", 'e', "EVENT,...", "as for record (default: cpu); the key e shows the next",
	  .text = &options.events },
	{ "interval", 'i', "TIME", "as for record", .text = &options.interval },
	{ "window", 0, "TIME", "how far back the table goes (default 5s)",
	  .duration = &options.window_ns },
	{ "limit", 'n', "N",
	  "at most N rows (default: what fits, or " PI_QUOTE(PLAIN_ROWS) " without a terminal)",
	  .given = &options.has_limit, .count = &options.limit },
	{ "iterations", 0, "N", "end after N tables", .count = &options.iterations },
	{ .help = "Keys: the arrows choose a row, and Enter shows its callers or the table again. "
		  "e shows the next event, and g the next grouping. s sorts by self or total, m "
		  "hides or shows libraries, p pauses, and q quits." },
	{ .group = pi_frame_options },
	{ 0 },
};

const struct pi_command pi_top_command = {
	"top",
	"watch the hottest functions of a process or the machine, live",
	.usage = "pinspect top [-p PID | -a] [OPTION...]",
	.description = "Shows the hottest functions of the last seconds, anew each second. Without "
		       "a terminal, it prints one table after the other.",
	.examples = "pinspect top -p 4711\n"
		    "pinspect top -p 4711 -e cpu,wall,alloc\n"
		    "pinspect top -a --group-by program",
	.options = table,
	.run = run,
};
