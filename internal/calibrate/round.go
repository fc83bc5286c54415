package calibrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"blvq/internal/arch"
	"blvq/internal/engine"
	"blvq/internal/kernels"
	"blvq/layouts"
	"blvq/layouts/gguf"
	"blvq/progress"
	"blvq/quantizers"
	"blvq/quantizers/blocks"
)

// NeedsTower reports whether a plan's mmproj is pruned, or has a type that is coarse enough to gain from calibration.
func NeedsTower(plan *layouts.Plan) bool {
	return plan.PrunesTower() ||
		len(plan.Files) > 1 && slices.ContainsFunc(plan.Files[1].Tensors, func(e layouts.Entry) bool { return !e.Stored.IsFloat() && e.Stored != blocks.Q8_0 })
}

// Round quantizes a plan's draft, block by block. The draft can be read until the survey is closed.
//
// The samples run through the draft beside the source's trace. Each matrix is rounded for the inputs that the rounded
// matrices before it give, and each writer first learns to undo as much of their error as its inputs predict.
func (s *Survey) Round(ctx context.Context, plan *layouts.Plan, report progress.Reporter) error {
	basis, err := plan.Rotate()
	if err != nil {
		return err
	}
	draft := plan.Draft()
	model, err := engine.Open(draft)
	if err != nil {
		return err
	}
	model.UseInt16()
	noteShelved := sync.OnceFunc(func() { report.Notef("Blocks that an earlier run has rounded come from the cache.") })
	if NeedsTower(plan) {
		r := &rounder{Survey: s, plan: plan, draft: draft.Vision, layout: layoutOf(plan.Files[1]), guesses: guesses{},
			to:       &model.Vision.Stack,
			headSize: model.Vision.Width / model.Vision.Heads, toStream: slices.Clone[[]float32], toOutput: basis.FromSource, noteShelved: noteShelved}
		if r.exact, err = s.towerTrace(); err != nil {
			return err
		}
		if r.rounded, err = s.embedTower(); err != nil {
			return err
		}
		if err := r.run(ctx, report.Count("Rounding the vision tower", len(r.to.Blocks))); err != nil {
			return err
		}
	}

	r := &rounder{Survey: s, plan: plan, draft: draft.Text, layout: layoutOf(plan.Files[0]), guesses: guesses{},
		to:       &model.Text.Stack,
		headSize: model.Text.HeadSize, toStream: basis.Narrowed().FromSource, isRotated: basis.IsRotated(), noteShelved: noteShelved}
	if r.exact, err = s.textTrace(); err != nil {
		return err
	}
	c := s.covariance(arch.TokenEmbedding, basis.FromSource)
	if plan.TiesHead {
		if c, err = s.tieHead(draft.Text, basis, c); err != nil {
			return err
		}
	}
	if c != nil {
		err := r.shelved([]string{arch.TokenEmbedding}, func() error {
			return r.settle(arch.TokenEmbedding, []*quantizers.Covariance{c}, nil, kernels.Matrix{})
		})
		if err != nil {
			return err
		}
	}
	if r.rounded, err = embedSplit(model.Text, s.samples, basis.FromSource); err != nil {
		return err
	}
	return r.run(ctx, report.Count("Rounding the language model", len(r.to.Blocks)))
}

func layoutOf(f *layouts.File) string {
	var layout strings.Builder
	for _, e := range f.Tensors {
		fmt.Fprintln(&layout, e.Shape, e.Stored)
	}
	return layout.String()
}

// A rounder rounds the language model or the tower.
type rounder struct {
	*Survey
	plan  *layouts.Plan
	draft *gguf.Model
	// layout stands for the shapes and types of the draft's tensors.
	layout   string
	to       *engine.Stack
	headSize int
	// exact is the samples in the source, and rounded runs through the draft.
	exact   *trace
	rounded []*batch
	// toStream and toOutput copy the source's hidden states, and its exit's output, in the draft's form. The head's
	// output is too large to be corrected, and has no toOutput.
	toStream, toOutput func([]float32) []float32
	// isRotated is set if the survey does not know the columns of the matrices that read the stream.
	isRotated   bool
	noteShelved func()

	guesses guesses
	// mixed holds each batch's input to the writer.
	mixed  []kernels.Buffer
	hidden kernels.Buffer
}

// run rounds each block, or takes it from the shelf. The samples catch up with shelved blocks only if one must be rounded.
func (r *rounder) run(ctx context.Context, tick func()) error {
	r.mixed = make([]kernels.Buffer, len(r.rounded))
	reached := 0 // the block before which the samples stand
	for i, block := range r.to.Blocks {
		if block.IsExit() {
			r.mixed = nil // which makes room for a head
		}
		units, err := r.prune(ctx, i)
		if err != nil {
			return err
		}
		rowFactors, tensors := r.fold(block), block.Matrices()
		if block.Writer != arch.TokenEmbedding { // which is rounded first
			err := r.shelved(tensors, func() (err error) {
				for ; err == nil && reached < i; reached++ {
					err = observeBlock(ctx, r.to, reached, r.rounded, nil)
				}
				if reached++; err == nil && !block.IsExit() {
					err = r.roundReaders(ctx, i, rowFactors, units)
				}
				if err != nil {
					return err
				}
				return r.roundWriter(ctx, i)
			})
			if err != nil {
				return err
			}
		}
		tick()
	}
	return nil
}

// shelved replaces tensors of the draft with their rounded form: from the shelf, or else by calling round. They then
// wait in the survey's file.
func (r *rounder) shelved(tensors []string, round func() error) error {
	var work struct {
		Data    [][]byte // by tensor
		Guesses guesses
	}
	if key := []any{"rounded", r.digest, r.layout, tensors}; r.shelf.Get(&work, key...) {
		maps.Copy(r.guesses, work.Guesses)
		r.noteShelved()
	} else {
		if err := errors.Join(round(), r.file.err, r.exact.file.err); err != nil {
			return err
		}
		work.Data, work.Guesses = nil, r.guesses
		for _, name := range tensors {
			work.Data = append(work.Data, r.draft.Tensor(name).Data.(gguf.Stored).Bytes)
		}
		r.shelf.Put(work, key...)
	}
	for i, name := range tensors {
		t := r.asPlanned(name, nil)
		t.Data = spilledRows{r.file, r.file.write(work.Data[i]), t.RowBytes()}
		r.draft.Replace(t)
	}
	return r.file.err
}

// asPlanned returns a tensor of the draft in its planned type, with the given bytes.
func (r *rounder) asPlanned(name string, data []byte) *gguf.Tensor {
	t := &gguf.Tensor{Name: name, Type: r.plan.TypeOf(name), Shape: r.draft.Tensor(name).Shape}
	t.Data = gguf.Stored{Bytes: data, RowBytes: t.RowBytes()}
	return t
}
