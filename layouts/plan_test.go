package layouts_test

import (
	"fmt"
	"strings"
	"testing"

	"blvq/internal/arch"
	"blvq/internal/testkit"
	"blvq/layouts"
	"blvq/layouts/gguf"
	"blvq/quantizers/blocks"
)

func shapesOnly(weights []arch.Weight) *gguf.Model {
	m := &gguf.Model{}
	for _, w := range weights {
		if w.Name != arch.RopeDivisors {
			m.Tensors = append(m.Tensors, &gguf.Tensor{Name: w.Name, Type: blocks.F32, Shape: w.Shape})
		}
	}
	return m
}

// smolVLM has the shapes of SmolVLM2-500M, but for the sizes given.
func smolVLM(width, visionFFN int) *gguf.Pair {
	text := arch.Text{
		Architecture: arch.Llama, Width: width, FFN: 2560, Layers: 32, Heads: width / 64, KVHeads: width / 192, HeadSize: 64,
		Vocabulary: 49280, Context: 8192,
	}
	vision := arch.Vision{
		Width: 768, FFN: visionFFN, Layers: 12, Heads: 12, TileSize: 512, PatchSize: 16, ScaleFactor: 4, TextWidth: width,
		Mean: make([]float32, 3), Std: make([]float32, 3), TanhGELU: true,
	}
	pair := &gguf.Pair{Text: shapesOnly(text.Weights()), Vision: shapesOnly(vision.Weights())}
	text.Store(&pair.Text.Metadata)
	vision.Store(&pair.Vision.Metadata)
	return pair
}

func plan(pair *gguf.Pair, recipeName string, overrides ...string) (*layouts.Plan, error) {
	recipe, err := layouts.LoadRecipe(recipeName)
	if err == nil {
		err = recipe.Override(overrides...)
	}
	if err != nil {
		return nil, err
	}
	return layouts.NewPlan(pair, recipe)
}

func TestRecipesHaveTheSizesThatLlamaCPPGives(t *testing.T) {
	for recipe, want := range map[string]string{
		"paper": "251.09 190.22", "q4_k_m": "287.49 103.73", "IQ4_NL": "242.30 103.73", "q4_0": "242.89 103.73", "blv": "253.05 104.53",
		"../docs/300mib.toml": "201.18 96.61",
	} {
		var sizes []string
		for _, file := range testkit.Must(plan(smolVLM(960, 3072), recipe)).Files {
			var bytes int64
			for _, e := range file.Tensors {
				bytes += e.Bytes
			}
			sizes = append(sizes, fmt.Sprintf("%.2f", float64(bytes)/(1<<20)))
		}
		if got := strings.Join(sizes, " "); got != want {
			t.Errorf("%s: %s MiB, want %s", recipe, got, want)
		}
	}
}

func TestWideningIsAutomaticOnlyWhereItIsCheapAndUseful(t *testing.T) {
	for _, c := range []struct {
		width, visionFFN int
		overrides        []string
		want             int
		note             string
	}{
		{960, 3072, nil, 1024, "widened from 960 to 1024"},
		{576, 3072, nil, 576, "Q5_1 is stored in place of Q5_K (tensors: 96)"},
		{960, 3072, []string{"attn_.|output=q8_0"}, 960, ""},
		{768, 4304, nil, 768, "padded from 4304 to 4320"},
	} {
		p := testkit.Must(plan(smolVLM(c.width, c.visionFFN), "blv", c.overrides...))
		if notes := strings.Join(p.Notes, " "); p.Width != c.want || !strings.Contains(notes, c.note) {
			t.Errorf("%+v: width %d; %s", c, p.Width, notes)
		}
	}
}

func TestPatternsMatchWholeNamesAndTheFirstWins(t *testing.T) {
	p := testkit.Must(plan(smolVLM(768, 3072), "q4_0", "output=f16", `blk\.3\.ffn_up.weight=q6_k`, "ffn_up = q5_0", "v.blk.*.ffn_up=q4_k", ".*mm.*=bf16"))
	stored := map[string]*blocks.Type{}
	for _, file := range p.Files {
		for _, e := range file.Tensors {
			stored[e.Name] = e.Stored
		}
	}
	for name, want := range map[string]*blocks.Type{
		"output": blocks.F16, "blk.0.attn_output": blocks.Q4_0, "blk.3.ffn_up": blocks.Q6_K, "blk.30.ffn_up": blocks.Q5_0,
		"v.blk.3.ffn_up": blocks.Q4_K, "v.blk.3.ffn_down": blocks.Q8_0, "mm.model.fc": blocks.BF16, "v.position_embd": blocks.F32,
	} {
		if got := stored[name+".weight"]; got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}

func TestMistakesInRecipesAreErrors(t *testing.T) {
	pair := smolVLM(960, 3072)
	for override, phrase := range map[string]string{
		"attn=q8_0": "matches no matrix", "attn_norm=f16": "matches no matrix", "*.attn_q=q8_0": "regular expression",
		"attn_q": "PATTERN=TYPE", "attn_q=q7": "unknown tensor type",
	} {
		_, err := plan(pair, "blv", override)
		testkit.WantError(t, err, phrase)
	}
	for text, phrase := range map[string]string{
		"": "text model's type", "text = 'q4_0'\nwidden = 'auto'": "unknown key widden", "text = 'q4_0'\nwiden = 'yes'": "auto, always or never",
		"text = 'q4_0'\nversion = 2": "version 2", "text = 'q4_0'\nimage_size = 100": "less than one tile",
	} {
		_, err := plan(pair, testkit.WriteFile(t, "r.toml", text))
		testkit.WantError(t, err, phrase)
	}
	_, err := plan(pair, "q4km")
	testkit.WantError(t, err, "q4_k_m")
}
