/* `pinspect rmss`. */
#include <inttypes.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "cli/cli.h"
#include "measure/rmss/knee.h"
#include "read/text/json.h"
#include "read/text/table.h"

#define MOST_SIZES 1000
#define DEFAULT_STEPS 8
#define MB (UINT64_C(1) << 20)

/* Shared libraries that others have mapped always stay. Only more than this is worth a word. */
#define USUAL_RESIDUE (8 * MB)

static struct {
	uint64_t size, from, to, step; /* 0 if not given */
	bool skips_trial, as_json;
	const char *path;
	char *const *command;

	struct pi_files files;
	struct pi_rmss_row rows[1 + MOST_SIZES];
	size_t planned, done;
	uint64_t residue; /* the most before any run */
	sigset_t child_mask;
	int signals, exec_error;
	off_t input_start; /* negative unless standard input can be rewound */
	bool has_size, has_from, has_to, has_step;
} rmss;

static struct pi_figure size_figure(uint64_t bytes)
{
	struct pi_figure figure;

	snprintf(figure.text, sizeof(figure.text), "%.*f MB", bytes % MB ? 1 : 0,
		 (double)bytes / MB);
	return figure;
}

static struct pi_figure known_figure(uint64_t value, struct pi_figure (*format)(uint64_t))
{
	return value == PI_NOT_KNOWN ? (struct pi_figure){ "-" } : format(value);
}

static void print_row(struct pi_table *table, const struct pi_rmss_row *row)
{
	const struct pi_rmss_result *run = &row->result;

	pi_table_cell(table, row->size ? size_figure(row->size).text : "no limit");
	pi_table_cell(table, pi_duration_figure(run->elapsed_ns).text);
	pi_table_cell(table, pi_duration_figure(run->cpu_ns).text);
	pi_table_cell(table, pi_count_figure(run->major_faults).text);
	pi_table_cell(table, known_figure(run->cgroup.refaults, pi_count_figure).text);
	pi_table_cell(table, size_figure(run->read_bytes).text);
	pi_table_cell(table, known_figure(run->cgroup.peak_bytes, size_figure).text);
	pi_table_cell(table, known_figure(run->cgroup.oom_kills, pi_count_figure).text);
	if (WIFSIGNALED(run->wait_status))
		fprintf(table->out, "signal %d\n", WTERMSIG(run->wait_status));
	else
		fprintf(table->out, "exit %d\n", WEXITSTATUS(run->wait_status));
}

static void print_text(FILE *out)
{
	const struct pi_rmss_row *rows = rmss.rows;
	struct pi_table table = { .out = out,
				  .columns = { { "Size", 10 },
					       { "Time", 9 },
					       { "CPU time", 9 },
					       { "Major faults", 13 },
					       { "Refaults", 11 },
					       { "Read", 10 },
					       { "Peak", 10 },
					       { "OOM kills", 10 } } };

	fputc('\n', out);
	pi_table_head(&table, "Ended by");
	for (size_t i = 0; i < rmss.done; i++)
		print_row(&table, &rows[i]);
	if (rmss.size || rmss.done < 2)
		return;

	size_t knee = pi_rmss_knee(rows, rmss.done);
	if (rows[0].result.wait_status != 0)
		fputs("\nThe command fails even without a limit.", out);
	if (knee == 0)
		fprintf(out, "\nNo knee in this range: even %s is too little.\n",
			size_figure(rows[1].size).text);
	else if (knee + 1 == rmss.done && rmss.done < rmss.planned)
		fprintf(out, "\nThe sweep was cut short at %s, which is enough.\n",
			size_figure(rows[knee].size).text);
	else if (knee + 1 == rmss.done)
		fprintf(out, "\nNo knee in this range: even %s is enough.\n",
			size_figure(rows[knee].size).text);
	else
		fprintf(out, "\nThe knee is at %s: that is enough, and %s is too little.\n",
			size_figure(rows[knee].size).text, size_figure(rows[knee + 1].size).text);
}

static void put_known(struct pi_json *json, const char *key, uint64_t value)
{
	if (value == PI_NOT_KNOWN)
		pi_json_null(json, key);
	else
		pi_json_number(json, key, value);
}

