import java.util.function.LongUnaryOperator;
import java.util.zip.CRC32;

// Spends its time in code that the JVM generates for itself, most of which builds no full frame.
// Needs JDK 8+.
public class Stubs {
    static final byte[] FROM = new byte[1 << 16], TO = new byte[1 << 16];
    // More than two receivers send a call through the interface dispatch stub.
    static final LongUnaryOperator[] OPERATORS = {x -> x + 1, x -> x * 3, x -> x ^ 5, x -> x - 7};

    static void copy(int length) {
        System.arraycopy(FROM, 0, TO, 0, length);
    }

    static void checksum() {
        CRC32 crc = new CRC32();
        crc.update(FROM);
        Work.sink = crc.getValue();
    }

    static void power() {
        Work.sink = (long) Math.pow(1.5 + (Work.sink & 7), 2.7);
    }

    static void dispatch() {
        long x = 0;
        for (int i = 0; i < 1000; i++)
            x = OPERATORS[i & 3].applyAsLong(x);
        Work.sink = x;
    }

    static void copyOften() {
        for (int i = 0; i < 500; i++)
            copy(FROM.length - i);
    }

    static void checksumOften() {
        for (int i = 0; i < 200; i++)
            checksum();
    }

    static void powerOften() {
        for (int i = 0; i < 20_000; i++)
            power();
    }

    static void dispatchOften() {
        for (int i = 0; i < 200; i++)
            dispatch();
    }

    public static void main(String[] args) {
        Work.repeat("Stubs.copyOften", 300, Stubs::copyOften);
        Work.repeat("Stubs.checksumOften", 300, Stubs::checksumOften);
        Work.repeat("Stubs.powerOften", 300, Stubs::powerOften);
        Work.repeat("Stubs.dispatchOften", 300, Stubs::dispatchOften);
    }
}
