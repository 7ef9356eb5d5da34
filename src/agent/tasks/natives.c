/* The natives of PinspectTasks: what happens at a point. */
#include "agent/tasks/log.h"
#include "agent/tasks/nesting.h"
#include "agent/tasks/shortcuts.h"
#include "base/request_names.h"

#define NATIVE(type, name, ...) \
	static type JNICALL name(JNIEnv *jni PI_UNUSED, jclass probes PI_UNUSED, ##__VA_ARGS__)

#define NAME_SIZE 400
#define VALUE_SIZE 6000
#define POINTS_TIMEOUT_NS (5 * PI_SECOND)

PI_EMBED_CLASS(tasks_bytes, PI_TASKS_CLASS);
PI_EMBED_CLASS(handoff_bytes, PI_TASKS_CLASS "$Handoff");
PI_EMBED_CLASS(closer_bytes, PI_TASKS_CLASS "$Closer");
PI_EMBED_CLASS(shortcut_bytes, PI_SHORTCUT_CLASS);
PI_EMBED_CLASS(name_bytes, PI_SHORTCUT_CLASS "$Name");

static jvmtiEnv *jvmti;
static jclass shortcuts;
static uint32_t handoff_name;
static _Atomic uint32_t serials;
static PI_THREAD_LOCAL bool is_evaluating, has_recursed;

/* What is kept on an object: its name, or the task that it is the key of. */
union tag {
	jlong word;
	struct {
		uint64_t value : 32;
		uint64_t domain : 8;
		uint64_t recording : 8;
		uint64_t is_key : 1;
	};
};

struct call {
	JNIEnv *jni;
	const struct pi_point_site *site;
	jobject self, parameter;
	const jobject *values; /* that a shortcut has got, or NULL */
};

struct naming {
	char text[NAME_SIZE];
	uint32_t name; /* if an object has it */
	struct pi_instance id;
};

static uint32_t kept_on(jobject object, const struct pi_point *point, bool is_key)
{
	union tag tag = { 0 };

	if (object)
		(*jvmti)->GetTag(jvmti, object, &tag.word);
	return tag.recording == pi_nesting_recording() && tag.is_key == is_key &&
			       (!is_key || tag.domain == point->domain_number)
		       ? tag.value
		       : 0;
}

static void keep_on(jobject object, uint32_t value, uint8_t key_domain)
{
	union tag tag = { 0 };

	tag.value = value;
	tag.domain = key_domain;
	tag.recording = pi_nesting_recording();
	tag.is_key = key_domain != 0;
	if (object)
		(*jvmti)->SetTag(jvmti, object, value ? tag.word : 0);
}

static jobject value_of(const struct call *call, size_t place)
{
	const struct pi_name_part *part = &call->site->point->parts[place];
	jobject value = part->is_of_this ? call->self : call->parameter;

	if (call->values) {
		size_t texts = 0;

		for (size_t i = 0; i < place; i++)
			texts += call->site->point->parts[i].use != PI_USE_LITERAL &&
				 call->site->point->parts[i].use != PI_USE_TRACE;
		return call->values[part->use == PI_USE_TRACE ? PI_SHORTCUT_TEXTS
							      : PI_MIN(texts, PI_SHORTCUT_TEXTS)];
	}
	for (size_t i = 0; i < part->count; i++)
		value = pi_value_of(jvmti, call->jni, &part->accessors[i],
				    &call->site->parts[place].members[i], value);
	return value;
}

/* Sets *key if the point has one. A type that ends in '*', and a static method, were matched by
 * name. */
static bool holds(const struct call *call, jobject *key)
{
	const struct pi_point_site *site = call->site;
	const struct pi_point *point = site->point;

	for (size_t i = 0; i < point->part_count; i++)
		if (point->parts[i].use == PI_USE_TYPE &&
		    !pi_type_has_instance(call->jni, &site->parts[i].type, value_of(call, i)))
			return false;
	if (call->self && !strchr(point->type, '*') &&
	    !pi_type_has_instance(call->jni, &site->type, call->self))
		return false;
	for (size_t i = 0; i < point->part_count; i++)
		if (point->parts[i].use == PI_USE_KEY && !(*key = value_of(call, i)))
			return false;
	return true;
}

static void add_part(const struct call *call, size_t place, struct naming *naming)
{
	const struct pi_name_part *part = &call->site->point->parts[place];
	char *end = strchr(naming->text, '\0'), value[VALUE_SIZE];
	size_t room = (size_t)(naming->text + sizeof(naming->text) - end);
	uint64_t trace[2];

	if (part->use == PI_USE_LITERAL) {
		*(char *)mempcpy(end, part->text, strnlen(part->text, room - 1)) = '\0';
	} else if (part->use == PI_USE_NAMED) {
		naming->name = kept_on(value_of(call, place), call->site->point, false);
	} else if (part->use != PI_USE_KEY && part->use != PI_USE_TYPE) {
		pi_value_text(call->jni, value_of(call, place), value, sizeof(value));
		if (part->use == PI_USE_PATH)
			pi_name_of_path(value, end, room);
		else if (part->use == PI_USE_SQL)
			pi_name_of_statement(value, end, room);
		else if (part->use == PI_USE_TEXT)
			*(char *)mempcpy(end, value, strnlen(value, room - 1)) = '\0';
		else if (part->use == PI_USE_UNLESS && *value && strcmp(value, part->text) != 0)
			snprintf(end, room, " (%.100s)", value);
		else if (part->use == PI_USE_TRACE && pi_find_trace_id(value, trace))
			naming->id = (struct pi_instance){ trace[0], trace[1], PI_HAS_TRACE_ID };
	}
}

/* `name` is 0 unless it is known. */
static struct pi_level name_level(const struct call *call, uint32_t name)
{
	const struct pi_point *point = call->site->point;
	struct naming naming;

	naming.text[0] = '\0';
	naming.name = name;
	naming.id = (struct pi_instance){ 0 };
	for (size_t i = 0; i < point->part_count; i++)
		if (!name || point->parts[i].use == PI_USE_TRACE)
			add_part(call, i, &naming);
	return (struct pi_level){
		PI_LEVEL_TASK, point->domain_number,
		naming.name
			?: pi_task_log_name(point->domain,
					    *naming.text ? naming.text : point->method, true),
		naming.id
	};
}

/* Returns its serial number. */
static uint32_t open_overlapped(const struct pi_level *level)
{
	uint32_t serial = serials++ % (PI_MOST_SERIALS - 1) + 1;

	pi_task_log_detail(PI_TASK_OPEN, level->value, serial,
			   (struct pi_task_detail){ .values = level->values });
	return serial;
}

static void close_overlapped(uint32_t serial, bool failed)
{
	pi_task_log_detail(failed ? PI_TASK_CLOSE_FAILED : PI_TASK_CLOSE, 0, serial,
			   (struct pi_task_detail){ 0 });
}

/* Returns the level to push, whose kind is 0 for none. */
static struct pi_level act(const struct call *call, jlong fiber)
{
	const struct pi_point *point = call->site->point;
	struct pi_level level = { 0 };
	jobject key = NULL;

	/* A filter, a wrapper or a superclass is part of the same task. */
	if (point->action <= PI_POINT_OPENS && pi_nesting_domain(fiber) == point->domain_number)
		return level;
	if (!holds(call, &key))
		return level;

	uint32_t serial = kept_on(key, point, true);
	if (point->action == PI_POINT_END) {
		if (serial) {
			close_overlapped(serial, false);
			keep_on(key, 0, 0);
		}
		return level;
	}
	if (!serial)
		level = name_level(call, 0);
	if (point->action == PI_POINT_NAMES)
		return (struct pi_level){ PI_LEVEL_NAMING, .value = level.value };
	if (point->action == PI_POINT_FUTURE || point->action == PI_POINT_OPENS)
		return (struct pi_level){ point->action == PI_POINT_OPENS ? PI_LEVEL_OPENING
									  : PI_LEVEL_FUTURE,
					  level.domain, .value = open_overlapped(&level) };
	if (point->action == PI_POINT_TASK)
		return level;
	if (!serial)
		keep_on(key, open_overlapped(&level), point->domain_number);
	return (struct pi_level){ .kind = PI_LEVEL_SILENT };
}

NATIVE(jlong, push_point, jlong fiber, jobject self, jobject parameter, jint id)
{
	const struct pi_point_sites *sites = pi_point_sites;
	struct call call = { jni, NULL, self, parameter, NULL };
	struct pi_level level = { 0 };

	has_recursed = is_evaluating;
	if (!pi_nesting_recording() || is_evaluating || (size_t)id >= sites->points.all.count)
		return 0;
	is_evaluating = true;
	for (call.site = &sites->all[id]; call.site; call.site = call.site->next) {
		struct pi_level own = act(&call, fiber);

		level = level.kind ? level : own;
	}
	/* Only here is there a guard against an accessor that has a point itself. */
	if (level.kind == PI_LEVEL_TASK && !has_recursed)
		pi_shortcut_try(jvmti, jni, shortcuts, &sites->all[id], id, self, parameter);
	is_evaluating = false;
	return level.kind ? pi_nesting_push(fiber, &level) : 0;
}

NATIVE(jlong, push_shortcut, jlong fiber, jint id, jint name, jobject first, jobject second,
       jobject third, jobject trace)
{
	const struct pi_point_sites *sites = pi_point_sites;

	if (!pi_nesting_recording() || (size_t)id >= sites->points.all.count)
		return 0;

	struct call call = { jni, &sites->all[id],
			     .values = (jobject[]){ first, second, third, trace } };
	struct pi_level level =
		name && !trace ? (struct pi_level){ PI_LEVEL_TASK, call.site->point->domain_number,
						    .value = (uint32_t)name }
			       : name_level(&call, (uint32_t)name);
	return pi_nesting_push(fiber, &level);
}

NATIVE(jint, domain, jlong fiber)
{
	return pi_nesting_domain(fiber);
}

NATIVE(jlong, push, jlong fiber, jint name)
{
	return pi_nesting_push_task(fiber, (uint32_t)name);
}

NATIVE(jlong, push_handoff, jlong fiber, jlong thread, jlong linked, jlong submitted,
       jboolean until_finish)
{
	if (until_finish && fiber)
		return 0;
	if (until_finish)
		pi_nesting_pop_kept();

	jlong token = pi_nesting_push(
		fiber,
		&(struct pi_level){ PI_LEVEL_HANDOFF,
				    0,
				    handoff_name,
				    { (uint64_t)thread, (uint64_t)linked, (uint64_t)submitted } });
	if (until_finish)
		pi_nesting_keep(token);
	return token;
}

NATIVE(void, pop, jlong fiber, jlong word, jboolean failed)
{
	union pi_token token = { word };

	if (pi_nesting_pop(fiber, token, failed) && token.kind >= PI_LEVEL_FUTURE)
		close_overlapped(token.value, failed);
}

NATIVE(void, pop_started)
{
	pi_nesting_pop_kept();
}

NATIVE(jboolean, pop_with, jlong fiber, jlong word, jobject result)
{
	union pi_token token = { word };
	uint8_t domain = pi_nesting_domain(fiber);
	bool is_current = pi_nesting_pop(fiber, token, false);

	if (is_current && token.kind == PI_LEVEL_NAMING)
		keep_on(result, token.value, 0);
	if (is_current && token.kind == PI_LEVEL_OPENING)
		keep_on(result, token.value, domain);
	return is_current && token.kind == PI_LEVEL_FUTURE;
}

NATIVE(void, close_future, jlong word, jboolean failed)
{
	union pi_token token = { word };

	if (token.recording == pi_nesting_recording())
		close_overlapped(token.value, failed);
}

NATIVE(jlong, origin, jlong fiber)
{
	struct pi_instance link;

	return pi_nesting_link(fiber, &link) ? (jlong)link.d1 : 0;
}

NATIVE(jlong, linked, jlong fiber)
{
	struct pi_instance link;

	return pi_nesting_link(fiber, &link) ? (jlong)link.d2 : 0;
}

NATIVE(jlong, now)
{
	return (jlong)pi_now();
}

#define OBJECT "Ljava/lang/Object;"
#define STRING "Ljava/lang/String;"

static const JNINativeMethod shortcut_natives[] = {
	{ "domain", "(J)I", domain },
	{ "push", "(JII" STRING STRING STRING STRING ")J", push_shortcut },
};

static const JNINativeMethod natives[] = {
	{ "push", "(JI)J", push },
	{ "pushPoint", "(J" OBJECT OBJECT "I)J", push_point },
	{ "pushHandoff", "(JJJJZ)J", push_handoff },
	{ "pop", "(JJZ)V", pop },
	{ "popStarted", "()V", pop_started },
	{ "popWith", "(JJ" OBJECT ")Z", pop_with },
	{ "close", "(JZ)V", close_future },
	{ "origin", "(J)J", origin },
	{ "linked", "(J)J", linked },
	{ "now", "()J", now },
};

static struct pi_probe_class classes[] = {
	{ PI_TASKS_CLASS, tasks_bytes, tasks_bytes_end, natives, PI_COUNT(natives), NULL },
	{ PI_TASKS_CLASS "$Handoff", handoff_bytes, handoff_bytes_end, natives, 0, NULL },
	{ PI_TASKS_CLASS "$Closer", closer_bytes, closer_bytes_end, natives, 0, NULL },
	{ PI_SHORTCUT_CLASS "$Name", name_bytes, name_bytes_end, natives, 0, NULL },
	{ PI_SHORTCUT_CLASS, shortcut_bytes, shortcut_bytes_end, shortcut_natives,
	  PI_COUNT(shortcut_natives), NULL },
};

/* The recorder writes the table once it has the pool, and then names can be sent. */
static bool wait_for_points(void)
{
	uint64_t deadline = pi_now() + POINTS_TIMEOUT_NS;

	while (!pi_agent.pool->has_points ||
	       !(handoff_name =
			 pi_task_log_name(PI_HANDOFF_DOMAIN, "work for another task", false))) {
		if (pi_now() > deadline || pi_agent.pool->stopped)
			return false;
		usleep(500);
	}
	return true;
}

static bool start(JNIEnv *jni, jvmtiEnv *environment)
{
	jvmti = environment;
	pi_task_log_open();
	for (size_t i = 0; i < PI_COUNT(classes); i++)
		if (!pi_probes_define_class(jni, &classes[i]))
			return false;
	shortcuts = classes[PI_COUNT(classes) - 1].class;
	pi_shortcuts_clear(jni, shortcuts);
	return wait_for_points() && pi_sites_open(jvmti, jni, pi_agent.pool->points) &&
	       pi_nesting_open(jni);
}

static void tick(JNIEnv *jni PI_UNUSED, uint64_t elapsed_ns PI_UNUSED)
{
	bool is_wanted = pi_agent.pool->wants_tasks;

	pi_task_log_flush();
	if (is_wanted)
		pi_agent.pool->wants_tasks = false;
}

static void stop(JNIEnv *jni)
{
	jfieldID table = (*jni)->GetStaticFieldID(jni, classes->class, "handoffs",
						  "[L" PI_TASKS_CLASS "$Handoff;");

	pi_nesting_close();
	if (table)
		(*jni)->SetStaticObjectField(jni, classes->class, table, NULL);
	(*jni)->ExceptionClear(jni);
	pi_shortcuts_clear(jni, shortcuts);
}

const struct pi_probe_user pi_task_probes = {
	PI_SOURCE_TASKS, classes,	  start, pi_sites_on_class,
	pi_sites_want,	 pi_sites_choose, tick,	 stop,
};
