#include "read/query/own_code.h"

#include <string.h>

#include "base/util.h"
#include "format/names.h"

/* These are programs, not the platform. */
#define JDK_TOOLS "com.sun.tools."

static const char *const library_names[] = {
	"java.",
	"javax.",
	"jakarta.",
	"jdk.",
	"sun.",
	"com.sun.",
	"kotlin.",
	"kotlinx.",
	"scala.",
	"groovy.",
	"clojure.",
	"akka.",
	"reactor.",
	"okhttp3.",
	"okio.",
	"ch.qos.",
	"com.fasterxml.",
	"com.google.",
	"com.mysql.",
	"com.zaxxer.",
	"io.grpc.",
	"io.micrometer.",
	"io.netty.",
	"io.opentelemetry.",
	"io.quarkus.",
	"io.reactivex.",
	"io.undertow.",
	"io.vertx.",
	"net.bytebuddy.",
	"org.apache.",
	"org.codehaus.",
	"org.eclipse.",
	"org.glassfish.",
	"org.h2.",
	"org.hibernate.",
	"org.jboss.",
	"org.junit.",
	"org.postgresql.",
	"org.slf4j.",
	"org.springframework.",
	"org.sparkproject.",
	"org.antlr.",
	"net.jpountz.",
	"std::",
	"__gnu_cxx::",
	"core::",
	"alloc::",
	"tokio::",
	"<std::",
	"<core::",
	"<alloc::",
	"<Mutex>::",
	"<RwLock>::",
	"runtime.",
	"syscall.",
	"internal/",
	"[",
};

static const char *const library_modules[] = {
	"ld-",	  "[vdso]",	"libc.so",  "libc-",	 "libm.so",	  "libdl",
	"librt",  "libpthread", "libgcc_s", "libstdc++", "libc++",	  "libz.",
	"libssl", "libcrypto",	"libjvm",   "libjli",	 "libjava",	  "libjimage",
	"libnio", "libnet.",	"libzip",   "libverify", "libmanagement", "libpinspect",
};

static bool starts_with_any(const char *text, const char *const *starts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (strncmp(text, starts[i], strlen(starts[i])) == 0)
			return true;
	return false;
}

bool pi_is_own_code(uint8_t kind, const char *name, const char *module)
{
	/* A lambda's class only leads to the method that has its code. */
	return (kind == PI_FUNCTION_JAVA || kind == PI_FUNCTION_NATIVE ||
		kind == PI_FUNCTION_JIT) &&
	       !strstr(name, "$$Lambda") &&
	       (!starts_with_any(name, library_names, PI_COUNT(library_names)) ||
		!strncmp(name, JDK_TOOLS, strlen(JDK_TOOLS))) &&
	       !starts_with_any(module, library_modules, PI_COUNT(library_modules));
}

bool pi_only_waits(const char *name)
{
	static const char *const words[] = { "sleep", "nap", "pause", "delay", "park" };
	const char *dot = strrchr(name, '.');

	return starts_with_any(dot ? dot + 1 : name, words, PI_COUNT(words));
}
