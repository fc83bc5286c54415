package layouts

import (
	"fmt"
	"slices"

	"blvq/internal/arch"
	"blvq/layouts/gguf"
)

// PrunesTower reports whether some of the tower's layers lose FFN units. Calibration must then choose them.
func (p *Plan) PrunesTower() bool {
	return p.float.Vision != nil && p.float.Vision.Metadata.Lookup(arch.KeptUnitsKey) != nil
}

// narrowVisionFFN gives the draft's FFNs the recipe's sizes. They hold the first units until calibration has chosen.
func (p *Plan) narrowVisionFFN(vision *arch.Vision) error {
	sizes := p.Recipe.VisionFFN
	switch {
	case len(sizes) == 0:
		return nil
	case vision == nil:
		return fmt.Errorf("recipe %s has vision_ffn, and the model has no vision tower", p.Recipe.Name)
	case len(sizes) != vision.Layers || slices.Min(sizes) < 1 || slices.Max(sizes) > vision.FFN:
		return fmt.Errorf("recipe %s: for this tower, vision_ffn needs %d sizes from 1 to %d", p.Recipe.Name, vision.Layers, vision.FFN)
	case slices.Min(sizes) == vision.FFN:
		return nil
	}
	removed := 0
	vision.KeptUnits = make([]uint32, len(sizes))
	for layer, size := range sizes {
		if removed += vision.FFN - size; size < vision.FFN {
			vision.KeptUnits[layer] = uint32(size)
			for _, part := range []string{arch.Up, arch.Down} {
				name := arch.VisionTensor(layer, part)
				p.withheld = append(p.withheld, p.float.Vision.Tensor(name), p.float.Vision.Tensor(arch.BiasOf(name)))
			}
		}
	}
	vision.Store(&p.float.Vision.Metadata)
	reshape(p.float.Vision, vision.Weights())
	p.notef("The vision tower loses %d of its %d FFN units, which adds some error.", removed, vision.Layers*vision.FFN)
	return vision.Check()
}

// reshape cuts or pads each tensor to its weight's shape.
func reshape(m *gguf.Model, weights []arch.Weight) {
	for _, w := range weights {
		if t := m.Tensor(w.Name); !slices.Equal(t.Shape, w.Shape) {
			m.Replace(pad(t, w.Shape...))
		}
	}
}
