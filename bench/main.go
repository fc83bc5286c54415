// Bench runs blvq and llama.cpp in turn on the same inputs and threads, and prints a Markdown table of median times,
// peak resident memory and ratios. Run it from within the module:
//
//	go run ./bench -model CHECKPOINT -peer llama.cpp/build/bin -peer-source llama.cpp -photo photo.jpg -work DIR
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

type settings struct {
	models, steps                                   []string
	blvq, peer, peerSource, python, ik, photo, work string
	threads, runs                                   int
	bfloat16, reusePeer                             bool
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	if len(os.Args) > 1 && children[os.Args[1]] != nil {
		return children[os.Args[1]](ctx, os.Args[2:])
	}
	s, err := parseFlags()
	if err != nil {
		return err
	}
	var failures error
	for _, model := range s.models {
		b, err := prepare(ctx, s, model)
		if err != nil {
			return err
		}
		failures = errors.Join(failures, b.measure(ctx))
		b.print(os.Stdout)
	}
	return failures
}

func parseFlags() (s settings, err error) {
	flag.Func("model", "a checkpoint's `folder`; repeats, for a table each", func(dir string) error {
		dir, err := filepath.Abs(dir)
		s.models = append(s.models, dir)
		return err
	})
	flag.BoolVar(&s.bfloat16, "bfloat16", false, "also convert and build from a bfloat16 copy of each checkpoint")
	flag.StringVar(&s.blvq, "blvq", "", "the `program` to time (default: built from this module)")
	flag.StringVar(&s.peer, "peer", "", "the `folder` of llama.cpp's programs, compiled for this CPU")
	flag.StringVar(&s.peerSource, "peer-source", "", "the `folder` of convert_hf_to_gguf.py")
	flag.StringVar(&s.python, "python", "python3", "the `program` that runs it")
	flag.StringVar(&s.ik, "ik", "", "the `folder` of ik_llama.cpp's programs (optional)")
	flag.StringVar(&s.photo, "photo", "", "the `file` to describe")
	flag.StringVar(&s.work, "work", "", "the `folder` for inputs, logs, and the peers' products and measurements")
	flag.IntVar(&s.threads, "threads", runtime.GOMAXPROCS(0), "threads for every program")
	flag.IntVar(&s.runs, "runs", 3, "how often each command is timed")
	flag.BoolVar(&s.reusePeer, "reuse-peer", false, "take the peers' measurements from the work folder, where the command is the same")
	steps := flag.String("steps", strings.Join(stepNames(), ","), "the steps to time")
	flag.Parse()

	s.steps = strings.Split(*steps, ",")
	for _, step := range s.steps {
		if !slices.Contains(stepNames(), step) {
			return s, fmt.Errorf("there is no step %q: choose from %s", step, strings.Join(stepNames(), ", "))
		}
	}
	switch {
	case flag.NArg() > 0 || s.models == nil || s.peer == "" || s.work == "":
		return s, errors.New("give -model, -peer and -work, and no arguments: see -help")
	case s.threads < 1 || s.runs < 1:
		return s, errors.New("-threads and -runs must be positive")
	case s.peerSource == "" && s.times("convert", "whole", "default"):
		return s, errors.New("the steps convert, whole and default need -peer-source")
	case s.photo == "" && s.times("tile", "describe"):
		return s, errors.New("the steps tile and describe need -photo")
	}
	s.work, err = filepath.Abs(s.work)
	return s, err
}

// times reports whether any of the steps is chosen.
func (s settings) times(steps ...string) bool {
	return slices.ContainsFunc(steps, func(step string) bool { return slices.Contains(s.steps, step) })
}
