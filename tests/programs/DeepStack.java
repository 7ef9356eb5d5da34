// Spends its time under as many frames of descend as the argument says. Needs JDK 8+.
public class DeepStack {
    static void descend(int frames) {
        if (frames > 1)
            descend(frames - 1);
        else
            Work.repeat("Work.compute", 400, Work::compute);
    }

    public static void main(String[] args) {
        descend(Integer.parseInt(args[0]));
    }
}
