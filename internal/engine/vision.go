package engine

import (
	"context"
	"slices"

	"blvq/internal/arch"
	"blvq/internal/imaging"
	"blvq/internal/kernels"
	"blvq/layouts/gguf"
)

// Vision is a SigLIP tower and its connector. It is not safe for concurrent use.
type Vision struct {
	arch.Vision
	Stack
	patches stage[patchEmbedding]
}

type patchEmbedding struct {
	projection *matrix
	positions  []float32
}

func newVision(model *gguf.Model, settings arch.Vision) *Vision {
	v := &Vision{Vision: settings, model: settings.Canonical(model), epsilon: settings.NormEpsilon}
	v.patches.load = func(l *loader) patchEmbedding {
		return patchEmbedding{l.matrix(arch.PatchEmbedding), l.vector(arch.PositionEmbedding)}
	}
	v.setBlocks(arch.VisionBlocks(settings), func(b arch.Block, _ *loader) mixer {
		switch b.Mixer {
		case arch.Attention:
			return &attention{headSize: v.Width / v.Heads}
		case arch.GELU:
			return gelu{}
		default:
			return joinPatches{settings}
		}
	})
	return v
}

// Tiling says how llama.cpp cuts a photo for this mmproj.
func (v *Vision) Tiling() imaging.Tiling {
	return imaging.Tiling{TileSize: v.TileSize, LongestEdge: v.LongestEdge}
}

// Encode returns TokensPerTile rows of TextWidth values for each tile. progress, if set, is called after each tile.
func (v *Vision) Encode(ctx context.Context, progress func(), tiles []*imaging.Image) ([]float32, error) {
	defer v.Pin()()
	perTile := v.TokensPerTile() * v.TextWidth
	embeddings, done := kernels.Floats(len(tiles)*perTile), 0
	for group := range slices.Chunk(tiles, v.tilesPerBatch()) {
		batches, err := v.Embed(group)
		for i := 0; err == nil && i < v.Layers; i++ {
			err = v.RunLayer(ctx, i, batches)
		}
		if err == nil {
			err = v.exit(embeddings[done*perTile:], batches[0].Hidden)
		}
		if err != nil {
			return nil, err
		}
		for range group {
			if done++; progress != nil {
				progress()
			}
		}
	}
	return embeddings, nil
}

func (v *Vision) patchesPerTile() int { return v.PatchesPerSide() * v.PatchesPerSide() }
func (v *Vision) tilesPerBatch() int  { return max(1, batchRows/v.patchesPerTile()) }

// Embed packs tiles into batches, in order.
func (v *Vision) Embed(tiles []*imaging.Image) (batches []*Batch, err error) {
	patches := v.patchesPerTile()
	for group := range slices.Chunk(tiles, v.tilesPerBatch()) {
		b := &Batch{Hidden: kernels.Floats(len(group) * patches * v.Width)}
		for i := range group {
			b.spans = append(b.spans, span{first: i * patches, count: patches})
		}
		if err := v.embed(b.Hidden, group); err != nil {
			return nil, err
		}
		batches = append(batches, b)
	}
	return batches, nil
}

// embed turns each patch into a row of [channel][y][x] values, which makes the convolution a matrix product.
func (v *Vision) embed(hidden []float32, tiles []*imaging.Image) error {
	var normalized [3][256]float32
	for channel := range normalized {
		for level := range 256 {
			normalized[channel][level] = (float32(level)/255 - v.Mean[channel]) / v.Std[channel]
		}
	}
	side, size, rows := v.PatchesPerSide(), v.PatchSize, len(hidden)/v.Width
	pixels := v.mixed.Take(rows * 3 * size * size)
	eachRow(rows, func(row int) {
		tile, top, left := tiles[row/(side*side)], row/side%side*size, row%side*size
		patch := pixels[row*3*size*size:]
		for y := range size {
			for i, level := range tile.Pix[3*((top+y)*tile.Width+left):][:3*size] {
				patch[(i%3*size+y)*size+i/3] = normalized[i%3][level]
			}
		}
	})
	return v.patches.use(&v.Stack, func(p patchEmbedding) error {
		v.multiply(pixels, product{matrix: p.projection, out: hidden})
		for at := 0; at < len(hidden); at += len(p.positions) {
			kernels.Add(hidden[at:][:len(p.positions)], p.positions)
		}
		return nil
	})
}

// joinPatches makes one row of each square of ScaleFactor² patches, in reading order.
type joinPatches struct{ arch.Vision }

// eachRun visits the patches that one square has in one row of patches, in both layouts.
func (j joinPatches) eachRun(joined, patches []float32, visit func(joined, patches []float32)) {
	side, scale := j.PatchesPerSide(), j.ScaleFactor
	run := scale * j.Width
	for y := range len(patches) / (side * j.Width) {
		for square := range side / scale {
			token := y/scale*(side/scale) + square
			visit(joined[(token*scale+y%scale)*run:][:run], patches[y*side*j.Width+square*run:][:run])
		}
	}
}

func (j joinPatches) mix(_ *Stack, _ *Batch, mixed kernels.Matrix, read []kernels.Matrix) {
	j.eachRun(mixed.Values, read[0].Values, func(joined, patches []float32) { copy(joined, patches) })
}

func (j joinPatches) back(_ *Stack, _ *Batch, gradients, _ []kernels.Matrix, mixedGradient kernels.Matrix) {
	j.eachRun(mixedGradient.Values, gradients[0].Values, func(joined, patches []float32) { copy(patches, joined) })
}
