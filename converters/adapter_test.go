package converters_test

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nlpodyssey/safetensors"
	"pgregory.net/rapid"

	"blvq/converters"
	"blvq/internal/arch"
	"blvq/internal/engine"
	"blvq/internal/testkit"
	"blvq/layouts/gguf"
)

// A stack is three adapters that PEFT saved, with a record of their merge.
type stack struct {
	base     string
	adapters []string
	merged   testkit.Reference
}

func loadStack(name string) stack {
	dir := testkit.Path("testdata", "adapters", name)
	merged := testkit.Reference(read(dir, "merged.safetensors"))
	return stack{testkit.Family(merged.Text("base")), []string{filepath.Join(dir, "1"), filepath.Join(dir, "2"), filepath.Join(dir, "3")}, merged}
}

func merge(t *testing.T, base string, dirs ...string) (*gguf.Pair, []*converters.Adapter) {
	t.Helper()
	pair, adapters, err := converters.Merge(base, dirs...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { testkit.Check(pair.Close()) })
	return pair, adapters
}

// asInCheckpoint returns every tensor's values under its checkpoint name, in the checkpoint's order of rows.
func asInCheckpoint(pair *gguf.Pair) map[string][]float32 {
	settings, values, prefix := testkit.Must(arch.ReadPair(pair)), map[string][]float32{}, "model."
	if settings.Vision != nil {
		prefix = "model.text_model."
		for _, w := range settings.Vision.Weights() {
			values["model."+w.Source] = testkit.Must(pair.Vision.Tensor(w.Name).Floats())
		}
	}
	for _, w := range settings.Text.Weights() {
		if w.Source == "" {
			continue
		}
		rows := slices.Collect(slices.Chunk(testkit.Must(pair.Text.Tensor(w.Name).Floats()), w.Shape[0]))
		if size := settings.Text.HeadSize; w.RotaryHeads > 0 {
			for head := range slices.Chunk(rows, size) {
				for i, row := range slices.Clone(head) {
					head[i%2*size/2+i/2] = row
				}
			}
		}
		values[prefix+w.Source] = slices.Concat(rows...)
	}
	values["lm_head.weight"] = testkit.Must(arch.HeadOf(pair.Text).Floats())
	return values
}

func largestDifference(a, b []float32) (largest float64) {
	if len(a) != len(b) {
		return math.Inf(1)
	}
	for i := range a {
		largest = max(largest, math.Abs(float64(a[i]-b[i])))
	}
	return largest
}

func TestThreeStackedAdaptersEqualMergeAndUnload(t *testing.T) {
	const stride = 13 // as in adapters.py
	for _, entry := range testkit.Must(os.ReadDir(testkit.Path("testdata", "adapters"))) {
		t.Run(entry.Name(), func(t *testing.T) {
			s := loadStack(entry.Name())
			pair, _ := merge(t, s.base, s.adapters...)
			base, changed := asInCheckpoint(convert(t, s.base)), testkit.Must(safetensors.Deserialize(s.merged)).Names()
			worst := 0.0
			for name, got := range asInCheckpoint(pair) {
				want := base[name]
				if slices.Contains(changed, name) {
					var sampled []float32
					for run := range slices.Chunk(got, stride) {
						sampled = append(sampled, run[0])
					}
					got, want = sampled, testkit.Recorded[float32](s.merged, name)
				}
				difference := largestDifference(got, want)
				if worst = max(worst, difference); !(difference <= 1e-5) {
					t.Errorf("%s differs by %.1e", name, difference)
				}
			}

			text := testkit.Must(engine.Open(pair)).Text
			hidden := testkit.Must(text.Forward(t.Context(), nil, engine.Sequence{Tokens: testkit.Recorded[int32](s.merged, "tokens")}))[0]
			logits := make([]float32, text.Vocabulary)
			testkit.Check(text.Logits(logits, hidden[len(hidden)-text.Width:]))
			difference := largestDifference(logits, testkit.Recorded[float32](s.merged, "logits"))
			if t.Logf("weights differ by %.1e, logits by %.1e", worst, difference); !(difference <= 1e-4) {
				t.Error("the logits are not PEFT's")
			}
		})
	}
}

