#include <stdio.h>

int is_prime(int n);

int main(void) {
  int found = 0;
  for (int n = 2; n < 100; n++) found += is_prime(n);
  printf("%d primes below 100\n", found);
}
