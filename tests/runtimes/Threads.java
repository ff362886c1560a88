import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Threads, collections, a child, and the faults that a JVM turns into exceptions. */
public final class Threads {
    private static long churn(int seed) {
        byte[][] live = new byte[256][];
        long total = 0;
        for (int i = 0; i < 200_000; i++) {
            live[i % 256] = i % 1000 == 0 ? null : new byte[(i + seed) % 1024];
            try {
                total += live[i % 256].length;
            } catch (NullPointerException expected) {
                total++;
            }
        }
        return total;
    }

    private static int descend(int depth) {
        return descend(depth + 1) + 1;
    }

    public static void main(String[] arguments) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(4);
        List<Future<Long>> totals = new ArrayList<>();
        for (int i = 0; i < 8; i++) {
            int seed = i;
            totals.add(pool.submit(() -> churn(seed)));
        }
        System.gc();
        for (Future<Long> total : totals) {
            System.out.println(total.get());
        }
        pool.shutdown();
        try {
            System.out.println(descend(0));
        } catch (StackOverflowError expected) {
            System.out.println("overflowed");
        }
        System.out.println(new ProcessBuilder("echo", "child").inheritIO().start().waitFor());
    }
}
