/* moved_code.h: code that a program has copied from its file to anonymous or huge pages, at the
 * same address. Node, HHVM and libhugetlbfs do that. It keeps the file's names and unwind
 * tables. */
#ifndef PI_UNWIND_MOVED_CODE_H
#define PI_UNWIND_MOVED_CODE_H

#include "unwind/process.h"

/* Whether the code of `mapping` is what `file` would have at that address. Where the process cannot
 * be read any more, that is assumed only of its main program, which cannot have been unloaded. */
bool pi_is_moved_code(struct pi_process *process, const struct pi_mapping *mapping,
		      const struct pi_mapping *file);

#endif
