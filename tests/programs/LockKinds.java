// Needs JDK 8+.
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.AbstractQueuedLongSynchronizer;
import java.util.concurrent.locks.AbstractQueuedSynchronizer;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.concurrent.locks.StampedLock;

/**
 * LockKinds platform|virtual MILLISECONDS: one thread holds each kind of lock for that long while
 * another waits for it, and others are idle in ways that are no contention.
 */
@SuppressWarnings("serial")
public class LockKinds {
    static final class Gate {}

    static final class Mutex extends AbstractQueuedSynchronizer {
        @Override
        protected boolean tryAcquire(int unused) {
            if (!compareAndSetState(0, 1))
                return false;
            setExclusiveOwnerThread(Thread.currentThread());
            return true;
        }

        @Override
        protected boolean tryRelease(int unused) {
            setExclusiveOwnerThread(null);
            setState(0);
            return true;
        }
    }

    static final class LongMutex extends AbstractQueuedLongSynchronizer {
        @Override
        protected boolean tryAcquire(long unused) {
            return compareAndSetState(0, 1);
        }

        @Override
        protected boolean tryRelease(long unused) {
            setState(0);
            return true;
        }
    }

    static final class Signal extends AbstractQueuedSynchronizer {
        @Override
        protected int tryAcquireShared(int unused) {
            return getState() == 1 ? 1 : -1;
        }

        @Override
        protected boolean tryReleaseShared(int unused) {
            setState(1);
            return true;
        }
    }

    interface Work {
        void run() throws Exception;
    }

    interface Guard {
        void around(Work work) throws Exception;
    }

    static final List<Thread> threads = new ArrayList<>();
    static final CountDownLatch over = new CountDownLatch(1);
    static boolean virtual;

    static void start(Callable<?> work) throws Exception {
        Runnable task = () -> {
            try {
                work.call();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        };
        Thread thread = virtual ? (
                                Thread) Thread.class.getMethod("startVirtualThread", Runnable.class)
                                          .invoke(null, task)
                                : new Thread(task);
        if (!virtual)
            thread.start();
        threads.add(thread);
        while (thread.getState() != Thread.State.WAITING
                && thread.getState() != Thread.State.BLOCKED)
            Thread.sleep(1);
    }

    static Void hold(Guard guard, CountDownLatch held) throws Exception {
        guard.around(() -> {
            held.countDown();
            over.await();
        });
        return null;
    }

    static Void queueUp(Guard guard) throws Exception {
        guard.around(() -> {});
        return null;
    }

    static void fight(Guard guard) throws Exception {
        CountDownLatch held = new CountDownLatch(1);
        start(() -> hold(guard, held));
        held.await();
        start(() -> queueUp(guard));
    }

    static void fight(Work take, Work release) throws Exception {
        fight(work -> {
            take.run();
            work.run();
            release.run();
        });
    }

    static Void idle(Work work) throws Exception {
        work.run();
        return null;
    }

    public static void main(String[] args) throws Exception {
        virtual = args[0].equals("virtual");
        Gate gate = new Gate();
        ReentrantLock reentrant = new ReentrantLock(), guard = new ReentrantLock();
        ReentrantReadWriteLock shared = new ReentrantReadWriteLock();
        StampedLock stamped = new StampedLock();
        Semaphore semaphore = new Semaphore(1);
        Mutex mutex = new Mutex();
        LongMutex longMutex = new LongMutex();
        fight(work -> {
            synchronized (gate) {
                work.run();
    }
});
fight(reentrant::lock, reentrant::unlock);
fight(shared.writeLock()::lock, shared.writeLock()::unlock);
fight(stamped::writeLock, stamped::tryUnlockWrite);
fight(semaphore::acquire, semaphore::release);
fight(() -> mutex.acquire(1), () -> mutex.release(1));
fight(() -> longMutex.acquire(1), () -> longMutex.release(1));

Signal signal = new Signal();
Condition condition = guard.newCondition();
LinkedBlockingQueue<String> queue = new LinkedBlockingQueue<>();
CompletableFuture<String> future = new CompletableFuture<>();
start(() -> idle(over::await));
start(() -> idle(() -> signal.acquireShared(1)));
start(() -> idle(queue::take));
start(() -> idle(future::get));
start(() -> idle(() -> {
    guard.lock();
    condition.await();
}));

Thread.sleep(Long.parseLong(args[1]));
over.countDown();
signal.releaseShared(1);
queue.add("");
future.complete("");
guard.lock();
condition.signal();
guard.unlock();
for (Thread thread : threads)
    thread.join();
}
}
