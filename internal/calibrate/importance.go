package calibrate

import (
	"context"
	"fmt"
	"math"
	"slices"

	"blvq/imatrix"
	"blvq/internal/engine"
	"blvq/progress"
)

// roundRows is about as many tokens as go through the model together. Each round reads every layer's weights once.
const roundRows = 11_000

// Importance measures a text model on samples, unless the shelf has that measurement or its beginning. It works layer by
// layer, so only one layer's weights are ever in memory.
func Importance(ctx context.Context, text *engine.Text, samples []Sample, shelf Shelf, report progress.Reporter) (*imatrix.Matrix, error) {
	type state struct {
		Samples int // that are done
		Matrix  *imatrix.Matrix
	}
	var s state
	total, key := Rows(samples), []any{"importance", Digest(samples)}
	if !shelf.Get(&s, key...) {
		s = state{Matrix: newImatrix(samples)}
	} else if s.Samples == len(samples) {
		report.Notef("The importance matrix comes from the cache.")
		return s.Matrix, nil
	}
	rounds := (total + roundRows - 1) / roundRows
	perRound := (len(samples) + rounds - 1) / rounds
	advance := report.Step(fmt.Sprintf("Calibrating on %d tokens", total), int64((len(samples)-s.Samples)*len(text.Blocks)))
	for round := range slices.Chunk(samples[s.Samples:], perRound) {
		batches, err := embed(text, round, nil)
		for i := 0; err == nil && i < len(text.Blocks); i++ {
			err = observeBlock(ctx, &text.Stack, i, batches, s.Matrix)
			advance(int64(len(round)))
		}
		if err != nil {
			return nil, err
		}
		s.Samples += len(round)
		shelf.Put(s, key...)
	}
	return s.Matrix, nil
}

func newImatrix(samples []Sample) *imatrix.Matrix {
	m := &imatrix.Matrix{}
	for _, s := range samples {
		m.MarkHot(s.Hot...)
		m.Chunks += len(s.Branches)
		for _, branch := range s.Branches {
			m.ChunkSize = max(m.ChunkSize, len(s.Tokens)+len(branch))
		}
	}
	return m
}

// observeBlock takes batches through a block, and adds its inputs to m, if that is not nil. A stem counts once for
// each of its branches, as llama-imatrix would see it. The head's logits, which nothing reads, are not computed.
func observeBlock(ctx context.Context, stack *engine.Stack, i int, batches []*batch, m *imatrix.Matrix) error {
	block := stack.Blocks[i]
	err := stack.With(ctx, i, len(batches), func(k *engine.Block, j int) {
		b := batches[j]
		observe := func(tensors []string, input []float32, columns int) {
			m.Observe(tensors, input, columns, 1)
			for at, samples := 0, b.samples; len(samples) > 0; samples = samples[1:] {
				s := samples[0]
				m.Observe(tensors, input[at*columns:][:len(s.Tokens)*columns], columns, len(s.Branches)-1)
				at += len(s.rows())
			}
		}
		if stack.Hook = nil; m != nil {
			stack.Hook = observe
		}
		if mixed := k.Mix(b.Batch); !block.IsExit() {
			k.Write(b.Hidden, mixed)
		} else if m != nil {
			observe([]string{block.Writer}, mixed, len(mixed)/b.rows)
		}
	})
	if stack.Hook = nil; err != nil || m == nil {
		return err
	}
	for _, tensor := range block.Matrices() {
		if slices.ContainsFunc(m.Importance(tensor), func(x float32) bool { return !(x <= math.MaxFloat32) }) {
			return fmt.Errorf("the input of %s overflows float32 on the calibration data", tensor)
		}
	}
	return nil
}
