import java.util.concurrent.locks.LockSupport;

// Parks some threads for some seconds.
public class IdleThreads {
    public static void main(String[] args) throws InterruptedException {
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            Thread thread = new Thread(() -> {
                while (true)
                    LockSupport.park();
            });
            thread.setDaemon(true);
            thread.start();
        }
        Thread.sleep((long) (Double.parseDouble(args[1]) * 1000));
    }
}
