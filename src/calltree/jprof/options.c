#include "calltree/jprof/options.h"

#include <ctype.h>

#include "base/lines.h"
#include "base/setting_line.h"

#define BLANKS " \t\r"
#define DEEPEST_CONFIG 8
#define LONGEST_NAME 32
#define HELP_COLUMN 24
#define HELP_WIDTH 100

#define EACH_ROW(row) \
	for (const struct pi_jprof_option *row = pi_jprof_option_table; row->help; row++)

static char *trim(char *text)
{
	text += strspn(text, BLANKS);
	for (char *end = text + strlen(text); end > text && strchr(BLANKS, end[-1]);)
		*--end = '\0';
	return text;
}

static const struct pi_jprof_option *find(const char *name)
{
	EACH_ROW(row)
	if (row->name &&
	    (!strcasecmp(row->name, name) || (row->alias && !strcasecmp(row->alias, name))))
		return row;
	return NULL;
}

/* The number of letters to add, drop or change. */
static size_t distance(const char *typed, const char *name)
{
	size_t costs[LONGEST_NAME + 1], length = strlen(name);

	for (size_t j = 0; j <= length; j++)
		costs[j] = j;
	for (size_t i = 0; typed[i] && i < LONGEST_NAME; i++) {
		size_t diagonal = costs[0]++;
		for (size_t j = 1; j <= length; j++) {
			size_t changed =
				diagonal + (toupper((unsigned char)typed[i]) != name[j - 1]);
			diagonal = costs[j];
			costs[j] = PI_MIN(changed, PI_MIN(costs[j], costs[j - 1]) + 1);
		}
	}
	return costs[length];
}

static int refuse_unknown(const char *typed, struct pi_err *err)
{
	const char *nearest = "", *prefix = "";
	size_t least = SIZE_MAX;
	bool negated = strncasecmp(typed, "NO", 2) == 0;

	EACH_ROW(row)
	for (int i = 0; i < 4; i++) {
		const char *name = i % 2 ? row->alias : row->name;
		bool without = i >= 2;
		if (!name || (without && !negated) || distance(typed + 2 * without, name) >= least)
			continue;
		least = distance(typed + 2 * without, name);
		nearest = name;
		prefix = without ? "NO" : "";
	}
	return pi_fail(err, EINVAL, "unknown option '%.100s'; did you mean %s%s? HELP lists them",
		       typed, prefix, nearest);
}

static int check_form(const struct pi_jprof_option *row, const struct pi_jprof_use *use,
		      struct pi_err *err)
{
	if (use->value && (row->form == PI_JPROF_FLAG || !use->on))
		return pi_fail(err, EINVAL, "%s%s takes no value", use->on ? "" : "NO", row->name);
	if (row->form == PI_JPROF_VALUE && (!use->value || !*use->value))
		return pi_fail(err, EINVAL, "%s needs a value, as in %s=%s", row->name, row->name,
			       row->operand);
	return 0;
}

static int take_option(struct pi_jprof_options *options, char *text, bool implied,
		       struct pi_err *err)
{
	char *name = trim(strsep(&text, "="));
	char *value = text ? trim(text) : NULL;
	struct pi_jprof_use use = { options, NULL, value, *name != '-', implied };
	int rc = value ? pi_unquote(value, err) : 0;

	if (rc < 0)
		return rc;
	name += *name == '-' || *name == '+';

	const struct pi_jprof_option *row = find(name);
	if (!row && use.on && strncasecmp(name, "NO", 2) == 0 && (row = find(name + 2)))
		use.on = false;
	if (!row)
		return refuse_unknown(name, err);

	size_t index = (size_t)(row - pi_jprof_option_table);
	rc = check_form(row, &use, err);
	if (rc < 0 || (implied && options->given[index]))
		return rc;
	if (strcmp(row->name, "PLAYBACK") == 0)
		for (size_t i = 0; i < PI_MAX_JPROF_OPTIONS; i++)
			if (options->given[i])
				return pi_fail(err, EINVAL, "PLAYBACK must be the first option");
	options->given[index] = !implied;
	options->chosen[index] = use.on;
	use.field = (char *)options + row->field;
	rc = row->set(&use, err);
	return rc < 0 ? pi_wrap(err, rc, "%s", row->name) : 0;
}

static int take_list(struct pi_jprof_options *options, const char *list, bool implied,
		     struct pi_err *err)
{
	char *rest = pi_arena_string(&options->strings, list, strlen(list));
	int rc = rest ? 0 : pi_fail(err, ENOMEM, "out of memory");

