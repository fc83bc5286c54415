package blvq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"blvq/internal/temporary"
	"blvq/progress"
	"blvq/verify"
)

// CompareOptions is the input of Compare.
type CompareOptions struct {
	Model       ModelOptions
	Variants    []LayoutOptions
	Calibration CalibrationOptions
	Gate        GateOptions
	// Output, if set, keeps each variant in a folder below it, with its report, whatever its verdict.
	Output   string
	Progress progress.Reporter
}

// Compare builds variants of one model from one calibration, and measures them side by side.
func Compare(ctx context.Context, o CompareOptions) (_ *verify.Comparison, err error) {
	variants, names, errVariants := o.resolveVariants(ctx)
	data, errData := o.Calibration.read(o.Progress)
	if err := errors.Join(errVariants, errData); err != nil {
		return nil, err
	}
	gate, err := data.forGate(o.Gate, o.Progress).prepare(o.Model.Plugins, o.Progress)
	if err != nil {
		return nil, err
	}
	s, err := o.Model.open(ctx, o.Progress)
	if err != nil {
		return nil, err
	}
	defer closeInto(&err, s)
	if gate.Reference, err = s.reference(gate); err != nil {
		return nil, err
	}
	dir := o.Output
	if dir == "" {
		var remove closerFunc
		if dir, remove, err = temporary.Dir(); err != nil {
			return nil, err
		}
		defer closeInto(&err, remove)
	}
	outputs := make([]*output, len(variants))
	for i, v := range variants {
		if outputs[i], err = newOutput(s, v, filepath.Join(dir, names[i]), o.Progress, imatrixFile, reportJSONFile, reportHTMLFile); err != nil {
			return nil, err
		}
		defer closeInto(&err, outputs[i])
	}

	if err := quantize(ctx, s, data, outputs, o.Progress); err != nil {
		return nil, err
	}
	builds := make([]verify.Build, len(outputs))
	for i, out := range outputs {
		builds[i] = out.staged()
		builds[i].Name = names[i]
	}
	comparison, err := verify.Run(ctx, gate, builds...)
	for i := 0; i < len(outputs) && err == nil && o.Output != ""; i++ {
		if err = outputs[i].addReport(comparison.Reports[i]); err == nil {
			err = outputs[i].Commit()
		}
	}
	return comparison, err
}

// resolveVariants names each variant by its recipe, and by whatever else sets it apart.
func (c CompareOptions) resolveVariants(ctx context.Context) (variants []variant, names []string, err error) {
	options := c.Variants
	if len(options) < 2 {
		return nil, nil, errors.New("a comparison needs at least two variants, such as --recipe q4_k_m --recipe iq4_nl")
	}
	for _, o := range options {
		v, err := o.resolve(ctx, c.Calibration, c.Model.Plugins)
		if err != nil {
			return nil, nil, err
		}
		name := v.recipe.Name
		if slices.ContainsFunc(options, func(other LayoutOptions) bool { return other.Fit+o.Fit == 0 && other.Method != o.Method }) {
			name += "-" + cmp.Or(v.method, "default")
		}
		if o.Fit > 0 {
			name += fmt.Sprint("-", o.Fit)
		}
		if o.ImageSize > 0 {
			name += fmt.Sprint("-", o.ImageSize)
		}
		if slices.Contains(names, name) {
			return nil, nil, fmt.Errorf("two variants would both be called %s: give their recipe files different names", name)
		}
		variants, names = append(variants, v), append(names, name)
	}
	return variants, names, nil
}
