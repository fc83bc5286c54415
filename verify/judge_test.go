package verify

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"blvq/internal/kernels"
	"blvq/internal/testkit"
)

// judged returns the verdict of a budget on a report that has just one metric.
func judged(t *testing.T, budget string, m Metric, baseline *Report) Judgement {
	t.Helper()
	m.Unit = findDefinition(m.Name).unit
	c := &candidate{report: &Report{Metrics: []Metric{m}, Data: &Data{Digest: "same"}}}
	testkit.Must(parseBudget(budget)).judge(c, baseline)
	for _, j := range c.report.Judgements {
		if j.Stated || budget == "" {
			return j
		}
	}
	t.Fatalf("%q was not judged", budget)
	return Judgement{}
}

func TestABudgetIsJudgedByTheWholeInterval(t *testing.T) {
	kl := Metric{Name: "text_kl", Estimate: Estimate{0.05, 0.04, 0.06, 20}}
	none := Metric{Name: "loops", Estimate: Estimate{0, 0, 0.15, 20}}
	recall := Metric{Name: "word_recall", Estimate: Estimate{0.8, 0.7, 0.9, 10}}
	for _, c := range []struct {
		budget string
		metric Metric
		want   Verdict
		needed int
	}{
		{"max.text_kl = 0.06", kl, Pass, 0},
		{"max.text_kl = 0.039", kl, Fail, 0},
		{"max.text_kl = 0.0549", kl, Inconclusive, 84},
		{"max.text_kl = 0.0451", kl, Inconclusive, 84},
		{"max.text_kl = 0.05", kl, Inconclusive, 200000},
		{"max.image_kl = 1", kl, Inconclusive, minSamples},
		{"max.text_kl = 9", Metric{Name: "text_kl", Estimate: Estimate{0.05, 0.05, 0.05, 4}}, Inconclusive, minSamples},
		{"max.loops = 0", none, Pass, 0},
		{"max.loops = '7%'", none, Inconclusive, 43},
		{"max.loops = 0", Metric{Name: "loops", Estimate: Estimate{0.05, 0, 0.15, 20}}, Fail, 0},
		{"min.word_recall = '70%'", recall, Pass, 0},
		{"min.word_recall = 0.95", recall, Fail, 0},
		{"max.size = '1kB'", Metric{Name: "size", Estimate: Estimate{1000, 1000, 1000, 0}}, Pass, 0},
		{"max.size = 1e3", Metric{Name: "size", Estimate: Estimate{1001, 1001, 1001, 0}}, Fail, 0},
		{"require_photos = true", kl, Inconclusive, 0},
		{"", Metric{Name: "text_kl", Estimate: Estimate{0.3, 0.1, 0.5, 2}}, Fail, 0},
		{"", Metric{Name: "hazards_dropped", Estimate: Estimate{0.8, 0.4, 1, 5}}, Pass, 0},
		{"", Metric{Name: "hazards_dropped", Estimate: Estimate{0.9, 0.8, 1, 19}}, Fail, 0},
	} {
		if j := judged(t, c.budget, c.metric, nil); j.Verdict != c.want || j.SamplesNeeded != c.needed {
			t.Errorf("%q on %v: %+v; want %s and %d samples", c.budget, c.metric.Estimate, j, c.want, c.needed)
		}
	}
}

func TestRegressionsNeedTheSameSamples(t *testing.T) {
	baseline := &Report{Data: &Data{Digest: "same"}, Metrics: []Metric{
		{Name: "text_kl", Value: 0.05}, {Name: "word_recall", Value: 0.9},
	}}
	kl := Metric{Name: "text_kl", Estimate: Estimate{0.056, 0, 1, 20}}
	recall := Metric{Name: "word_recall", Estimate: Estimate{0.8, 0, 1, 20}}
	for _, c := range []struct {
		budget string
		metric Metric
		want   Verdict
	}{
		{"text_kl = '10%'", kl, Fail}, {"text_kl = '12%'", kl, Pass}, {"text_kl = 0.01", kl, Pass},
		{"word_recall = 0.05", recall, Fail}, {"word_recall = 0.1", recall, Pass}, {"image_kl = 1", kl, Inconclusive},
	} {
		if j := judged(t, "max_regression."+c.budget, c.metric, baseline); j.Verdict != c.want {
			t.Errorf("%s: %+v, want %s", c.budget, j, c.want)
		}
	}
	baseline.Data.Digest = "other"
	if j := judged(t, "max_regression.text_kl = 1", kl, baseline); j.Verdict != Inconclusive || !strings.Contains(j.Detail, "other samples") {
		t.Errorf("got %+v", j)
	}
}

func TestMistakesInABudgetAreErrors(t *testing.T) {
	for text, phrase := range map[string]string{
		"max_size = '450MB'":      "unknown key max_size",
		"[max]\ntextkl = 1":       `unknown metric "textkl"`,
		"[maximum]\ntext_kl = 1":  "unknown key maximum",
		"max = 5":                 "table",
		"max.size = '1,5GB'":      "comma",
		"max.size = 'big'":        "not a size",
		"min.word_recall = 80":    "from 0 to 1",
		"max.text_kl = nan":       "not a number",
		"max_regression.size = -": "toml",
		"":                        "states no limit",
		"version = 2":             "version 2",
	} {
		_, err := ReadBudget(testkit.WriteFile(t, "budget.toml", text))
		testkit.WantError(t, err, phrase)
	}
	if b := testkit.Must(parseBudget("max = {size = '450MB', mmproj_size = '450 MiB'}")); b.Max["size"] != 450_000_000 || b.Max["mmproj_size"] != 471_859_200 {
		t.Errorf("got %v", b.Max)
	}
}

func TestBootstrapIntervalsCoverTheTruth(t *testing.T) {
	random, covered := rand.New(rand.NewPCG(1, 2)), 0
	for range 200 {
		e, _ := mean(func(*outcome) float64 { return 3 + random.NormFloat64() })(make([]*outcome, 40)).estimate()
		covered += count(e.Low <= 3 && 3 <= e.High)
	}
	if covered < 180 || covered > 197 {
		t.Errorf("%d of 200 intervals hold the true mean, want about 190", covered)
	}
}

func TestThePercentileIsOverTokens(t *testing.T) {
	outcomes := []*outcome{{}, {}}
	for i := range 1000 {
		outcomes[i%2].scores = append(outcomes[i%2].scores, tokenScore{kl: float64(i + 1)})
	}
	if e, _ := worstPercent(outcomes).estimate(); e.Value != 990 {
		t.Errorf("got %v, want 990", e.Value)
	}
}

func TestTokenScoresFollowTheirDefinitions(t *testing.T) {
	logits := func(shift float64, probabilities ...float64) (values []float32) {
		for _, p := range probabilities {
			values = append(values, float32(math.Log(p)+shift))
		}
		return values
	}
	got := scoreLogits(logits(7, 0.7, 0.2, 0.1), logits(-3, 0.25, 0.5, 0.25), 2, &kernels.Buffer{})
	wantKL := 0.7*math.Log(0.7/0.25) + 0.2*math.Log(0.2/0.5) + 0.1*math.Log(0.1/0.25)
	if math.Abs(got.kl-wantKL) > 1e-5 || math.Abs(got.surprise-math.Log(0.1/0.25)) > 1e-5 || got.agrees {
		t.Errorf("got %+v, want KL %v", got, wantKL)
	}
	if got := scoreLogits(logits(0, 0.5, 0.5), logits(math.NaN(), 0.5, 0.5), 0, &kernels.Buffer{}); got.kl != brokenKL {
		t.Errorf("NaN logits scored %+v", got)
	}
}
