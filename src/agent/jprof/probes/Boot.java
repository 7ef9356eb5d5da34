package pinspect;

/** HotSpot warns when natives of java.base are registered, unless two boot frames are above. */
final class Boot {
    private Boot() {}

    private static void run(long function) {
        call(function);
    }

    private static native void call(long function);
}
