package main

import (
	"fmt"
	"io"
	"strings"
)

// A figure is the cost of a route: the sum of its jobs' median times, and the greatest of their median peaks.
type figure struct {
	seconds, peakBytes float64
	notes              []string
	reused             bool
}

// fastest returns nil unless every route was measured, since the missing one may be the fastest.
func (all results) fastest(q quantity, routes ...route) (best *figure) {
	for _, jobs := range routes {
		if !all.has(jobs...) {
			return nil
		}
		f := &figure{}
		for _, name := range jobs {
			r := all[name]
			f.seconds += r.median(func(s sample) float64 {
				if q == tileTime {
					return s.TileSeconds
				}
				return s.Seconds
			})
			f.peakBytes = max(f.peakBytes, r.median(func(s sample) float64 { return s.PeakBytes }))
			f.reused = f.reused || r.reused
			if note := r.Samples[0].Note; note != "" {
				f.notes = append(f.notes, note)
			}
		}
		if len(routes) > 1 {
			f.notes = append(f.notes, "by "+strings.Join(jobs, " + "))
		}
		if best == nil || f.seconds < best.seconds {
			best = f
		}
	}
	return best
}

func (f *figure) String() string {
	if f == nil {
		return "not measured"
	}
	text := fmt.Sprintf("%.3f s, %.0f MB", f.seconds, f.peakBytes/1e6)
	if f.reused {
		text += " †"
	}
	if f.notes != nil {
		text += " (" + strings.Join(f.notes, "; ") + ")"
	}
	return text
}

func (r row) markdown(all results) string {
	ours, theirs := all.fastest(r.compares, route{r.ours}), all.fastest(r.compares, r.routes...)
	var against, ratioText, target string
	verdict := map[bool]string{true: "met", false: "**missed**"}
	if r.routes != nil {
		against = fmt.Sprintf("%s: %s", r.against, theirs)
	}
	if ours != nil && r.maxSeconds > 0 {
		target = fmt.Sprintf("under %g s: %s", r.maxSeconds, verdict[ours.seconds < r.maxSeconds])
	}
	if ours != nil && theirs != nil {
		ratio := theirs.seconds / ours.seconds
		if r.compares == memory {
			ratio = theirs.peakBytes / ours.peakBytes
		}
		if ratioText = fmt.Sprintf("%.2fx", ratio); r.minRatio > 0 {
			target = fmt.Sprintf("%gx: %s", r.minRatio, verdict[ratio >= r.minRatio])
		}
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %s |\n", r.title, ours, against, ratioText, target)
}

func (b *bench) print(w io.Writer) {
	fmt.Fprintf(w, "## %s\n\n- CPU: %s\n- Threads: %d\n- Runs: %d\n- %s\n\n", b.model, b.cpu, b.threads, b.runs, strings.Join(b.features, "\n- "))
	table := "| Step | blvq | Against | Ratio | Target |\n|---|---|---|---|---|\n"
	for _, r := range b.rows {
		table += r.markdown(b.results)
	}
	fmt.Fprintf(w, "%s\nFigures are median time and peak resident memory. A ratio above 1 is in blvq's favour.\n", table)
	if strings.Contains(table, "†") {
		fmt.Fprintln(w, "† Reused from an earlier benchmark, and not timed beside blvq.")
	}
	fmt.Fprintln(w)
}
