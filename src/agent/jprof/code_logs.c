/* The part that names generated code and threads for other tools: JITA2N, THREADINFO and JPA. */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>

#include "agent/jprof/probes/clocks.h"
#include "agent/jprof/stub_event.h"
#include "sys/private_file.h"

#define BYTES_A_LINE 32

enum {
	CODE_FOLLOWS = 1,
	VM_STUB = 2,
};

static jvmtiEnv *jvmti;

/* Under the lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pi_jprof_log code_log, thread_log, symbol_log;
static struct pi_jprof_log *const logs[] = { &code_log, &thread_log, &symbol_log };

static void print_bytes(const uint8_t *code, size_t size)
{
	static const char digits[] = "0123456789abcdef";

	for (size_t i = 0; i < size; i++) {
		putc_unlocked(digits[code[i] >> 4], code_log.out);
		putc_unlocked(digits[code[i] & 15], code_log.out);
		if (i % BYTES_A_LINE == BYTES_A_LINE - 1 || i == size - 1)
			putc_unlocked('\n', code_log.out);
	}
}

static void note_code(const char *name, jmethodID method, const void *address, size_t size)
{
	struct pi_arena arena = { 0 };
	const char *word = pi_call_word(&arena, name, strlen(name)) ?: "[unknown]";
	int flags = (pi_jprof.options->jinsts ? CODE_FOLLOWS : 0) | (method ? 0 : VM_STUB);

	pthread_mutex_lock(&lock);
	uint64_t now = pi_jprof_ticks();
	if (code_log.out)
		fprintf(code_log.out, "%08" PRIx32 " %08" PRIx32 " %016" PRIxPTR " %zx %d %s\n",
			(uint32_t)(now >> 32), (uint32_t)now, (uintptr_t)address, size, flags,
			word);
	if (code_log.out && flags & CODE_FOLLOWS)
		print_bytes(address, size);
	if (symbol_log.out)
		fprintf(symbol_log.out, "%" PRIxPTR " j %" PRIxPTR " %" PRIxPTR " %zx %s\n",
			(uintptr_t)address, (uintptr_t)jvmti, (uintptr_t)method, size, word);
	pthread_mutex_unlock(&lock);
	pi_arena_clear(&arena);
}

static void JNICALL on_method(jvmtiEnv *env, jmethodID method, jint size, const void *address,
			      jint map_length __attribute__((unused)),
			      const jvmtiAddrLocationMap *map __attribute__((unused)),
			      const void *info __attribute__((unused)))
{
	char *signature = NULL, *name = NULL, *descriptor = NULL, *whole;
	jclass class;

	if (!(*env)->GetMethodDeclaringClass(env, method, &class) &&
	    !(*env)->GetClassSignature(env, class, &signature, NULL) &&
	    !(*env)->GetMethodName(env, method, &name, &descriptor, NULL) &&
	    asprintf(&whole, "%.*s.%s%s", (int)strlen(signature) - 2, signature + 1, name,
		     descriptor) >= 0) {
		note_code(whole, method, address, (size_t)size);
		free(whole);
	}
	pi_jprof_release(env, signature);
	pi_jprof_release(env, name);
	pi_jprof_release(env, descriptor);
}

static void JNICALL on_stub(jvmtiEnv *env __attribute__((unused)), const char *name,
			    const void *address, jint size)
{
	if (pi_stub_is_finished((uintptr_t)address, size))
		note_code(name, NULL, address, (size_t)size);
}

static void note_thread(jthread thread, const char *what)
{
	struct pi_call_thread named = { .tid = (uint32_t)gettid() };
	struct pi_arena arena = { 0 };
	jvmtiThreadInfo info;

	if ((*jvmti)->GetThreadInfo(jvmti, thread, &info) != JVMTI_ERROR_NONE)
		return;
	pthread_mutex_lock(&lock);
	if (thread_log.out && pi_call_thread_name(&named, &arena, info.name))
		fprintf(thread_log.out, "TNM: %016" PRIx64 " %08" PRIx32 " %s %s\n",
			pi_jprof_ticks(), named.tid, *info.name ? strchr(named.word, '_') + 1 : "_",
			what);
	pthread_mutex_unlock(&lock);
	pi_arena_clear(&arena);
	pi_jprof_release(jvmti, info.name);
}

static void JNICALL on_thread_start(jvmtiEnv *env __attribute__((unused)),
				    JNIEnv *jni __attribute__((unused)), jthread thread)
{
	note_thread(thread, "START");
}

static void JNICALL on_thread_end(jvmtiEnv *env __attribute__((unused)),
				  JNIEnv *jni __attribute__((unused)), jthread thread)
{
	note_thread(thread, "END");
}

/* Anyone may write to /tmp, so no link or file that is there already is followed. */
static int open_symbols(struct pi_err *err)
{
	snprintf(symbol_log.path, sizeof(symbol_log.path), "/tmp/Java%d.syms", getpid());
	unlink(symbol_log.path);

	int fd = pi_private_create(AT_FDCWD, symbol_log.path);
	if (fd >= 0 && (symbol_log.out = fdopen(fd, "w")))
		return 0;

	int rc = pi_fail(err, errno, "cannot write %s: %m", symbol_log.path);
	pi_close(fd);
	return rc;
}

