package calibrate

import (
	"blvq/internal/kernels"
	"blvq/quantizers/blocks"
)

// A Shelf keeps values from one run to the next, for one source. It may lose any of them.
type Shelf interface {
	Get(value any, key ...any) bool
	Put(value any, key ...any)
}

// floats are shelved as their bytes, which is several times faster than one value at a time.
type floats []float32

func (f floats) GobEncode() ([]byte, error) {
	data := make([]byte, blocks.F32.Bytes(len(f)))
	blocks.F32.EncodeFloats(data, f)
	return data, nil
}

func (f *floats) GobDecode(data []byte) error {
	*f = kernels.Floats(len(data) / blocks.F32.BlockBytes)
	blocks.F32.Decode(*f, data)
	return nil
}

// storeCovariance shelves each covariance on its own, so that they are never in memory together.
func (s *Survey) storeCovariance(tensor string, i *impact) {
	if i.Covariance.Count == 0 {
		return
	}
	if data := s.file.read(i.Covariance); s.file.err == nil {
		s.shelf.Put(data, "covariance", s.digest, tensor)
	}
}

// loadCovariances brings those of shelved impacts into the survey's file, and reports whether all were there.
func (s *Survey) loadCovariances(impacts map[string]*impact) bool {
	for tensor, i := range impacts {
		var data []byte
		if i.Covariance.Count > 0 && !s.shelf.Get(&data, "covariance", s.digest, tensor) {
			return false
		}
		i.Covariance = s.file.write(data)
	}
	return true
}

func (s *Survey) store() {
	s.shelf.Put(s.findings, "survey", s.digest, s.options.Tower, s.options.Sensitivities)
	for _, w := range s.waypoints {
		w.clear()
	}
}

// load looks for a survey that has at least what is asked for. More changes nothing in that.
func (s *Survey) load() bool {
	has := func(tower, sensitivities bool) bool {
		s.findings = findings{}
		return s.shelf.Get(&s.findings, "survey", s.digest, tower, sensitivities)
	}
	o := s.options
	return (has(o.Tower, o.Sensitivities) || has(true, o.Sensitivities) || has(true, true)) && s.loadCovariances(s.Impacts)
}
