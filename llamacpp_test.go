package blvq_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"blvq"
	"blvq/imatrix"
	"blvq/internal/arch"
	"blvq/internal/atomicfile"
	"blvq/internal/calibrate"
	"blvq/internal/engine"
	"blvq/internal/testkit"
	"blvq/layouts"
	"blvq/layouts/gguf"
	"blvq/progress"
	"blvq/quantizers/blocks"
	"blvq/verify"
	"blvq/verify/runtimes"
)

// These tests hold blvq against llama.cpp's own programs. BLVQ_TEST_MODEL runs them on a real checkpoint.
var peerModel = blvq.ModelOptions{Model: testkit.Checkpoint()}

func imatrixOf(b verify.Build) string { return filepath.Join(filepath.Dir(b.Model), "imatrix.gguf") }

func TestLlamaCPPCaptionsScenesWithEveryRecipe(t *testing.T) {
	testkit.LlamaCPP(t)
	for i, recipe := range append(layouts.RecipeNames(), widenedRecipe(t)) {
		b := build(t, tiny, recipe)
		image, caption := writeScene(t, i)
		got, _ := testkit.Llama(t, "llama-mtmd-cli", "-m", b.Model, "--mmproj", b.MMProj, "--image", image, "-p", blvq.DefaultPrompt, "--temp", "0", "-n", "80")
		if strings.TrimSpace(got) != caption {
			t.Errorf("%s: got %q, want %q", recipe, got, caption)
		}
	}
}

func TestTokenIDsMatchLlamaTokenize(t *testing.T) {
	testkit.LlamaCPP(t)
	float := convert(t, peerModel, "f16")
	text := string(testkit.Must(os.ReadFile(heldOutText(t)))) +
		"<|im_start|>It's  3.5m\u00a0— 12,000½ 出口 🚧 e\u0301\t \n\n\n  WE'LL <end_of_utterance><image> a\x04b ٣٤  \r\n x"
	out, _ := testkit.Llama(t, "llama-tokenize", "-m", float.Model, "-f", testkit.WriteFile(t, "t.txt", text), "--ids", "--no-escape", "--log-disable")
	var want []int32
	testkit.Check(json.Unmarshal([]byte(out), &want))
	model := testkit.Must(engine.Open(&gguf.Pair{Text: openGGUF(t, float.Model)}))
	if got := testkit.Must(model.Tokenizer.Encode(text)); !slices.Equal(got, want) {
		t.Errorf("ids part ways at %d of %d", engine.CommonPrefix(got, want), len(want))
	}
}

func TestStatisticsMatchLlamaImatrixInBothFormats(t *testing.T) {
	testkit.LlamaCPP(t)
	float, text := convert(t, peerModel, "f32"), heldOutText(t)
	model := testkit.Must(engine.Open(&gguf.Pair{Text: openGGUF(t, float.Model)}))
	tokens := testkit.Must(model.Tokenizer.EncodePlain(string(testkit.Must(os.ReadFile(text)))))
	ours := testkit.Must(calibrate.Importance(t.Context(), model.Text, []calibrate.Sample{
		{Tokens: tokens[:1], Branches: [][]int32{tokens[1:256]}}, {Tokens: tokens[256:257], Branches: [][]int32{tokens[257:512]}},
	}, testkit.Shelf{}, progress.Reporter{}))
	for _, format := range []string{"gguf", "dat"} {
		path := filepath.Join(t.TempDir(), "imatrix."+format)
		testkit.Llama(t, "llama-imatrix", "-m", float.Model, "-f", text, "-o", path, "--output-format", format, "-c", "256", "--chunks", "2", "--process-output")
		theirs := testkit.Must(imatrix.Read(path))
		if gaps := testkit.Must(theirs.Check(openGGUF(t, float.Model))); len(gaps) > 1 || len(gaps) == 1 && gaps[0] != arch.TokenEmbedding {
			t.Errorf("%s lacks %v", format, gaps)
		}
		for name := range theirs.Entries {
			got := ours.Importance(name)
			for column, want := range theirs.Importance(name) {
				if math.Abs(float64(got[column]/want)-1) > 0.05 {
					t.Fatalf("%s, %s, column %d: got %v, want %v", format, name, column, got[column], want)
				}
			}
		}
	}
}