/* A log that an earlier attach opened goes on. */
static int open_files(const struct pi_jprof_options *options, struct pi_err *err)
{
	uint32_t pid = (uint32_t)getpid();

	if (options->jita2n && !code_log.out) {
		if (pi_jprof_log_open(&code_log, options, "jita2n", 0, pid, err) < 0)
			return -EIO;
		fprintf(code_log.out,
			"JitA2N\nBINARY DATA IN PRINTABLE HEX\nProcess_Number_ID=%u\n", pid);
	}
	if (options->thread_info && !thread_log.out &&
	    pi_jprof_log_open(&thread_log, options, "jtnm", 0, pid, err) < 0)
		return -EIO;
	return options->jpa && !symbol_log.out ? open_symbols(err) : 0;
}

static int open_logs(struct pi_err *err)
{
	static const jvmtiEventCallbacks callbacks = { .CompiledMethodLoad = on_method,
						       .DynamicCodeGenerated = on_stub,
						       .ThreadStart = on_thread_start,
						       .ThreadEnd = on_thread_end };
	const struct pi_jprof_options *options = pi_jprof.options;
	bool code = options->jita2n || options->jpa;

	if (!code && !options->thread_info)
		return 0;
	pthread_mutex_lock(&lock);
	int rc = open_files(options, err);
	pthread_mutex_unlock(&lock);
	if (rc == 0)
		rc = pi_jprof_environment(
			&jvmti,
			&(jvmtiCapabilities){ .can_generate_compiled_method_load_events = code },
			&callbacks, err);
	if (rc == 0 && options->thread_info) {
		pi_jprof_enable(jvmti, JVMTI_EVENT_THREAD_START, true);
		pi_jprof_enable(jvmti, JVMTI_EVENT_THREAD_END, true);
	}
	return rc;
}

static int catch_up(JNIEnv *jni __attribute__((unused)), struct pi_err *err __attribute__((unused)))
{
	static const jvmtiEvent events[] = { JVMTI_EVENT_DYNAMIC_CODE_GENERATED,
					     JVMTI_EVENT_COMPILED_METHOD_LOAD };

	for (size_t i = 0;
	     i < PI_COUNT(events) && (pi_jprof.options->jita2n || pi_jprof.options->jpa); i++) {
		pi_jprof_enable(jvmti, events[i], true);
		(*jvmti)->GenerateEvents(jvmti, events[i]);
	}
	return 0;
}

static void flush_logs(void)
{
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < PI_COUNT(logs); i++)
		if (logs[i]->out)
			fflush(logs[i]->out);
	pthread_mutex_unlock(&lock);
}

static int act(JNIEnv *jni __attribute__((unused)), enum pi_jprof_action action, struct pi_err *err)
{
	int rc = 0;

	flush_logs();
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < PI_COUNT(logs) && action == PI_JPROF_EXIT; i++)
		rc = pi_jprof_log_close(logs[i], err) ?: rc;
	pthread_mutex_unlock(&lock);
	return rc;
}

const struct pi_jprof_part pi_jprof_code_logs = { open_logs, catch_up, act, flush_logs };
