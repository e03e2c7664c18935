static int divides(int divisor, int n) { return n % divisor == 0; }

int is_prime(int n) {
  for (int divisor = 2; divisor * divisor <= n; divisor++)
    if (divides(divisor, n)) return 0;
  return 1;
}
