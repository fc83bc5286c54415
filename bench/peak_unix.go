//go:build unix

package main

import (
	"os"
	"runtime"
	"syscall"
)

// peakBytes is the resident size of the largest process among a program and those that it waited for.
func peakBytes(state *os.ProcessState) float64 {
	peak := float64(state.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS == "darwin" {
		return peak
	}
	return peak * 1024
}
