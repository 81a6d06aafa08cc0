/** Calls twig 91 times. */
public class Counted {
    static int twig(int number) {
        return number;
    }

    public static void main(String[] words) {
        for (int number = 0; number < 91; number++)
            twig(number);
    }
}
