package java.lang;

/** What Throwable's constructors call under `record -e exceptions`. */
public final class PinspectExceptions {
    private static final int STRIPES = 512, STRIDE = 16;
    private static final int GOLDEN = 0x9E3779B9;

    /** By thread and class. Each steps evenly through all numbers; a race repeats a draw. */
    private static final int[] DRAWS = new int[STRIPES * STRIDE];

    /** The agent sets it. One exception in 2 to the power of this is sampled. */
    private static volatile int rarity;

    private PinspectExceptions() {}

    private static native void sample(Object exception, int weight);

    public static void constructed(Object exception) {
        try {
            int hash = Thread.currentThread().getName().hashCode()
                       + exception.getClass().getName().hashCode();
            int stripe = (hash & STRIPES - 1) * STRIDE;
            int shift = rarity;
            if (((DRAWS[stripe] += GOLDEN) & 0xFFFFFFFFL) << shift >>> 32 == 0)
                sample(exception, 1 << shift);
        } catch (VirtualMachineError e) {
        }
    }

    public static long enter(int id) {
        return 0;
    }

    public static void thrown(long token) {}
}
