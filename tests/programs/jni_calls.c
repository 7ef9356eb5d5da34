/* The native halves of JniCalls.java and CallShapes.java. */
#include <jni.h>

#include "work.h"

FRAME void native_work(void)
{
	burn(300);
}

JNIEXPORT void JNICALL Java_JniCalls_down(JNIEnv *env, jclass class, jboolean call_back)
{
	if (call_back)
		(*env)->CallStaticVoidMethod(env, class,
					     (*env)->GetStaticMethodID(env, class, "up", "()V"));
	else
		native_work();
	KEEP_FRAME();
}

/* For CallShapes.java: more of each kind of argument than there are registers. */
JNIEXPORT jdouble JNICALL Java_CallShapes_00024Natives_weigh(
	JNIEnv *env, jclass class, jint a, jlong b, jint c, jlong d, jint e, jlong f, jdouble g,
	jfloat h, jdouble i, jdouble j, jdouble k, jdouble l, jdouble m, jdouble n, jdouble o)
{
	const double values[] = { a, b, c, d, e, f, g, h, i, j, k, l, m, n, o };
	double sum = 0;

	for (size_t at = 0; at < sizeof(values) / sizeof(*values); at++)
		sum = 2 * sum + values[at];
	(*env)->CallStaticVoidMethod(env, class,
				     (*env)->GetStaticMethodID(env, class, "back", "()V"));
	return sum;
}