func TestMergedRowsAreTheSameInAnyRange(t *testing.T) {
	var all []*gguf.Tensor
	for _, name := range []string{"dora", "embedding", "added-tokens"} {
		s := loadStack(name)
		pair, _ := merge(t, s.base, s.adapters...)
		all = slices.Concat(all, pair.Text.Tensors, pair.Vision.Tensors[:3])
	}
	testkit.Property(t, func(r *rapid.T) {
		tensor := all[rapid.IntRange(0, len(all)-1).Draw(r, "tensor")]
		from := rapid.IntRange(0, tensor.RowCount()).Draw(r, "from")
		to := rapid.IntRange(from, tensor.RowCount()).Draw(r, "to")
		whole := testkit.Must(tensor.Rows(0, tensor.RowCount()))
		if !slices.Equal(testkit.Must(tensor.Rows(from, to)), whole[from*tensor.RowBytes():to*tensor.RowBytes()]) {
			r.Fatal(tensor.Name)
		}
	})
}

func TestEachChangeIsMeasuredFromWhatTheEarlierAdaptersLeft(t *testing.T) {
	for _, name := range []string{"dora", "modules-to-save", "biases"} {
		s := loadStack(name)
		_, adapters := merge(t, s.base, s.adapters...)
		before := asInCheckpoint(convert(t, s.base))
		for i, a := range adapters {
			pair, _ := merge(t, s.base, s.adapters[:i+1]...)
			after, got := asInCheckpoint(pair), map[string]float64{}
			for _, change := range testkit.Must(a.Measure(t.Context())) {
				if got[change.Source] = change.Relative; pair.Text.Tensor(change.Tensor) == nil && pair.Vision.Tensor(change.Tensor) == nil {
					t.Errorf("%s: there is no tensor %q", name, change.Tensor)
				}
			}
			for source, values := range after {
				var moved, size float64
				for j, old := range before[source] {
					moved, size = moved+math.Pow(float64(values[j]-old), 2), size+math.Pow(float64(old), 2)
				}
				if want := math.Sqrt(moved / size); math.Abs(got[source]-want) > 1e-5 {
					t.Errorf("%s/%d: %s changed by %v, not %v", name, i+1, source, want, got[source])
				}
			}
			before = after
		}
	}
}

func TestAnAdapterBringsItsTokensAndSettings(t *testing.T) {
	s := loadStack("added-tokens")
	first := testkit.Copy(t, s.adapters[0])
	write(first, "chat_template.jinja", "{% for m in messages %}{{ m.content }}<kerb>{% endfor %}")
	write(first, "generation_config.json", `{"eos_token_id": 382}`)
	write(first, "preprocessor_config.json", `{"size": {"longest_edge": 270}}`)
	pair, adapters := merge(t, s.base, first, s.adapters[1])
	got := tokenizerOf(pair)
	if ids := testkit.Must(got.Encode("<stairs><crossing>")); !slices.Equal(ids, []int32{380, 385}) || got.EOS != 381 || !got.Stops(382) {
		t.Errorf("the new tokens are %v, and EOS is %d", ids, got.EOS)
	}
	if size := testkit.Must(arch.ReadVision(pair.Vision)).LongestEdge; size != 270 {
		t.Errorf("the image size is %d", size)
	}
	if change := testkit.Must(adapters[0].Measure(t.Context()))[1]; change.Tensor != arch.TokenEmbedding || change.Kind != "replaced, tokens" || change.AddedRows != 2 {
		t.Errorf("the change is %+v", change)
	}
	wantNoteIn(t, pair, "brings its own tokenizer, chat template, stop tokens, image settings")
}

