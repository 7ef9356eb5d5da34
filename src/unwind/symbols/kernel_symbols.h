/* kernel_symbols.h: the names of kernel functions. The kernel takes tens of milliseconds to list
 * them, so those of its core are cached in the runtime folder until the next boot. Not
 * thread-safe. */
#ifndef PI_UNWIND_SYMBOLS_KERNEL_SYMBOLS_H
#define PI_UNWIND_SYMBOLS_KERNEL_SYMBOLS_H

#include <stdint.h>

struct pi_kernel_symbols;

/* NULL when addresses are hidden or unreadable. Quick: the list is read when first needed. */
struct pi_kernel_symbols *pi_kernel_symbols_new(void);

/* Reads other files than /proc/kallsyms and /proc/sys/kernel/random/boot_id. */
struct pi_kernel_symbols *pi_kernel_symbols_new_from(const char *list_path,
						     const char *boot_id_path);

/* Accepts NULL. */
void pi_kernel_symbols_free(struct pi_kernel_symbols *symbols);

/* NULL outside any function. The name is valid until the next call. An address outside the core, as
 * in a module or a BPF program, has the list read again if that was last done 10 s ago or more. */
const char *pi_kernel_symbols_find(struct pi_kernel_symbols *symbols, uint64_t address);

#endif
