package calibrate_test

import (
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"blvq/converters"
	"blvq/imatrix"
	"blvq/internal/arch"
	"blvq/internal/calibrate"
	"blvq/internal/dataset"
	"blvq/internal/engine"
	"blvq/internal/testkit"
	"blvq/layouts/gguf"
	"blvq/progress"
)

func openTiny(t *testing.T) (*gguf.Pair, *engine.Model) {
	pair := testkit.Must(converters.Builtin{}.Convert(t.Context(), testkit.Tiny()))
	t.Cleanup(func() { testkit.Check(pair.Close()) })
	return pair, testkit.Must(engine.Open(pair))
}

func TestSharingThePromptCountsItOnceForEveryCaption(t *testing.T) {
	pair, model := openTiny(t)
	importance := func(captions ...string) *imatrix.Matrix {
		data := calibrate.Data{Prompt: "What is here?", Captions: captions}
		samples := testkit.Must(data.Samples(t.Context(), model, calibrate.ForImportance, 0, testkit.Shelf{}, progress.Reporter{}))
		return testkit.Must(calibrate.Importance(t.Context(), model.Text, samples, testkit.Shelf{}, progress.Reporter{}))
	}
	captions := dataset.BuiltinCaptions(dataset.Calibration).Texts[:12]
	together := importance(captions...)
	if gaps := testkit.Must(together.Check(pair.Text)); len(gaps) > 0 {
		t.Errorf("there are no statistics for %v", gaps)
	}

	sums, counts := map[string]float64{}, map[string]float64{}
	for _, caption := range captions {
		for name, e := range importance(caption).Entries {
			sums[name], counts[name] = sums[name]+e.SumOfSquares[7], counts[name]+e.Count
		}
	}
	for name, e := range together.Entries {
		if e.Count != counts[name] || math.Abs(e.SumOfSquares[7]/sums[name]-1) > 1e-4 {
			t.Errorf("%s: %v over %v tokens, and one by one %v over %v", name, e.SumOfSquares[7], e.Count, sums[name], counts[name])
		}
	}
}

func TestASurveyIsTakenAgainIfTheShelfHasLostAPartOrLacksTheTower(t *testing.T) {
	_, model := openTiny(t)
	kept, data := testkit.Shelf{}, calibrate.Data{Prompt: "What is here?", Captions: []string{"A door."}, Pictures: 2}
	samples := testkit.Must(data.Samples(t.Context(), model, calibrate.ForRounding, 0, kept, progress.Reporter{}))
	samples = samples[len(samples)-4:]
	isTaken := func(o calibrate.SurveyOptions) bool {
		model.Text.Hook = func([]string, []float32, int) {} // which a pass over the model clears
		survey := testkit.Must(calibrate.NewSurvey(t.Context(), model, samples, o, kept, progress.Reporter{}))
		testkit.Check(survey.Close())
		return model.Text.Hook == nil
	}
	if !isTaken(calibrate.SurveyOptions{}) || isTaken(calibrate.SurveyOptions{}) || !isTaken(calibrate.SurveyOptions{Tower: true}) {
		t.Error("a survey is not taken exactly when the shelf has too little")
	}
	maps.DeleteFunc(kept, func(key string, _ []byte) bool { return strings.Contains(key, " blk.1.attn_q.weight") })
	if !isTaken(calibrate.SurveyOptions{}) {
		t.Error("a survey with a lost covariance is used")
	}
}

func TestATieKeepsTheEndOfAReplyPredictableThoughCalibrationOnlyReadsIt(t *testing.T) {
	_, model := openTiny(t)
	data := calibrate.Data{Prompt: "What is here?", Captions: []string{"A door.", "Stairs go down."}}
	samples := testkit.Must(data.Samples(t.Context(), model, calibrate.ForImportance, 0, testkit.Shelf{}, progress.Reporter{}))
	survey := testkit.Must(calibrate.NewSurvey(t.Context(), model, samples, calibrate.SurveyOptions{}, testkit.Shelf{}, progress.Reporter{}))
	defer func() { testkit.Check(survey.Close()) }()
	prompt := samples[0].Tokens
	start, end := prompt[0], prompt[slices.IndexFunc(prompt, model.Tokenizer.Stops)]
	predicted := survey.Impacts[arch.Head].Outputs
	predicted[start], predicted[end] = 0, 0
	if octaves := survey.LookupOctaves(); octaves[start] <= 0 || octaves[end] > 0 {
		t.Errorf("the prompt's first token moves by %d octaves, and its end of turn by %d", octaves[start], octaves[end])
	}
}
