// The service of programs/site.c, in Go.
package main

import (
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

//go:noinline
func perform(client net.Conn, verb, path, argument string) error {
	switch verb {
	case "run":
		return exec.Command(path, argument).Run()
	case "write":
		return os.WriteFile(path, nil, 0o644)
	}
	text, err := os.ReadFile(path)
	client.Write(text)
	return err
}

func answer(client net.Conn) {
	defer client.Close()
	var verb, path, argument string
	fmt.Fscanln(client, &verb, &path, &argument)
	if perform(client, verb, path, argument) == nil {
		fmt.Fprintln(client, "done.")
	} else {
		fmt.Fprintln(client, "refused.")
	}
}

func main() {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	if _, err := os.ReadFile("secret"); err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		for {
			if client, err := listener.Accept(); err == nil {
				go answer(client)
			}
		}
	}()
	<-stop
}