// randomModel has the tiny tokenizer and random weights of the given sizes, with the importance matrix that fits it.
func randomModel(t *testing.T, width, layers, heads, kvHeads int, tied bool) (model, matrix string) {
	model = rewrite(t, convert(t, tiny, "f16").Model, func(m *gguf.Model) {
		settings := testkit.Must(arch.ReadText(m))
		settings.Width, settings.FFN, settings.Layers, settings.Heads, settings.KVHeads = width, 256, layers, heads, kvHeads
		settings.Store(&m.Metadata)
		m.Tensors = nil
		random := rand.New(rand.NewPCG(1, 2))
		for _, w := range settings.Weights() {
			if w.Name == arch.RopeDivisors || w.Name == arch.Head && tied {
				continue
			}
			values := make([]float32, (&gguf.Tensor{Shape: w.Shape}).RowCount()*w.Shape[0])
			for i := range values {
				values[i] = float32(0.05 * random.NormFloat64())
			}
			m.Tensors = append(m.Tensors, gguf.NewF32(w.Name, values, w.Shape...))
		}
	})
	m := testkit.Must(blvq.Imatrix(t.Context(), blvq.ImatrixOptions{Model: blvq.ModelOptions{Model: model}, Calibration: blvq.CalibrationOptions{MaxCaptions: 2}}))
	matrix = filepath.Join(t.TempDir(), "imatrix.gguf")
	testkit.Check(atomicfile.Write(matrix, func(w io.Writer) error { return m.Write(t.Context(), w) }))
	return model, matrix
}

func llamaQuantize(t *testing.T, float, matrix, preset string, flags ...string) *gguf.Model {
	t.Helper()
	path := filepath.Join(t.TempDir(), "peer.gguf")
	testkit.Llama(t, "llama-quantize", slices.Concat([]string{"--imatrix", matrix}, flags, []string{float, path, preset})...)
	return openGGUF(t, path)
}

func TestRecipesPickTheTypesThatLlamaQuantizePicks(t *testing.T) {
	testkit.LlamaCPP(t)
	models := map[string][2]string{"checkpoint": {convert(t, peerModel, "f16").Model, imatrixOf(build(t, peerModel, "q8_0"))}}
	for _, sizes := range [][4]int{{256, 9, 4, 1}, {96, 17, 3, 1}} {
		model, matrix := randomModel(t, sizes[0], sizes[1], sizes[2], sizes[3], sizes[0] == 256)
		models[fmt.Sprint(sizes)] = [2]string{model, matrix}
	}
	for name, files := range models {
		for _, recipe := range slices.DeleteFunc(layouts.RecipeNames(), func(name string) bool { return name == "blv" }) {
			preset, flags := recipe, []string(nil)
			if recipe == "paper" {
				preset, flags = "iq4_nl", []string{"--tensor-type", `attn_[qkv]\.=q5_k`}
			}
			plan := testkit.Must(blvq.Plan(t.Context(), blvq.ModelOptions{Model: files[0]}, blvq.LayoutOptions{Recipe: recipe}))
			if recipe == "paper" && plan.Width%256 == 0 {
				continue // the published build is what that command gives where Q5_K does not fit
			}
			theirs := llamaQuantize(t, files[0], files[1], preset, flags...)
			for _, e := range plan.Files[0].Tensors {
				if want := theirs.Tensor(e.Name).Type; e.Stored != want {
					t.Errorf("%s, %s: %s is %s, want %s", name, recipe, e.Name, e.Stored, want)
				}
			}
		}
	}
}

