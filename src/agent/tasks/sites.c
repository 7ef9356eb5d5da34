#include "agent/tasks/sites.h"

#include "agent/tasks/log.h"

#define TRACE_DOMAIN "trace"
#define THREAD "java/lang/Thread"
#define ACC_BRIDGE 0x40

struct pi_point_sites *_Atomic pi_point_sites;
static jvmtiEnv *jvmti;
/* How often Thread had been redefined when we last looked, and when it got our probe. */
static _Atomic jint seen_version, probed_version = -1;

/* Our probes call these, or they switch threads. */
static const char *const untraceable[] = { "java/lang/Pinspect", "pinspect/",
					   "java/lang/VirtualThread", "java/lang/ref/",
					   "jdk/internal/vm/" };

static void free_sites(JNIEnv *jni, struct pi_point_sites *sites)
{
	if (!sites)
		return;
	for (size_t i = 0; sites->all && i < sites->points.all.count; i++) {
		struct pi_point_site *site = &sites->all[i];

		pi_type_clear(jni, &site->type);
		for (size_t part = 0; site->parts && part < site->point->part_count; part++) {
			pi_type_clear(jni, &site->parts[part].type);
			for (size_t k = 0; k < PI_MOST_ACCESSORS; k++)
				pi_type_clear(jni, &site->parts[part].members[k].owners);
		}
		free(site->parts);
	}
	pi_points_clear(&sites->points);
	free(sites->all);
	free(sites->text);
	free(sites);
}

static bool is_same_probe(const struct pi_point *a, const struct pi_point *b)
{
	return strcmp(a->type, b->type) == 0 && strcmp(a->method, b->method) == 0 &&
	       strcmp(a->descriptor, b->descriptor) == 0 && a->parameter == b->parameter;
}

static bool make_sites(struct pi_point_sites *sites, const char *text)
{
	struct pi_err ignored;

	if (!(sites->text = strdup(text)) || pi_points_parse(&sites->points, text, &ignored) < 0 ||
	    !(sites->all = calloc(sites->points.all.count + 1, sizeof(*sites->all))))
		return false;
	for (size_t i = sites->points.all.count; i-- > 0;) {
		struct pi_point_site *site = &sites->all[i];

		site->point = &sites->points.all.items[i];
		if (!(site->parts = calloc(site->point->part_count + 1, sizeof(*site->parts))))
			return false;
		for (size_t k = sites->points.all.count; --k > i;)
			if (is_same_probe(site->point, sites->all[k].point))
				site->next = &sites->all[k];
	}
	return true;
}

/* A probe of the last recording may still be reading its table, so that is freed by the next but
 * one. */
bool pi_sites_open(jvmtiEnv *environment, JNIEnv *jni, const char *text)
{
	static struct pi_point_sites *retired;

	jvmti = environment;
	if (pi_point_sites && strcmp(pi_point_sites->text, text) == 0)
		return true;

	struct pi_point_sites *sites = calloc(1, sizeof(*sites));
	if (!sites || !make_sites(sites, text)) {
		free_sites(jni, sites);
		return false;
	}
	free_sites(jni, retired);
	retired = atomic_exchange(&pi_point_sites, sites);
	return true;
}

void pi_sites_on_class(JNIEnv *jni, jclass class, struct pi_utf name)
{
	for (struct pi_point_site *site = pi_point_sites->all; site->point; site++) {
		const struct pi_point *point = site->point;

		if (pi_utf_is(name, point->type))
			pi_type_add(jni, &site->type, class);
		for (size_t i = 0; i < point->part_count; i++)
			if (point->parts[i].use == PI_USE_TYPE &&
			    pi_utf_is(name, point->parts[i].text))
				pi_type_add(jni, &site->parts[i].type, class);
	}
}

static bool has_name(const struct pi_point *point, struct pi_utf name)
{
	size_t length = strcspn(point->type, "*");

	return (point->type[length] ? name.length >= length : name.length == length) &&
	       memcmp(name.text, point->type, length) == 0;
}

static bool takes_subclasses(const struct pi_point *point)
{
	return point->action <= PI_POINT_NAMES;
}

static bool may_trace(struct pi_utf name)
{
	for (size_t i = 0; i < PI_COUNT(untraceable); i++)
		if (pi_utf_starts(name, untraceable[i]))
			return false;
	return pi_point_sites->points.traced.count > 0 && !pi_utf_is(name, THREAD) &&
	       !pi_utf_is(name, "java/lang/Object") &&
	       !memmem(name.text, name.length, "$$Lambda", strlen("$$Lambda")) &&
	       pi_may_select_class(&pi_point_sites->points.traced, true, name);
}