func TestASlowTokenizersAddedTokensAreKept(t *testing.T) {
	s := loadStack("biases")
	dir := testkit.Copy(t, s.adapters[0])
	write(dir, "tokenizer_config.json", `{"eos_token": "<done>", "added_tokens_decoder": {"380": {"content": "<done>", "special": true}}}`)
	pair, _ := merge(t, s.base, dir)
	if got := tokenizerOf(pair); got.Tokens[380] != "<done>" || !got.Stops(380) || got.ChatTemplate == "" {
		t.Errorf("token 380 is %s, and the template %q", got.Tokens[380], got.ChatTemplate)
	}
}

func TestWhatAStackDoesBesidesAddingIsSaid(t *testing.T) {
	for name, c := range map[string]struct {
		note   string
		isTied bool
	}{
		"tied-head":        {"that changes both", true},
		"untied-by-saving": {"no longer tied", false},
		"modules-to-save":  {"whole model.connector.modality_projection.proj.weight, which replaces", false},
	} {
		s := loadStack(name)
		if name == "modules-to-save" {
			slices.Reverse(s.adapters)
		}
		pair, _ := merge(t, s.base, s.adapters...)
		if wantNoteIn(t, pair, c.note); c.isTied != (pair.Text.Tensor(arch.Head) == nil) {
			t.Errorf("%s: the head is tied: %v", name, !c.isTied)
		}
	}
}

// resavedAdapter returns a changed copy of an adapter.
func resavedAdapter(t *testing.T, adapter string, edit func(tensors)) string {
	dir := testkit.Copy(t, adapter)
	all := tensorsIn(dir, "adapter_model.safetensors")
	edit(all)
	write(dir, "adapter_model.safetensors", string(testkit.Must(safetensors.Serialize(all, nil))))
	return dir
}

func TestEveryWayOfNamingAnAdaptersTensorsGivesTheSamePair(t *testing.T) {
	for name, spellings := range map[string][][]string{
		"dora": {
			{"base_model.model.", ""},
			{"base_model.model.", "module._orig_mod.base_model.model."},
			{"base_model.model.model.", "base_model.model."},
			{"text_model.", "", "vision_model.", ""},
			{"lora_A.", "lora_A.default.", "lora_B.", "lora_B.default.", "_vector", "_vector.default.weight"},
			{"_vector", "_vector.weight", "layers.0.", "layers.0._checkpoint_wrapped_module."},
		},
		"modules-to-save": {{"lm_head.", "lm_head.modules_to_save.default."}, {"lm_head.", "lm_head.modules_to_save."}},
	} {
		s := loadStack(name)
		want, _ := merge(t, s.base, s.adapters[0])
		for _, spelling := range spellings {
			got, _ := merge(t, s.base, resavedAdapter(t, s.adapters[0], renaming(spelling...)))
			wantSame(t, got.Text, want.Text)
			wantSame(t, got.Vision, want.Vision)
		}
	}
}

