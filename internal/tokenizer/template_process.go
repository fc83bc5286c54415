package tokenizer

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

// A real template takes under a millisecond and a megabyte. Every turn of a loop and every call allocates, so the sum
// of allocations measures work whatever the machine's speed, and the clock is only a backstop.
const (
	maxTemplateAllocation = 128_000_000
	maxTemplateStack      = 16_000_000
	maxTemplateTime       = 10 * time.Second
)

const (
	childArgument = "--render-chat-template"
	// exitExhausted is also the status of a Go program that overflows its stack or runs out of memory.
	exitExhausted = 2
)

var errExhausted = fmt.Errorf("it loops, recurses or grows past the limit of %d MB allocated, %d MB of stack or %v",
	maxTemplateAllocation/1_000_000, maxTemplateStack/1_000_000, maxTemplateTime)

var runTemplate = rendering.runHere

// IsolateTemplates makes chat templates run in child processes of this program, under limits on their work. A template
// is a program from a model's author, the Jinja library cannot be interrupted, and Go cannot recover from a full stack
// or heap. Call it first in main: in such a child it does not return.
func IsolateTemplates() {
	if len(os.Args) == 2 && os.Args[1] == childArgument {
		if err := serveRendering(); err != nil {
			os.Exit(1)
		}
		os.Exit(0)
	}
	// Every caption is laid out with the same question, so few processes are started.
	var runs sync.Map
	runTemplate = func(r rendering) (string, error) {
		run, _ := runs.LoadOrStore(r, sync.OnceValues(r.runInChild))
		return run.(func() (string, error))()
	}
}

type renderingResult struct{ Text, Error string }

func (r rendering) runInChild() (string, error) {
	program, err := os.Executable()
	var request bytes.Buffer
	if err := errors.Join(err, gob.NewEncoder(&request).Encode(r)); err != nil {
		return "", err
	}
	child := exec.Command(program, childArgument)
	child.Stdin = &request
	reply, err := child.Output()
	if child.ProcessState == nil {
		// An emulator, or an upgrade that has removed the program, must not make every model unusable.
		return r.runHere()
	}
	if child.ProcessState.ExitCode() == exitExhausted {
		return "", errExhausted
	}
	var result renderingResult
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(reply)).Decode(&result)
	}
	if err == nil && result.Error != "" {
		err = errors.New(result.Error)
	}
	return result.Text, err
}

func serveRendering() error {
	var r rendering
	if err := gob.NewDecoder(os.Stdin).Decode(&r); err != nil {
		return err
	}
	debug.SetMaxStack(maxTemplateStack)
	runtime.GOMAXPROCS(2) // one is for the watch
	go exitWhenExhausted()
	text, err := r.runHere()
	result := renderingResult{Text: text}
	if err != nil {
		result.Error = err.Error()
	}
	return gob.NewEncoder(os.Stdout).Encode(result)
}

// exitWhenExhausted runs in the child, which therefore ends even if its parent is killed. It counts ticks, not the
// clock, so that a suspended machine does not use the time up.
func exitWhenExhausted() {
	const interval = 2 * time.Millisecond
	allocated, ticks := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}, time.Tick(interval)
	for range maxTemplateTime / interval {
		<-ticks
		if metrics.Read(allocated); allocated[0].Value.Uint64() > maxTemplateAllocation {
			break
		}
	}
	os.Exit(exitExhausted)
}
