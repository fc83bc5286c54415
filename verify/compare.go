package verify

import (
	"fmt"
	"slices"
	"strings"
)

// A Comparison is reports on builds that were measured together, and how they differ.
type Comparison struct {
	Version int `json:"blvq_comparison"`
	// Verdict is the gravest of the reports'.
	Verdict Verdict `json:"verdict"`
	// Summary has one sentence or two for each pair of builds.
	Summary     []string     `json:"summary"`
	Differences []Difference `json:"differences"`
	Reports     []*Report    `json:"reports"`
}

// Alone returns the comparison of this report with no other, which is the form that is rendered.
func (r *Report) Alone() *Comparison {
	return &Comparison{Version: ReportVersion, Verdict: r.Verdict, Reports: []*Report{r}}
}

// A Difference is a metric of build B less that of build A. Its interval comes from resampling both in step.
type Difference struct {
	Metric string `json:"metric"`
	A      string `json:"a"`
	B      string `json:"b"`
	Estimate
	// Better names the better build. It is empty if the samples cannot tell.
	Better string `json:"better,omitempty"`
}

// Headlines are the metrics that summaries speak of, with a label and the words for winning on each. Among all
// metrics, some would differ by chance.
var Headlines = []struct{ Metric, Label, Win string }{
	{"size", "Size", "size"}, {"frame_time", "Time per frame", "time per frame"},
	{"text_kl", "Text KL", "text KL"}, {"image_kl", "Image KL", "image KL"},
	{"hazards_dropped", "Hazards dropped", "hazards kept"}, {"word_recall", "Words read", "reading"},
	{"vqa_accuracy", "VQA accuracy", "answers"}, {"cider_d", "CIDEr-D", "captioning"},
}

func (c *Comparison) compare(candidates []*candidate) {
	for i, a := range candidates {
		for _, b := range candidates[i+1:] {
			differences := differ(a, b)
			c.Differences, c.Summary = append(c.Differences, differences...), append(c.Summary, summarize(a.Name, b.Name, differences))
		}
	}
}

func differ(a, b *candidate) (differences []Difference) {
	for _, d := range a.definitions() {
		first, second := a.report.Metric(d.name), b.report.Metric(d.name)
		if first == nil || second == nil {
			continue
		}
		gap := second.Value - first.Value
		difference := Difference{Metric: d.name, A: a.Name, B: b.Name, Estimate: Estimate{Value: gap, Low: gap, High: gap}}
		if d.over != nil {
			difference.Estimate, _ = d.statistic(b.outcomes).minus(d.statistic(a.outcomes)).estimate()
		}
		if isClear := difference.Low > 0 || difference.High < 0; isClear && !d.unranked && (d.over == nil || difference.Samples >= minSamples) {
			difference.Better = a.Name
			if gap > 0 == d.higherIsBetter {
				difference.Better = b.Name
			}
		}
		differences = append(differences, difference)
	}
	return differences
}

func summarize(a, b string, differences []Difference) string {
	wins, untested := map[string][]string{}, []string(nil)
	for _, h := range Headlines {
		i := slices.IndexFunc(differences, func(d Difference) bool { return d.Metric == h.Metric })
		if i >= 0 && differences[i].Samples > 0 && differences[i].Samples < minSamples {
			untested = append(untested, h.Win)
		} else if i >= 0 && (differences[i].Samples > 0 || differences[i].Better != "") {
			wins[differences[i].Better] = append(wins[differences[i].Better], h.Win)
		}
	}
	var clauses []string
	for _, name := range []string{a, b} {
		if len(wins[name]) > 0 {
			clauses = append(clauses, fmt.Sprintf("%s wins on %s", name, list(wins[name], "and")))
		}
	}
	if len(wins[""]) > 0 {
		clauses = append(clauses, "the samples cannot tell them apart on "+list(wins[""], "or"))
	}
	if untested != nil {
		clauses = append(clauses, fmt.Sprintf("fewer than %d samples bear on %s", minSamples, list(untested, "and")))
	}
	if clauses == nil {
		clauses = []string{"nothing that was measured differs"}
	}
	return fmt.Sprintf("%s against %s: %s.", a, b, strings.Join(clauses, "; "))
}

func list(items []string, conjunction string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
	}
	return items[0]
}
