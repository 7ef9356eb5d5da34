/* selection.h: JProf's selection lists, such as "+com/acme/Order*-com/acme/OrderId.hashCode". The
 * last entry that matches a name decides. A zeroed selection has no entries. */
#ifndef PI_CALLTREE_JPROF_SELECTION_H
#define PI_CALLTREE_JPROF_SELECTION_H

#include "base/error.h"
#include "base/vector.h"
#include "classfile/class.h"

struct pi_selection_entry {
	char *text;
	bool includes, is_prefix;
};

typedef PI_VECTOR(struct pi_selection_entry) pi_selection;

/* Adds the entries of a list. A backslash makes the next character plain. */
PI_MUST_CHECK int pi_selection_add(pi_selection *selection, const char *list, struct pi_err *err);
void pi_selection_clear(pi_selection *selection);

bool pi_selects_name(const pi_selection *selection, const char *name);

/* Dots and slashes are the same, and a class's name stands for all its methods. `by_default` holds
 * for a method that no entry matches, unless the first entry is an inclusive one. */
bool pi_selects_method(const pi_selection *selection, bool by_default, struct pi_utf owner,
		       struct pi_utf name);

/* False only if it selects none of the class's methods. */
bool pi_may_select_class(const pi_selection *selection, bool by_default, struct pi_utf owner);

#endif
