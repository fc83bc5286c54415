package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// A job is one command.
type job struct {
	args []string
	// needs names the jobs whose products it reads.
	needs []string
	// warmFrom names the job whose cache it inherits. Any other starts with an empty one.
	warmFrom string
	// kept is set if -reuse-peer may stand in for it.
	kept bool
	read reader
}

// measure takes the rows' jobs in turn, so that a drift in the machine's speed falls on both sides. A failure costs
// only the rows that depend on it.
func (b *bench) measure(ctx context.Context) (failures error) {
	timed := timedJobs(b.rows)
	for run := range b.runs {
		log.Printf("Run %d of %d", run+1, b.runs)
		if err := os.RemoveAll(b.path(cachesFolder)); err != nil {
			return err
		}
		for _, name := range withNeeds(b.jobs, timed) {
			j := b.jobs[name]
			// A job that only supplies a file runs once, and one that has failed is not tried again.
			isDue := run == 0 || slices.Contains(timed, name) && b.results.has(name)
			if !isDue || !b.results.has(j.needs...) {
				continue
			}
			if _, err := b.ensure(ctx, name, j); ctx.Err() != nil {
				return ctx.Err()
			} else if err != nil {
				log.Print(err)
				failures = errors.Join(failures, err)
			}
		}
	}
	return errors.Join(failures, os.RemoveAll(b.path(cachesFolder)))
}

// withNeeds returns the named jobs once each, and before each those that it needs.
func withNeeds(jobs map[string]job, names []string) (order []string) {
	for _, name := range names {
		for _, next := range append(withNeeds(jobs, jobs[name].needs), name) {
			if !slices.Contains(order, next) {
				order = append(order, next)
			}
		}
	}
	return order
}

// ensure returns a job's kept measurement if that may be reused, and otherwise adds a new one.
func (b *bench) ensure(ctx context.Context, name string, j job) (sample, error) {
	// The bench's own path changes with every go run.
	command := fmt.Sprintf("%s, %d threads: %s", b.cpu, b.threads, strings.TrimPrefix(strings.Join(j.args, " "), b.self))
	r := b.results[name]
	if r != nil && !r.fresh && b.reusePeer && r.Command == command {
		if !r.reused {
			log.Printf("%s: reused", name)
		}
		r.reused = true
		return r.Samples[0], nil
	}
	if r == nil || !r.fresh {
		r = &result{Command: command, fresh: true, kept: j.kept}
	}
	// The job is about to overwrite its product, so an interruption must leave nothing to reuse.
	delete(b.results, name)
	if err := b.results.write(b.path(keptFile)); err != nil {
		return sample{}, err
	}
	log.Printf("%s ...", name)
	logFile := b.path("logs", name+".log")
	s, err := b.execute(ctx, j, b.path(cachesFolder, cmp.Or(j.warmFrom, name)), logFile)
	if err != nil {
		return s, fmt.Errorf("%s: %w; see %s", name, err, logFile)
	}
	log.Printf("%s: %s", name, s)
	r.Samples, b.results[name] = append(r.Samples, s), r
	return s, b.results.write(b.path(keptFile))
}

func (b *bench) execute(ctx context.Context, j job, cache, logFile string) (s sample, err error) {
	scratch := b.path(scratchFolder)
	if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o777)); err != nil {
		return s, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()

	command := exec.CommandContext(ctx, j.args[0], j.args[1:]...)
	// The caller's settings would change what is timed: a cache of size 0, or llama.cpp's flags as variables.
	command.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "BLVQ_") || strings.HasPrefix(v, "LLAMA_") })
	command.Env = append(command.Env, "BLVQ_CACHE="+cache, fmt.Sprint("GOMAXPROCS=", b.threads), fmt.Sprint("OMP_NUM_THREADS=", b.threads))
	start := time.Now()
	output, err := command.CombinedOutput()
	s.Seconds = time.Since(start).Seconds()
	if err := errors.Join(err, os.WriteFile(logFile, fmt.Appendf(nil, "%q\n%s", j.args, output), 0o666)); err != nil {
		return s, err
	}
	if s.PeakBytes = peakBytes(command.ProcessState); j.read != nil {
		err = j.read(string(output), &s)
	}
	return s, err
}
