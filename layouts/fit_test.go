package layouts_test

import (
	"cmp"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"blvq/internal/testkit"
	"blvq/layouts"
	"blvq/quantizers/blocks"
)

func TestAFitFillsAnySizeAndItsRecipeReplays(t *testing.T) {
	pair := smolVLM(960, 3072)
	for i, size := range []int64{250 << 20, 300 << 20, 345e6, 450e6, 700 << 20} {
		recipe, random := layouts.FitRecipe(), rand.New(rand.NewPCG(uint64(i), 0))
		if i%2 == 1 {
			recipe.TieHead, recipe.VisionFFN = true, slices.Repeat([]int{2048, 3072}, 6)
		}
		testkit.Check(recipe.Override("blk.3.ffn_up=q5_1"))
		fitted := testkit.Must(testkit.Must(layouts.NewFit(pair, recipe, size)).Solve(func(string) float64 { return random.ExpFloat64() }))
		if got := fitted.Bytes(); got > size || got < size*98/100 || fitted.TypeOf("blk.3.ffn_up.weight") != blocks.Q5_1 {
			t.Errorf("%d bytes for a budget of %d, with %s where a rule says Q5_1", got, size, fitted.TypeOf("blk.3.ffn_up.weight"))
		}
		var text strings.Builder
		testkit.Check(fitted.Recipe.Write(&text))
		replayed := testkit.Must(plan(pair, testkit.WriteFile(t, "fit.toml", text.String())))
		if !reflect.DeepEqual(replayed.Files, fitted.Files) {
			t.Errorf("this recipe gives another plan:\n%s", &text)
		}
	}
}

func TestAFitFollowsSensitivityWithinItsRules(t *testing.T) {
	solve := func(rules layouts.FitRules) *layouts.Plan {
		recipe := layouts.FitRecipe()
		recipe.Fit = rules
		return testkit.Must(testkit.Must(layouts.NewFit(smolVLM(960, 3072), recipe, 300<<20)).Solve(func(name string) float64 {
			return cmp.Or(map[string]float64{"blk.7.ffn_down.weight": 300, "blk.7.attn_q.weight": 1e-6, "v.blk.2.ffn_up.weight": 1e-6}[name], 1)
		}))
	}
	strict, free := solve(layouts.FitRules{}), solve(layouts.FitRules{SlowTypes: true, SmallQKV: true})
	for name, want := range map[string][2]*blocks.Type{
		"blk.7.attn_q.weight": {blocks.Q5_K, blocks.Q3_K}, "v.blk.2.ffn_up.weight": {blocks.Q4_0, blocks.Q3_K},
	} {
		if got := [2]*blocks.Type{strict.TypeOf(name), free.TypeOf(name)}; got != want {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
	if got := strict.TypeOf("blk.7.ffn_down.weight"); got != blocks.Q6_K && got != blocks.Q8_0 {
		t.Errorf("the most sensitive matrix is %s", got)
	}
}

func TestAnImpossibleSizeIsRefusedWithTheSmallestThatWorks(t *testing.T) {
	pair := smolVLM(960, 3072)
	_, err := layouts.NewFit(pair, layouts.FitRecipe(), 100e6)
	testkit.WantError(t, err, "the smallest takes")
	digits := regexp.MustCompile(`takes ([\d,]+)`).FindStringSubmatch(err.Error())[1]
	least := testkit.Must(strconv.ParseInt(strings.ReplaceAll(digits, ",", ""), 10, 64))
	if got := testkit.Must(testkit.Must(layouts.NewFit(pair, layouts.FitRecipe(), least)).Solve(nil)).Bytes(); got != least {
		t.Errorf("the smallest build takes %d bytes, not %d", got, least)
	}
}

func TestAPhotoIsSparedTheRowOfTilesThatRoundingAdds(t *testing.T) {
	for size, passes := range map[int]int{2048: 13, 1024: 5, 512: 2} {
		recipe := testkit.Must(layouts.LoadRecipe("blv"))
		recipe.ImageSize = size
		if got := testkit.Must(layouts.NewPlan(smolVLM(960, 3072), recipe)).Passes; got != passes {
			t.Errorf("%d passes at size %d, want %d", got, size, passes)
		}
	}
}
