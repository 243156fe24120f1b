# In a project of your own, `opgold sdk c --out DIR` copies the headers out, and `opgold golden write` makes a set.
SDK ?= ../../oracle/sdk/c
GOLDENS ?= ../../tests/fixtures/format1/goldens
CFLAGS ?= -std=c99 -O1 -Wall -Wextra -pedantic

backend: backend.c $(SDK)/opgold.h $(SDK)/opgold_core.h
	$(CC) $(CFLAGS) -I$(SDK) -o $@ backend.c -lcjson -lm

.PHONY: test
test: backend
	./backend check $(GOLDENS)
