package engine

import (
	"context"

	"blvq/internal/arch"
	"blvq/layouts/gguf"
)

// Text is a language model. It is not safe for concurrent use: each call takes all threads.
type Text struct {
	arch.Text
	Stack
	rope *rope
}

func newText(model *gguf.Model, settings arch.Text) (*Text, error) {
	t := &Text{Text: settings, model: model, epsilon: settings.NormEpsilon}
	l := loader{model: model}
	t.rope = newRope(t.HeadSize, t.RopeBase, l.vector(arch.RopeDivisors), t.RotatesHalves())
	t.setBlocks(arch.TextBlocks(settings, model), func(b arch.Block, l *loader) mixer {
		switch b.Mixer {
		case arch.Attention:
			norms := [2]norm{l.norm(arch.TextTensor(b.Layer, arch.QueryNorm)), l.norm(arch.TextTensor(b.Layer, arch.KeyNorm))}
			return &attention{layer: b.Layer, headSize: t.HeadSize, rope: t.rope, headNorms: norms}
		case arch.GatedSiLU:
			return gatedSiLU{}
		default:
			return identity{}
		}
	})
	return t, l.err
}

// Forward takes sequences through all layers, one layer at a time, and returns each one's hidden states. progress,
// if set, is called after each layer.
func (t *Text) Forward(ctx context.Context, progress func(), sequences ...Sequence) ([][]float32, error) {
	batches, rows, err := t.Embed(sequences...)
	for i := 0; err == nil && i < t.Layers; i++ {
		if err = t.RunLayer(ctx, i, batches); progress != nil {
			progress()
		}
	}
	return rows, err
}

// Logits writes one row of Vocabulary values to dst for each row of hidden states.
func (t *Text) Logits(dst, hidden []float32) error { return t.exit(dst, hidden) }
