/* From text to instructions, in one pass. docs/reference/em.md has the grammar. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tiny.h"

#define MOST_VARIABLES 4096
#define DEEPEST 200
#define LOOSEST 6

const char *const symbols[] = { "*", "/", "%", "+",  "-", "<<", ">>", "&",
				"^", "|", "<", "<=", ">", ">=", "==", "!=" };
static const int levels[] = { 0, 0, 0, 1, 1, 2, 2, 3, 4, 5, 6, 6, 6, 6, 6, 6 };

static const char *source, *token;
static size_t length;
static unsigned line = 1, depth;
static struct function *functions, *current;
static char *variables[MOST_VARIABLES]; /* NULL for a temporary */

#define fail(format, ...) die("%s:%u: " format, source, line, ##__VA_ARGS__)

static void *checked(void *memory)
{
	if (!memory)
		die("out of memory");
	return memory;
}

static void advance(void)
{
	token += length;
	while (isspace((unsigned char)*token) || *token == '#') {
		line += *token == '\n';
		token += *token == '#' ? strcspn(token, "\n") : 1;
	}
	for (length = 0; isalnum((unsigned char)token[length]) || token[length] == '_';)
		length++;
	if (length == 0 && *token)
		length = strchr("<>=!", *token) && (token[1] == '=' || token[1] == *token) ? 2 : 1;
}

static bool accept(const char *text)
{
	bool found = strlen(text) == length && strncmp(token, text, length) == 0;

	if (found)
		advance();
	return found;
}

static void expect(const char *text)
{
	if (!accept(text))
		fail("expected %s", text);
}

static char *take_name(void)
{
	if (!isalpha((unsigned char)*token))
		fail("expected a name or a number");

	char *name = checked(strndup(token, length));
	advance();
	return name;
}

/* Takes over the name. */
static uint32_t variable(char *name, bool declares)
{
	for (uint32_t i = 0; name && i < current->variables; i++) {
		if (variables[i] && strcmp(variables[i], name) == 0) {
			free(name);
			return i;
		}
	}
	if (!declares)
		fail("%s has no value", name);
	if (current->variables == MOST_VARIABLES)
		fail("%s is too long", current->name);
	variables[current->variables] = name;
	return current->variables++;
}

/* Takes over the name. Calls and the definition must agree on the parameters. */
static struct function *function_named(char *name, uint32_t parameters)
{
	struct function **at = &functions;

	while (*at && strcmp((*at)->name, name) != 0)
		at = &(*at)->next;
	if (*at) {
		free(name);
	} else {
		*at = checked(calloc(1, sizeof(**at)));
		**at = (struct function){ .name = name, .parameters = parameters };
	}
	if ((*at)->parameters != parameters)
		fail("%s has %u arguments elsewhere", (*at)->name, (*at)->parameters);
	return *at;
}

static uint32_t emit(struct instruction instruction)
{
	current->instructions = checked(
		reallocarray(current->instructions, current->length + 1, sizeof(instruction)));
	current->instructions[current->length] = instruction;
	return current->length++;
}

static struct operand emit_value(struct instruction instruction)
{
	instruction.result = variable(NULL, true);
	emit(instruction);
	return (struct operand){ true, instruction.result };
}

static struct operand expression(int level);

static struct operand call(char *name)
{
	struct instruction instruction = { .operation = CALL };
	uint32_t count = 0;

	while (!accept(")")) {
		if (count > 0)
			expect(",");
		if (count == PARAMETERS)
			fail("a call has at most %d arguments", PARAMETERS);
		instruction.operands[count++] = expression(LOOSEST);
	}
	instruction.callee = function_named(name, count);
	return emit_value(instruction);
}

static struct operand primary(void)
{
	struct operand operand = { 0 };
	char *end;

	if (++depth > DEEPEST)
		fail("this is nested too deeply");
	if (accept("(")) {
		operand = expression(LOOSEST);
		expect(")");
	} else if (isdigit((unsigned char)*token)) {
		errno = 0;
		operand.number = strtoull(token, &end, 10);
		if (errno || end != token + length)
			fail("%.*s is not a 64-bit number", (int)length, token);
		advance();
	} else {
		char *name = take_name();
		operand =
			accept("(") ? call(name) : (struct operand){ true, variable(name, false) };
	}
	depth--;
	return operand;
}

static struct operand expression(int level)
{
	if (level < 0)
		return primary();

	struct operand left = expression(level - 1);
	for (;;) {
		enum operation operation = MULTIPLY;
		while (operation < MOVE &&
		       !(levels[operation] == level && accept(symbols[operation])))
			operation++;
		if (operation == MOVE)
			return left;
		left = emit_value((struct instruction){
			operation, .operands = { left, expression(level - 1) } });
	}
}

static uint32_t emit_with_operand(enum operation operation)
{
	return emit((struct instruction){ operation, .operands = { expression(LOOSEST) } });
}

static void land(uint32_t jump)
{
	current->instructions[jump].target = current->length;
}

static void block(void);

static void statement(void)
{
	uint32_t start = current->length;

	if (accept("while")) {
		uint32_t test = emit_with_operand(UNLESS);
		block();
		emit((struct instruction){ JUMP, .target = start });
		land(test);
	} else if (accept("if")) {
		uint32_t test = emit_with_operand(UNLESS);
		block();

		bool has_else = accept("else");
		uint32_t jump = has_else ? emit((struct instruction){ .operation = JUMP }) : 0;
		land(test);
		if (has_else) {
			block();
			land(jump);
		}
	} else if (accept("return")) {
		emit_with_operand(RETURN);
	} else if (accept("print")) {
		emit_with_operand(PRINT);
	} else {
		char *name = take_name();
		expect("=");

		uint32_t move = emit_with_operand(MOVE);
		current->instructions[move].result = variable(name, true);
	}
}

static void block(void)
{
	if (++depth > DEEPEST)
		fail("this is nested too deeply");
	expect("{");
	while (!accept("}"))
		statement();
	depth--;
}

static void definition(void)
{
	uint32_t count = 0;

	expect("fn");

	char *name = take_name();
	expect("(");
	while (!accept(")")) {
		if (count > 0)
			expect(",");
		if (count == PARAMETERS)
			fail("a function has at most %d parameters", PARAMETERS);
		variables[count++] = take_name();
	}
	current = function_named(name, count);
	if (current->length > 0)
		fail("%s is defined twice", current->name);
	current->variables = count;
	block();
	emit((struct instruction){ .operation = RETURN });
	for (uint32_t i = 0; i < current->variables; i++)
		free(variables[i]);
}

struct function *parse(const char *path, const char *text)
{
	source = path;
	token = text + (strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0);
	for (advance(); *token;)
		definition();
	for (struct function *function = functions; function; function = function->next)
		if (function->length == 0)
			die("%s: %s is not defined", path, function->name);
	return functions;
}
