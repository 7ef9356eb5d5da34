/* emconf.h: the keys and properties of an .emconf, and where each stands. A zeroed struct is
 * empty. */
#ifndef PI_EM_CORE_EMCONF_H
#define PI_EM_CORE_EMCONF_H

#include "base/arena.h"
#include "base/error.h"
#include "base/util.h"
#include "base/vector.h"

struct pi_emconf_entry {
	const char *key, *value;
	const char *field; /* what follows the key's last dot */
	unsigned line;	   /* 0 for a property of the runtime */
	bool used;
};

typedef PI_VECTOR(struct pi_emconf_entry) pi_emconf_entries;

struct pi_emconf {
	const char *name; /* for messages */
	pi_emconf_entries entries, properties;
	struct pi_arena arena; /* has all the strings */
};

/* Takes "key=value". The first value of a key stays. */
PI_MUST_CHECK int pi_emconf_add_property(struct pi_emconf *conf, const char *text,
					 struct pi_err *err);

/* The first with that key, or else the first that differs only in letter case, or NULL. */
struct pi_emconf_entry *pi_emconf_find_property(const struct pi_emconf *conf, const char *key);
const char *pi_emconf_property(const struct pi_emconf *conf, const char *key);

PI_MUST_CHECK int pi_emconf_parse(struct pi_emconf *conf, const char *name, const char *text,
				  struct pi_err *err);
PI_MUST_CHECK int pi_emconf_read(struct pi_emconf *conf, const char *path, struct pi_err *err);

/* The next OWNER.FIELD after `previous`, or NULL. It is marked as used. `chains` has no owner. */
struct pi_emconf_entry *pi_emconf_find(struct pi_emconf *conf, const char *owner, const char *field,
				       struct pi_emconf_entry *previous);

/* Puts the file, line and key in front of the message, and gives -EINVAL. */
#define pi_emconf_fail(conf, entry, err, ...) \
	(pi_err_set((err), __VA_ARGS__),      \
	 pi_wrap((err), -EINVAL, "%s:%u: %.200s", (conf)->name, (entry)->line, (entry)->key))

/* A copy without the spaces around it. NULL when memory is out. */
char *pi_emconf_trimmed(struct pi_emconf *conf, const char *text, size_t length);

void pi_emconf_clear(struct pi_emconf *conf);

#endif
