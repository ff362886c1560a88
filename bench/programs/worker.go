// A worker in Go, whose point is getppid. Its argument is the errno that mkdir must get after that.
package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"syscall"
	"time"
)

const batchSize = 2000

func main() {
	syscall.Getppid()
	errno, _ := syscall.Mkdir(".", 0).(syscall.Errno)
	if fmt.Sprint(int(errno)) != os.Args[1] {
		panic("mkdir got a wrong verdict")
	}
	for request := make([]byte, 1); ; {
		if _, err := os.Stdin.Read(request); err != nil {
			return
		}
		start := time.Now()
		for i := 0; i < batchSize; i++ {
			syscall.Syscall(syscall.SYS_GETPID, 0, 0, 0)
		}
		each := float64(time.Since(start).Nanoseconds()) / batchSize
		if err := binary.Write(os.Stdout, binary.LittleEndian, each); err != nil {
			panic(err)
		}
	}
}
