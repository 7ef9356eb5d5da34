import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A heap of known contents. It obeys commands, from its arguments, and after "wait" its input. */
public class Leaks {
    static final class Session {
        final byte[] buffer = new byte[200];
        final Settings settings = SETTINGS;
    }

    static final class Settings { final long[] values = new long[1000]; }

    static final class Listener { final int[] state = new int[100]; }

    static final class Link { Link next; }

    public static final class Plugin {
        public Plugin() {}
    }

    static final class Order {
        final String customer;
        final List<Long> items = new ArrayList<>(3);
        Order related;

        Order(int number) {
            customer = "customer " + number;
            for (long i = 0; i < 3; i++)
                items.add(number + i);
        }
    }

    static final Settings SETTINGS = new Settings();
    static final Map<Integer, Session> sessions = new HashMap<>();
    static final List<WeakReference<Session>> watched = new ArrayList<>();
    static final List<Listener> byAge = new ArrayList<>(), byName = new ArrayList<>();
    static final Map<Integer, Order> orders = new LinkedHashMap<>();
    static final List<byte[]> ballast = new ArrayList<>();
    static Link chain;
    static Object plugin;

    static void add(String what) throws Exception {
        switch (what) {
        case "sessions":
            sessions.put(sessions.size(), new Session());
            break;
        case "watchers":
            watched.add(new WeakReference<>(sessions.get(watched.size())));
            break;
        case "listeners":
            byAge.add(new Listener());
            byName.add(byAge.get(byAge.size() - 1));
            break;
        case "links":
            Link link = new Link();
            link.next = chain;
            chain = link;
            break;
        case "orders":
            Order order = new Order(orders.size());
            order.related = orders.get(
                    (int) (Math.abs(orders.size() * 2654435761L >> 7) % (orders.size() + 1)));
            orders.put(orders.size(), order);
            break;
        case "loaders":
            URL[] path = {Leaks.class.getProtectionDomain().getCodeSource().getLocation()};
            Class<?> type = new URLClassLoader(path, null).loadClass(Plugin.class.getName());
            plugin = type.getConstructor().newInstance();
            break;
        case "megabytes":
            for (int i = 0; i < 16; i++)
                ballast.add(new byte[1 << 16]);
            break;
        default:
            throw new IllegalArgumentException(what);
        }
    }

    static void obey(String command) throws Exception {
        String[] words = command.split("=");
        if (words[0].equals("dump")) {
            ManagementFactory.getPlatformMXBean(com.sun.management.HotSpotDiagnosticMXBean.class)
                    .dumpHeap(words[1], true);
        } else if (words[0].equals("wait")) {
            obeyInput();
        } else if (words[0].equals("drop")) {
            ballast.clear();
        } else if (words[0].equals("collect")) {
            System.gc();
        } else {
            for (int i = Integer.parseInt(words[1]); i > 0; i--)
                add(words[0]);
        }
    }

    static void obeyInput() throws Exception {
        System.out.println("ready " + new File("/proc/self").getCanonicalFile().getName());
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null;) {
            for (String command : line.split(" "))
                obey(command);
            System.out.println("done");
        }
    }

    public static void main(String[] args) throws Exception {
        for (String command : args)
            obey(command);
    }
}
