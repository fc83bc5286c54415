package blvq

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"blvq/internal/atomicfile"
	"blvq/internal/bounded"
	"blvq/layouts/bundle"
	"blvq/layouts/manifest"
	"blvq/progress"
	"blvq/verify"
)

// ErrMustNotShip is wrapped by the errors of Pack and Unpack that are a verdict: the build did not pass, it or its
// bundle is damaged, or the download is over its budget.
var ErrMustNotShip = errors.New("refused")

func refuseIfDamaged(err error) error {
	if errors.Is(err, bundle.ErrDamaged) {
		return fmt.Errorf("%w: %w", ErrMustNotShip, err)
	}
	return err
}

// PackOptions is the input of Pack. Build and Output are required.
type PackOptions struct {
	// Build is a build folder, and Output the bundle's path.
	Build, Output string
	// From, if set, is the folder of an earlier build, to which the bundle will be an update.
	From string
	// License is a file to ship as the model's licence, in place of any that the build has.
	License string
	// Budget, if set, must have a MaxDownload. Its other limits are for Build and Verify.
	Budget   *verify.Budget
	Progress progress.Reporter
}

// A Packed is a bundle that has been written.
type Packed struct {
	Path   string `json:"path"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
	// Files are what unpacking gives, besides the manifest.
	Files []manifest.File `json:"files"`
	// Update is nil for a whole bundle.
	Update *bundle.Changes `json:"update,omitempty"`
}

// Pack writes a build, or its changes since an earlier one, as one file for delivery. On any error it writes nothing.
func Pack(ctx context.Context, o PackOptions) (_ *Packed, err error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	if o.Budget != nil && !o.Budget.IsEmpty() {
		o.Progress.Notef("Only the budget's download_size is judged here: build and verify judge its other limits.")
	}
	build, err := bundle.Load(o.Build, isShipped)
	if err != nil {
		return nil, refuseIfDamaged(err)
	}
	defer closeInto(&err, build)
	if err := errors.Join(o.shipReport(build), o.shipLicense(build)); err != nil {
		return nil, err
	}
	// The datasets' names may be paths, and a sample's digest would confirm a guess at a private caption or photo.
	if c := build.Manifest.Calibration; c != nil {
		build.Manifest.Calibration = &manifest.Calibration{Datasets: []string{}, Prompt: c.Prompt}
	}
	var base *bundle.Build
	if o.From != "" {
		if base, err = bundle.Load(o.From, manifest.File.IsWeights); err != nil {
			return nil, fmt.Errorf("the earlier build, which must be a folder (unpack a bundle first): %w", err)
		}
		defer closeInto(&err, base)
	}
	plan, err := bundle.NewPlan(build, base)
	if err != nil {
		return nil, err
	}

	var file manifest.File
	err = atomicfile.Write(o.Output, func(w io.Writer) error {
		digest := manifest.NewDigest()
		if err := plan.Write(ctx, io.MultiWriter(w, digest), o.Progress); err != nil {
			return err
		}
		if file = digest.File("", o.Output); o.Budget != nil && float64(file.Bytes) > *o.Budget.MaxDownload {
			err := fmt.Errorf("%w: the download takes %s bytes, and its budget is %s", ErrMustNotShip,
				humanize.Comma(file.Bytes), humanize.Comma(int64(*o.Budget.MaxDownload)))
			if c := plan.Changes; c != nil {
				err = fmt.Errorf("%w; %d of %d tensors changed, and docs/phone.md tells how to keep that low", err, c.Changed, c.Tensors)
			}
			return err
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &Packed{Path: o.Output, Bytes: file.Bytes, SHA256: file.SHA256, Files: build.Manifest.Files, Update: plan.Changes}, nil
}

func (o PackOptions) check() error {
	switch {
	case o.Output == "":
		return errors.New("name the bundle with -o, such as -o model.tar.zst")
	case o.Budget != nil && o.Budget.MaxDownload == nil:
		return errors.New("the budget has no download_size under [max], which is the one limit that pack judges")
	}
	old, err := bundle.Open(o.Output)
	if err == nil {
		return old.Close()
	} else if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// The cause is only told: a damaged file in the way is no verdict on this build.
	return errors.New("only a bundle is overwritten: " + err.Error())
}

// isShipped leaves out what a phone has no use for, and report.html, which has thumbnails of the user's photos.
func isShipped(f manifest.File) bool {
	return f.IsWeights() || f.Role == manifest.RoleLicense || f.Name == reportJSONFile
}

// shipReport refuses a build that did not pass. It keeps the report's figures, and drops the samples and notes, which
// name the user's photos and say what is in them.
func (o PackOptions) shipReport(build *bundle.Build) error {
	if _, found := build.Manifest.Find(manifest.RoleReport); !found {
		o.Progress.Notef("This build has no report: its quality was not measured when it was built.")
		return nil
	}
	report, err := verify.ReadReport(filepath.Join(o.Build, reportJSONFile))
	if err != nil {
		return err
	}
	if report.Verdict != verify.Pass {
		return fmt.Errorf("%w: the build in %s did not pass: the verdict in its report is %q", ErrMustNotShip, o.Build, report.Verdict)
	}
	report.Samples, report.Notes = nil, nil
	var figures bytes.Buffer
	err = WriteJSON(&figures, report)
	build.Set(manifest.RoleReport, reportJSONFile, figures.Bytes())
	return err
}

func (o PackOptions) shipLicense(build *bundle.Build) error {
	if o.License == "" {
		if _, found := build.Manifest.Find(manifest.RoleLicense); !found {
			o.Progress.Notef("This build has no licence file: --license adds the model's.")
		}
		return nil
	}
	text, err := bounded.ReadFile(o.License, bounded.MaxDocument)
	build.Set(manifest.RoleLicense, manifest.LicenseName, text)
	return err
}
