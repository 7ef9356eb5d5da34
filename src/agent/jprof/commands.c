/* The commands of rtdriver. To add one, give it a row. */
#include "agent/jprof/control.h"
#include "agent/jprof/dumps/dumps.h"
#include "agent/jprof/events/events.h"
#include "agent/jprof/probes/call_state.h"

#define BLANKS " \t\r"
#define LONGEST_DELAY_S 1000000

struct request {
	JNIEnv *jni;
	const struct command *command;
	const char *value; /* after "=", or NULL */
	struct pi_command_effects *effects;
};

struct command {
	const char *names; /* each between spaces */
	int (*run)(const struct request *request, struct pi_err *err);
	enum pi_jprof_action action;
	bool takes_value;
	enum pi_jlm_command jlm;
};

static int act(const struct request *request, struct pi_err *err)
{
	bool was_waiting = request->effects->start_ns && request->command->action != PI_JPROF_FLUSH;

	if (was_waiting)
		request->effects->start_ns = 0;

	int rc = pi_jprof_act(request->jni, request->command->action, err);
	return rc == -ENODATA && was_waiting ? 0 : rc;
}

static int start(const struct request *request, struct pi_err *err)
{
	char *end;

	if (!request->value)
		return act(request, err);

	long seconds = strtol(request->value, &end, 10);
	if (end == request->value || end[strspn(end, BLANKS)] || seconds < 0 ||
	    seconds > LONGEST_DELAY_S)
		return pi_fail(err, EINVAL, "start= needs a number of seconds, not '%s'",
			       request->value);
	request->effects->start_ns = pi_now() + (uint64_t)seconds * PI_SECOND;
	return 0;
}

static int collect(const struct request *request __attribute__((unused)), struct pi_err *err)
{
	return pi_jprof_collect_garbage(err);
}

static int dump_heap(const struct request *request, struct pi_err *err)
{
	return pi_dump_heap(request->jni, err);
}

static int dump_vm(const struct request *request, struct pi_err *err)
{
	return pi_dump_vm(request->jni, err);
}

static int monitor_locks(const struct request *request, struct pi_err *err)
{
	return pi_jlm_run(request->jni, request->command->jlm, err);
}

static int ping(const struct request *request __attribute__((unused)),
		struct pi_err *err __attribute__((unused)))
{
	return 0;
}

static int tether(const struct request *request, struct pi_err *err __attribute__((unused)))
{
	request->effects->tether = true;
	return 0;
}

static int shut_down(const struct request *request, struct pi_err *err __attribute__((unused)))
{
	request->effects->shutdown = true;
	return 0;
}

static const struct command commands[] = {
	{ " start ", start, PI_JPROF_START, .takes_value = true },
	{ " flush ", act, .action = PI_JPROF_FLUSH },
	{ " end ", act, .action = PI_JPROF_END },
	{ " reset ", act, .action = PI_JPROF_RESET },
	{ " fgc ", .run = collect },
	{ " ping ", .run = ping },
	{ " tether ", .run = tether },
	{ " shutdown ", .run = shut_down },
	{ " hd ", .run = dump_heap },
	{ " vmdump ", .run = dump_vm },
	{ " jlmstart jlm ", monitor_locks, .jlm = PI_JLM_START },
	{ " jlmlitestart jlmstartlite jlml ", monitor_locks, .jlm = PI_JLM_START_LITE },
	{ " jlmdump jd ", monitor_locks, .jlm = PI_JLM_DUMP },
	{ " jlmdumpr jdr ", monitor_locks, .jlm = PI_JLM_DUMP_AND_RESET },
	{ " jlmreset ", monitor_locks, .jlm = PI_JLM_RESET },
	{ " jlmstop ", monitor_locks, .jlm = PI_JLM_STOP },
};

static int look_up(char *text, struct request *request, struct pi_err *err)
{
	char *name = strsep(&text, "="), word[40];

	name += strspn(name, BLANKS);

	int length = (int)strcspn(name, BLANKS);
	bool is_word = length < 32 && !name[length + strspn(name + length, BLANKS)];
	snprintf(word, sizeof(word), " %.*s ", length, name);
	request->value = text;
	for (size_t i = 0; i < PI_COUNT(commands) && is_word; i++) {
		request->command = &commands[i];
		if (!strcasestr(commands[i].names, word))
			continue;
		return text && !commands[i].takes_value
			       ? pi_fail(err, EINVAL, "%s takes no value", name)
			       : 0;
	}
	return pi_fail(err, EINVAL,
		       "unknown command '%.100s'; `pinspect rtdriver --help` lists them", name);
}

/* Only for the time of a command, so that the program does not see another thread. */
static JNIEnv *attach(void)
{
	JavaVMAttachArgs args = { JNI_VERSION_1_6, "jprof", NULL };
	JNIEnv *jni = NULL;

	if (pi_collection.space.base && pi_host_get())
		pi_host->is_ours = true;
	return (*pi_jprof.vm)->AttachCurrentThreadAsDaemon(pi_jprof.vm, (void **)&jni, &args) ==
			       JNI_OK
		       ? jni
		       : NULL;
}

int pi_commands_run(char *line, struct pi_command_effects *effects, struct pi_err *err)
{
	struct request request = { .effects = effects };
	int rc = 0;

	while (line && rc == 0) {
		char *text = strsep(&line, ",");
		if (!text[strspn(text, BLANKS)])
			continue;
		pi_jprof_tell("command %s", text);
		rc = look_up(text, &request, err);
		if (rc == 0 && !request.jni && !(request.jni = attach()))
			rc = pi_fail(err, EAGAIN, "the JVM is ending, or has no memory left");
		if (rc == 0)
			rc = request.command->run(&request, err);
	}
	if (request.jni)
		(*pi_jprof.vm)->DetachCurrentThread(pi_jprof.vm);
	return rc;
}

void pi_commands_shut_down(void)
{
	JNIEnv *jni = attach();

	if (!jni)
		return;

	jclass system = (*jni)->FindClass(jni, "java/lang/System");
	jmethodID exit = system ? (*jni)->GetStaticMethodID(jni, system, "exit", "(I)V") : NULL;
	if (exit)
		(*jni)->CallStaticVoidMethod(jni, system, exit, 0);
	(*jni)->ExceptionClear(jni);
	pi_jprof_warn("the program refused to shut down");
	(*pi_jprof.vm)->DetachCurrentThread(pi_jprof.vm);
}
