package calibrate

import (
	"context"
	"errors"

	"blvq/imatrix"
	"blvq/internal/engine"
	"blvq/internal/kernels"
	"blvq/quantizers/blocks"
)

// A trace is the source's hidden states before each block of a stack, in a scratch file. It is computed as far as it is
// asked for, and only once, for the survey and for every rounding.
type trace struct {
	stack *engine.Stack
	// batches stand before the last block that has been reached.
	batches []*batch
	file    *scratch
	inputs  [][]spilled // by block and batch
}

// traceOf returns a stack's trace. embed gives the samples' way into it.
func (s *Survey) traceOf(stack *engine.Stack, embed func() ([]*batch, error)) (*trace, error) {
	if s.traces[stack] == nil {
		batches, err := embed()
		if err != nil {
			return nil, err
		}
		file, err := newScratch(blocks.BF16)
		if err != nil {
			return nil, err
		}
		s.traces[stack] = &trace{stack: stack, batches: batches, file: file}
	}
	return s.traces[stack], nil
}

func (s *Survey) textTrace() (*trace, error) {
	return s.traceOf(&s.source.Text.Stack, func() ([]*batch, error) { return embedSplit(s.source.Text, s.samples, nil) })
}

func (s *Survey) towerTrace() (*trace, error) { return s.traceOf(&s.source.Vision.Stack, s.embedTower) }

func (s *Survey) embedTower() ([]*batch, error) {
	tiles, _ := s.towerTiles()
	return embedTiles(s.source.Vision, tiles)
}

// reach extends the trace to the input of a block. The blocks on the way add their statistics to m, if that is not nil.
func (t *trace) reach(ctx context.Context, block int, m *imatrix.Matrix) (err error) {
	for next := len(t.inputs); next <= block && err == nil; next++ {
		if next > 0 {
			err = observeBlock(ctx, t.stack, next-1, t.batches, m)
		}
		var inputs []spilled
		for _, b := range t.batches {
			inputs = append(inputs, t.file.put(b.Hidden))
		}
		t.inputs, err = append(t.inputs, inputs), errors.Join(err, t.file.err)
	}
	return err
}

// before returns a batch as it enters a block that has been reached. Its hidden states lie in the buffer.
func (t *trace) before(block, batch int, buffer *kernels.Buffer) *engine.Batch {
	from := t.inputs[block][batch]
	return t.batches[batch].With(t.file.get(buffer.Take(from.Count), from))
}
