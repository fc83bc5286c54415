package blvq

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"

	"blvq/imatrix"
	"blvq/internal/calibrate"
	"blvq/layouts"
	"blvq/layouts/manifest"
	"blvq/progress"
	"blvq/quantizers"
)

// quantize writes each output by its method. Outputs of one method and image size share their calibration.
func quantize(ctx context.Context, s *source, data *calibration, outputs []*output, report progress.Reporter) (err error) {
	for i := 0; i < len(outputs) && err == nil && data.given == nil; i++ {
		if err = outputs[i].plan.CheckWeights(); err == nil && outputs[i].plan.TiesHead {
			err = calibrate.CheckTie(s.Text)
		}
	}
	for len(outputs) > 0 && err == nil {
		first := outputs[0]
		var alike, rest []*output
		for _, out := range outputs {
			if out.usesFeedback() == first.usesFeedback() && out.plan.Recipe.ImageSize == first.plan.Recipe.ImageSize {
				alike = append(alike, out)
			} else {
				rest = append(rest, out)
			}
		}
		if outputs = rest; first.usesFeedback() {
			err = quantizeWithFeedback(ctx, s, data, alike, report)
		} else {
			err = quantizeByImportance(ctx, s, data, alike, report)
		}
	}
	return err
}

func (out *output) usesFeedback() bool { return out.method == quantizers.MethodFeedback }

func quantizeByImportance(ctx context.Context, s *source, data *calibration, outputs []*output, report progress.Reporter) error {
	matrix, err := data.matrix(ctx, s, outputs[0].plan.Recipe.ImageSize, imatrix.Shard{}, report)
	for i := 0; i < len(outputs) && err == nil; i++ {
		if err = outputs[i].settlePlan(nil, matrix.Hot); err == nil {
			err = outputs[i].writeQuantized(ctx, data, matrix)
		}
	}
	return err
}

func quantizeWithFeedback(ctx context.Context, s *source, data *calibration, outputs []*output, report progress.Reporter) (err error) {
	model, shelf, err := s.forCalibration(report)
	if err != nil {
		return err
	}
	samples, err := data.data.Samples(ctx, model, calibrate.ForRounding, outputs[0].plan.Recipe.ImageSize, shelf, report)
	if err != nil {
		return err
	}
	fits := slices.ContainsFunc(outputs, func(out *output) bool { return out.fit != nil })
	tower := fits || slices.ContainsFunc(outputs, func(out *output) bool { return calibrate.NeedsTower(out.plan) })
	survey, err := calibrate.NewSurvey(ctx, model, samples, calibrate.SurveyOptions{Tower: tower, Sensitivities: fits}, shelf, report)
	if err != nil {
		return err
	}
	defer closeInto(&err, survey)
	matrix := data.credit(survey.Imatrix)
	for _, out := range outputs {
		if err := out.settlePlan(survey.Sensitivity, matrix.Hot); err != nil {
			return err
		}
		if err := survey.Round(ctx, out.plan, report); err != nil {
			return err
		}
		if err := out.writeQuantized(ctx, data, matrix); err != nil {
			return err
		}
	}
	return nil
}

// settlePlan revises the plan by what calibration has found.
func (out *output) settlePlan(sensitivity layouts.Sensitivity, hot []string) (err error) {
	told := out.plan.Notes
	if out.fit != nil {
		if out.plan, err = out.fit.Solve(sensitivity); err != nil {
			return err
		}
		told = nil
		if err := out.Add(manifest.RoleRecipe, fitRecipeFile(out.plan), out.plan.Recipe.Write); err != nil {
			return err
		}
	}
	if out.plan, err = out.plan.AvoidOverflow(out.source.Pair, hot); err != nil {
		return err
	}
	for _, note := range out.plan.Notes {
		if !slices.Contains(told, note) {
			out.progress.Notef("%s", note)
		}
	}
	return nil
}

// fitRecipeFile has the recipe's name, so that a replay gives files of the same names.
func fitRecipeFile(plan *layouts.Plan) string { return plan.Recipe.Name + ".toml" }

func (out *output) writeQuantized(ctx context.Context, data *calibration, matrix *imatrix.Matrix) error {
	// Feedback has already rounded what it has statistics for.
	var quantizer quantizers.Quantizer = quantizers.Nearest{}
	if out.Manifest.Method = out.method; out.plugin != nil {
		quantizer, out.Manifest.Method = out.plugin, out.plugin.Pin()
		out.progress.Notef("%s rounds %v, and nearest any other type.", out.method, out.plugin.Types)
	}
	if len(matrix.Entries) == 0 {
		return out.writePair(ctx, quantizer, matrix.Importance, out.Manifest.Method)
	}
	out.Manifest.Calibration = &manifest.Calibration{Datasets: matrix.Datasets, Prompt: data.data.Prompt, Samples: matrix.Samples}
	// The pair id covers the statistics, but not the name of the file that they came from.
	var statistics bytes.Buffer
	err := errors.Join(
		(&imatrix.Matrix{Entries: matrix.Entries}).Write(ctx, &statistics),
		out.Add(manifest.RoleImatrix, imatrixFile, func(w io.Writer) error { return matrix.Write(ctx, w) }))
	if err != nil {
		return err
	}
	return out.writePair(ctx, quantizer, matrix.Importance, fmt.Sprint(out.Manifest.Method, sha256.Sum256(statistics.Bytes())))
}
