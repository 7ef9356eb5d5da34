/*
 * rewrite.h: puts calls of probes into the methods of a class. A method becomes
 *
 *	long token = enter(id);
 *	try {
 *		its code, with exit(token) before each return, and caught(token, id) in each catch
 *	} catch (anything) {
 *		thrown(token);
 *		throw it on;
 *	}
 *
 * No member is added and no class is looked at but this one, so it serves for retransformation.
 * The verifier lets no handler cover a constructor's call of super() or this(). What that throws
 * passes no probe of this constructor. A method that calls the probes already is left alone.
 */
#ifndef PI_CLASSFILE_REWRITE_H
#define PI_CLASSFILE_REWRITE_H

#include "classfile/class.h"

enum {
	PI_OP_INVOKEVIRTUAL = 182,
	PI_OP_INVOKEINTERFACE = 185,
	PI_OP_MONITORENTER = 194,
	PI_OP_MONITOREXIT = 195,
};

/* The names of static methods of the class `owner`. */
struct pi_probes {
	const char *owner, *enter, *exit, *caught, *thrown; /* `caught` may be NULL */
	uint32_t id;
	/* If not NULL: taking(object) before each monitorenter, and released() after each
	 * monitorexit. */
	const char *taking, *released;
	bool locks; /* the method is synchronized, and begins with taking() too */
	/* With this: enter(this, parameter, id). Each is null if there is none. */
	bool passes_objects;
	uint8_t parameter;    /* its number, from 1; or 0 */
	const char *returned; /* if not NULL: returned(result, token) where an object is returned */
	const char *constructed; /* if not NULL: constructed(this) in place of each exit() */
};

struct pi_rewriter {
	/* Is asked of every method, with code or not. False leaves it alone. */
	bool (*choose)(void *context, const struct pi_class *class,
		       const struct pi_class_method *method, struct pi_probes *probes);
	/* A chosen method stays as it was. `why` is a constant. */
	void (*refused)(void *context, const struct pi_probes *probes, const char *why);
	void *context;
	/* May be NULL. HotSpot would have compiled this method, and with its probes will not. */
	void (*outgrew)(void *context, const struct pi_probes *probes);
};

/* Returns the number of methods changed, or -ENOMEM. If there are any, fills the empty `out`. */
PI_MUST_CHECK int pi_class_rewrite(const struct pi_class *class, const struct pi_rewriter *rewriter,
				   struct pi_buffer *out);

/* Fills `out` with the class, in whose constants each `from` has become `to`. */
void pi_class_rename(const struct pi_class *class, const char *from, const char *to,
		     struct pi_buffer *out);

#endif
