// A library for host.c. A collection ends only if Go's own SIGURG stops the loop that has no calls.
package main

import "C"
import "runtime"

var turns int

//export Initialize
func Initialize() C.int {
	go func() {
		for {
			turns++
		}
	}()
	return 42
}

//export TraceOn
func TraceOn() C.int {
	for i := 0; i < 20; i++ {
		runtime.GC()
	}
	return 43
}

//export NotifyEvent
func NotifyEvent() C.int { return 44 }

func main() {}
