package engine

import (
	"blvq/internal/kernels"
	"blvq/internal/parallel"
)

// A Cache holds the keys and values of a sequence's earlier positions. The zero value is empty.
type Cache struct {
	length int
	layers [][]kernels.KeyValues // by layer and KV head
}

// Len is the number of positions held.
func (c *Cache) Len() int {
	if c == nil {
		return 0
	}
	return c.length
}

// Clone returns a cache that can be extended without touching c.
func (c *Cache) Clone() *Cache {
	clone := &Cache{length: c.length}
	for _, heads := range c.layers {
		copies := make([]kernels.KeyValues, len(heads))
		for i := range heads {
			copies[i].Set(&heads[i])
		}
		clone.layers = append(clone.layers, copies)
	}
	return clone
}

// A Batch is sequences on their way through a model, packed end to end with no padding.
type Batch struct {
	// Hidden is the residual stream, one row per position.
	Hidden []float32

	spans     []span
	positions []int // of each row in its sequence, for rotary attention
}

// With returns a batch of the same sequences with other hidden states.
func (b *Batch) With(hidden []float32) *Batch { return &Batch{hidden, b.spans, b.positions} }

// A span is one sequence's rows in a batch. It follows either a cache or, if it is a branch, an earlier span.
type span struct {
	first, count int
	past         *Cache
	keep         bool
	stem         *span
}

// lineage lists the spans whose rows a span attends to.
func (s span) lineage() []span {
	if s.stem == nil {
		return []span{s}
	}
	return []span{*s.stem, s}
}

type attention struct {
	layer, headSize int
	// rope is set for the text model, whose attention is also causal.
	rope *rope
	// headNorms, for queries and keys, have no weight in most models.
	headNorms [2]norm
}

// positioned returns queries and keys as they meet. Without norms, they take the readers' place.
func (a *attention) positioned(s *Stack, read []kernels.Matrix) (queries, keys kernels.Matrix) {
	if a.headNorms[0].weight == nil {
		return read[0], read[1]
	}
	return kernels.MatrixOf(s.queries.Take(len(read[0].Values)), read[0].Columns), kernels.MatrixOf(s.keys.Take(len(read[1].Values)), read[1].Columns)
}

func (a *attention) mix(s *Stack, b *Batch, attended kernels.Matrix, read []kernels.Matrix) {
	queries, keys := a.positioned(s, read)
	values, size := read[2], a.headSize
	if a.headNorms[0].weight != nil {
		a.headNorms[0].apply(queries.Values, read[0].Values)
		a.headNorms[1].apply(keys.Values, read[1].Values)
	}
	if a.rope != nil {
		eachRow(keys.Rows, func(row int) {
			a.rope.rotate(queries.Row(row), b.positions[row])
			a.rope.rotate(keys.Row(row), b.positions[row])
			if s.precision == likeLlamaCPP { // whose cache holds half floats
				kernels.RoundToF16(keys.Row(row))
				kernels.RoundToF16(values.Row(row))
			}
		})
	}

	heads, kvHeads := queries.Columns/size, keys.Columns/size
	if missing := len(b.spans)*kvHeads - len(s.heads); missing > 0 {
		s.heads = append(s.heads, make([]kernels.KeyValues, missing)...)
	}
	// A sequence that keeps its cache extends it in place; any other works on a copy.
	memory := func(sequence, kvHead int) *kernels.KeyValues {
		if own := b.spans[sequence]; own.keep {
			return &own.past.layers[a.layer][kvHead]
		}
		return &s.heads[sequence*kvHeads+kvHead]
	}
	parallel.For(len(b.spans)*kvHeads, func(i int) {
		own, head, kv := b.spans[i/kvHeads], i%kvHeads, memory(i/kvHeads, i%kvHeads)
		if !own.keep {
			var past *kernels.KeyValues
			if own.past.Len() > 0 {
				past = &own.past.layers[a.layer][head]
			}
			kv.Set(past)
		}
		for _, part := range own.lineage() {
			kv.Append(keys.From(part.first, head*size), values.From(part.first, head*size), part.count, size)
		}
	})
	parallel.For(len(b.spans)*heads, func(i int) {
		scratch := rowScratch.Get()
		defer rowScratch.Put(scratch)
		own, head := b.spans[i/heads], i%heads
		memory(i/heads, head/(heads/kvHeads)).Attend(
			attended.From(own.first, head*size), queries.From(own.first, head*size), own.count, size, a.rope != nil, scratch)
	})
}

var backScratch kernels.Pool[struct{ gathered, kernel kernels.Buffer }]

// back takes no sequence that follows a cache.
func (a *attention) back(s *Stack, b *Batch, gradients, read []kernels.Matrix, outGradient kernels.Matrix) {
	queries, keys := a.positioned(s, read)
	size, group := a.headSize, queries.Columns/keys.Columns
	for _, g := range gradients {
		clear(g.Values)
	}
	// Branches add to their stem's rows, so they share a task with it.
	var families [][]span
	for _, own := range b.spans {
		if own.stem == nil {
			families = append(families, nil)
		}
		families[len(families)-1] = append(families[len(families)-1], own)
	}
	kvHeads := keys.Columns / size
	parallel.For(len(families)*kvHeads, func(task int) {
		kvHead := task % kvHeads
		scratch := backScratch.Get()
		defer backScratch.Put(scratch)
		for _, own := range families[task/kvHeads] {
			var rows []int
			for _, part := range own.lineage() {
				for i := range part.count {
					rows = append(rows, part.first+i)
				}
			}
			// Each line has a position's key, its value, and their gradients.
			gathered := kernels.MatrixOf(scratch.gathered.Take(len(rows)*4*size), 4*size)
			clear(gathered.Values)
			for i, row := range rows {
				copy(gathered.Row(i)[:size], keys.Row(row)[kvHead*size:])
				copy(gathered.Row(i)[size:2*size], read[2].Row(row)[kvHead*size:])
			}
			for head := kvHead * group; head < (kvHead+1)*group; head++ {
				kernels.AttendBack(
					kernels.Head{Queries: gradients[0].From(own.first, head*size), Keys: gathered.From(0, 2*size), Values: gathered.From(0, 3*size)},
					kernels.Head{Queries: queries.From(own.first, head*size), Keys: gathered.View, Values: gathered.From(0, size)},
					outGradient.From(own.first, head*size), own.count, len(rows), size, a.rope != nil, &scratch.kernel)
			}
			for i, row := range rows {
				kernels.Add(gradients[1].Row(row)[kvHead*size:][:size], gathered.Row(i)[2*size:])
				kernels.Add(gradients[2].Row(row)[kvHead*size:][:size], gathered.Row(i)[3*size:])
			}
		}
	})
	for i, n := range a.headNorms {
		if a.rope != nil {
			eachRow(keys.Rows, func(row int) { a.rope.rotateBack(gradients[i].Row(row), b.positions[row]) })
		}
		if n.weight != nil {
			n.back(gradients[i].Values, read[i].Values)
		}
	}
}
