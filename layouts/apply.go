package layouts

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"blvq/layouts/gguf"
	"blvq/quantizers"
	"blvq/quantizers/blocks"
)

// PairIDKey holds the same value in both files of a pair, and another in every other build.
const PairIDKey = "blvq.pair_id"

// PairIDBytes is the length of a pair id, before it is written in hexadecimal.
const PairIDBytes = 16

// fileTypes is llama.cpp's label for a file that is mostly of one type.
var fileTypes = map[*blocks.Type]int{
	blocks.F32: 0, blocks.F16: 1, blocks.Q4_0: 2, blocks.Q4_1: 3, blocks.Q8_0: 7, blocks.Q5_0: 8, blocks.Q5_1: 9,
	blocks.Q3_K: 11, blocks.Q4_K: 15, blocks.Q5_K: 17, blocks.Q6_K: 18, blocks.IQ4_NL: 25, blocks.IQ4_XS: 30, blocks.BF16: 32,
}

// Importance returns the mean square input of each of a tensor's columns in the source model, or nil if unknown.
type Importance func(tensor string) []float32

// Apply returns the planned pair. Each tensor is checked and quantized as it is read.
func (p *Plan) Apply(quantizer quantizers.Quantizer, importance Importance, pairID [PairIDBytes]byte) *gguf.Pair {
	pair := p.float.Clone()
	for i, model := range pair.Models() {
		model.Metadata.Set("general.file_type", fileTypes[p.Files[i].base])
		model.Metadata.Set("general.quantization_version", 2)
		model.Metadata.Set(PairIDKey, hex.EncodeToString(pairID[:]))
		for j, t := range model.Tensors {
			stored := p.Files[i].Tensors[j].Stored
			if t.Type == stored && !stored.IsFloat() {
				continue
			}
			inputs := sync.OnceValue(func() *quantizers.Inputs {
				return &quantizers.Inputs{Importance: padded(importance(t.Name), t.Columns())}
			})
			model.Tensors[j] = t.Derive(stored, t.Shape, func(dst []byte, from, to int) error {
				return t.WithValues(from, to, func(values []float32) error {
					if err := t.CheckValues(from, values, limitOf(stored)); err != nil {
						return unstorable(err, stored)
					}
					if stored.IsFloat() {
						stored.EncodeFloats(dst, values)
						return nil
					}
					return quantizer.Quantize(dst, stored, values, inputs())
				})
			})
		}
	}
	return pair
}

// padded extends importances over the columns that widening added, which never see an input.
func padded(importance []float32, columns int) []float32 {
	if importance == nil {
		return slices.Repeat([]float32{1}, columns)
	}
	return slices.Concat(importance, make([]float32, columns-len(importance)))
}

// Draft returns the pair that Apply starts from. Its tensors may be replaced: by floats that give the same model, and by
// tensors of their planned type, which Apply then leaves alone.
func (p *Plan) Draft() *gguf.Pair { return p.float }

// TypeOf returns the type in which a tensor is stored.
func (p *Plan) TypeOf(tensor string) *blocks.Type {
	for _, f := range p.Files {
		if i := slices.IndexFunc(f.Tensors, func(e Entry) bool { return e.Name == tensor }); i >= 0 {
			return f.Tensors[i].Stored
		}
	}
	return nil
}

// CheckWeights reads the whole source, to find before slow work what Apply would refuse after it.
func (p *Plan) CheckWeights() error {
	for _, t := range p.withheld {
		if err := t.CheckRange(limitOf(blocks.F32)); err != nil {
			return unstorable(err, blocks.F32)
		}
	}
	for i, model := range p.float.Models() {
		for j, t := range model.Tensors {
			stored := p.Files[i].Tensors[j].Stored
			if err := t.CheckRange(limitOf(stored)); err != nil {
				return unstorable(err, stored)
			}
		}
	}
	return nil
}

// limitOf is the magnitude beyond which a type would turn a weight into nonsense.
func limitOf(t *blocks.Type) float32 {
	switch t {
	case blocks.F16:
		return blocks.MaxF16
	case blocks.F32, blocks.BF16:
		return math.MaxFloat32 / 2
	}
	return blocks.MaxF16 / 2 // a block's offset is a half float, and may lie beyond its weights
}

func unstorable(err error, t *blocks.Type) error {
	if outOfRange, ok := errors.AsType[*gguf.RangeError](err); ok {
		return fmt.Errorf("%w, which %s cannot store: the checkpoint is damaged, or its training diverged", outOfRange, t)
	}
	return err
}