static void print_json(FILE *out)
{
	struct pi_json json = { .out = out };
	size_t knee = rmss.size ? 0 : pi_rmss_knee(rmss.rows, rmss.done);

	pi_json_open(&json, NULL, '{');
	pi_json_open(&json, "runs", '[');
	for (size_t i = 0; i < rmss.done; i++) {
		const struct pi_rmss_row *row = &rmss.rows[i];
		const struct pi_rmss_result *run = &row->result;
		bool killed = WIFSIGNALED(run->wait_status);
		pi_json_open(&json, NULL, '{');
		put_known(&json, "size_bytes", row->size ?: PI_NOT_KNOWN);
		pi_json_number(&json, "elapsed_ns", run->elapsed_ns);
		pi_json_number(&json, "cpu_ns", run->cpu_ns);
		pi_json_number(&json, "major_faults", run->major_faults);
		put_known(&json, "refaults", run->cgroup.refaults);
		pi_json_number(&json, "read_bytes", run->read_bytes);
		put_known(&json, "peak_bytes", run->cgroup.peak_bytes);
		put_known(&json, "oom_kills", run->cgroup.oom_kills);
		put_known(&json, "exit_status",
			  killed ? PI_NOT_KNOWN : (uint64_t)WEXITSTATUS(run->wait_status));
		put_known(&json, "signal",
			  killed ? (uint64_t)WTERMSIG(run->wait_status) : PI_NOT_KNOWN);
		if (!rmss.size && row->size)
			pi_json_bool(&json, "fits", pi_rmss_fits(row, rmss.rows));
		pi_json_close(&json, '}');
	}
	pi_json_close(&json, ']');
	put_known(&json, "knee_bytes",
		  knee > 0 && knee + 1 < rmss.done ? rmss.rows[knee].size : PI_NOT_KNOWN);
	pi_json_number(&json, "files", rmss.files.paths.count);
	pi_json_number(&json, "still_cached_bytes", rmss.residue);
	pi_json_bool(&json, "complete", rmss.done == rmss.planned);
	pi_json_close(&json, '}');
	fputc('\n', out);
}

static int run_once(struct pi_rmss_row *row, bool is_trial, struct pi_err *err)
{
	struct pi_rmss_request request = { .argv = rmss.command,
					   .size = row->size,
					   .learnt = is_trial ? &rmss.files : NULL,
					   .child_mask = &rmss.child_mask,
					   .cancel = rmss.signals };
	/* Evict before the trial too: its cgroup then takes along what we do not see it read. */
	struct pi_residue residue = pi_files_evict(&rmss.files);

	if (!is_trial && residue.bytes > USUAL_RESIDUE && rmss.residue <= USUAL_RESIDUE)
		pi_cli_message("warning: %s of the command's files stay cached, and so cost it "
			       "nothing; the "
			       "largest part is %s, which is mapped elsewhere or has no disk",
			       size_figure(residue.bytes).text, residue.largest);
	rmss.residue = is_trial ? 0 : PI_MAX(rmss.residue, residue.bytes);
	if (rmss.input_start >= 0)
		lseek(STDIN_FILENO, rmss.input_start, SEEK_SET);

	int rc = pi_rmss_run(&request, &row->result, err);
	rmss.exec_error = row->result.exec_error;
	/* In a small size, exec itself can run out of memory. */
	if (rmss.exec_error == ENOMEM && row->size) {
		row->result.wait_status = W_EXITCODE(pi_cli_exec_status(ENOMEM), 0);
		return rmss.exec_error = 0;
	}
	return rc;
}

