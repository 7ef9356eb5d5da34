// Uses CPU time in the main goroutine, in another and, without an argument, in the garbage
// collector. With the argument "preload" it only prints LD_PRELOAD.
package main

import (
	"fmt"
	"os"
	"runtime"
)

var sink uint64

//go:noinline
func compute(steps int) {
	x := uint64(1)
	for i := 0; i < steps; i++ {
		x = (x ^ x>>29) * 0x9E3779B97F4A7C15
	}
	sink = x
}

//go:noinline
func inMain() {
	compute(100000000)
}

//go:noinline
func inGoroutine(done chan bool) {
	compute(100000000)
	done <- true
}

type node struct{ next *node }

func collect() {
	var list *node
	for i := 0; i < 500000; i++ {
		list = &node{list}
	}
	for i := 0; i < 10; i++ {
		runtime.GC()
	}
	runtime.KeepAlive(list)
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == "preload" {
		fmt.Println(os.Getenv("LD_PRELOAD"))
		return
	}
	done := make(chan bool)
	go inGoroutine(done)
	inMain()
	<-done
	if len(os.Args) == 1 {
		collect()
	}
}
