import java.time.Instant;

// Prints the nanoseconds since 1970.
public class PrintTime {
    public static void main(String[] args) {
        Instant now = Instant.now();
        System.out.println(now.getEpochSecond() * 1_000_000_000 + now.getNano());
    }
}
