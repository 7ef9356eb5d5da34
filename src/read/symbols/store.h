/* store.h: finds the symbols and the debug information of recorded modules, by their build ids. A
 * file with another id is never used. Not thread-safe. */
#ifndef PI_READ_SYMBOLS_STORE_H
#define PI_READ_SYMBOLS_STORE_H

#include "base/vector.h"
#include "read/query/tally.h"
#include "read/symbols/source_lines.h"
#include "unwind/elf/elf.h"

/* Each may be NULL. */
struct pi_module_symbols {
	struct pi_elf *elf;
	struct pi_source_lines *source;
	int fd; /* that `source` borrows */
};

/* A zeroed store looks at a module's own path, and in the system's debug folders. */
struct pi_symbol_store {
	void (*warn)(const char *text); /* must be set */
	bool asks_debuginfod;
	bool is_fresh; /* the processes have only just run here, so a path needs no build id */

	struct pi_tally
		ids; /* of the files in the folders: the last one's place in `files`, from 1 */
	PI_VECTOR(struct pi_symbol_file) files;
	struct pi_tally keys; /* of modules: the place in `modules`, from 1 */
	PI_VECTOR(struct pi_module_symbols) modules;
};

/* Takes in each ELF file under the folder, whatever its name. */
PI_MUST_CHECK int pi_symbol_store_add_folder(struct pi_symbol_store *store, const char *folder,
					     struct pi_err *err);

/* `pid` is a process that had the module. The result lasts as long as the store. */
struct pi_module_symbols pi_symbol_store_find(struct pi_symbol_store *store, const char *path,
					      const char *build_id, uint32_t pid);

void pi_symbol_store_clear(struct pi_symbol_store *store);

#endif
