CFLAGS += -O2 -MMD

primes: main.o primes.o
	$(CC) $(LDFLAGS) $^ -o $@

clean:
	rm -f primes *.o *.d

-include *.d
