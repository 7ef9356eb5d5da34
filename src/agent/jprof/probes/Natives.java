package pinspect;

/**
 * The probes' way into the agent. It is outside java.base because HotSpot prints a warning when an
 * agent registers natives for a class of that module.
 */
public final class Natives {
    private Natives() {}

    public static native long base();
    public static native int stateOf(Thread thread, long id);
    public static native long enter(int state, int method);
    public static native void exit(long token);
    public static native void caught(long token, int method);
    public static native void thrown(long token);

    /** Never called: it shows native_slot.c what a method holds before it is bound. */
    private static native void unbound();
}
