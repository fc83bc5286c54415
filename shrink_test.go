package blvq_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"blvq"
	"blvq/internal/arch"
	"blvq/internal/testkit"
	"blvq/layouts/gguf"
	"blvq/verify"
	"blvq/verify/runtimes"
)

// onceTied returns the tiny language model with a head that is its embedding, rescaled by column, plus a share of noise.
func onceTied(t *testing.T, drift float64) blvq.ModelOptions {
	return blvq.ModelOptions{Model: rewrite(t, convert(t, tiny, "f32").Model, func(m *gguf.Model) {
		embedding, random := m.Tensor(arch.TokenEmbedding), rand.New(rand.NewPCG(1, 2))
		values := testkit.Must(embedding.Floats())
		for i := range values {
			values[i] *= (0.7 + 0.1*float32(i%embedding.Columns()%4)) * float32(1+drift*random.NormFloat64())
		}
		m.Replace(gguf.NewF32(arch.Head, values, embedding.Shape...))
	})}
}

func textKL(t *testing.T, reference blvq.ModelOptions, b verify.Build) float64 {
	t.Helper()
	o := blvq.VerifyOptions{Reference: reference, Gate: blvq.GateOptions{Suite: verify.SuiteOptions{Samples: 8, MaxTokens: 1}}}
	return testkit.Must(blvq.Verify(t.Context(), o, b)).Reports[0].Metric("text_kl").Value
}

func floatRecipe(t *testing.T, lines string) string {
	return testkit.WriteFile(t, "shrunk.toml", "text = 'F32'\nmmproj = 'F32'\n"+lines)
}

func TestTyingAHeadThatDiffersOnlyInScaleChangesNoOutput(t *testing.T) {
	model := onceTied(t, 0)
	for _, widen := range []string{"never", "always"} {
		b := buildBy(t, "feedback", model, floatRecipe(t, "tie_head = true\nwiden = '"+widen+"'"))
		if kl, head := textKL(t, model, b), openGGUF(t, b.Model).Tensor(arch.Head); kl > 1e-5 || head != nil {
			t.Errorf("widen %s: KL %v, with head %v", widen, kl, head)
		}
	}
}

func TestATiedMatrixServesBetterThanTheEmbeddingAlone(t *testing.T) {
	model := onceTied(t, 0.2)
	// The model without drift has the embedding for its head, at the right scales.
	tied, alone := buildBy(t, "feedback", model, floatRecipe(t, "tie_head = true")), verify.Build{Model: onceTied(t, 0).Model}
	if with, without := textKL(t, model, tied), textKL(t, model, alone); !(with < 0.5*without) {
		t.Errorf("KL %v, and %v with the embedding as the head", with, without)
	}
}

func TestAPrunedTowerKeepsTheUnitsThatMatter(t *testing.T) {
	pruned := buildBy(t, "feedback", tiny, floatRecipe(t, "vision_ffn = [192, 160]"))
	source, first := openGGUF(t, convert(t, tiny, "f32").MMProj), pruned
	first.Manifest, first.MMProj = nil, rewrite(t, pruned.MMProj, func(m *gguf.Model) {
		for i, tensor := range m.Tensors {
			whole, values := source.Tensor(tensor.Name), []float32(nil)
			for row := range slices.Chunk(testkit.Must(whole.Floats()), whole.Columns()) {
				values = append(values, row[:tensor.Columns()]...)
			}
			m.Tensors[i] = gguf.NewF32(tensor.Name, values[:tensor.Columns()*tensor.RowCount()], tensor.Shape...)
		}
	})
	if got := openGGUF(t, pruned.MMProj).Tensor("v.blk.1.ffn_down.weight").Columns(); got != 160 {
		t.Errorf("the second layer has %d units", got)
	}
	chosen, cut := gate(t, blvq.GateOptions{}, pruned), gate(t, blvq.GateOptions{}, first)
	if with, without := chosen.Metric("image_kl").Value, cut.Metric("image_kl").Value; chosen.Verdict != verify.Pass || !(with < 0.1*without) {
		t.Errorf("%s, with image KL %v, and %v with the first units", chosen.Verdict, with, without)
	}
}

func TestLlamaCPPRunsAPrunedTower(t *testing.T) {
	runtime := testkit.Must(runtimes.NewLlamaCPP(testkit.LlamaCPP(t), 0))
	r := gate(t, blvq.GateOptions{Runtime: runtime}, buildBy(t, "feedback", tiny, testkit.WriteFile(t, "pruned.toml", "text = 'Q8_0'\nvision_ffn = [192, 256]")))
	if r.Verdict != verify.Pass || r.Metric("runtime_agreement").Value < 0.98 {
		t.Errorf("%s, agreeing %+v", r.Verdict, r.Metric("runtime_agreement"))
	}
}

func TestWhatCannotBeTiedOrPrunedIsRefused(t *testing.T) {
	damaged := blvq.ModelOptions{Model: rewrite(t, onceTied(t, 0).Model, func(m *gguf.Model) {
		values := testkit.Must(m.Tensor(arch.Head).Floats())
		values[7] = float32(math.NaN())
		m.Replace(gguf.NewF32(arch.Head, values, m.Tensor(arch.Head).Shape...))
	})}
	for _, c := range []struct {
		model                blvq.ModelOptions
		method, recipe, want string
	}{
		{tiny, "", "tie_head = true", "the head differs from the token embedding by"},
		{damaged, "", "tie_head = true", "output.weight holds NaN"},
		{onceTied(t, 0), "nearest", "tie_head = true", "needs method feedback"},
		{tiny, "nearest", "vision_ffn = [192, 192]", "needs method feedback"},
		{tiny, "", "vision_ffn = [192]", "needs 2 sizes from 1 to 256"},
		{tiny, "", "vision_ffn = [0, 192]", "needs 2 sizes from 1 to 256"},
		{tiny, "", "vision_ffn = [192, 288]", "needs 2 sizes from 1 to 256"},
		{tiny, "", "vision_ffn = [192, 96]", "llama.cpp would exchange"},
		{onceTied(t, 0), "", "vision_ffn = [192, 192]", "no vision tower"},
	} {
		_, err := blvq.Build(t.Context(), blvq.BuildOptions{
			Model: c.model, Layout: blvq.LayoutOptions{Recipe: floatRecipe(t, c.recipe), Method: c.method}, SkipVerify: true, Output: t.TempDir(),
		})
		testkit.WantError(t, err, c.want)
	}
}
