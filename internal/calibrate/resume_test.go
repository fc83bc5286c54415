package calibrate_test

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"slices"
	"testing"

	"blvq/imatrix"
	"blvq/internal/calibrate"
	"blvq/internal/dataset"
	"blvq/internal/testkit"
	"blvq/layouts"
	"blvq/progress"
	"blvq/quantizers"
)

// A fuse is a shelf that counts the values put on it by kind, and cuts the work short at the limit-th of one kind.
type fuse struct {
	testkit.Shelf
	kind  string
	limit int
	blow  context.CancelFunc
	puts  map[string]int
}

func newFuse(t *testing.T, kept testkit.Shelf, kind string, limit int) (context.Context, *fuse) {
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	return ctx, &fuse{kept, kind, limit, cancel, map[string]int{}}
}

func (f *fuse) Put(value any, key ...any) {
	f.Shelf.Put(value, key...)
	if f.puts[key[0].(string)]++; f.puts[f.kind] == f.limit {
		f.blow()
	}
}

func TestRoundingThatWasCutShortGoesOnFromThereToTheSameBytes(t *testing.T) {
	recipe := testkit.Must(layouts.LoadRecipe("q4_0"))
	recipe.MMProj, recipe.Widen = "Q4_0", layouts.WidenAlways
	t.Run("rotated", func(t *testing.T) { cutRoundingShort(t, recipe) })
	recipe.TieHead, recipe.VisionFFN = true, []int{192, 224}
	t.Run("tied and pruned", func(t *testing.T) { cutRoundingShort(t, recipe, cut{"pruned", 1}) })
}

// A cut ends a run after so many values of one kind are shelved.
type cut struct {
	kind  string
	after int
}

func cutRoundingShort(t *testing.T, recipe layouts.Recipe, more ...cut) {
	calibrate.SaveAtEveryWaypoint(t)
	pair, model := openTiny(t)
	model.UseInt16()
	data := calibrate.Data{Prompt: "What is here?", Captions: []string{"A door.", "Two steps lead down."}, Pictures: 2}
	samples := testkit.Must(data.Samples(t.Context(), model, calibrate.ForRounding, 0, testkit.Shelf{}, progress.Reporter{}))
	samples = samples[len(samples)-4:]
	build := func(ctx context.Context, kept calibrate.Shelf) ([]byte, error) {
		survey, err := calibrate.NewSurvey(ctx, model, samples, calibrate.SurveyOptions{Tower: true}, kept, progress.Reporter{})
		if err != nil {
			return nil, err
		}
		defer func() { testkit.Check(survey.Close()) }()
		plan, files := testkit.Must(layouts.NewPlan(pair, recipe)), &bytes.Buffer{}
		if err := survey.Round(ctx, plan, progress.Reporter{}); err != nil {
			return nil, err
		}
		for _, m := range plan.Apply(quantizers.Nearest{}, survey.Imatrix.Importance, [layouts.PairIDBytes]byte{}).Models() {
			testkit.Check(m.Write(ctx, files))
		}
		return files.Bytes(), nil
	}
	ctx, whole := newFuse(t, testkit.Shelf{}, "", -1)
	want := testkit.Must(build(ctx, whole))

	textBlocks, towerBlocks := len(model.Text.Blocks), len(model.Vision.Blocks)
	for _, cut := range append([]cut{{"descent", 3}, {"descent", textBlocks + 2}, {"rounded", 2}, {"rounded", towerBlocks + 4}}, more...) {
		ctx, first := newFuse(t, testkit.Shelf{}, cut.kind, cut.after)
		if _, err := build(ctx, first); !errors.Is(err, context.Canceled) {
			t.Fatalf("%v: the first run ended with %v", cut, err)
		}
		ctx, second := newFuse(t, first.Shelf, "", -1)
		if !bytes.Equal(testkit.Must(build(ctx, second)), want) {
			t.Errorf("%v: the bytes differ from those of one run", cut)
		}
		if got := second.puts[cut.kind]; got != whole.puts[cut.kind]-cut.after {
			t.Errorf("%v: the second run did %d of %d steps", cut, got, whole.puts[cut.kind])
		}
	}
}

func TestImportanceThatWasCutShortGoesOnFromThere(t *testing.T) {
	_, model := openTiny(t)
	data := calibrate.Data{Prompt: "What is here?", Captions: slices.Clone(dataset.BuiltinCaptions(dataset.Calibration).Texts[:100])}
	samples := testkit.Must(data.Samples(t.Context(), model, calibrate.ForImportance, 0, testkit.Shelf{}, progress.Reporter{}))
	measure := func(ctx context.Context, kept calibrate.Shelf) (*imatrix.Matrix, error) {
		return calibrate.Importance(ctx, model.Text, samples, kept, progress.Reporter{})
	}
	ctx, whole := newFuse(t, testkit.Shelf{}, "", -1)
	want := testkit.Must(measure(ctx, whole))
	ctx, first := newFuse(t, testkit.Shelf{}, "importance", 1)
	if _, err := measure(ctx, first); !errors.Is(err, context.Canceled) {
		t.Fatalf("the first run, on %d tokens, ended with %v", calibrate.Rows(samples), err)
	}
	ctx, second := newFuse(t, first.Shelf, "", -1)
	if got := testkit.Must(measure(ctx, second)); !reflect.DeepEqual(got, want) || second.puts["importance"] != whole.puts["importance"]-1 {
		t.Errorf("the second run took %d of %d rounds, or gave other statistics", second.puts["importance"], whole.puts["importance"])
	}
}
