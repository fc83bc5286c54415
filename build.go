package blvq

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"

	"github.com/dustin/go-humanize"

	"blvq/internal/temporary"
	"blvq/layouts"
	"blvq/layouts/manifest"
	"blvq/progress"
	"blvq/quantizers"
	"blvq/verify"
)

// DefaultOutput is the folder that a build goes to unless another is named.
const DefaultOutput = "dist"

// The files of a build folder that are not named after the model.
const (
	imatrixFile    = "imatrix.gguf"
	reportJSONFile = "report.json"
	reportHTMLFile = "report.html"
)

// BuildOptions is the input of Build. Only Model is required.
type BuildOptions struct {
	Model       ModelOptions
	Layout      LayoutOptions
	Calibration CalibrationOptions
	Gate        GateOptions
	// SkipVerify leaves quality unmeasured. A budget on size is still checked.
	SkipVerify bool
	Output     string
	Progress   progress.Reporter
}

// A Result is a finished build.
type Result struct {
	// Dir is the output folder or, if the build did not pass, the folder below it for rejected builds.
	Dir      string             `json:"dir"`
	Manifest *manifest.Manifest `json:"manifest"`
	// Report is nil if nothing was verified.
	Report *verify.Report `json:"report,omitempty"`
}

// Build calibrates, quantizes and verifies. The output folder changes only if the build passes; a missed budget is
// a verdict in the report, not an error.
func Build(ctx context.Context, o BuildOptions) (_ *Result, err error) {
	temporary.Sweep(os.TempDir())
	// Everything that can be wrong with the input is found before the slow work.
	if o.SkipVerify && (o.Gate.Budget.NeedsReference() || o.Gate.Runtime != nil) {
		return nil, errors.New("verification cannot be skipped with a runtime, or with a budget on more than size")
	}
	v, errLayout := o.Layout.resolve(ctx, o.Calibration, o.Model.Plugins)
	data, errData := o.Calibration.read(o.Progress)
	if err := errors.Join(errLayout, errData); err != nil {
		return nil, err
	}
	if !o.SkipVerify {
		o.Gate = data.forGate(o.Gate, o.Progress)
	}
	gate, err := o.Gate.prepare(o.Model.Plugins, o.Progress)
	if err != nil {
		return nil, err
	}
	s, err := o.Model.open(ctx, o.Progress)
	if err != nil {
		return nil, err
	}
	defer closeInto(&err, s)
	if !o.SkipVerify {
		if gate.Reference, err = s.reference(gate); err != nil {
			return nil, err
		}
	}
	out, err := newOutput(s, v, cmp.Or(o.Output, DefaultOutput), o.Progress, imatrixFile, reportJSONFile, reportHTMLFile)
	if err != nil {
		return nil, err
	}
	defer closeInto(&err, out)
	if limit, ok := gate.Budget.Max["size"]; ok && float64(out.plan.Bytes()) > limit {
		o.Progress.Notef("This build will miss its budget: it takes %s bytes, and the limit is %s. --fit chooses types for a size.",
			humanize.Comma(out.plan.Bytes()), humanize.Comma(int64(limit)))
	}

	if err := quantize(ctx, s, data, []*output{out}, o.Progress); err != nil {
		return nil, err
	}
	if o.SkipVerify && o.Gate.Budget.IsEmpty() {
		return out.publish(nil)
	}

	comparison, err := verify.Run(ctx, gate, out.staged())
	if err != nil {
		return nil, err
	}
	report := comparison.Reports[0]
	if err := out.addReport(report); err != nil {
		return nil, err
	}
	return out.publish(report)
}

// ConvertOptions is the input of Convert.
type ConvertOptions struct {
	Model ModelOptions
	// Type is f16, the default, bf16 or f32.
	Type     string
	Output   string
	Progress progress.Reporter
}

// Convert writes a model as a pair of float GGUFs.
func Convert(ctx context.Context, o ConvertOptions) (_ *Result, err error) {
	recipe, err := layouts.FloatRecipe(cmp.Or(o.Type, "f16"))
	if err != nil {
		return nil, err
	}
	s, err := o.Model.open(ctx, o.Progress)
	if err != nil {
		return nil, err
	}
	defer closeInto(&err, s)
	out, err := newOutput(s, variant{recipe: recipe, method: quantizers.MethodNearest}, cmp.Or(o.Output, DefaultOutput), o.Progress)
	if err != nil {
		return nil, err
	}
	defer closeInto(&err, out)
	if err := out.writePair(ctx, nil, nil, ""); err != nil {
		return nil, err
	}
	return out.publish(nil)
}

// WriteJSON writes a report or a result in the form in which blvq stores it.
func WriteJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
