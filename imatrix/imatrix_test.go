package imatrix_test

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"blvq/imatrix"
	"blvq/internal/testkit"
	"blvq/layouts/gguf"
)

func written(t testing.TB, m *imatrix.Matrix) []byte {
	var file bytes.Buffer
	testkit.Check(m.Write(t.Context(), &file))
	return file.Bytes()
}

func example() *imatrix.Matrix {
	m := &imatrix.Matrix{Samples: []string{"digest"}}
	m.Observe([]string{"q", "k"}, []float32{1, 2}, 2, 2)
	m.Observe([]string{"q", "k"}, []float32{3, 0, -5, 2}, 2, 1)
	return m
}

func TestImportanceIsTheMeanSquareAndSurvivesTheFile(t *testing.T) {
	m := testkit.Must(imatrix.Parse(written(t, example())))
	if got := m.Importance("k"); !slices.Equal(got, []float32{9, 3}) || m.Importance("v") != nil || m.Samples[0] != "digest" {
		t.Errorf("got %v, want [9 3]", got)
	}
}

func TestAMatrixMustFitItsModel(t *testing.T) {
	tensor := func(name string, columns int) *gguf.Tensor { return &gguf.Tensor{Name: name, Shape: []int{columns, 4}} }
	gaps := testkit.Must(example().Check(&gguf.Model{Tensors: []*gguf.Tensor{tensor("q", 2), tensor("k", 2), tensor("v", 2)}}))
	if !slices.Equal(gaps, []string{"v"}) {
		t.Errorf("the gaps are %v", gaps)
	}
	_, err := example().Check(&gguf.Model{Tensors: []*gguf.Tensor{tensor("q", 2), tensor("k", 3)}})
	testkit.WantError(t, err, "another model", "3 columns")
}

func TestBadFilesAreRefused(t *testing.T) {
	poisoned := example()
	poisoned.Entries["q"].SumOfSquares[1] = math.NaN()
	for phrase, data := range map[string][]byte{
		"NaN in column 1": written(t, poisoned), "not an importance matrix": []byte("A caption, by mistake.\n"),
		"this GGUF is not": testkit.Must((&gguf.Model{}).Header()), "no entries": {0, 0, 0, 0},
	} {
		_, err := imatrix.Parse(data)
		testkit.WantError(t, err, phrase)
	}
}
