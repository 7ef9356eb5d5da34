package java.lang;

/** What methods that lock call under JLM. classfile/rewrite.h says when. */
public final class PinspectLocks {
    /** The agent reads it, to say so in the report. */
    private static volatile boolean missed;

    private PinspectLocks() {}

    /** Just before a block takes the monitor, or just after a synchronized method has. */
    public static native void taking(Object monitor);

    private static native void release();

    /**
     * Of the monitor that was taken last. The program must go on as it would, however deep it is.
     */
    public static void released() {
        try {
            release();
        } catch (StackOverflowError e) {
            missed = true;
        }
    }

    public static long enter(int method) {
        return 0;
    }

    public static void exit(long token) {}

    public static void exitSynchronized(long token) {
        released();
    }

    public static void caught(long token, int method) {}
}
