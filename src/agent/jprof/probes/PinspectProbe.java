package java.lang;

import jdk.internal.misc.Unsafe;
import jdk.internal.vm.annotation.DontInline;
import jdk.internal.vm.annotation.ForceInline;
import jdk.internal.vm.annotation.Stable;
import pinspect.Natives;

/**
 * What rewritten methods call. It is in java.lang because all modules and most loaders see that.
 *
 * <p>Nothing here may call a method that could have probes. Call states and nodes are offsets into
 * the agent's memory: see call_state.h and calltree/tree.h. A token is a state and, in its lower
 * half, where that state was before the call.
 *
 * <p>Only an entry may overflow the stack: a method that has begun must run its handlers and
 * return as it would. A probe that is lost so is made good by the next one of a caller.
 */
public final class PinspectProbe {
    private static final Unsafe U = Unsafe.getUnsafe();
    private static final long BASE = Natives.base();
    private static final long THREAD_ID = offsetOfThreadId();

    private static final long CACHE = 64;
    private static final int CACHE_MASK = 0xFFFF;
    private static final long STATE_AT = 0, STATE_FOLDED = 4, STATE_THREAD = 16;
    private static final long NODE_METHOD = 0, NODE_CHILDREN = 8, NODE_CALLS = 16;

    private static final long TIERS = 240L << 20;
    private static final int TIMED = 0, UNPROBED = 2, TALLIED = 1 << 30;

    /**
     * By method, 1 once it has lost its probes. The JIT takes that for a constant, and so compiles
     * them to nothing. It is cleared only before every class is rewritten, which drops such code.
     */
    @Stable private static byte[] idle;
    private static final int IDLE_METHODS = 1 << 17;

    /** Set after the end, for the probes that remain. */
    private static volatile boolean isOff;

    private PinspectProbe() {}

    private static long offsetOfThreadId() {
        try {
            return U.objectFieldOffset(Thread.class.getDeclaredField("tid"));
        } catch (NoSuchFieldException e) {
            throw new LinkageError("Thread has no field tid", e);
        }
    }

    @ForceInline
    public static long count(int method) {
        long thread = U.getLong(Thread.currentThread(), THREAD_ID);
        long state = U.getInt(null, BASE + CACHE + 4 * (thread & CACHE_MASK));
        if (U.getLong(null, BASE + state + STATE_THREAD) == thread) {
            long caller = U.getInt(null, BASE + state + STATE_AT);
            long children = U.getLong(null, BASE + caller + NODE_CHILDREN);
            int node = U.getInt(null, BASE + (int) children + 4 * (children >>> 32 & method));
            if (U.getInt(null, BASE + node + NODE_METHOD) == method) {
                long calls = BASE + node + NODE_CALLS;
                U.putLong(null, calls, U.getLong(null, calls) + 1);
                U.putInt(null, BASE + state + STATE_AT, node);
                return state << 32 | caller;
            }
        }
        return countSlowly(method);
    }

    @ForceInline
    public static void counted(long token) {
        try {
            if (token != 0)
                U.putInt(null, BASE + (token >>> 32) + STATE_AT, (int) token);
        } catch (StackOverflowError e) {
        }
    }

    @DontInline
    private static long countSlowly(int method) {
        long state = state();
        int caller = U.getInt(null, BASE + state + STATE_AT);
        if (caller == 0)
            return 0;
        int node = find(caller, method);
        if (node == 0)
            node = find(U.getInt(null, BASE + state + STATE_FOLDED), method);
        if (node == 0)
            return Natives.enter((int) state, method);
        long calls = BASE + node + NODE_CALLS;
        U.putLong(null, calls, U.getLong(null, calls) + 1);
        U.putInt(null, BASE + state + STATE_AT, node);
        return state << 32 | caller;
    }

    @ForceInline
    private static int find(int parent, int method) {
        long children = U.getLong(null, BASE + parent + NODE_CHILDREN);
        int mask = (int) (children >>> 32);
        for (int i = 0; i <= mask; i++) {
            int node = U.getInt(null, BASE + (int) children + 4L * (method + i & mask));
            if (node == 0 || U.getInt(null, BASE + node + NODE_METHOD) == method)
                return node;
        }
        return 0;
    }

    /** For ADAPTIVE. The token is negative if the call is only counted, and 0 if not even that. */
    @ForceInline
    public static long adapt(int method) {
        return hasMark(method) && idle[method] != 0 ? 0 : enterTier(method);
    }

    @ForceInline
    private static boolean hasMark(int method) {
        return method < IDLE_METHODS && idle != null;
    }

    private static void clearIdle() {
        for (int i = 0; hasMark(i); i++)
            idle[i] = 0;
        if (idle == null)
            idle = new byte[IDLE_METHODS];
    }

    private static void markIdle(int method) {
        idle[method] = 1;
        // The tiers may have been reset meanwhile.
        U.fullFence();
        if (U.getByte(null, BASE + TIERS + method) != UNPROBED)
            idle[method] = 0;
    }

    /** A call that is only counted leaves the state where it is, so its caller gets the time. */
    @DontInline
    private static long enterTier(int method) {
        int tier = U.getByte(null, BASE + TIERS + method);
        if (tier == TIMED)
            return time(method);
        if (tier == UNPROBED) {
            if (hasMark(method))
                markIdle(method);
            return 0;
        }
        long token = count(method | TALLIED);
        counted(token);
        return -token;
    }

    @ForceInline
    public static void adapted(long token) {
        try {
            if (token > 0)
                Natives.exit(token);
        } catch (StackOverflowError e) {
        }
    }

    /** What threw may have left the state in a constructor. */
    @ForceInline
    public static void adaptCaught(long token, int method) {
        if (token > 0)
            Natives.caught(token, method);
        else if (token < 0)
            Natives.exit(-token);
    }

    @ForceInline
    public static void adaptThrown(long token) {
        try {
            if (token > 0)
                Natives.thrown(token);
        } catch (StackOverflowError e) {
        }
    }

    /** That of the current thread, which may be a virtual one. */
    @ForceInline
    private static int state() {
        long thread = U.getLong(Thread.currentThread(), THREAD_ID);
        int state = U.getInt(null, BASE + CACHE + 4 * (thread & CACHE_MASK));
        if (U.getLong(null, BASE + state + STATE_THREAD) == thread)
            return state;
        return isOff ? 0 : Natives.stateOf(Thread.currentThread(), thread);
    }

    @ForceInline
    public static long time(int method) {
        int state = state();
        return state == 0 ? 0 : Natives.enter(state, method);
    }

    @ForceInline
    public static void timed(long token) {
        try {
            if (token != 0)
                Natives.exit(token);
        } catch (StackOverflowError e) {
        }
    }

    @ForceInline
    public static void caught(long token, int method) {
        Natives.caught(token, method);
    }

    @ForceInline
    public static void thrown(long token) {
        try {
            Natives.thrown(token);
        } catch (StackOverflowError e) {
        }
    }

    /** Calls that do nothing, to measure the probes by. */
    private static void exercise(int method, int calls) {
        for (int i = 0; i < calls; i++)
            timed(time(method));
    }
}
