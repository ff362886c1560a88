// Command runtimes uses cgo, asynchronous preemption, a recovered fault and os/exec.
package main

// #include <unistd.h>
// static int nap_and_double(int n) { usleep(1000); return 2 * n; }
import "C"

import (
	"fmt"
	"log"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// preempt returns only if a signal can stop a loop that calls nothing.
func preempt() {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var stop int32
	go func() {
		for atomic.LoadInt32(&stop) == 0 {
		}
	}()
	for i := 0; i < 5; i++ {
		time.Sleep(time.Millisecond)
		runtime.GC()
	}
	atomic.StoreInt32(&stop, 1)
}

// callAtDepth makes a syscall at every depth of a small, growing stack.
func callAtDepth(depth int) {
	if syscall.Getppid() <= 0 {
		log.Fatal("getppid failed")
	}
	if depth > 0 {
		callAtDepth(depth - 1)
	}
}

func sumThroughC() (sum int64) {
	var group sync.WaitGroup
	for i := 0; i < 64; i++ {
		group.Add(1)
		go func(n int) {
			defer group.Done()
			callAtDepth(200)
			atomic.AddInt64(&sum, int64(C.nap_and_double(C.int(n))))
		}(i)
	}
	group.Wait()
	return sum
}

func dereference(pointer *int) (outcome any) {
	defer func() { outcome = recover() }()
	return *pointer
}

func main() {
	preempt()
	fmt.Println("sum:", sumThroughC())
	fmt.Println("recovered:", dereference(nil))
	for i := 0; i < 4; i++ {
		output, err := exec.Command("echo", "child", fmt.Sprint(i)).Output()
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(string(output))
	}
}
