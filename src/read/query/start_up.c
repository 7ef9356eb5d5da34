#include "read/query/start_up.h"

#include <fnmatch.h>
#include <string.h>

#include "base/util.h"

#define DEEPEST 64

enum verdict {
	UNJUDGED,
	ORDINARY,
	START_UP,
	PERHAPS, /* it has no name, so it is one only if another follows */
};

static const char *const names[] = {
	/* The C library, C++, Rust and Go. */
	"_start",
	"__libc_start_*",
	"libc_start_main_stage2",
	"clone",
	"__clone",
	"clone3",
	"__clone3",
	"__GI___clone*",
	"start_thread",
	"thread_start",
	"execute_native_thread_routine",
	"std::thread::_State_impl::_M_run",
	"std::rt::lang_start*",
	"std::sys*::thread::Thread::new::thread_start",
	"std::sys*::__rust_begin_short_backtrace",
	"runtime.goexit*",
	"runtime.main",
	/* HotSpot and its launcher. */
	"ThreadJavaMain",
	"JavaMain",
	"invokeStaticMainWith*",
	"thread_native_entry",
	"java_start",
	"Thread::call_run",
	"JavaThread::run*",
	"JavaThread::thread_main_inner*",
	"thread_entry",
	"JavaCalls::call*",
	"jni_CallStaticVoidMethod",
	"jni_invoke_static*",
	"call_stub",
	/* The JDK's threads and pools. */
	"java.lang.Thread.run",
	"java.lang.Thread.runWith",
	"java.util.concurrent.ThreadPoolExecutor$Worker.run",
	"java.util.concurrent.ForkJoinWorkerThread.run",
};

static enum verdict judge(struct pi_labels *labels, uint32_t frame)
{
	uint32_t id = pi_names_frame(labels->names, frame)->function;
	const struct pi_function *function = pi_names_function(labels->names, id);
	const char *module = pi_module_name(labels, function->module);
	const char *name = pi_spell_function(labels, id, PI_SHORT_NAMES) ?: "";

	if (!function->name &&
	    (!strncmp(module, "libc.so", 7) || !strncmp(module, "libpthread", 10)))
		return START_UP;
	if (!function->name)
		return !strcmp(module, "libjvm.so") || !strcmp(module, "libjli.so") ? PERHAPS
										    : ORDINARY;
	for (size_t i = 0; i < PI_COUNT(names); i++)
		if (fnmatch(names[i], name, 0) == 0)
			return START_UP;
	return ORDINARY;
}

uint32_t pi_start_up_depth(struct pi_start_up *table, struct pi_labels *labels,
			   const uint32_t *frames, uint32_t depth)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i + 1 < depth && i < DEEPEST &&
			     pi_vector_extend(&table->by_frame, (size_t)frames[i] + 1);
	     i++) {
		uint8_t *verdict = &table->by_frame.items[frames[i]];

		if (*verdict == UNJUDGED)
			*verdict = judge(labels, frames[i]);
		if (*verdict == ORDINARY)
			break;
		count = *verdict == START_UP ? i + 1 : count;
	}
	return count;
}
