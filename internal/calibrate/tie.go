package calibrate

import (
	"fmt"
	"math"
	"slices"

	"blvq/internal/arch"
	"blvq/internal/kernels"
	"blvq/internal/tokenizer"
	"blvq/layouts"
	"blvq/layouts/gguf"
	"blvq/quantizers"
	"blvq/quantizers/blocks"
)

// maxTieMiss is the share of the embedding's norm that the scaled head may leave unexplained. Two matrices that were
// one until fine-tuning leave about 0.2, and two that never were leave nearly 1.
const maxTieMiss = 0.4

// CheckTie reports whether a model's head is like enough to its token embedding for one matrix to serve as both.
func CheckTie(text *gguf.Model) error {
	if width := text.Tensor(arch.Head).Columns(); width > maxRun {
		return fmt.Errorf("a head can be tied up to a width of %d, and this one has %d: set tie_head = false", maxRun, width)
	}
	_, miss, err := headScales(text.Tensor(arch.TokenEmbedding), text.Tensor(arch.Head))
	if err == nil && !(miss <= maxTieMiss) {
		err = fmt.Errorf("the head differs from the token embedding by %.0f%%, and beyond %.0f%% one cannot stand in for the other: use a recipe without tie_head",
			100*miss, 100*maxTieMiss)
	}
	return err
}

// headScales returns the factors that bring the head's columns nearest to the embedding's, and the share that they miss.
func headScales(embedding, head *gguf.Tensor) (scales []float32, miss float32, err error) {
	defer embedding.Data.Release()
	defer head.Data.Release()
	width := head.Columns()
	scales = make([]float32, width)
	squares, product, total := make([]float32, width), make([]float32, width), float32(0)
	for row := 0; row < head.RowCount() && err == nil; row++ {
		err = withRows(embedding, head, row, row+1, func(e, h []float32) error {
			copy(product, e)
			kernels.Multiply(product, h)
			kernels.Add(scales, product)
			kernels.AddSquares(squares, h)
			total += kernels.Dot(e, e)
			return nil
		})
	}
	common, left := kernels.Sum(scales)/kernels.Sum(squares), total
	for i, agreement := range scales {
		// The last norm is divided by the scales, so none may come near zero.
		scales[i] = min(max(agreement/(squares[i]+1e-30), common/2), 2*common)
		left -= scales[i] * (2*agreement - scales[i]*squares[i])
	}
	return scales, sqrt(max(left, 0) / total), err
}

func withRows(a, b *gguf.Tensor, from, to int, use func(a, b []float32) error) error {
	return a.WithValues(from, to, func(ofA []float32) error {
		return b.WithValues(from, to, func(ofB []float32) error { return use(ofA, ofB) })
	})
}

// A tie makes one matrix of the source's token embedding and head.
//
// The head's columns take on the embedding's scales, which the last norm undoes exactly. Each row then moves from there
// towards the embedding, in the directions that lookups feel more than predictions do.
type tie struct {
	basis           layouts.Basis
	embedding, head *gguf.Tensor
	scales          []float32
	// asHead and asEmbedding are the covariances of a row's two uses, in the draft's form.
	asHead, asEmbedding *quantizers.Covariance
	// usual is the weight of lookups against predictions for most tokens, and octaves says how often each token doubles it.
	usual   float32
	octaves []int
	moves   map[int]kernels.Matrix // by octave
}

// tieHead replaces a draft's embedding and last norm, and returns the covariance that the new matrix is rounded for.
func (s *Survey) tieHead(draft *gguf.Model, basis layouts.Basis, asEmbedding *quantizers.Covariance) (*quantizers.Covariance, error) {
	embedding, head := s.source.Text.Tensor(arch.TokenEmbedding), s.source.Text.Tensor(arch.Head)
	scales, _, err := headScales(embedding, head)
	if err != nil {
		return nil, err
	}
	t := &tie{basis: basis, embedding: embedding, head: head, scales: scales, asEmbedding: asEmbedding, moves: map[int]kernels.Matrix{}}
	t.asHead = s.covariance(arch.Head, t.unscaled)
	t.usual, t.octaves = s.lookupWeights()
	return t.asHead.Plus(t.asEmbedding, t.usual), t.apply(draft)
}