	while (rest && rc == 0) {
		char *item = rest, *end = pi_find_unquoted(rest, ",");
		rest = *end ? end + 1 : NULL;
		*end = '\0';
		item = trim(item);
		rc = *item ? take_option(options, item, implied, err) : 0;
	}
	return rc;
}

int pi_jprof_read_config(const struct pi_jprof_use *use, struct pi_err *err)
{
	unsigned *depth = use->field;
	PI_CLEANUP(free) char *text = NULL;
	int rc = *depth == DEEPEST_CONFIG
			 ? pi_fail(err, ELOOP, "files are nested more than %d deep", DEEPEST_CONFIG)
			 : pi_read_small_text(use->value, &text, err);
	unsigned number = 0;

	if (rc < 0)
		return rc;
	++*depth;
	for (char *rest = text; rest && rc == 0; number++) {
		char *line = strsep(&rest, "\n");
		rc = pi_cut_comment(line, err) ?: take_list(use->options, line, false, err);
	}
	--*depth;
	return rc < 0 ? pi_wrap(err, rc, "%s, line %u", use->value, number) : 0;
}

int pi_jprof_options_parse(struct pi_jprof_options *options, const char *text, struct pi_err *err)
{
	bool applied[PI_MAX_JPROF_OPTIONS] = { false };

	*options = (struct pi_jprof_options){ 0 };
	pi_jprof_set_defaults(options);

	int rc = take_list(options, text ?: "", false, err);
	if (rc == 0)
		rc = take_list(options, pi_jprof_default_mode(options), true, err);
	/* What is implied may imply more, in any row. */
	for (size_t i = 0; rc == 0 && pi_jprof_option_table[i].help;) {
		if (!options->chosen[i] || applied[i] || !pi_jprof_option_table[i].implies) {
			i++;
			continue;
		}
		applied[i] = true;
		rc = take_list(options, pi_jprof_option_table[i].implies, true, err);
		i = 0;
	}
	return rc < 0 ? rc : pi_jprof_settle(options, err);
}

void pi_jprof_options_clear(struct pi_jprof_options *options)
{
	pi_selection_clear(&options->threads);
	pi_selection_clear(&options->methods);
	pi_selection_clear(&options->object_classes);
	pi_arena_clear(&options->strings);
}

bool pi_jprof_was_given(const struct pi_jprof_options *options, const char *name)
{
	size_t index = (size_t)(find(name) - pi_jprof_option_table);

	return options->given[index] && options->chosen[index];
}

bool pi_jprof_was_negated(const struct pi_jprof_options *options, const char *name)
{
	size_t index = (size_t)(find(name) - pi_jprof_option_table);

	return options->given[index] && !options->chosen[index];
}

static void print_words(const char *text, int *column, FILE *out)
{
	while (*text) {
		int length = (int)strcspn(text, " ");
		if (*column + 1 + length > HELP_WIDTH) {
			fputc('\n', out);
			*column = 0;
		}
		*column +=
			fprintf(out, "%*s%.*s", PI_MAX(HELP_COLUMN - *column, 1), "", length, text);
		text += length + (text[length] == ' ');
	}
}

static void print_row(const struct pi_jprof_option *row, FILE *out)
{
	bool optional = row->form == PI_JPROF_EITHER;
	int column = fprintf(out, "  %s%s%s", row->name, row->alias ? " | " : "", row->alias ?: "");

	if (row->operand)
		column += fprintf(out, optional ? "[=%s]" : "=%s", row->operand);
	if (column >= HELP_COLUMN)
		column = HELP_WIDTH;
	print_words(row->help, &column, out);
	if (row->implies) {
		print_words("Implies", &column, out);
		print_words(row->implies, &column, out);
	}
	fputc('\n', out);
}

void pi_jprof_print_help(const struct pi_jprof_options *options, FILE *out)
{
	fputs("JPROF Version_" PI_VERSION " (JVMTI) (pinspect)\n", out);
	if (!options->help && !options->all_help)
		return;
	fputs("\nUsage: java -agentlib:jprof=OPTION,OPTION... Letter case does not matter. NOx and "
	      "-x "
	      "negate x.\n",
	      out);
	EACH_ROW(row)
	{
		if (row->rare && !options->all_help)
			continue;
		if (row->form == PI_JPROF_HEADING)
			fprintf(out, "\n%s:\n", row->help);
		else
			print_row(row, out);
	}
}
