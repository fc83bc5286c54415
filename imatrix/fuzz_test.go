package imatrix_test

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"

	"blvq/imatrix"
	"blvq/internal/testkit"
)

// legacy returns a file in the old format, with one entry.
func legacy(name string, means ...float32) (file []byte) {
	for _, value := range []any{int32(1), int32(len(name)), []byte(name), int32(2), int32(len(means)), means} {
		file = testkit.Must(binary.Append(file, binary.LittleEndian, value))
	}
	return file
}

func FuzzImatrix(f *testing.F) {
	shard := example()
	shard.Shard, shard.Hot, shard.Datasets = imatrix.Shard{Index: 1, Count: 1, Run: "run"}, []string{"q"}, []string{"captions"}
	f.Add(written(f, example()))
	f.Add(written(f, shard))
	f.Add(legacy("q", 1, 2))
	f.Add(append(legacy("q", 1), "\x03\x00\x00\x00\x04\x00\x00\x00wiki"...))
	// These were accepted and could not be written: the first divided by zero.
	f.Add(legacy("no columns"))
	f.Add(legacy(strings.Repeat("n", 60), 1))

	f.Fuzz(func(t *testing.T, data []byte) {
		var m *imatrix.Matrix
		var err error
		testkit.WantProportionate(t, len(data), 50, func() { m, err = imatrix.Parse(data) })
		if err != nil {
			return
		}
		again := testkit.Must(imatrix.Parse(written(t, m)))
		for name := range m.Entries {
			importance := m.Importance(name)
			if slices.ContainsFunc(importance, func(x float32) bool { return !(x >= 0 && x <= math.MaxFloat32) }) {
				t.Errorf("%q has importance %v", name, importance)
			}
			if !slices.Equal(again.Importance(name), importance) {
				t.Errorf("%q has importance %v, and %v once written", name, importance, again.Importance(name))
			}
		}
		if merged, err := imatrix.Merge(m); err == nil && len(merged.Entries) != len(m.Entries) {
			t.Errorf("merging left %d of %d entries", len(merged.Entries), len(m.Entries))
		}
	})
}
