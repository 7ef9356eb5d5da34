/* tiny [-Dkey=value]... [--explain] FILE: the runtime. It has no code for profilers. */
#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "tiny.h"

static EM_Handle em;
static const char *path;

/* Without exit handlers, since the tick thread may be inside a compiler. */
void die(const char *format, ...)
{
	va_list arguments;

	fflush(stdout);
	va_start(arguments, format);
	fputs("tiny: ", stderr);
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
	va_end(arguments);
	_Exit(1);
}

static void print(uint64_t number)
{
	printf("%" PRIu64 "\n", number);
}

static void divided_by_zero(const struct function *function)
{
	die("%s divides by zero", function->name);
}

static void *lookup(const char *name)
{
	if (strcmp(name, "print") == 0)
		return print;
	return strcmp(name, "divided_by_zero") == 0 ? divided_by_zero : NULL;
}

/* The code of a function that has none yet. */
static uint64_t stub(struct function *function, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
	uint64_t arguments[] = { a, b, c, d }, result;

	if (em_execute_method(em, function, &result, arguments) != JIT_SUCCESS)
		die("no compiler took %s", function->name);
	return result;
}

static void execute(void *context __attribute__((unused)), Method_Handle method, void *result,
		    void *arguments)
{
	struct function *function = method;
	const uint64_t *in = arguments;

	*(uint64_t *)result = function->code(function, in[0], in[1], in[2], in[3]);
}

static void describe(void *context __attribute__((unused)), Method_Handle method,
		     EM_MethodInfo *info)
{
	static const char *const descriptors[] = { "()", "(N)", "(NN)", "(NNN)", "(NNNN)" };
	const struct function *function = method;

	*info = (EM_MethodInfo){ .name = function->name,
				 .descriptor = descriptors[function->parameters],
				 .bytecode_size = function->length };
}

static struct function *load(void)
{
	FILE *file = fopen(path, "r");
	char *text = NULL;
	size_t size;

	if (!file || (getdelim(&text, &size, 0, file) < 0 && ferror(file)))
		die("cannot read %s: %s", path, strerror(errno));

	struct function *functions = parse(path, ftell(file) == 0 ? "" : text);
	fclose(file);
	free(text);
	return functions;
}

static void start_manager(const char *const *properties)
{
	char *self = realpath("/proc/self/exe", NULL), error[1024];
	EM_Options options = { .size = sizeof(options),
			       .describe = describe,
			       .execute = execute,
			       .lookup = lookup,
			       .jits = (const EM_Jit *[]){ &baseline, NULL },
			       .properties = properties,
			       .directory = self ? dirname(self) : NULL,
			       .tick_thread = true };

	if (!(em = em_new(&options, error, sizeof(error))))
		die("%s", error);
	free(self);
}

static void explain(struct function *functions)
{
	char story[2048];

	for (struct function *function = functions; function; function = function->next) {
		em_explain(em, function, story, sizeof(story));
		fprintf(stderr, "== %s\n%s", function->name, story);
	}
}

int main(int argc, char **argv)
{
	const char *properties[argc];
	struct function *first = NULL;
	bool explains = false, understood = true;
	int count = 0;

	for (int i = 1; i < argc; i++) {
		if (strncmp(argv[i], "-D", 2) == 0)
			properties[count++] = argv[i] + 2;
		else if (strcmp(argv[i], "--explain") == 0)
			explains = true;
		else if (*argv[i] != '-' && !path)
			path = argv[i];
		else
			understood = false;
	}
	if (!path || !understood) {
		fputs("usage: tiny [-Dem.properties=NAME] [-Dkey=value]... [--explain] FILE\n",
		      stderr);
		return 2;
	}
	properties[count] = NULL;

	struct function *functions = load();
	for (struct function *function = functions; function; function = function->next) {
		function->code = stub;
		if (strcmp(function->name, "main") == 0)
			first = function;
	}
	if (!first)
		die("%s has no function main", path);
	start_manager(properties);
	stub(first, 0, 0, 0, 0);
	if (explains)
		explain(functions);
	em_free(em);
	return 0;
}
