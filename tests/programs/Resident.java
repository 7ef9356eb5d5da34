import java.lang.reflect.Method;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.concurrent.CountDownLatch;

// A JVM to attach to. Prints "ready PID", does what the argument says until its input ends, and
// prints "done". Needs JDK 8+.
//   idle, spin       on its main thread
//   nameless         idles, and its threads have no names in the kernel, as in some builds of JDK 8
//   threads          works DEPTH frames down, in a new thread every 50 ms
//   run CLASS ARG... runs that program again and again
public class Resident {
    static final int DEPTH = 5000;
    static volatile boolean ended;

    static void descend(int frames) {
        if (frames > 1) {
            descend(frames - 1);
            return;
        }
        for (long start = Work.cpuMillis(); Work.cpuMillis() - start < 50;)
            Work.compute();
    }

    static void forgetNames() throws Exception {
        try (DirectoryStream<Path> tasks = Files.newDirectoryStream(Paths.get("/proc/self/task"))) {
            for (Path task : tasks)
                Files.write(task.resolve("comm"), "java".getBytes("UTF-8"));
        }
    }

    static void step(String[] args) throws Exception {
        if (args[0].equals("spin")) {
            Work.compute();
        } else if (args[0].equals("threads")) {
            Thread worker = new Thread(null, () -> descend(DEPTH), "worker", 8 << 20);
            worker.start();
            worker.join();
        } else if (args[0].equals("run")) {
            Method main = Class.forName(args[1]).getMethod("main", String[].class);
            main.invoke(null, (Object) Arrays.copyOfRange(args, 2, args.length));
        } else {
            Thread.sleep(10);
        }
    }

    public static void main(String[] args) throws Exception {
        CountDownLatch named = new CountDownLatch(1);
        Thread reader = new Thread(() -> {
            named.countDown(); // a thread sets its name in the kernel only as it starts
            try {
                while (System.in.read() >= 0)
                    continue;
            } catch (java.io.IOException e) {
                e.printStackTrace();
            }
            ended = true;
        });
        reader.start();
        named.await();
        Work.cpuMillis(); // loads libraries, which takes a descriptor for a moment
        if (args[0].equals("nameless"))
            forgetNames();
        System.out.println("ready " + Files.readSymbolicLink(Paths.get("/proc/self")));
        while (!ended)
            step(args);
        System.out.println("done");
    }
}
