package verify

import (
	"context"
	"math"
	"slices"

	"blvq/internal/cache"
	"blvq/internal/engine"
	"blvq/layouts"
)

// textsPerRound bounds the hidden states that are held at once.
const textsPerRound = 100

func (s *session) measureTexts(ctx context.Context, texts []*sample) error {
	if len(texts) == 0 {
		return nil
	}
	rounds := (len(texts) + textsPerRound - 1) / textsPerRound
	advance := s.Progress.Step("Scoring held-out text", int64(rounds*(1+len(s.candidates))*s.reference.Text.Layers))
	tick := func() { advance(1) }
	for round := range slices.Chunk(texts, textsPerRound) {
		var tokens, scored [][]int32
		for _, text := range round {
			tokens, scored = append(tokens, text.tokens), append(scored, text.tokens[text.firstScored:])
		}
		reference := prediction{model: s.reference.Text}
		if key := cache.NewKey("text", s.Reference.Digest, tokens, scored); s.cache.Get(key, &reference.hidden) {
			advance(int64(s.reference.Text.Layers))
		} else {
			var err error
			if reference, err = predictTexts(ctx, s.reference.Text, round, tick); err != nil {
				return err
			}
			s.remember(key, reference.hidden)
		}

		for _, c := range s.candidates {
			build, err := predictTexts(ctx, c.model.Text, round, tick)
			if err != nil {
				return err
			}
			scores, err := diverge(reference, build, scored)
			if err != nil {
				return err
			}
			for i, text := range round {
				c.outcomes = append(c.outcomes, &outcome{sample: text, scores: scores[i]})
			}
		}
	}
	return s.measureLayers(ctx, texts)
}

func predictTexts(ctx context.Context, model *engine.Text, texts []*sample, tick func()) (prediction, error) {
	var inputs [][]int32
	for _, text := range texts {
		inputs = append(inputs, text.tokens[:len(text.tokens)-1])
	}
	prefix, rests := engine.SharePrefix(inputs)
	rows, err := model.Forward(ctx, tick, slices.Concat(prefix, rests)...)
	if err != nil {
		return prediction{}, err
	}
	p, opening := prediction{model: model}, slices.Concat(rows[:len(prefix)]...)
	for i, text := range texts {
		p.hidden = append(p.hidden, slices.Concat(opening, rows[len(prefix)+i])[(text.firstScored-1)*model.Width:])
	}
	return p, nil
}

// measureLayers walks all models through a few texts in step, and compares their hidden states after each layer.
func (s *session) measureLayers(ctx context.Context, texts []*sample) error {
	const enoughTokens = 256
	var sequences []engine.Sequence
	for i, total := 0, 0; i < len(texts) && total < enoughTokens; i++ {
		sequences, total = append(sequences, engine.Sequence{Tokens: texts[i].tokens[:min(len(texts[i].tokens), enoughTokens)]}), total+len(texts[i].tokens)
	}
	models := []*engine.Text{s.reference.Text}
	for _, c := range s.candidates {
		models = append(models, c.model.Text)
	}
	batches, rows := make([][]*engine.Batch, len(models)), make([][][]float32, len(models))
	var bases []layouts.Basis
	for _, c := range s.candidates {
		bases = append(bases, s.basisOf(c))
	}
	for layer := range s.reference.Text.Layers {
		for i, model := range models {
			var err error
			if layer == 0 {
				batches[i], rows[i], err = model.Embed(sequences...)
			}
			if err == nil {
				err = model.RunLayer(ctx, layer, batches[i])
			}
			if err != nil {
				return err
			}
		}
		for i, c := range s.candidates {
			got := bases[i].ToSource(slices.Concat(rows[i+1]...))
			c.report.LayerErrors = append(c.report.LayerErrors, relativeError(got, slices.Concat(rows[0]...), s.reference.Text.Width))
		}
	}
	return nil
}

// relativeError averages over rows, since a few huge ones would otherwise be all that counts.
func relativeError(got, want []float32, width int) (mean float64) {
	for at := 0; at < len(want); at += width {
		var miss, size float64
		for i := at; i < at+width; i++ {
			miss, size = miss+float64(got[i]-want[i])*float64(got[i]-want[i]), size+float64(want[i])*float64(want[i])
		}
		ratio := math.Sqrt(miss / size)
		if !(ratio < brokenKL) {
			ratio = brokenKL
		}
		mean += ratio / float64(len(want)/width)
	}
	return mean
}

// basisOf relates a build's hidden states to the reference's.
func (s *session) basisOf(c *candidate) layouts.Basis {
	return layouts.BasisOf(c.pair.Text, s.reference.Text.Width, c.model.Text.Width)
}
