package verify

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// minSamples is the fewest samples from which a bootstrap interval is trusted.
const minSamples = 5

// A limit is one bound on one metric.
type limit struct {
	*definition
	bound float64
	isMax bool
}

// excess is positive by as much as a value breaks the limit.
func (l limit) excess(value float64) float64 {
	if l.isMax {
		return value - l.bound
	}
	return l.bound - value
}

func (l limit) judgement(stated bool) Judgement {
	word := "at least "
	if l.isMax {
		word = "at most "
	}
	return Judgement{Metric: l.name, Rule: word + l.unit.formatExactly(l.bound), Stated: stated, Verdict: Pass}
}

func (b *Budget) judge(c *candidate, baseline *Report) {
	r := c.report
	r.Judgements = []Judgement{}
	// A build with a smaller image size than the reference's answers differently by design.
	otherTiling := slices.ContainsFunc(c.outcomes, func(o *outcome) bool { return o.otherTiling })
	metrics := c.definitions()
	for i := range metrics {
		d := &metrics[i]
		m := r.Metric(d.name)
		bound, isStated := b.Max[d.name]
		if b.MaxKL != nil && (d.name == "text_kl" || d.name == "image_kl" && c.MMProj != "") {
			bound, isStated = *b.MaxKL, true
		}
		if isStated {
			r.Judgements = append(r.Judgements, limit{d, bound, true}.judgeStated(m))
		} else if bound, ok := defaultMax[d.name]; ok && m != nil && (!otherTiling || strings.HasPrefix(d.name, "text_")) {
			r.Judgements = append(r.Judgements, limit{d, bound, true}.judgeDefault(m))
		}
		if bound, ok := b.Min[d.name]; ok {
			r.Judgements = append(r.Judgements, limit{d, bound, false}.judgeStated(m))
		}
		if margin, ok := b.MaxRegression[d.name]; ok {
			r.Judgements = append(r.Judgements, judgeRegression(d, margin, r, baseline))
		}
	}
	if b.MaxDownload != nil {
		r.notef("The limit on %s was not judged here: blvq pack judges it.", downloadSize)
	}
	if b.RequirePhotos {
		j := Judgement{Metric: "photos", Rule: "required", Stated: true, Verdict: Inconclusive, Detail: "none were measured on: give --reference and --images"}
		if r.Data != nil && r.Data.Photos > 0 {
			j.Verdict, j.Detail = Pass, fmt.Sprint(r.Data.Photos, " photos")
		}
		r.Judgements = append(r.Judgements, j)
	}

	r.Verdict = Pass
	if !r.intact() {
		r.Verdict = Fail
	}
	for _, j := range r.Judgements {
		r.Verdict = r.Verdict.Worse(j.Verdict)
	}
}

func (m *Metric) describe() string {
	if m.Samples == 0 {
		return m.Unit.formatExactly(m.Value)
	}
	return fmt.Sprintf("%s (%s to %s) on %d samples", m.Unit.Format(m.Value), m.Unit.Format(m.Low), m.Unit.Format(m.High), m.Samples)
}

// unjudgeable marks a judgement inconclusive if the metric is missing or rests on too few samples.
func (j *Judgement) unjudgeable(d *definition, m *Metric) bool {
	switch {
	case m == nil:
		j.Verdict, j.Detail = Inconclusive, "not measured: it needs "+d.needs()
		if d.over != nil {
			j.SamplesNeeded, j.Detail = minSamples, fmt.Sprintf("%s, for at least %d samples", j.Detail, minSamples)
		}
	case d.over != nil && m.Samples < minSamples:
		j.needMore(d, m, minSamples)
	default:
		j.Detail = m.describe()
	}
	return j.Verdict == Inconclusive
}

func (j *Judgement) needMore(d *definition, m *Metric, samples int) {
	hint := "--samples"
	if d.group == "Cost" {
		hint += " and --full-resolution"
	}
	j.Verdict, j.SamplesNeeded = Inconclusive, samples
	j.Detail = fmt.Sprintf("%s: too few to judge, about %d are needed (see %s)", m.describe(), samples, hint)
}

