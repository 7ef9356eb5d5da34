/* Misuses ITT, or uses it at awkward moments, in the way that its argument names. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <ittnotify.h>
#include <jitprofiling.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static __itt_domain *domain;

static void begin(const char *name)
{
	__itt_task_begin(domain, __itt_null, __itt_null, __itt_string_handle_create(name));
}

static void task(const char *name)
{
	begin(name);
	__itt_task_end(domain);
}

static bool calls_in_handlers;

static void before_fork(void)
{
	if (calls_in_handlers)
		begin("forking");
}

static void in_parent(void)
{
	if (calls_in_handlers)
		__itt_task_end(domain);
}

/* The first call has a known name, and the second a new one. */
static void in_child(void)
{
	if (calls_in_handlers) {
		task("forking");
		task("in the child's handler");
	}
}

__attribute__((constructor)) static void before_main(void)
{
	/* These are older than the collector's, so they run between those. */
	pthread_atfork(before_fork, in_parent, in_child);
	__itt_task_end(domain);
	domain = __itt_domain_create("abuse");
	task("before main");
}

__attribute__((destructor)) static void after_main(void)
{
	task("after main");
}

static void nulls(void)
{
	__itt_task_begin(domain, __itt_null, __itt_null, NULL);
	__itt_task_end(domain);
	__itt_task_begin_fn(domain, __itt_null, __itt_null, NULL);
	__itt_task_end(domain);
	if (__itt_task_begin_ptr) {
		__itt_task_begin_ptr(NULL, __itt_null, __itt_null, NULL);
		__itt_task_end_ptr(NULL);
		__itt_marker_ptr(NULL, __itt_null, NULL, (__itt_scope)99);
		__itt_counter_inc_v3_ptr(NULL, NULL);
	}
	__itt_task_end(__itt_domain_create(NULL));
	__itt_thread_set_name(NULL);
	__itt_thread_set_nameW(NULL);
	__itt_counter_inc(__itt_counter_create(NULL, NULL));
	__itt_counter_set_value(__itt_counter_create("no value", NULL), NULL);
	__itt_counter_destroy(NULL);
	__itt_metadata_add(domain, __itt_null, NULL, __itt_metadata_u64, 5, NULL);
	__itt_metadata_add(domain, __itt_null, NULL, (__itt_metadata_type)77, 5, domain);
	__itt_metadata_str_add(domain, __itt_null, NULL, NULL, 5);
	__itt_formatted_metadata_add(domain, NULL);
	__itt_marker_ex(domain, __itt_clock_domain_create(NULL, NULL), 0, __itt_null, NULL, 0);
	__itt_sync_create(NULL, NULL, NULL, 0);
	(void)(__itt_event_end(__itt_event_create(NULL, 5)));
	iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED, NULL);
}

static void unbalanced(void)
{
	for (int i = 0; i < 3; i++)
		__itt_task_end(domain);
	__itt_task_end_overlapped(domain, __itt_id_make(NULL, 1));
	task("balanced");
	begin("left open");
}

static void extremes(void)
{
	__itt_counter real = __itt_counter_create_typed("real", NULL, __itt_metadata_double);
	double values[] = { 0.00012345678901234567, INFINITY, NAN, -2.5 };

	__itt_counter_dec(__itt_counter_create("below zero", NULL));
	for (size_t i = 0; i < sizeof(values) / sizeof(*values); i++)
		__itt_counter_set_value(real, &values[i]);
}

static void deep(void)
{
	for (int i = 0; i < 100000; i++)
		begin("deep");
	for (int i = 0; i < 100000; i++)
		__itt_task_end(domain);
}

static void forks(void)
{
	begin("around the forks");
	for (int i = 0; i < 3; i++) {
		int status;
		if (fork() == 0) {
			__itt_task_end(domain);
			task("in a child");
			exit(0);
		}
		if (wait(&status) < 0 || status != 0)
			abort();
	}
	__itt_task_end(domain);
}

static void handlers(void)
{
	calls_in_handlers = true;
	forks();
	task("after the forks");
}

static void *count(void *unused)
{
	__itt_counter counter = __itt_counter_create("shared", NULL);

	for (int i = 0; i < 500; i++) {
		task("on a thread");
		__itt_counter_inc(counter);
	}
	return unused;
}

static void threads(void)
{
	pthread_t all[100];

	for (int i = 0; i < 100; i++)
		pthread_create(&all[i], NULL, count, NULL);
	for (int i = 0; i < 100; i++)
		pthread_join(all[i], NULL);
}

/* Fills the journal while the recorder, our parent, stands still. */
static void flood(void)
{
	__itt_string_handle *name = __itt_string_handle_create("flood");

	begin("around the flood");
	begin("end lost");
	usleep(200000);
	kill(getppid(), SIGSTOP);
	for (int i = 0; i < 2500000; i++) {
		__itt_task_begin(domain, __itt_null, __itt_null, name);
		__itt_task_end(domain);
	}
	__itt_task_end(domain);
	kill(getppid(), SIGCONT);
	sleep(2);
	task("after the flood");
	__itt_task_end(domain);
}

/* Gives our descriptors' numbers to a file that must stay empty. */
static void daemon_like(void)
{
	usleep(200000);
	closefrom(3);
	for (int i = 0; i < 16; i++)
		open("own file", O_WRONLY | O_CREAT, 0600);
	task("after closing");
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = { { "nulls", nulls },	{ "unbalanced", unbalanced },
		     { "deep", deep },		{ "forks", forks },
		     { "threads", threads },	{ "flood", flood },
		     { "daemon", daemon_like }, { "handlers", handlers },
		     { "extremes", extremes } };

	errno = EDOM;
	task("shared name");
	printf("errno %s\n", errno == EDOM ? "kept" : "changed");
	for (size_t i = 0; i < sizeof(ways) / sizeof(*ways); i++)
		if (strcmp(argv[1], ways[i].name) == 0)
			ways[i].run();
	if (strcmp(argv[1], "plugin") == 0 && argc > 2)
		((void (*)(void))dlsym(dlopen(argv[2], RTLD_NOW), "plugin_work"))();
	if (strcmp(argv[1], "exec") == 0)
		execl(argv[0], argv[0], "deep", NULL);
	if (strcmp(argv[1], "crash") == 0)
		raise(SIGKILL);
	if (strcmp(argv[1], "pthread_exit") == 0)
		pthread_exit(NULL);
	return 0;
}
