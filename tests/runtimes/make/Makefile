# Builds in the current directory, from sources beside this file.
VPATH := $(dir $(lastword $(MAKEFILE_LIST)))
CC := gcc
CFLAGS := -O2 -Wall -Werror

.PHONY: run
run: main
	./main

main: main.o triangle.o
