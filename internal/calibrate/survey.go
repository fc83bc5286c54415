package calibrate

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"blvq/imatrix"
	"blvq/internal/arch"
	"blvq/internal/dataset"
	"blvq/internal/engine"
	"blvq/internal/imaging"
	"blvq/internal/kernels"
	"blvq/progress"
	"blvq/quantizers/blocks"
)

// A Survey knows how much a model's predictions feel an error in each of its matrices.
//
// It sends random gradients back from the logits, whose covariance is the Fisher information of each prediction.
// An error e in a matrix's output then costs a KL of (g·e)²/2 on average, where g is the gradient that arrives there.
type Survey struct {
	findings
	source  *engine.Model
	samples []Sample
	digest  string // of the samples
	options SurveyOptions
	shelf   Shelf
	file    *scratch
	traces  map[*engine.Stack]*trace
	// waypoints are kept until the whole survey is on the shelf.
	waypoints []*waypoint
	// embedding gathers what a row of the token embedding is multiplied with: gradients and, in a tied head, inputs.
	embedding *moments
}

// findings are all that a survey finds, besides the covariances in its file.
type findings struct {
	Imatrix *imatrix.Matrix
	Impacts map[string]*impact
	// WrittenLookups is the part of the embedding's Lookups that comes from branches.
	WrittenLookups float32
}

// SurveyOptions says how much of a model is surveyed.
type SurveyOptions struct {
	Tower bool
	// Sensitivities also measures what feedback along the inputs gains, for the choice of types.
	Sensitivities bool
}

// NewSurvey surveys a model on samples, unless the shelf has that survey or a fuller one. The result must be closed.
func NewSurvey(ctx context.Context, model *engine.Model, samples []Sample, o SurveyOptions, shelf Shelf, report progress.Reporter) (*Survey, error) {
	file, err := newScratch(blocks.F32)
	if err != nil {
		return nil, err
	}
	s := &Survey{source: model, samples: samples, digest: Digest(samples), options: o, shelf: shelf, file: file, traces: map[*engine.Stack]*trace{}}
	if s.load() {
		report.Notef("The survey comes from the cache.")
	} else if err = s.take(ctx, report); err == nil && file.err == nil {
		s.store()
	}
	if err := errors.Join(err, file.err); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Survey) take(ctx context.Context, report progress.Reporter) error {
	text, vision := s.source.Text, s.source.Vision
	s.findings, s.embedding = findings{Imatrix: newImatrix(s.samples), Impacts: map[string]*impact{}}, newMoments(text.Width)
	t, err := s.textTrace()
	if err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(1, 1))
	tick := report.Count(fmt.Sprintf("Surveying the language model on %d tokens", Rows(s.samples)), 4*len(text.Blocks))
	gradients, err := s.sendBack(ctx, t, s.Imatrix, tick, func(k *engine.Block, i int, gradient []float32, observe engine.Observer) {
		s.probe(k, t.batches[i], gradient, random, observe)
	})
	if err != nil {
		return err
	}
	tileGradients, err := s.surveyEmbedding(t.batches, gradients)
	if err != nil || !s.options.Tower || vision == nil {
		return err
	}

	var outGradients []float32
	tiles, _ := s.towerTiles()
	for _, tile := range tiles {
		outGradients = append(outGradients, tileGradients[tile]...)
	}
	if t, err = s.towerTrace(); err != nil {
		return err
	}
	tick = report.Count("Surveying the vision tower", 4*len(vision.Blocks))
	_, err = s.sendBack(ctx, t, nil, tick, func(k *engine.Block, i int, gradient []float32, observe engine.Observer) {
		n := t.batches[i].rows / (vision.ScaleFactor * vision.ScaleFactor) * text.Width
		k.Back(t.batches[i].Batch, gradient, outGradients[:n], observe)
		outGradients = outGradients[n:]
	})
	return err
}

const maxTowerTiles = 24

// towerTiles returns the tiles that the tower is calibrated on, and the number that they stand for.
func (s *Survey) towerTiles() (tiles []*imaging.Image, all int) {
	for _, sample := range s.samples {
		tiles = append(tiles, sample.tiles...)
	}
	return dataset.Choose(tiles, maxTowerTiles), len(tiles)
}

// Close removes the survey's scratch files.
func (s *Survey) Close() error {
	err := s.file.Close()
	for _, t := range s.traces {
		err = errors.Join(err, t.file.Close())
	}
	return err
}

// surveyEmbedding takes the first hidden states' gradients that go to the token embedding, and returns each tile's.
func (s *Survey) surveyEmbedding(batches []*batch, gradients []floats) (map[*imaging.Image][]float32, error) {
	width, tiles := s.source.Text.Width, map[*imaging.Image][]float32{}
	lookups := make([]float32, s.source.Text.Vocabulary)
	for i, b := range batches {
		var ofTokens []float32
		rows := gradients[i]
		for _, sample := range b.samples {
			var ofImage []float32
			for at, token := range sample.rows() {
				if token == engine.ImageSlot {
					ofImage = append(ofImage, rows[:width]...)
				} else {
					ofTokens = append(ofTokens, rows[:width]...)
					square := kernels.Dot(rows[:width], rows[:width])
					if lookups[token] += square; at >= len(sample.Tokens) {
						s.WrittenLookups += square
					}
				}
				rows = rows[width:]
			}
			for j, tile := range sample.tiles {
				n := len(ofImage) / len(sample.tiles)
				tiles[tile] = ofImage[j*n:][:n]
			}
		}
		s.embedding.add(ofTokens, nil, nil, b.isHeldOut)
	}
	i := &impact{Outputs: slices.Repeat([]float32{1}, s.source.Text.Vocabulary), Lookups: lookups}
	i.Share, _ = s.embedding.finish(&dampings{}, nil)
	for _, run := range s.embedding.runs {
		i.Inputs = append(i.Inputs, run.Variances()...)
	}
	i.keep(s.file, s.embedding)
	s.storeCovariance(arch.TokenEmbedding, i)
	s.Impacts[arch.TokenEmbedding], s.embedding = i, nil
	return tiles, i.weigh(s.source.Text.Tensor(arch.TokenEmbedding))
}
