import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;

/** The slow program of the tutorial. With the argument "fixed" it has its first fault mended. */
public class Orders {
    static final String SEPARATORS = "[\\s\\p{Punct}]+";
    static final Pattern SEPARATOR_PATTERN = Pattern.compile(SEPARATORS);
    static final Object LEDGER = new Object();
    static boolean fixed;
    static long total;

    static String normalize(String code) {
        return fixed ? SEPARATOR_PATTERN.matcher(code).replaceAll("")
                     : code.replaceAll(SEPARATORS, "");
    }

    static long price(String code) {
        long price = code.hashCode();
        for (int i = 0; i < 60; i++) {
            price = (price * 31 + i) % 9973;
        }
        return price;
    }

    static void book(long amount) throws InterruptedException {
        synchronized (LEDGER) {
            total += amount;
            Thread.sleep(4); // stands for a write to a database
        }
    }

    static void serve() {
        try {
            for (int order = 0; order < 300; order++) {
                long amount = 0;
                for (int item = 0; item < 3000; item++) {
                    amount += price(normalize("A-" + item));
                }
                book(amount);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    public static void main(String[] args) throws InterruptedException {
        fixed = args.length > 0;
        List<Thread> workers = new ArrayList<>();
        for (int i = 0; i < 4; i++) {
            workers.add(new Thread(Orders::serve, "worker-" + i));
            workers.get(i).start();
        }
        for (Thread worker : workers) {
            worker.join();
        }
        System.out.println("total " + total);
    }
}
