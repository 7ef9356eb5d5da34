import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;

// AdaptiveTiers LOG N: calls tiny methods from a slow one until the agent's log says that it has
// changed probes N times, and for a while after. Prints how often each was called.
// Needs JDK 8+
public class AdaptiveTiers {
    static long sum, tinyCalls, slowCalls;

    static void tiny(int i) {
        tinyCalls++;
        try {
            if (i == 7)
                rare();
        } catch (IllegalStateException e) {
            sum++;
        }
    }

    static void rare() {
        throw new IllegalStateException();
    }

    static void pinned() {
        sum++;
    }

    static void slow() {
        slowCalls++;
        for (int i = 0; i < 2000; i++)
            tiny(i);
        pinned();
        for (int i = 0; i < 20000; i++)
            sum = sum * 31 + i;
    }

    static void round() {
        for (int i = 0; i < 20; i++)
            slow();
    }

    static int changes(String log) throws IOException {
        return new String(Files.readAllBytes(Paths.get(log))).split("probes changed", -1).length
                - 1;
    }

    public static void main(String[] args) throws IOException {
        while (changes(args[0]) < Integer.parseInt(args[1]))
            round();
        round();
        System.out.println("truth calls:AdaptiveTiers.tiny " + tinyCalls);
        for (String name : new String[] {"slow", "rare", "pinned"})
            System.out.println("truth calls:AdaptiveTiers." + name + " " + slowCalls);
    }
}
