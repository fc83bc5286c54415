package layouts

import (
	"fmt"
	"math"
	"slices"

	"blvq/internal/arch"
	"blvq/internal/kernels"
	"blvq/layouts/gguf"
)

// SourceWidthKey records, in both files of a widened pair, the width of the model that it came from.
const SourceWidthKey = "blvq.widened_from"

// Widen returns the pair with its residual stream padded from d dimensions to n, which changes no output.
//
// Matrices that read the stream get zero columns, and those that write it get zero rows, so the new dimensions stay
// zero. RMSNorm then divides by a mean square that is d/n of what it was: scaling epsilon by d/n and the norm's weight
// by sqrt(d/n) undoes that. A norm over one head shares that epsilon, so its input is scaled by sqrt(d/n) to match.
func Widen(source *gguf.Pair, n int) (*gguf.Pair, error) {
	settings, err := arch.ReadPair(source)
	if err != nil {
		return nil, err
	}
	pair, text, d := source.Clone(), settings.Text, settings.Text.Width
	if text.Family().SquareAttention {
		return nil, fmt.Errorf(`a %s model cannot be widened, since llama.cpp would not load it: set widen = "auto" or "never"`, text.Architecture)
	}
	widenTensors(pair.Text, text.Weights(), d, n)
	text.Width, text.NormEpsilon = n, float32(float64(text.NormEpsilon)*float64(d)/float64(n))
	text.Store(&pair.Text.Metadata)
	if vision := settings.Vision; vision != nil {
		widenTensors(pair.Vision, vision.Weights(), d, n)
		vision.TextWidth = n
		vision.Store(&pair.Vision.Metadata)
	}
	return pair, nil
}

func widenTensors(m *gguf.Model, weights []arch.Weight, d, n int) {
	if m.Metadata.Lookup(SourceWidthKey) == nil {
		m.Metadata.Set(SourceWidthKey, d)
		m.Metadata.Set(rotatedKey, false)
	}
	factor := float32(math.Sqrt(float64(d) / float64(n)))
	for i, t := range m.Tensors {
		switch weights[slices.IndexFunc(weights, func(w arch.Weight) bool { return w.Name == t.Name })].Role {
		case arch.Reads:
			m.Tensors[i] = pad(t, n, t.RowCount())
		case arch.ReadsIntoNorm:
			m.Tensors[i] = pad(scale(t, factor), n, t.RowCount())
		case arch.Writes:
			m.Tensors[i] = pad(t, t.Columns(), n)
		case arch.Scales:
			m.Tensors[i] = pad(scale(t, factor), n)
		case arch.Apart:
		}
	}
}

// scale multiplies a tensor by a factor. The result is F32, so that it is not rounded twice.
func scale(t *gguf.Tensor, factor float32) *gguf.Tensor {
	return mapRows(t, func(row []float32, _ int) { kernels.Affine(row, row, factor, 0) })
}

// pad extends a float vector or matrix with zeros, or cuts it, to a shape that has its row length first.
func pad(t *gguf.Tensor, shape ...int) *gguf.Tensor {
	return t.Derive(t.Type, shape, func(dst []byte, from, to int) error {
		if from >= t.RowCount() {
			return nil
		}
		source, err := t.Rows(from, min(to, t.RowCount()))
		for row := range len(source) / t.RowBytes() {
			copy(dst[row*t.Type.Bytes(shape[0]):][:t.Type.Bytes(shape[0])], source[row*t.RowBytes():][:t.RowBytes()])
		}
		return err
	})
}
