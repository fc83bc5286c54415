package main

import "slices"

const (
	llamaCPP       = "llama.cpp"
	ikLlamaCPP     = "ik_llama.cpp"
	bfloat16Suffix = "-bf16"
)

// A route is jobs that together do one piece of work.
type route []string

// A quantity is what a row's ratio compares.
type quantity int

const (
	wallTime quantity = iota
	tileTime
	memory
)

// A row compares one of blvq's jobs with the fastest of some routes.
type row struct {
	step, title, ours string
	against           string
	routes            []route
	compares          quantity
	// The target is a least ratio, a most seconds, or neither.
	minRatio, maxSeconds float64
}

func allRows(bfloat16 bool) []row {
	peer := func(step, title, ours string, minRatio float64, jobs ...string) row {
		return row{step: step, title: title, ours: ours, against: llamaCPP, routes: []route{jobs}, minRatio: minRatio}
	}
	quantize := func(title, recipe string, minRatio float64) row {
		return peer("quantize", "Quantizing, "+title, "quantize-"+recipe, minRatio, "peer-quantize-"+recipe)
	}
	own := func(step, title, ours, first string) row {
		return row{step: step, title: title, ours: ours, against: "blvq's `" + first + "`", routes: []route{{first}}}
	}
	instant := func(title, ours string) row { return row{step: "instant", title: title, ours: ours, maxSeconds: 0.3} }
	of := func(q quantity, r row) row {
		r.compares = q
		return r
	}
	pair := route{"peer-imatrix", "peer-quantize-paper"}
	conversion := func(suffix string) route { return route{"peer-convert" + suffix, "peer-convert-mmproj" + suffix} }
	// The peers start from an F16 GGUF whatever the checkpoint's type, so only their conversion is timed again.
	fromCheckpoint := func(suffix, label string) []row {
		return []row{
			peer("convert", "`convert`"+label, "convert"+suffix, 4, conversion(suffix)...),
			peer("pair", "Checkpoint to pair"+label, "pair"+suffix, 2.5, pair...),
			of(memory, peer("pair", "Peak memory, checkpoint to pair"+label, "pair"+suffix, 2, pair...)),
			peer("whole", "Checkpoint to pair, against the whole time"+label, "pair"+suffix, 0, slices.Concat(conversion(suffix), pair)...),
			{step: "ik", title: "Checkpoint to pair, against the best route" + label, ours: "pair" + suffix, against: ikLlamaCPP, minRatio: 2,
				routes: []route{{"ik-imatrix", "ik-quantize"}, {"ik-q8", "ik-imatrix-q8", "ik-quantize"}}},
		}
	}
	rows := fromCheckpoint("", "")
	if bfloat16 {
		rows = append(rows, fromCheckpoint(bfloat16Suffix, " (bfloat16)")...)
	}
	return append(rows,
		peer("imatrix", "`imatrix`", "imatrix", 2, "peer-imatrix"),
		quantize("IQ4_NL", "iq4_nl", 10),
		quantize("Q4_K_M", "q4_k_m", 3),
		quantize("Q4_0", "q4_0", 3),
		quantize("published recipe", "paper", 0),
		peer("kl", "Text KL, reference and candidate", "kl", 2, "peer-kl-base", "peer-kl"),
		of(tileTime, peer("tile", "One vision tile", "tile", 1.5, "peer-describe")),
		peer("describe", "`describe`, photo to last token", "describe", 1.5, "peer-describe"),
		instant("`plan`", "plan"),
		instant("`inspect`", "inspect"),
		instant("`--help`", "help"),
		peer("default", "Default build, against the whole time", "default", 0.5, slices.Concat(conversion(""), pair)...),
		own("second-nearest", "Second recipe, `nearest`", "second-nearest", "pair"),
		own("second-feedback", "Second recipe, `feedback`", "second-feedback", "default"),
		own("plugin", "Checkpoint to pair, through a converter plugin", "plugin", "pair"),
		own("api", "Checkpoint to pair, through the Go API", "api", "pair"),
	)
}

func stepNames() (names []string) {
	for _, r := range allRows(false) {
		names = append(names, r.step)
	}
	return slices.Compact(names)
}

func (s settings) chosenRows() []row {
	return slices.DeleteFunc(allRows(s.bfloat16), func(r row) bool { return !s.times(r.step) || r.against == ikLlamaCPP && s.ik == "" })
}

// timedJobs puts a row's routes first, since a second recipe needs the cache that its route has filled.
func timedJobs(rows []row) (names []string) {
	for _, r := range rows {
		names = append(append(names, slices.Concat(r.routes...)...), r.ours)
	}
	return names
}
