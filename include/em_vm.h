/*
 * em_vm.h: the execution manager as a runtime sees it. Link with -lem. Calls are safe from any
 * thread, and the manager holds no lock while it calls the runtime or a compiler.
 */
#ifndef EM_VM_H
#define EM_VM_H

#include <em_jit.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define OPEN_INTF_EM_VM "open.interface.em.vm." OPEN_EM_VERSION
#define EM_TICK_MS 100

/* The manager copies the names at once. NULL counts as empty. */
typedef struct EM_MethodInfo {
	const char *class_name, *name, *descriptor;
	size_t bytecode_size;
	void *loader;
} EM_MethodInfo;

/* Zero what you do not set. Only `size` and `describe` are needed. Nothing here need last. */
typedef struct EM_Options {
	size_t size;   /* sizeof(EM_Options) */
	void *context; /* for the callbacks */
	void (*describe)(void *context, Method_Handle method, EM_MethodInfo *info);
	/* Compiles and installs, in place of the compiler's own `compile_method`. */
	JIT_Result (*compile)(void *context, Method_Handle method, JIT_Handle jit);
	/* Runs the installed code, for em_execute_method(). */
	void (*execute)(void *context, Method_Handle method, void *result, void *arguments);
	/* Without it, warnings go to stderr. */
	void (*warn)(void *context, const char *message);
	EM_Lookup lookup;

	const EM_Jit *const *jits;     /* ends with NULL */
	const char *const *properties; /* each "key=value"; ends with NULL */
	const char *directory;	       /* of libraries and .emconf files with bare names; "." */
	const char *config;	       /* the text to use unless em.properties names a file */
	bool no_libraries;	       /* only `jits` may be named */
	bool tick_thread;	       /* else the runtime calls em_tick() */
} EM_Options;

/* On failure gives NULL and writes why to `error`, which may be NULL. */
EM_Handle em_new(const EM_Options *options, char *error, size_t error_size);

/* Waits for the tick thread. No other call, and no counting code, may be running. Accepts NULL. */
void em_free(EM_Handle em);

/*
 * The first compilation. A method that has code is left alone; racing threads wait for one.
 * A compiler may call it too, and gets JIT_FAILURE where it would wait for itself.
 */
JIT_Result em_compile_method(EM_Handle em, Method_Handle method);

/* Compiles the method if need be, and has the runtime execute it. */
JIT_Result em_execute_method(EM_Handle em, Method_Handle method, void *result, void *arguments);

/* False if the chunk is empty, is over 1 GB or overlaps another, or if memory is out. */
bool em_register_code_chunk(EM_Handle em, Method_Handle method, void *address, size_t size,
			    void *data);

/*
 * The method with code at `ip`, or NULL. `is_ip_past` marks a return address. Each output may be
 * NULL. Async-signal-safe, and never waits.
 */
Method_Handle em_lookup_code_chunk(EM_Handle em, void *ip, bool is_ip_past, void **address,
				   size_t *size, void **data);

/* Takes any address in the chunk. False if there is none. */
bool em_unregister_code_chunk(EM_Handle em, void *address);

/* Stands for EM_TICK_MS. Recompiles, on this thread, what asynchronous collectors find hot. */
void em_tick(EM_Handle em);

/*
 * Forgets the loader's methods, with their profiles and chunks. Their code must have stopped
 * running. It waits for their compilations, so a compiler must not call it.
 */
void em_unload(EM_Handle em, void *loader);

/* The compiler of the method's present code, or NULL. */
JIT_Handle em_method_jit(EM_Handle em, Method_Handle method);

/* Why the method is in its tier, a line for each decision. Writes and returns like snprintf. */
size_t em_explain(EM_Handle em, Method_Handle method, char *text, size_t size);

/* NULL if it is not set. It lasts as long as the manager. */
const char *em_get_property(EM_Handle em, const char *key);

const char *em_jit_name(JIT_Handle jit);
void *em_jit_context(JIT_Handle jit);

/* An export of the compiler's library, or NULL. */
void *em_jit_symbol(JIT_Handle jit, const char *name);

/* The same calls as a table. */
typedef struct EM_VM_Interface {
	JIT_Result (*ExecuteMethod)(EM_Handle em, Method_Handle method, void *result,
				    void *arguments);
	JIT_Result (*CompileMethod)(EM_Handle em, Method_Handle method);
	bool (*RegisterCodeChunk)(EM_Handle em, Method_Handle method, void *address, size_t size,
				  void *data);
	Method_Handle (*LookupCodeChunk)(EM_Handle em, void *ip, bool is_ip_past, void **address,
					 size_t *size, void **data);
	bool (*UnregisterCodeChunk)(EM_Handle em, void *address);
	void (*ProfilerThreadTimeout)(EM_Handle em);
	void (*ClassloaderUnloadingCallback)(EM_Handle em, void *loader);
} EM_VM_Interface;

/* The table for OPEN_INTF_EM_VM. NULL for any other name. */
const EM_VM_Interface *em_get_interface(const char *name);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
