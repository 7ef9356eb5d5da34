#include "agent/perfutil/result.h"

#include <perfutil.h>
#include <pthread.h>
#include <signal.h>

#include "protocol/swtrace/page.h"

/* Not thread-local: a library that is loaded late has to fit that into a small reserve. */
static pthread_key_t message_key;
static bool has_key;

int pi_perfutil_result(int rc)
{
	switch (-rc) {
	case 0:
		return PERFUTIL_SUCCESS;
	case EINVAL:
		return PERFUTIL_ERROR_INVALID_ARGUMENT;
	case PI_NOT_INITIALIZED:
		return PERFUTIL_ERROR_NOT_INITIALIZED;
	case PI_NOT_ON:
		return PERFUTIL_ERROR_NOT_ON;
	case EBUSY:
		return PERFUTIL_ERROR_BUSY;
	case PI_BUFFER_FULL:
		return PERFUTIL_ERROR_BUFFER_FULL;
	case EPERM:
	case EACCES:
	case EROFS:
		return PERFUTIL_ERROR_PERMISSION;
	case ENOMEM:
	case ENOSPC:
	case EDQUOT:
	case EFBIG:
		return PERFUTIL_ERROR_NO_SPACE;
	case ENOTSUP:
		return PERFUTIL_ERROR_NOT_SUPPORTED;
	case EBADMSG:
		return PERFUTIL_ERROR_DAMAGED;
	default:
		return PERFUTIL_ERROR_SYSTEM;
	}
}

const char *PerfUtilErrorText(int result)
{
	static const char *const texts[] = {
		[PERFUTIL_SUCCESS] = "success",
		[PERFUTIL_ERROR_INVALID_ARGUMENT] = "invalid argument",
		[PERFUTIL_ERROR_NOT_INITIALIZED] = "not initialised",
		[PERFUTIL_ERROR_NOT_ON] = "tracing is not on",
		[PERFUTIL_ERROR_BUSY] = "in use",
		[PERFUTIL_ERROR_BUFFER_FULL] = "the trace buffer is full",
		[PERFUTIL_ERROR_PERMISSION] = "permission denied",
		[PERFUTIL_ERROR_NO_SPACE] = "out of memory or disk space",
		[PERFUTIL_ERROR_NOT_SUPPORTED] = "not supported here",
		[PERFUTIL_ERROR_DAMAGED] = "the shared state is damaged",
		[PERFUTIL_ERROR_SYSTEM] = "a system call failed",
	};

	return (size_t)result < PI_COUNT(texts) ? texts[result] : "unknown error";
}

static void make_key(void)
{
	has_key = pthread_key_create(&message_key, free) == 0;
}

/* NULL if there is none. */
static struct pi_err *own_message(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, make_key);
	return has_key ? pthread_getspecific(message_key) : NULL;
}

const char *PerfUtilLastError(void)
{
	const struct pi_err *message = own_message();

	return message ? message->msg : "";
}

static void keep_message(const struct pi_err *err)
{
	struct pi_err *message = own_message();

	if (!message && has_key && (message = malloc(sizeof(*message))) &&
	    pthread_setspecific(message_key, message) != 0)
		free(pi_take(message));
	if (message)
		*message = *err;
}

struct call {
	struct pi_err err;
	sigset_t mask;
	int saved_errno, cancel_state;
};

static void begin(struct call *call)
{
	sigset_t set;

	call->saved_errno = errno;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call->cancel_state);
	sigemptyset(&set);
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &set, &call->mask);
}

static int end(struct call *call, int rc)
{
	if (rc == -EPIPE || rc == -EFBIG) {
		sigset_t raised;
		sigemptyset(&raised);
		sigaddset(&raised, rc == -EPIPE ? SIGPIPE : SIGXFSZ);
		sigtimedwait(&raised, NULL, &(struct timespec){ 0 });
	}
	if (rc < 0)
		keep_message(&call->err);
	pthread_sigmask(SIG_SETMASK, &call->mask, NULL);
	pthread_setcancelstate(call->cancel_state, NULL);
	errno = call->saved_errno;
	return pi_perfutil_result(rc);
}

int pi_perfutil_call(struct pi_work work)
{
	struct call call;

	begin(&call);
	return end(&call, pi_run_on_large_stack(&work, &call.err));
}

int pi_perfutil_ask(struct pi_work work)
{
	struct call call;

	begin(&call);

	int rc = pi_run_on_large_stack(&work, &call.err);
	end(&call, 0);
	return rc;
}

void pi_perfutil_try_in_place(int (*work)(struct pi_err *err))
{
	struct call call;

	begin(&call);
	work(&call.err);
	end(&call, 0);
}
