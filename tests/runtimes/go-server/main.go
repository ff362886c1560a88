// A static HTTP server on the address in its first argument, which ends on SIGTERM.
package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
)

//go:noinline
func answer(response http.ResponseWriter, request *http.Request) {
	if name := request.URL.Query().Get("mkdir"); name != "" {
		os.Mkdir(name, 0o755)
	}
	fmt.Fprint(response, "hello")
}

func main() {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	listener, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		panic(err)
	}
	go http.Serve(listener, http.HandlerFunc(answer))
	fmt.Println("ready")
	<-stop
	fmt.Println("stopped")
}
