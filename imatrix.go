package blvq

import (
	"context"
	"fmt"
	"math"
	"strings"

	"blvq/imatrix"
	"blvq/internal/calibrate"
	"blvq/internal/dataset"
	"blvq/progress"
)

// matrix returns the given importance matrix, a cached one, or a new one.
func (c *calibration) matrix(ctx context.Context, s *source, imageSize int, shard imatrix.Shard, report progress.Reporter) (*imatrix.Matrix, error) {
	if c.given != nil {
		gaps, err := c.given.Check(s.Text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.Imatrix, err)
		}
		if len(gaps) > 0 {
			report.Notef("%s has no statistics for these tensors, so all their columns count alike: %s.", c.Imatrix, strings.Join(gaps, ", "))
		}
		return c.given, nil
	}
	if reason := s.whyForeign(); reason != nil {
		report.Notef("There is no calibration, because %v by blvq's engine. --imatrix takes llama-imatrix's statistics.", reason)
		return &imatrix.Matrix{}, nil
	}
	model, shelf, err := s.forCalibration(report)
	if err != nil {
		return nil, err
	}
	samples, err := c.data.Samples(ctx, model, calibrate.ForImportance, imageSize, shelf, report)
	if err != nil {
		return nil, err
	}
	if shard.Count > 0 {
		if shard.Count > len(samples) {
			return nil, fmt.Errorf("there is data for only %d shards", len(samples))
		}
		shard.Run = dataset.Digest([]byte(shelf.digest + calibrate.Digest(samples)))
		samples = samples[(shard.Index-1)*len(samples)/shard.Count : shard.Index*len(samples)/shard.Count]
	}
	m, err := calibrate.Importance(ctx, model.Text, samples, shelf, report)
	if err != nil {
		return nil, err
	}
	m.Shard = shard
	return c.credit(m), nil
}

// ImatrixOptions is the input of Imatrix.
type ImatrixOptions struct {
	Model       ModelOptions
	Calibration CalibrationOptions
	// Shard and Shards, if set, take only part Shard of that many, counting from 1. imatrix.Merge joins the parts.
	Shard, Shards int
	Progress      progress.Reporter
}

// Imatrix computes a model's importance matrix.
func Imatrix(ctx context.Context, o ImatrixOptions) (_ *imatrix.Matrix, err error) {
	if (o.Shard != 0 || o.Shards != 0) && (o.Shard < 1 || o.Shard > o.Shards) {
		return nil, fmt.Errorf("there is no shard %d/%d: they count from 1", o.Shard, o.Shards)
	}
	c, err := o.Calibration.read(o.Progress)
	if err != nil {
		return nil, err
	}
	s, err := o.Model.open(ctx, o.Progress)
	if err != nil {
		return nil, err
	}
	defer closeInto(&err, s)
	if err := s.whyForeign(); err != nil {
		return nil, fmt.Errorf("%w by blvq's engine: use llama-imatrix on what convert writes", err)
	}
	for _, t := range s.Text.Tensors {
		if err := t.CheckRange(math.MaxFloat32); err != nil {
			return nil, err
		}
	}
	return c.matrix(ctx, s, 0, imatrix.Shard{Index: o.Shard, Count: o.Shards}, o.Progress)
}