static int watch_signals(struct pi_err *err)
{
	static const int fatal[] = { SIGINT, SIGTERM, SIGQUIT, SIGHUP };
	struct sigaction action;
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < PI_COUNT(fatal); i++)
		if (sigaction(fatal[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&set, fatal[i]);
	sigprocmask(SIG_BLOCK, &set, &rmss.child_mask);
	rmss.signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	return rmss.signals < 0 ? pi_fail(err, errno, "signalfd: %m") : 0;
}

static int fatal_signal(void)
{
	struct signalfd_siginfo info;

	return read(rmss.signals, &info, sizeof(info)) > 0 ? (int)info.ssi_signo : 0;
}

static void warn_of_piped_input(void)
{
	struct stat input;

	if (rmss.planned + !rmss.skips_trial > 1 && fstat(STDIN_FILENO, &input) == 0 &&
	    S_ISFIFO(input.st_mode))
		pi_cli_message("warning: standard input is a pipe, so what the first run reads is "
			       "gone for the others; give it a file, as in <FILE");
}

static int measure(void)
{
	struct pi_err err;
	FILE *out = NULL;
	int signal = 0;

	rmss.input_start = lseek(STDIN_FILENO, 0, SEEK_CUR);
	pi_files_add_command(&rmss.files, rmss.command);
	if (watch_signals(&err) < 0 || pi_cgroup_probe(&err) < 0 ||
	    !(out = pi_cli_open_output(rmss.path, &err))) {
		pi_cli_message("%s", err.msg);
		return PI_EXIT_FAILURE;
	}
	warn_of_piped_input();

	int rc = rmss.skips_trial ? 0 : run_once(&(struct pi_rmss_row){ 0 }, true, &err);
	while (!(signal = fatal_signal()) && rc == 0 && rmss.done < rmss.planned) {
		rc = run_once(&rmss.rows[rmss.done], false, &err);
		/* Ctrl-C may reach the command first, and that is no result. */
		if ((signal = fatal_signal()))
			break;
		rmss.done += rc == 0;
	}
	if (rmss.done > 0)
		(rmss.as_json ? print_json : print_text)(out);
	if (rc < 0 && !signal)
		pi_cli_message("%s", err.msg);

	int status = pi_cli_close_output(out, rmss.path);
	if (signal)
		return pi_cli_exit_like(W_EXITCODE(0, signal));
	if (rmss.exec_error)
		return pi_cli_exec_status(rmss.exec_error);
	return rc < 0 ? PI_EXIT_FAILURE : status;
}

static void plan_sizes(void)
{
	if (rmss.size ? rmss.from || rmss.to || rmss.step : !rmss.from || !rmss.to)
		pi_usage_error("give either --size, or --from and --to");
	rmss.rows[rmss.planned++].size = rmss.size;
	if (rmss.size)
		return;

	uint64_t least = PI_MIN(rmss.from, rmss.to), most = PI_MAX(rmss.from, rmss.to);
	uint64_t step = rmss.step ?: PI_MAX(PI_ALIGN_UP((most - least) / DEFAULT_STEPS, MB), MB);
	if ((most - least + step - 1) / step >= MOST_SIZES)
		pi_usage_error("that is more than %d sizes; take a larger --step", MOST_SIZES);
	for (uint64_t size = most; size > least; size -= PI_MIN(step, size))
		rmss.rows[rmss.planned++].size = size;
	rmss.rows[rmss.planned++].size = least;
}

static void check_size(const char *option, uint64_t size, bool given)
{
	struct pi_err err;

	if (given && pi_rmss_check_size(size, &err) < 0)
		pi_usage_error("%s: %s", option, err.msg);
}

static void take_evict(char *path)
{
	struct pi_err err;

	if (pi_files_add_tree(&rmss.files, path, &err) < 0)
		pi_usage_error("--evict: %s", err.msg);
}

static int run(char **command)
{
	check_size("--size", rmss.size, rmss.has_size);
	check_size("--from", rmss.from, rmss.has_from);
	check_size("--to", rmss.to, rmss.has_to);
	if (rmss.has_step && rmss.step < (uint64_t)getpagesize())
		pi_usage_error("--step is less than a page");
	plan_sizes();
	if (!*command)
		pi_usage_error(
			"name a command to run, as in: rmss --size 512M -- java -jar app.jar");
	rmss.command = command;
	return measure();
}

static const struct pi_option table[] = {
	{ "size", 'c', "SIZE", "one size", .given = &rmss.has_size, .size = &rmss.size },
	{ "from", 's', "SIZE", "one end of a range", .given = &rmss.has_from, .size = &rmss.from },
	{ "to", 'f', "SIZE", "its other end", .given = &rmss.has_to, .size = &rmss.to },
	{ "step", 'd', "SIZE", "between sizes (default: an eighth of the range)",
	  .given = &rmss.has_step, .size = &rmss.step },
	{ "evict", 0, "PATH", "also evict this file, or all files under this folder",
	  .take = take_evict },
	{ "no-trial", 0, NULL, "evict only those, the program, and files among its arguments",
	  .given = &rmss.skips_trial },
	{ "output", 'o', "FILE", "write there, apart from the command's output",
	  .text = &rmss.path },
	{ "json", 0, NULL, "print JSON", .given = &rmss.as_json },
	{ 0 },
};

const struct pi_command pi_rmss_command = {
	"rmss",
	"run a command in less memory, and find how much it needs",
	.usage = "pinspect rmss --size SIZE [OPTION...] -- COMMAND [ARGUMENT...]\n"
		 "pinspect rmss --from SIZE --to SIZE [--step SIZE] [OPTION...] -- COMMAND "
		 "[ARGUMENT...]",
	.description = "Runs a command in so much memory, or in each of a range of sizes to find "
		       "the knee: the least that it runs in without paging. A size is in MB unless "
		       "it has a unit, as in 2G. A trial run comes first, to learn which files the "
		       "command uses. They are evicted from the page cache before each run. What a "
		       "run leaves running is killed.",
	.examples = "pinspect rmss --size 256M -- java -jar app.jar",
	.options = table,
	.syntax = PI_OPTIONS_FIRST,
	.run = run,
};
