package java.lang;

/** What methods that lock call under JLM. classfile/rewrite.h says when. */
public final class PinspectLocks {
    private PinspectLocks() {}

    /** Just before a block takes the monitor, or just after a synchronized method has. */
    public static native void taking(Object monitor);

    /** Of the monitor that was taken last. */
    public static native void released();

    public static long enter(int method) {
        return 0;
    }

    public static void exit(long token) {}

    public static void exitSynchronized(long token) {
        released();
    }

    public static void caught(long token, int method) {}
}
