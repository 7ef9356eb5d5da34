/*
 * names.h: the table of modules, functions and frames that stacks refer to by number.
 *
 * Equal things get equal ids. Ids count up from 1, and 0 means none; adding gives 0 when memory
 * is out. Strings are stored as valid UTF-8, and stay valid until the table is freed. Other
 * pointers that the table gives are valid until the next addition. Not thread-safe.
 */
#ifndef PI_FORMAT_NAMES_H
#define PI_FORMAT_NAMES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/vector.h"

typedef PI_VECTOR(uint32_t) pi_ids;

/* The values of these two enums are stored in files. */
enum pi_function_kind {
	PI_FUNCTION_NATIVE, /* an ELF symbol, still mangled */
	PI_FUNCTION_KERNEL,
	PI_FUNCTION_JAVA,
	PI_FUNCTION_STUB, /* code that a VM generated for itself */
	PI_FUNCTION_JIT,  /* named by a perf map */
	PI_FUNCTION_KINDS
};

enum pi_tier {
	PI_TIER_NONE,
	PI_TIER_INTERPRETER,
	PI_TIER_C1,
	PI_TIER_C2,
	PI_TIER_JNI, /* a native Java method */
	PI_TIERS
};

struct pi_module {
	uint32_t path;	   /* string */
	uint32_t build_id; /* string of hex digits, or 0 */
};

/* A function with no name is code without a symbol. It shows as its module's file name plus its
 * address, or as [unknown] when it has no module either. */
struct pi_function {
	uint64_t address; /* native: its start, as a virtual address of the ELF file; else 0 */
	uint32_t module;
	uint32_t owner;	     /* string: a Java class, with dots; else 0 */
	uint32_t name;	     /* string */
	uint8_t kind;	     /* enum pi_function_kind */
	uint32_t descriptor; /* string: of a Java method, where it is known; else 0 */
};

struct pi_frame {
	uint32_t function;
	uint32_t position;   /* Java: the line, 0 if unknown; native: bytes into the function; a
				lock's class: the number of the instance, or 0 */
	uint8_t tier;	     /* enum pi_tier */
	bool inlined;	     /* into the frame before it */
	bool osr;	     /* in code compiled for on-stack replacement */
	uint32_t file, line; /* of native code: a string and a number, or both 0 */
};

struct pi_names;

/* NULL when memory is out. */
struct pi_names *pi_names_new(void);
void pi_names_free(struct pi_names *names);

/* Takes any bytes: Java's modified UTF-8 is converted, and what is invalid is spelled \xNN. */
uint32_t pi_names_add_string(struct pi_names *names, const char *text, size_t length);
uint32_t pi_names_add_module(struct pi_names *names, struct pi_module module);
uint32_t pi_names_add_function(struct pi_names *names, struct pi_function function);
uint32_t pi_names_add_frame(struct pi_names *names, struct pi_frame frame);

/* Adds a function of another table. */
uint32_t pi_names_copy_function(struct pi_names *to, const struct pi_names *from, uint32_t id);

/* Replaces frames of another table by ours. `known` keeps those so far, by their ids
 * there. False when memory is out. */
bool pi_names_copy_frames(struct pi_names *to, const struct pi_names *from, uint32_t *frames,
			  size_t count, pi_ids *known);

/* Id 0 gives "" or a zeroed entry. */
const char *pi_names_string(const struct pi_names *names, uint32_t id);
const struct pi_module *pi_names_module(const struct pi_names *names, uint32_t id);
const struct pi_function *pi_names_function(const struct pi_names *names, uint32_t id);
const struct pi_frame *pi_names_frame(const struct pi_names *names, uint32_t id);

/* Above every id of a frame. */
size_t pi_names_frame_count(const struct pi_names *names);

/* What a reader takes for all names of a file, over all its segments. */
#define PI_MAX_NAME_BYTES ((size_t)1 << 30)

/* The memory that the table holds. */
size_t pi_names_bytes(const struct pi_names *names);

#endif
