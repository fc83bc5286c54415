package gguf_test

import (
	"bytes"
	"testing"

	"blvq/internal/testkit"
	"blvq/layouts/gguf"
	"blvq/quantizers/blocks"
)

func FuzzGGUF(f *testing.F) {
	everyValue := &gguf.Model{}
	for i, value := range []any{
		uint8(1), int8(-1), uint16(2), int16(-2), uint32(3), int32(-3), float32(0.5), true, "text", uint64(4), int64(-4), 0.25,
		[]string{"a", ""}, []int32{1, 2}, []bool{true}, []float32{},
	} {
		everyValue.Metadata.Set(string(rune('a'+i)), value)
	}
	f.Add(written(f, everyValue))
	for _, typ := range blocks.Supported {
		t := &gguf.Tensor{Name: "t", Type: typ, Shape: []int{typ.BlockLen, 2}}
		t.Data = gguf.Stored{Bytes: bytes.Repeat([]byte{0x35}, int(t.Bytes())), RowBytes: t.RowBytes()}
		f.Add(written(f, &gguf.Model{
			Metadata: gguf.Metadata{{Key: "general.alignment", Value: uint32(8)}},
			Tensors:  []*gguf.Tensor{t, gguf.NewF32("u", []float32{1}, 1, 1, 1, 1)},
		}))
	}
	// With no tensor, a file need not hold the padding that it declares, and writing it back took 2 GB.
	aligned := written(f, &gguf.Model{Metadata: gguf.Metadata{{Key: "general.alignment", Value: uint32(1)}}})
	f.Add(append(aligned[:len(aligned)-4], 0, 0, 0, 0x80))

	f.Fuzz(func(t *testing.T, data []byte) {
		testkit.WantProportionate(t, len(data), 200, func() {
			m, err := gguf.Parse(data)
			if err != nil {
				return
			}
			for _, tensor := range m.Tensors {
				if stored := testkit.Must(tensor.Rows(0, tensor.RowCount())); !bytes.Contains(data, stored) {
					t.Errorf("%s has bytes that are not in the file", tensor.Name)
				}
				if _, err := tensor.Floats(); (err == nil) != tensor.Type.CanDecode() {
					t.Errorf("decoding %s gave %v", tensor.Type, err)
				}
			}
			file := written(t, m)
			if !bytes.Equal(written(t, testkit.Must(gguf.Parse(file))), file) {
				t.Error("the model changed when it was written and read again")
			}
		})
	})
}
