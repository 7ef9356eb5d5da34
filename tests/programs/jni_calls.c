/* The native half of JniCalls.java. */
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
