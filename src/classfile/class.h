/* class.h: a class file of any version, parsed in place (JVMS chapter 4). No byte is trusted.
 * Everything here points into the caller's bytes. */
#ifndef PI_CLASSFILE_CLASS_H
#define PI_CLASSFILE_CLASS_H

#include "base/error.h"
#include "base/util.h"
#include "classfile/bytes.h"

enum {
	PI_ACC_STATIC = 0x8,
	PI_ACC_SYNCHRONIZED = 0x20,
	PI_ACC_NATIVE = 0x100,
};

enum pi_constant_tag {
	PI_CONSTANT_UTF8 = 1,
	PI_CONSTANT_INTEGER = 3,
	PI_CONSTANT_LONG = 5,
	PI_CONSTANT_DOUBLE = 6,
	PI_CONSTANT_CLASS = 7,
	PI_CONSTANT_METHOD = 10,
	PI_CONSTANT_INTERFACE_METHOD = 11,
	PI_CONSTANT_NAME_AND_TYPE = 12,
};

/* Modified UTF-8, without a NUL at the end. */
struct pi_utf {
	const char *text;
	size_t length;
};

static inline struct pi_utf pi_utf(const char *text)
{
	return (struct pi_utf){ text, strlen(text) };
}

static inline bool pi_utf_equal(struct pi_utf a, struct pi_utf b)
{
	return a.length == b.length && memcmp(a.text, b.text, a.length) == 0;
}

static inline bool pi_utf_is(struct pi_utf a, const char *text)
{
	return pi_utf_equal(a, pi_utf(text));
}

static inline bool pi_utf_starts(struct pi_utf a, const char *prefix)
{
	return a.length >= strlen(prefix) && memcmp(a.text, prefix, strlen(prefix)) == 0;
}

struct pi_class_method {
	uint16_t access;
	struct pi_utf name, descriptor;
	struct pi_cursor code;	      /* the body of its Code attribute; empty if it has none */
	struct pi_cursor annotations; /* likewise, of RuntimeVisibleAnnotations */
};

struct pi_class {
	const uint8_t *bytes;
	size_t size, pool_end;
	uint16_t version, this_class;
	struct pi_utf name, super_name;
	PI_VECTOR(uint32_t) constants; /* where each starts; 0 for an index that names none */
	PI_VECTOR(struct pi_class_method) methods;
};

/* Returns 0, -EBADMSG or -ENOMEM. The class must be cleared in any case. */
PI_MUST_CHECK int pi_class_parse(struct pi_class *class, const void *bytes, size_t size,
				 struct pi_err *err);
/* Likewise for the constants alone, which begin with their count. */
PI_MUST_CHECK int pi_class_parse_constants(struct pi_class *class, const void *bytes, size_t size,
					   struct pi_err *err);
void pi_class_clear(struct pi_class *class);

/* These give empty text if the index is not of a constant of the right kind. */
struct pi_utf pi_class_utf(const struct pi_class *class, uint32_t index);
struct pi_utf pi_class_name_at(const struct pi_class *class, uint32_t index);
void pi_class_method_at(const struct pi_class *class, uint32_t index, struct pi_utf *owner,
			struct pi_utf *name);

/* Reads one attribute: gives its body and sets the index of its name. */
struct pi_cursor pi_take_attribute(struct pi_cursor *cursor, uint16_t *name);

/* `type` is a descriptor, such as "Ljava/lang/Deprecated;". */
bool pi_method_is_annotated(const struct pi_class *class, const struct pi_class_method *method,
			    const char *type);

/* The number of bytes of its instructions. */
uint32_t pi_method_code_size(const struct pi_class_method *method);

/* Takes the first parameter off a descriptor that has lost its "(". Empty after the last. */
struct pi_utf pi_take_parameter(struct pi_utf *rest);

#endif
