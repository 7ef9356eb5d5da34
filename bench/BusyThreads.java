import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

// Keeps 16 threads busy under 200 frames for some seconds, and allocates nothing meanwhile, so
// that its memory is the same from run to run. Prints /proc/self/status at half time and at the
// end.
public class BusyThreads {
    static void descend(int frames) {
        if (frames > 0)
            descend(frames - 1);
        else
            while (true)
                Work.compute();
    }

    public static void main(String[] args) throws InterruptedException, IOException {
        for (int i = 0; i < 16; i++) {
            Thread thread = new Thread(() -> descend(200));
            thread.setDaemon(true);
            thread.start();
        }
        for (int half = 0; half < 2; half++) {
            Thread.sleep((long) (Double.parseDouble(args[0]) * 500));
            System.out.print(Files.readString(Path.of("/proc/self/status")));
        }
    }
}
