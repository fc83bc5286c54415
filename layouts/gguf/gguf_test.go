package gguf_test

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"blvq/internal/testkit"
	"blvq/layouts/gguf"
	"blvq/quantizers/blocks"
)

func anyModel(r *rapid.T) *gguf.Model {
	value := rapid.OneOf(rapid.String().AsAny(), rapid.Bool().AsAny(), rapid.Uint16().AsAny(), rapid.Int64().AsAny(), rapid.Float32().AsAny(),
		rapid.SliceOfN(rapid.String(), 1, 5).AsAny(), rapid.SliceOfN(rapid.Int32(), 1, 5).AsAny(), rapid.SliceOfN(rapid.Uint8(), 1, 5).AsAny())
	names := rapid.SliceOfNDistinct(rapid.StringMatching(`[a-z.]{1,9}`), 1, 4, rapid.ID)
	m := &gguf.Model{}
	for _, key := range names.Draw(r, "keys") {
		m.Metadata.Set(key, value.Draw(r, "value"))
	}
	for _, name := range names.Draw(r, "tensors") {
		typ := rapid.SampledFrom(blocks.Supported).Draw(r, "type")
		t := &gguf.Tensor{Name: name, Type: typ, Shape: rapid.SliceOfN(rapid.IntRange(1, 3), 1, 3).Draw(r, "shape")}
		t.Shape[0] *= typ.BlockLen
		t.Data = gguf.Stored{Bytes: bytes.Repeat([]byte(name), int(t.Bytes())), RowBytes: t.RowBytes()}
		m.Tensors = append(m.Tensors, t)
	}
	return m
}

func written(t testing.TB, m *gguf.Model) []byte {
	var file bytes.Buffer
	testkit.Check(m.Write(t.Context(), &file))
	return file.Bytes()
}

func TestAWrittenModelReadsBackWholeAndACutOneDoesNot(t *testing.T) {
	testkit.Property(t, func(r *rapid.T) {
		want := anyModel(r)
		file := written(t, want)
		got := testkit.Must(gguf.Parse(file))
		if diff := cmp.Diff(want.Metadata, got.Metadata); diff != "" || !bytes.Equal(written(t, got), file) {
			r.Fatal("the model changed: ", diff)
		}
		if size := testkit.Must(want.FileSize()); size != int64(len(file)) {
			r.Fatalf("%d bytes were promised and %d written", size, len(file))
		}
		if _, err := gguf.Parse(file[:rapid.IntRange(4, len(file)-32).Draw(r, "cut")]); !errors.Is(err, gguf.ErrDamaged) {
			r.Fatalf("a cut file gave %v", err)
		}
	})
}

func TestWriteStopsAtATensorThatCannotBeRead(t *testing.T) {
	broken := gguf.NewF32("broken", make([]float32, 1<<20), 1024, 1024)
	broken = broken.Derive(blocks.F32, broken.Shape, func(_ []byte, from, _ int) error {
		return map[bool]error{true: io.ErrUnexpectedEOF}[from > 300]
	})
	testkit.WantError(t, (&gguf.Model{Tensors: []*gguf.Tensor{broken}}).Write(t.Context(), io.Discard), "tensor broken", "unexpected EOF")
}
