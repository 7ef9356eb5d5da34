// 100,000 virtual threads, 500 at a time, that each yield between two calls. Needs JDK 21+.
public class ManyThreads {
    static void leaf() {}

    static void task() {
        leaf();
        Thread.yield();
        leaf();
    }

    public static void main(String[] args) throws InterruptedException {
        Thread[] threads = new Thread[500];
        for (int round = 0; round < 200; round++) {
            for (int i = 0; i < threads.length; i++)
                threads[i] = Thread.ofVirtual().start(ManyThreads::task);
            for (Thread thread : threads)
                thread.join();
        }
    }
}
