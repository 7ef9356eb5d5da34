// Needs JDK 8+.
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Keeps 60 MB in direct buffers for a second and a half. */
public class ResidentParts {
    public static void main(String[] args) throws InterruptedException {
        List<ByteBuffer> kept = new ArrayList<>();
        for (int i = 0; i < 600; i++)
            kept.add(ByteBuffer.allocateDirect(100_000));
        Thread.sleep(1500);
        System.out.println(kept.size());
    }
}