func TestWeightedErrorIsNoHigherThanLlamaQuantizes(t *testing.T) {
	testkit.LlamaCPP(t)
	floatPath, matrixPath := convert(t, peerModel, "f32").Model, imatrixOf(build(t, peerModel, "q8_0"))
	float, matrix := openGGUF(t, floatPath), testkit.Must(imatrix.Read(matrixPath))
	for _, typ := range blocks.Supported[3:] {
		// Only ffn_down is sure to have rows that every type fits.
		ours := openGGUF(t, testkit.Must(blvq.FindBuild(testkit.Must(blvq.Build(t.Context(), blvq.BuildOptions{
			Model: peerModel, Output: t.TempDir(), SkipVerify: true, Calibration: blvq.CalibrationOptions{Imatrix: matrixPath},
			Layout: blvq.LayoutOptions{Recipe: "q8_0", TensorTypes: []string{"ffn_down=" + typ.Name}},
		})).Dir, "")).Model)
		theirs := llamaQuantize(t, floatPath, matrixPath, "q8_0", "--tensor-type", "ffn_down="+strings.ToLower(typ.Name))
		var ratios []float64
		for _, tensor := range float.Tensors {
			if !strings.Contains(tensor.Name, "ffn_down") {
				continue
			}
			want, importance := testkit.Must(tensor.Floats()), matrix.Importance(tensor.Name)
			weightedError := func(m *gguf.Model) (sum float64) {
				if m.Tensor(tensor.Name).Type != typ {
					t.Fatalf("%s was stored as %s, not %s", tensor.Name, m.Tensor(tensor.Name).Type, typ)
				}
				for i, got := range testkit.Must(m.Tensor(tensor.Name).Floats()) {
					sum += float64(importance[i%len(importance)]) * float64(got-want[i]) * float64(got-want[i])
				}
				return sum
			}
			ratios = append(ratios, weightedError(ours)/weightedError(theirs))
		}
		slices.Sort(ratios)
		t.Logf("%s: our error over theirs is %.3f to %.3f, median %.3f", typ, ratios[0], ratios[len(ratios)-1], ratios[len(ratios)/2])
		if !(ratios[len(ratios)-1] <= 1) {
			t.Errorf("%s: our error is higher", typ)
		}
	}
}

func TestTextKLMatchesLlamaPerplexity(t *testing.T) {
	testkit.LlamaCPP(t)
	const chunks = 8
	text, base := heldOutText(t), filepath.Join(t.TempDir(), "base.kld")
	// In batches of 32 or more, a build with BLAS multiplies in float32, unlike a phone.
	common := []string{"-f", text, "-c", "512", "-ub", "16", "--chunks", strconv.Itoa(chunks), "--kl-divergence-base", base}
	testkit.Llama(t, "llama-perplexity", append(common, "-m", convert(t, peerModel, "f32").Model)...)
	for _, recipe := range []string{"q4_k_m", "iq4_nl", "q8_0"} {
		b := build(t, peerModel, recipe)
		var printed []string
		for try := 0; printed == nil && try < 10; try++ { // it can exit before its log is flushed
			out, log := testkit.Llama(t, "llama-perplexity", append(common, "-m", b.Model, "--kl-divergence")...)
			printed = regexp.MustCompile(`Mean +KLD: +([\d.]+)`).FindStringSubmatch(out + log)
		}
		want := testkit.Must(strconv.ParseFloat(printed[1], 64))
		b.MMProj = ""
		got := testkit.Must(blvq.Verify(t.Context(), blvq.VerifyOptions{
			Reference: peerModel, Gate: blvq.GateOptions{Suite: verify.SuiteOptions{Text: text, Samples: chunks, MaxTokens: 1}},
		}, b)).Reports[0].Metric("text_kl").Value
		t.Logf("%s: KL %.6f, and %.6f in llama-perplexity", recipe, got, want)
		if math.Abs(got/want-1) > 0.05 {
			t.Errorf("%s: more than 5%% apart", recipe)
		}
	}
}

func TestTheBuiltinEngineAgreesWithLlamaServerOnPictures(t *testing.T) {
	runtime := testkit.Must(runtimes.NewLlamaCPP(testkit.LlamaCPP(t), 0))
	r := gate(t, blvq.GateOptions{Runtime: runtime}, buildBy(t, "feedback", tiny, widenedRecipe(t)))
	if r.Verdict != verify.Pass || r.Metric("runtime_agreement").Value < 0.98 || r.Metric("word_recall").Value < 0.9 {
		t.Errorf("%s, agreeing %+v", r.Verdict, r.Metric("runtime_agreement"))
	}
	for _, name := range []string{"load_time", "frame_time", "tokens_per_second"} {
		if m := r.Metric(name); m == nil || m.Value <= 0 {
			t.Errorf("%s is %+v", name, m)
		}
	}
}
