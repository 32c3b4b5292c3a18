// Go preempts with signals, turns a fault into a panic, and calls C on a stack of its own.
package main

// #cgo LDFLAGS: -lwork
// int work_count(int); void work_wait(void); void work_release(void);
import "C"

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"
)

func survivesFault() (survived bool) {
	defer func() { survived = recover() != nil }()
	var nowhere *int
	return *nowhere == 0
}

func count() (total int) {
	sums := make(chan int)
	for i := 0; i < 4; i++ {
		go func() { sums <- int(C.work_count(50)) }()
	}
	for i := 0; i < 4; i++ {
		total += <-sums
	}
	return
}

func main() {
	fmt.Println(count())
	go func() {
		for survivesFault() {
			runtime.GC()
			time.Sleep(20 * time.Millisecond)
		}
	}()
	go func() {
		os.Stdin.Read(make([]byte, 1))
		C.work_release()
	}()
	C.work_wait()
	fmt.Fprintln(os.Stderr, count(), survivesFault(), exec.Command("false").Run())
	os.Exit(3)
}
