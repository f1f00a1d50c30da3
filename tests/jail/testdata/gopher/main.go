// Command gopher is a Go guest that uses threads, timers, files and a child process.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"
)

func main() {
	time.Sleep(time.Millisecond)
	runtime.GC()
	_, listErr := os.ReadDir("/")
	child := exec.Command("/probe")
	child.Stdin, child.Stderr = os.Stdin, os.Stderr
	out, runErr := child.Output()
	fmt.Printf("%v %v %s", listErr, runErr, out)
}
