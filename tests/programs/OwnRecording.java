import com.ibm.perfutil.Recording;
import java.io.IOException;

/** Records only `during`, with its arguments as the options. */
public class OwnRecording {
    static final class Before {}
    static final class During {}

    static volatile Object sink;

    static void work(boolean during) {
        for (long end = System.nanoTime() + 400_000_000; System.nanoTime() < end;)
            for (int i = 0; i < 1000; i++)
                sink = during ? new During() : new Before();
    }

    static void outside() {
        work(false);
    }

    static void during() {
        work(true);
    }

    public static void main(String[] args) throws IOException {
        outside();
        for (int i = 0; i < 2; i++) {
            Recording recording = Recording.start(args);
            during();
            recording.close();
            outside();
        }
    }
}
