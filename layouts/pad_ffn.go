package layouts

import (
	"blvq/internal/arch"
	"blvq/layouts/gguf"
	"blvq/quantizers/blocks"
)

// sourceFFNKey records, in a padded mmproj, the FFN size of the tower that it came from.
const sourceFFNKey = "blvq.ffn_padded_from"

// SourceFFN returns the FFN size that an mmproj was padded from, or 0 if it is not padded.
func SourceFFN(mmproj *gguf.Model) int {
	size, _ := mmproj.Metadata.Lookup(sourceFFNKey).(uint32)
	return int(size)
}

// PadFFN returns an mmproj with its FFN padded to n units, which changes no output.
//
// The new units have zero rows and biases in ffn_up, so they hold GELU(0) = 0, and zero columns in ffn_down.
func PadFFN(source *gguf.Model, n int) (*gguf.Model, error) {
	vision, err := arch.ReadVision(source)
	if err != nil {
		return nil, err
	}
	m := vision.Canonical(source).Clone()
	if SourceFFN(m) == 0 {
		m.Metadata.Set(sourceFFNKey, vision.FFN)
	}
	vision.FFN = n
	vision.Store(&m.Metadata)
	reshape(m, vision.Weights())
	return m, vision.Check()
}

// fitVisionFFN pads the vision FFN where that is cheap, and lets ffn_down have the type asked for or its substitute.
func (p *Plan) fitVisionFFN(settings arch.Pair) (err error) {
	vision := settings.Vision
	if vision == nil {
		return nil
	}
	n := vision.FFN
	for _, e := range p.Files[1].Tensors {
		if e.Shape[0] == vision.FFN && e.Asked != e.Stored {
			n = max(n, paddedSize(*vision, e.Asked))
		}
	}
	if n == vision.FFN {
		return nil
	}
	if p.float.Vision, err = PadFFN(p.float.Vision, n); err != nil {
		return err
	}
	p.notef("The vision FFN is padded from %d to %d, which changes no output, so that blocks fit its rows.", vision.FFN, n)
	return p.chooseTypes(settings.Text)
}

func paddedSize(vision arch.Vision, asked *blocks.Type) int {
	for _, t := range []*blocks.Type{asked, substitutes[asked]} {
		if t == nil {
			continue
		}
		// llama.cpp would exchange the matrices of an FFN that is as wide as its model.
		n := (vision.FFN + t.BlockLen - 1) / t.BlockLen * t.BlockLen
		if n != vision.Width && float64(n-vision.FFN) <= maxAutomaticGrowth*float64(vision.FFN) {
			return n
		}
	}
	return vision.FFN
}
