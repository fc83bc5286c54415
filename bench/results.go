package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"

	"blvq"
	"blvq/internal/atomicfile"
)

// A sample is one run of a job.
type sample struct {
	Seconds     float64 `json:"seconds"`
	PeakBytes   float64 `json:"peak_bytes"`
	TileSeconds float64 `json:"tile_seconds,omitempty"`
	// Note says how much work was done, so that a reader can see that both sides did the same.
	Note string `json:"note,omitempty"`
}

func (s sample) String() string {
	return fmt.Sprintf("%.3f s, %.0f MB  %s", s.Seconds, s.PeakBytes/1e6, s.Note)
}

// A result is all runs of a job.
type result struct {
	Command string   `json:"command"`
	Samples []sample `json:"samples"`
	// A result that is neither fresh nor reused is left from an earlier benchmark, and stays out of the table.
	fresh, reused, kept bool
}

// results are keyed by job.
type results map[string]*result

func (all results) has(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		r := all[name]
		return r == nil || !r.fresh && !r.reused
	})
}

func readResults(path string) (results, error) {
	all := results{}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return all, nil
	}
	if err := errors.Join(err, json.Unmarshal(data, &all)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return all, nil
}

// write leaves out blvq's own results, which are never reused.
func (all results) write(path string) error {
	kept := maps.Clone(all)
	maps.DeleteFunc(kept, func(_ string, r *result) bool { return r.fresh && !r.kept })
	return atomicfile.Write(path, func(w io.Writer) error { return blvq.WriteJSON(w, kept) })
}

func (r *result) median(of func(sample) float64) float64 {
	var values []float64
	for _, s := range r.Samples {
		values = append(values, of(s))
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
