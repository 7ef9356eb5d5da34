package java.lang;

import java.lang.ref.WeakReference;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Delayed;
import java.util.concurrent.ForkJoinTask;
import java.util.concurrent.FutureTask;
import java.util.function.BiConsumer;

/**
 * What methods call under `record --trace` and `-e requests`. A token of 0 means that nothing
 * began. The program must go on as it would, so no probe lets an error of its own out.
 */
public final class PinspectTasks {
    private static final Class<?> VIRTUAL = find("java.lang.VirtualThread");
    private static final Class<?> CARRIER = find("jdk.internal.misc.CarrierThread");

    private static final int SLOTS = 1 << 15, TRIES = 4;

    /**
     * By the identity of the work; null until there is some. The executor orders a slot's write
     * and its read. A race between two submissions only loses one's link.
     */
    private static Handoff[] handoffs;

    static final class Handoff extends WeakReference<Object> {
        final long thread, linked, submitted;

        Handoff(Object work, long thread, long linked, long submitted) {
            super(work);
            this.thread = thread;
            this.linked = linked;
            this.submitted = submitted;
        }
    }

    static final class Closer implements BiConsumer<Object, Throwable> {
        final long token;

        Closer(long token) {
            this.token = token;
        }

        @Override
        public void accept(Object result, Throwable failure) {
            close(token, failure != null);
        }
    }

    private PinspectTasks() {}

    private static Class<?> find(String name) {
        try {
            return Class.forName(name, false, null);
        } catch (ClassNotFoundException e) {
            return null;
        }
    }

    private static native long push(long fiber, int name);
    private static native long pushPoint(long fiber, Object self, Object parameter, int point);
    private static native long pushHandoff(
            long fiber, long thread, long linked, long submitted, boolean untilFinish);
    private static native void pop(long fiber, long token, boolean failed);
    private static native void popStarted();

    /** True if the task goes on until the result is done. */
    private static native boolean popWith(long fiber, long token, Object result);
    static native void close(long token, boolean failed);

    /** The thread of the task that is open, or 0. */
    private static native long origin(long fiber);
    private static native long linked(long fiber);
    private static native long now();

    private static long fiber() {
        Thread thread = Thread.currentThread();
        return thread.getClass() == VIRTUAL ? thread.getId() : 0;
    }

    public static long enter(int name) {
        try {
            return push(fiber(), name);
        } catch (VirtualMachineError e) {
            return 0;
        }
    }

    public static long point(Object self, Object parameter, int point) {
        try {
            PinspectShortcut shortcut = PinspectShortcut.ALL[point];
            long fiber = fiber(),
                 token = shortcut == null ? -1 : shortcut.enter(fiber, self, parameter, point);
            return token != -1 ? token : pushPoint(fiber, self, parameter, point);
        } catch (VirtualMachineError e) {
            return 0;
        }
    }

    public static void exit(long token) {
        try {
            if (token != 0)
                pop(fiber(), token, false);
        } catch (VirtualMachineError e) {
        }
    }

    public static void thrown(long token) {
        try {
            if (token != 0)
                pop(fiber(), token, true);
        } catch (VirtualMachineError e) {
        }
    }

    public static void returned(Object result, long token) {
        try {
            if (token == 0 || !popWith(fiber(), token, result))
                return;
            if (result instanceof CompletableFuture)
                ((CompletableFuture<?>) result).whenComplete(new Closer(token));
            else
                close(token, false);
        } catch (VirtualMachineError e) {
        }
    }

    public static long none(int point) {
        return 0;
    }

    /** What is delayed on purpose is in no queue. */
    public static void constructed(Object work) {
        try {
            long fiber = fiber(), thread = work instanceof Delayed ? 0 : origin(fiber);
            if (thread == 0)
                return;

            Handoff[] table = handoffs;
            if (table == null)
                table = makeTable();

            int first = System.identityHashCode(work), slot = first & SLOTS - 1;
            for (int i = 1; i < TRIES && isTaken(table[slot]); i++)
                slot = first + i & SLOTS - 1;
            table[slot] = new Handoff(work, thread, linked(fiber), now());
        } catch (VirtualMachineError e) {
        }
    }

    private static boolean isTaken(Handoff handoff) {
        return handoff != null && handoff.get() != null;
    }

    private static synchronized Handoff[] makeTable() {
        if (handoffs == null)
            handoffs = new Handoff[SLOTS];
        return handoffs;
    }

    /** These two have points of their own. */
    public static long submit(Object self, Object work, int point) {
        if (!(work instanceof FutureTask || work instanceof ForkJoinTask))
            constructed(work != null ? work : self);
        return 0;
    }

    /** What a carrier runs is a piece of some virtual thread, whoever has woken that. */
    private static long takeUp(Object work, boolean untilFinish) {
        Handoff[] table = handoffs;
        if (table == null || work == null)
            return 0;
        try {
            int first = System.identityHashCode(work);
            for (int i = 0; i < TRIES; i++) {
                Handoff found = table[first + i & SLOTS - 1];
                if (found == null || found.get() != work)
                    continue;
                table[first + i & SLOTS - 1] = null;
                if (Thread.currentThread().getClass() != CARRIER)
                    return pushHandoff(
                            fiber(), found.thread, found.linked, found.submitted, untilFinish);
            }
        } catch (VirtualMachineError e) {
        }
        return 0;
    }

    public static long run(Object self, Object work, int point) {
        return takeUp(work != null ? work : self, false);
    }

    public static long start(Object self, Object work, int point) {
        takeUp(work != null ? work : self, true);
        return 0;
    }

    public static long finish(Object self, Object work, int point) {
        try {
            popStarted();
        } catch (VirtualMachineError e) {
        }
        return 0;
    }
}