/* HotSpot never frees a version of a class whose native methods it has compiled. So Thread, which
 * is large, keeps its probe. That runs once for each thread, and finds nothing between recordings.
 */
static bool keeps_probe(JNIEnv *jni, jclass class, struct pi_utf name, const struct pi_point *point)
{
	if (point->action != PI_POINT_RUN || !pi_utf_is(name, THREAD))
		return false;

	jfieldID version = pi_java_field(jni, "java/lang/Class", "classRedefinedCount", "I");
	if (!version)
		return false;
	seen_version = (*jni)->GetIntField(jni, class, version);
	return seen_version == probed_version;
}

bool pi_sites_want(JNIEnv *jni, jclass class, struct pi_utf name)
{
	for (const struct pi_point_site *site = pi_point_sites->all; site->point; site++)
		if ((has_name(site->point, name) ||
		     (takes_subclasses(site->point) &&
		      pi_type_has_subclass(jni, &site->type, class))) &&
		    pi_declares_method(jvmti, class, site->point->method) &&
		    !keeps_probe(jni, class, name, site->point))
			return true;
	return may_trace(name);
}

/* A class that is being loaded has no supertypes yet. Its probes ask for the type when they run. */
static bool may_be_subclass(const struct pi_class *class, const char *type)
{
	const char *slash = strrchr(type, '/');

	return memmem(class->bytes, class->pool_end, type,
		      slash ? (size_t)(slash + 1 - type) : strlen(type));
}

static bool is_at(const struct pi_point *point, const struct pi_class *class,
		  const struct pi_class_method *method)
{
	struct pi_utf descriptor = method->descriptor;

	return pi_utf_is(method->name, point->method) && descriptor.length > 0 &&
	       pi_utf_starts((struct pi_utf){ descriptor.text + 1, descriptor.length - 1 },
			     point->descriptor) &&
	       (has_name(point, class->name) ||
		(takes_subclasses(point) && !(method->access & PI_ACC_STATIC) &&
		 !pi_utf_is(method->name, "<init>") && may_be_subclass(class, point->type)));
}

static void fill_probes(const struct pi_point *point, struct pi_probes *probes)
{
	static const char *const entries[PI_POINT_ACTIONS] = {
		[PI_POINT_SUBMIT] = "submit", "run", "start", "finish"
	};

	if (point->action == PI_POINT_SUBMIT && strcmp(point->method, "<init>") == 0) {
		probes->enter = "none";
		probes->constructed = "constructed";
		return;
	}
	probes->enter = entries[point->action] ?: "point";
	probes->passes_objects = true;
	probes->parameter = point->parameter;
	if (point->action == PI_POINT_FUTURE || point->action == PI_POINT_OPENS ||
	    point->action == PI_POINT_NAMES)
		probes->returned = "returned";
}

static uint32_t name_method(const struct pi_class *class, const struct pi_class_method *method)
{
	char text[2 * PI_CLASS_NAME_SIZE];

	snprintf(text, sizeof(text), "%.*s.%.*s", (int)class->name.length, class->name.text,
		 (int)method->name.length, method->name.text);
	for (char *at = text; (at = strchr(at, '/'));)
		*at = '.';
	return pi_task_log_name(TRACE_DOMAIN, text, false);
}

/* A bridge only calls the method of the same name. */
bool pi_sites_choose(const struct pi_class *class, const struct pi_class_method *method,
		     struct pi_probes *probes)
{
	const struct pi_point_sites *sites = pi_point_sites;

	*probes = (struct pi_probes){ PI_TASKS_CLASS, "enter", "exit", .thrown = "thrown" };
	if (method->code.left == 0 || method->access & ACC_BRIDGE)
		return false;
	if (may_trace(class->name) &&
	    pi_selects_method(&sites->points.traced, true, class->name, method->name)) {
		if (!(probes->id = name_method(class, method)))
			pi_agent.pool->error_flags |= PI_AGENT_ERROR_NO_PROBES;
		return probes->id != 0;
	}
	for (; sites->all[probes->id].point; probes->id++) {
		if (is_at(sites->all[probes->id].point, class, method)) {
			if (pi_utf_is(class->name, THREAD))
				probed_version = seen_version + 1;
			fill_probes(sites->all[probes->id].point, probes);
			return true;
		}
	}
	return false;
}