// needs says what has to be given for a metric to be measured.
func (d *definition) needs() string {
	switch {
	case d.name == "mmproj_size":
		return "an mmproj"
	case slices.Contains([]string{"peak_memory", "load_time", "frame_time", "tokens_per_second", "runtime_agreement"}, d.name):
		return "--reference, and a --runtime that reports it"
	case d.group == pluginGroup:
		return "--reference, and replies that the plugin gives this score"
	case d.name == "answer_anls" || d.name == "vqa_accuracy":
		return "--reference, --images, and questions in --labels"
	case d.group == "Captioning" || strings.HasPrefix(d.name, "caption_"):
		return "--reference, and pictures whose --captions speak of it"
	}
	return "--reference, an intact build, and samples that bear on it"
}

// judgeStated passes or fails a metric only if its whole interval does.
func (l limit) judgeStated(m *Metric) Judgement {
	j := l.judgement(true)
	if j.unjudgeable(l.definition, m) {
		return j
	}
	best, worst := min(l.excess(m.Low), l.excess(m.High)), max(l.excess(m.Low), l.excess(m.High))
	excess := l.excess(m.Value)
	// No interval can show that something never happens, so "never" and "always" are judged on what was seen.
	if l.unit == Share && l.bound == float64(count(!l.isMax)) {
		best, worst = excess, excess
	}
	switch {
	case worst <= 0:
	case best > 0:
		j.Verdict = Fail
	default:
		// An interval narrows with the square root of the number of samples, and the rule of three in proportion.
		shrink := (excess - best) / excess
		if excess <= 0 {
			shrink = (worst - excess) / math.Abs(excess)
		}
		if l.unit != Share || m.Value != 0 && m.Value != 1 {
			shrink *= shrink
		}
		if !(shrink < 1e4) {
			shrink = 1e4
		}
		j.needMore(l.definition, m, max(m.Samples+1, int(math.Ceil(float64(m.Samples)*shrink))))
	}
	return j
}

// judgeDefault never withholds a verdict. A share of a few replies is noisy, so it fails only beyond doubt.
func (l limit) judgeDefault(m *Metric) Judgement {
	j, value := l.judgement(false), m.Value
	j.Detail = m.describe()
	if l.unit == Share {
		value = m.Low
	}
	switch {
	case l.unit == Share && m.Samples < minSamples:
		j.Detail += fmt.Sprintf(": it cannot fail on fewer than %d", minSamples)
	case l.excess(value) > 0:
		j.Verdict = Fail
	case l.excess(m.Value) > 0:
		j.Detail += ": over the limit, but not beyond doubt"
	}
	return j
}

// judgeRegression compares values alone: both reports rest on the very same samples, so most of their doubt is shared.
func judgeRegression(d *definition, margin Margin, r, baseline *Report) Judgement {
	m, before := r.Metric(d.name), baseline.Metric(d.name)
	j := Judgement{Metric: d.name, Rule: "no worse than the baseline allows", Stated: true, Verdict: Inconclusive}
	if before == nil {
		j.Detail = "the baseline does not have this metric"
		return j
	}
	amount := margin.Amount
	if margin.Relative {
		amount *= math.Abs(before.Value)
	}
	l := limit{d, before.Value + amount, !d.higherIsBetter}
	if d.higherIsBetter {
		l.bound = before.Value - amount
	}
	j = l.judgement(true)
	j.Rule += ", from the baseline's " + d.unit.formatExactly(before.Value)
	switch {
	case j.unjudgeable(d, m):
	case d.over != nil && (baseline.Data == nil || baseline.Data.Digest != r.Data.Digest):
		j.Verdict, j.Detail = Inconclusive, "the baseline was measured on other samples or settings: measure it again on these"
	case l.excess(m.Value) > 1e-9:
		j.Verdict = Fail
	}
	return j
}
