package engine

import (
	"context"

	"blvq/internal/arch"
	"blvq/internal/kernels"
	"blvq/internal/parallel"
	"blvq/layouts/gguf"
)

// A Hook sees the input of every matrix product, one row per position, before the product is taken. tensors names
// the matrices that share this input. The input is valid only during the call.
type Hook func(tensors []string, input []float32, columns int)

// A Stack is blocks on a residual stream: what the text model and the vision tower have in common. It reads its
// model's tensors whenever it needs them, so they may be replaced between passes.
type Stack struct {
	// Hook, if set, is called from the goroutine that runs the model.
	Hook   Hook
	Blocks []arch.Block

	model     *gguf.Model
	epsilon   float32
	precision precision
	stages    []stage[*Block]
	pins      int
	// kept unloads each stage that a pin has kept in memory, and keptBytes is their size when narrowed.
	kept      []func()
	keptBytes int

	rounded, normed, mixed, queries, keys, mixedGradient, normedGradient kernels.Buffer
	read, readGradients                                                  [3]kernels.Buffer
	heads                                                                []kernels.KeyValues
}

func (s *Stack) setBlocks(blocks []arch.Block, mixerFor func(arch.Block, *loader) mixer) {
	s.Blocks = blocks
	for _, b := range blocks {
		s.stages = append(s.stages, stage[*Block]{load: func(l *loader) *Block {
			k := &Block{stack: s, norm: l.norm(b.Norm), mixer: mixerFor(b, l), writer: l.matrix(b.Writer)}
			for _, name := range b.Readers {
				k.readers = append(k.readers, l.matrix(name))
			}
			return k
		}})
	}
}

// Tensor returns one of the model's tensors.
func (s *Stack) Tensor(name string) *gguf.Tensor { return s.model.Tensor(name) }

// With loads a block, and calls work on it for each number below n.
func (s *Stack) With(ctx context.Context, block, n int, work func(k *Block, i int)) error {
	return s.stages[block].use(s, func(k *Block) error {
		for i := 0; i < n && ctx.Err() == nil; i++ {
			work(k, i)
		}
		return context.Cause(ctx)
	})
}

// RunBlock takes batches through one block, in order.
func (s *Stack) RunBlock(ctx context.Context, block int, batches []*Batch) error {
	return s.With(ctx, block, len(batches), func(k *Block, i int) { k.Write(batches[i].Hidden, k.Mix(batches[i])) })
}

// RunLayer takes batches through both blocks of a layer.
func (s *Stack) RunLayer(ctx context.Context, layer int, batches []*Batch) error {
	if err := s.RunBlock(ctx, 2*layer, batches); err != nil {
		return err
	}
	return s.RunBlock(ctx, 2*layer+1, batches)
}

// exit writes the model's output for hidden states to dst.
func (s *Stack) exit(dst, hidden []float32) error {
	return s.stages[len(s.stages)-1].use(s, func(k *Block) error {
		s.multiply(k.Mix(&Batch{Hidden: hidden}), product{matrix: k.writer, out: dst})
		return nil
	})
}

// maxKeptBytes bounds the weights that a pin keeps. Those of later stages are read anew for each pass.
const maxKeptBytes = 800 << 20

// Pin keeps weights in memory from one forward pass to the next, until unpin is called.
func (s *Stack) Pin() (unpin func()) {
	s.pins++
	return func() {
		if s.pins--; s.pins > 0 {
			return
		}
		for _, unload := range s.kept {
			unload()
		}
		s.kept, s.keptBytes = nil, 0
	}
}

// keepsNext reports whether a stage that is loaded now stays in memory.
func (s *Stack) keepsNext() bool { return s.pins > 0 && s.keptBytes < maxKeptBytes }

// A product is out = input·matrixᵀ + bias, or out += input·matrixᵀ.
type product struct {
	matrix     *matrix
	out        []float32
	accumulate bool
}

func (s *Stack) multiply(input []float32, products ...product) {
	var names []string
	var work [roundings][]kernels.Product
	columns := products[0].matrix.columns
	for _, p := range products {
		r := s.roundingFor(p.matrix.typ)
		names = append(names, p.matrix.name)
		weights := s.operand(p.matrix, len(input)/columns)
		work[r] = append(work[r], kernels.Product{Weights: weights, Out: p.out, Bias: p.matrix.bias, Accumulate: p.accumulate})
	}
	if s.Hook != nil {
		s.Hook(names, input, columns)
	}
	for r, products := range work {
		if len(products) > 0 {
			kernels.MatMul(s.round(rounding(r), input, columns), products...)
		}
	}
}

func eachRow(rows int, body func(row int)) {
	parallel.Spans(rows, 32, func(from, to int) {
		for row := from; row < to; row++ {
			body(row)
		}
	})
}
