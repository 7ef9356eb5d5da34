/* tiny.h: a small language of functions on unsigned 64-bit numbers, as its compilers see it. */
#ifndef TINY_H
#define TINY_H

#include <em_vm.h>

#define PARAMETERS 4

enum operation {
	/* result = a OP b */
	MULTIPLY,
	DIVIDE,
	REMAINDER,
	ADD,
	SUBTRACT,
	SHIFT_LEFT,
	SHIFT_RIGHT,
	AND,
	XOR,
	OR,
	LESS,
	AT_MOST,
	MORE,
	AT_LEAST,
	EQUAL,
	UNEQUAL,

	MOVE,
	CALL,
	PRINT,
	RETURN,
	JUMP,
	UNLESS, /* jumps if its operand is 0 */
};

struct operand {
	bool is_variable;
	uint64_t number; /* of the variable, or the constant */
};

struct instruction {
	enum operation operation;
	uint32_t result, target;
	struct operand operands[PARAMETERS];
	struct function *callee;
};

/* Every call passes the callee and all four arguments, so one stub can stand in for any code. */
typedef uint64_t entry_point(struct function *self, uint64_t a, uint64_t b, uint64_t c, uint64_t d);

/* The Method_Handle. */
struct function {
	entry_point *_Atomic code;
	struct function *next;
	const char *name;
	uint32_t parameters, variables, length;
	struct instruction *instructions;
};

/* The keys of an UNLESS in the edge profile. A division's key in the value profile is its index. */
#define KEY_TRUE(index) (2 * (index))
#define KEY_FALSE(index) (2 * (index) + 1)

/* How C and this language spell the operations up to UNEQUAL. */
extern const char *const symbols[];

/* The list of the text's functions. Ends the program if it is wrong. */
struct function *parse(const char *path, const char *text);

__attribute__((noreturn, format(printf, 1, 2))) void die(const char *format, ...);

extern const EM_Jit baseline;

#endif
