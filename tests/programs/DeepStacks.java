// Needs JDK 8+.
import java.util.concurrent.CountDownLatch;

/** Overflows its stack within monitors, waits at its very end, or rests 3,000 frames deep. */
public class DeepStacks {
    static final class Nested {}
    static final class Leaf {
        synchronized void touch() {}
    }

    static final Nested NESTED = new Nested();
    static final Leaf LEAF = new Leaf();

    static void nest() {
        synchronized (NESTED) {
            nest();
        }
    }

    static void touchOnTheWay() {
        LEAF.touch();
        touchOnTheWay();
    }

    static void overflow(Runnable work) {
        try {
            work.run();
        } catch (StackOverflowError expected) {
            return;
        }
    }

    static void waitAtTheEnd() throws InterruptedException {
        try {
            waitAtTheEnd();
        } catch (StackOverflowError expected) {
            NESTED.wait(1);
        }
    }

    static void rest(int depth, CountDownLatch arrived) throws InterruptedException {
        if (depth > 1) {
            rest(depth - 1, arrived);
            return;
        }
        arrived.countDown();
        new CountDownLatch(1).await();
    }

    public static void main(String[] args) throws InterruptedException {
        if (args[0].equals("overflow")) {
            for (int i = 0; i < 20; i++) {
                overflow(DeepStacks::nest);
                overflow(DeepStacks::touchOnTheWay);
            }
            return;
        }
        if (args[0].equals("end")) {
            synchronized (NESTED) {
                waitAtTheEnd();
            }
            return;
        }
        CountDownLatch arrived = new CountDownLatch(1);
        Thread deep = new Thread(() -> {
            try {
                rest(3000, arrived);
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        }, "deep");
        deep.setDaemon(true);
        deep.start();
        arrived.await();
        Thread.sleep(Long.parseLong(args[1]));
    }
}
