/* sites.h: the points of a recording, with what is known of them in this JVM. */
#ifndef PI_AGENT_TASKS_SITES_H
#define PI_AGENT_TASKS_SITES_H

#include "agent/jvm_events/probes.h"
#include "agent/tasks/values.h"

#define PI_TASKS_CLASS "java/lang/PinspectTasks"

struct pi_site_part {
	struct pi_loaded_type type; /* for PI_USE_TYPE */
	struct pi_members members[PI_MOST_ACCESSORS];
};

struct pi_point_site {
	const struct pi_point *point;
	struct pi_loaded_type type;
	struct pi_site_part *parts;
	const struct pi_point_site *next; /* of the same method and parameter, or NULL */
};

/* A probe's id is the place of its method's first site. */
struct pi_point_sites {
	char *text;
	struct pi_points points;
	struct pi_point_site *all;
};

extern struct pi_point_sites *_Atomic pi_point_sites;

/* Takes the recorder's table. False if it cannot be used. */
bool pi_sites_open(jvmtiEnv *jvmti, JNIEnv *jni, const char *text);

/* For struct pi_probe_user. */
void pi_sites_on_class(JNIEnv *jni, jclass class, struct pi_utf name);
bool pi_sites_want(JNIEnv *jni, jclass class, struct pi_utf name);
bool pi_sites_choose(const struct pi_class *class, const struct pi_class_method *method,
		     struct pi_probes *probes);

#endif