// unscaled returns the draft's form of the head's inputs, or of the norm's weights that make them.
func (t *tie) unscaled(rows []float32) []float32 {
	rows = slices.Clone(rows)
	for i := range rows {
		rows[i] /= t.scales[i%len(t.scales)]
	}
	return t.basis.FromSource(rows)
}

// lookupWeights compares, for each token, the gradients that reach its row as an input and as a prediction.
//
// A token that the model writes is read as often as it is predicted, so a token that was seldom seen keeps the usual
// weight. The prompt's and the template's are only read, and so are the markers of tiles that calibration never showed.
// The template also holds the token that ends a reply, which calibration's cut-off replies seldom predict. Its row must
// not move further than others for that, or the build would hardly ever stop.
func (s *Survey) lookupWeights() (usual float32, octaves []int) {
	const (
		// priorTokens is how often a token must be seen before its own gradients count for half.
		priorTokens = 8
		maxOctave   = 8
		// emphasis was chosen on held-out photos, where lookups mattered more than their gradients say.
		emphasis = 2
	)
	read, predicted := s.Impacts[arch.TokenEmbedding].Lookups, s.Impacts[arch.Head].Outputs
	allRead, allPredicted, prior := kernels.Sum(read)+1e-30, kernels.Sum(predicted)+1e-30, priorTokens/float32(Rows(s.samples))
	usual = s.WrittenLookups / allRead * emphasis
	octaves = make([]int, len(read))
	for id := range octaves {
		predictedShare := predicted[id] / allPredicted
		if s.source.Tokenizer.Types[id] != tokenizer.Control {
			predictedShare += prior
		}
		ratio := (read[id]/(s.WrittenLookups+1e-30) + prior) / (predictedShare + 1e-30)
		octaves[id] = int(min(max(math.Round(math.Log2(float64(ratio))), -maxOctave), maxOctave))
		if s.source.Tokenizer.Stops(int32(id)) {
			octaves[id] = min(octaves[id], 0)
		}
	}
	return usual, octaves
}

func (t *tie) apply(draft *gguf.Model) error {
	norm, err := draft.Tensor(arch.OutputNorm).Floats()
	if err != nil {
		return err
	}
	draft.Replace(gguf.NewF32(arch.OutputNorm, t.unscaled(norm[:len(t.scales)]), len(norm)))
	draft.Replace(t.embedding.Derive(blocks.F32, draft.Tensor(arch.TokenEmbedding).Shape, func(dst []byte, from, to int) error {
		defer t.head.Data.Release()
		return withRows(t.embedding, t.head, from, to, func(embedding, head []float32) error {
			rows, err := t.rows(t.octaves[from:to], embedding, head)
			blocks.F32.EncodeFloats(dst, rows)
			return err
		})
	}))
	return nil
}

// rows returns the tied form of some tokens' rows. It is not safe for concurrent use.
func (t *tie) rows(octaves []int, embedding, head []float32) ([]float32, error) {
	head = slices.Clone(head)
	for row := range slices.Chunk(head, len(t.scales)) {
		kernels.Multiply(row, t.scales)
	}
	tied, gaps := kernels.MatrixOf(t.basis.FromSource(head), t.basis.Width), kernels.MatrixOf(t.basis.FromSource(embedding), t.basis.Width)
	for i, value := range tied.Values {
		gaps.Values[i] -= value
	}

	// Neighbours of one octave move together, and nearly all rows have the same.
	for from, to := 0, 0; from < len(octaves); from = to {
		octave := octaves[from]
		for to < len(octaves) && octaves[to] == octave {
			to++
		}
		if t.moves[octave].Rows == 0 {
			move, err := t.asHead.Compromise(t.asEmbedding, t.usual*float32(math.Ldexp(1, octave)))
			if err != nil {
				return nil, fmt.Errorf("tying the head: %w", err)
			}
			t.moves[octave] = move
		}
		tied.Part(from, 0, to-from, tied.Columns).AddTimes(gaps.Part(from, 0, to-from, gaps.Columns), t.moves[octave])
	}
	return tied.Values, nil
}
