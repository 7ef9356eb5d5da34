/* methods.h: the methods that call trees refer to by number. Copies of a class share their numbers,
 * so the table holds nothing of a JVM, and does not grow as classes are loaded again and again. The
 * caller lets one thread add at a time. Looking up needs no lock. A zeroed table is empty. */
#ifndef PI_CALLTREE_METHODS_H
#define PI_CALLTREE_METHODS_H

#include <stdatomic.h>

#include "base/arena.h"
#include "base/index.h"
#include "classfile/class.h"

#define PI_METHOD_FOLDED 1
#define PI_FIRST_METHOD 2
#define PI_METHODS_A_PAGE 4096
#define PI_METHOD_PAGES 4096

/* Added to the number in a leaf that only counts. PinspectProbe.java has it too. */
#define PI_TALLIED (1u << 30)

/* The values are stored in files. */
enum pi_method_trait {
	PI_METHOD_NATIVE = 1,
	PI_METHOD_INTRINSIC = 2, /* compiled callers pass no probe, so its count is a lower bound */
	PI_METHOD_CONSTRUCTOR = 4,
	PI_METHOD_OUTGROWN = 8,	 /* its probes make it too large for the JIT */
	PI_METHOD_COUNTED = 16,	 /* ADAPTIVE has stopped timing it */
	PI_METHOD_UNPROBED = 32, /* and counting it, so its count is a lower bound */
};

struct pi_call_method {
	const char *owner, *name, *descriptor; /* as in the class file */
	const char *shown;		       /* all three, as one word that is safe to print */
	const char *_Atomic base;	       /* a constructor's superclass, or NULL */
	const char *_Atomic refusal;	       /* why it has no probes, or NULL */
	char *story;			       /* lines on why ADAPTIVE does not time it, or NULL */
	_Atomic uint32_t traits;
};

struct pi_call_methods {
	struct pi_call_method *pages[PI_METHOD_PAGES];
	_Atomic uint32_t count;
	struct pi_index index;
	struct pi_arena arena;
};

/* Returns its number, or 0 when memory is out or there are 16 million. */
uint32_t pi_call_methods_add(struct pi_call_methods *methods, struct pi_utf owner,
			     struct pi_utf name, struct pi_utf descriptor);

/* Never NULL: any other number is that of "[unknown]". */
struct pi_call_method *pi_call_method(const struct pi_call_methods *methods, uint32_t id);

/* One more than the last number. */
static inline uint32_t pi_call_methods_end(const struct pi_call_methods *methods)
{
	return PI_FIRST_METHOD + methods->count;
}

/* The letter that JProf's logs put in front of it. */
char pi_call_method_type(const struct pi_call_method *method);

void pi_call_methods_clear(struct pi_call_methods *methods);

/* Any bytes as one printable word, with `_` for spaces and quotes. NULL when memory is out. */
char *pi_call_word(struct pi_arena *arena, const char *text, size_t length);

#endif