func TestFaultyAdaptersAreRefusedByName(t *testing.T) {
	const query = "base_model.model.model.text_model.layers.0.self_attn.q_proj."
	base, plain, tokens := loadStack("plain").base, loadStack("plain").adapters[0], loadStack("added-tokens").adapters
	changed := func(adapter string, change func(dir string)) string {
		dir := testkit.Copy(t, adapter)
		change(dir)
		return dir
	}
	configured := func(adapter, keys string) []string {
		return []string{changed(adapter, func(dir string) { testkit.EditJSON(dir, "adapter_config.json", setting(keys)) })}
	}
	resaved := func(edit func(tensors)) []string { return []string{resavedAdapter(t, plain, edit)} }
	for phrase, dirs := range map[string][]string{
		"not a folder":                     {filepath.Join(plain, "missing")},
		"not a PEFT adapter":               {base},
		"3 has one":                        {filepath.Dir(plain)},
		"same weights as":                  {plain, loadStack("dora").adapters[0], testkit.Copy(t, plain)},
		"26 of its 26 tensors have no pla": resaved(renaming("base_model.model.model.", "transformer.")),
		"2 of its 26 tensors have no plac": resaved(renaming("modality_projection", "projector")),
		`parts ["lora_A"] do not make`:     resaved(func(all tensors) { delete(all, query+"lora_B.weight") }),
		"save one adapter in each folder":  resaved(func(all tensors) { all[query+"lora_A.other.weight"] = all[query+"lora_B.weight"] }),
		"it has no tensors":                resaved(func(all tensors) { clear(all) }),
		"lora_A.weight is empty": resaved(func(all tensors) {
			all[query+"lora_A.weight"] = testkit.Must(safetensors.NewTensorView(safetensors.F32, []uint64{0}, nil))
		}),
		"the model's matrix is 384 × 64":       {tokens[2]},
		"token 384 was trained":                {tokens[1]},
		"its rank is 2, but 16":                configured(plain, `{"r": 16}`),
		"use_dora is true":                     configured(plain, `{"use_dora": true}`),
		"use_dora is false":                    configured(loadStack("dora").adapters[0], `{"use_dora": false}`),
		"of type IA3":                          configured(plain, `{"peft_type": "IA3"}`),
		"option layer_replication":             configured(plain, `{"layer_replication": [[0, 1]]}`),
		"trained on changed base weights":      configured(plain, `{"init_lora_weights": "pissa_niter_4"}`),
		`pattern "q_proj("`:                    configured(plain, `{"alpha_pattern": {"q_proj(": 2}}`),
		"lm_head.weight was not saved":         configured(plain, `{"modules_to_save": ["lm_head"]}`),
		"trainable_token_indices does not say": configured(tokens[0], `{"trainable_token_indices": null}`),
		"save the tokenizer in the adapter's":  {changed(tokens[0], func(dir string) { remove(dir, "tokenizer.json") })},
		`its tokenizer lacks "<stairs>"`:       {tokens[0], changed(plain, func(dir string) { write(dir, "tokenizer.json", read(base, "tokenizer.json")) })},
		"lie beyond the model's 384":           {changed(plain, func(dir string) { write(dir, "tokenizer.json", read(tokens[0], "tokenizer.json")) })},
		"git lfs pull":                         {changed(plain, func(dir string) { write(dir, "adapter_model.safetensors", "version https://git-lfs") })},
		"is a pickle": {changed(plain, func(dir string) {
			remove(dir, "adapter_model.safetensors")
			write(dir, "adapter_model.bin", "")
		})},
	} {
		t.Run(phrase, func(t *testing.T) {
			_, _, err := converters.Merge(base, dirs...)
			testkit.WantError(t, err, phrase, dirs[len(dirs)-1])
		})
	}
}

func TestANaNInAnAdapterIsLaidAtItsDoor(t *testing.T) {
	s := loadStack("plain")
	_, adapters := merge(t, s.base, resavedAdapter(t, s.adapters[0], func(all tensors) {
		for name, view := range all {
			if strings.HasSuffix(name, "o_proj.lora_B.weight") {
				copy(view.Data()[4*5:], []byte{0, 0, 0xc0, 0x7f})
			}
		}
	}))
	_, err := adapters[0].Measure(t.Context())
	testkit.WantError(t, err, "o_proj.lora_B.weight holds NaN at row 2, column 1", "diverged")
}

func TestAnAdapterInTheModelsFolderIsMergedOnlyOnRequest(t *testing.T) {
	s := loadStack("plain")
	dir := testkit.Copy(t, s.base)
	testkit.Check(os.CopyFS(dir, os.DirFS(s.adapters[0])))
	_, _, err := converters.Merge(dir)
	testkit.WantError(t, err, "both a model and an adapter")
	got, _ := merge(t, dir, dir)
	want, _ := merge(t, s.base, s.adapters[0])
	wantSame(t, got.Text, want.Text)
}
