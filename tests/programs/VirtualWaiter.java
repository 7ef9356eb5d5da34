/** A virtual thread waits 100 ms for a monitor. It needs JDK 21. */
public class VirtualWaiter {
    static final class Gate {}

    static final Gate GATE = new Gate();

    static void enter() {
        synchronized (GATE) {
            GATE.notify();
        }
    }

    public static void main(String[] args) throws Exception {
        Thread waiter;
        Runnable work = VirtualWaiter::enter;
        synchronized (GATE) {
            waiter = (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class)
                             .invoke(null, work);
            while (waiter.getState() != Thread.State.BLOCKED)
                Thread.sleep(1);
            Thread.sleep(100);
        }
        waiter.join();
    }
}
