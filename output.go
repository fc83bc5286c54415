package blvq

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"blvq/layouts"
	"blvq/layouts/gguf"
	"blvq/layouts/manifest"
	"blvq/plugins"
	"blvq/progress"
	"blvq/quantizers"
	"blvq/verify"
	"blvq/verify/render"
)

// An output is a planned pair on its way into a folder.
type output struct {
	*manifest.Stage
	source   *source
	plan     *layouts.Plan
	fit      *layouts.Fit // nil unless types are chosen for a size
	method   string
	plugin   *plugins.Plugin // nil for a built-in method
	dir      string
	progress progress.Reporter
}

var pairRoles = []string{manifest.RoleModel, manifest.RoleMMProj}

// newOutput plans a pair, and claims dir for it and for the other files named.
func newOutput(s *source, v variant, dir string, report progress.Reporter, others ...string) (*output, error) {
	plan, fit, err := v.plan(s)
	if err != nil {
		return nil, err
	}
	if s.converter != "" {
		report.Notef("Converted by the plugin %s.", s.converter)
	}
	if fit != nil {
		others = append(others, fitRecipeFile(plan))
	} else {
		for _, note := range plan.Notes {
			report.Notef("%s", note)
		}
	}
	if s.license != "" {
		others = append(others, manifest.LicenseName)
	}
	out := &output{source: s, plan: plan, fit: fit, method: v.method, plugin: v.plugin, dir: dir, progress: report}
	if out.Stage, err = manifest.NewStage(dir, append(out.pairNames(), others...), slices.Concat(s.files, v.files)); err != nil {
		return nil, err
	}
	if err := out.CheckSpace(plan.Bytes()); err != nil {
		return nil, errors.Join(err, out.Close())
	}
	return out, nil
}

func (out *output) name() string { return out.source.name + "-" + out.plan.Recipe.Name }

func (out *output) pairNames() []string {
	return []string{out.name() + ".gguf", "mmproj-" + out.name() + ".gguf"}[:len(out.plan.Files)]
}

// writePair quantizes and writes both files. rounding stands for all that decides their bytes besides source and plan.
func (out *output) writePair(ctx context.Context, quantizer quantizers.Quantizer, importance layouts.Importance, rounding string) error {
	m := &out.Manifest
	origin, errOrigin := out.source.origin()
	recipe, errRecipe := json.Marshal(out.plan.Recipe)
	layout, errLayout := json.Marshal(out.plan.Files)
	if err := errors.Join(errOrigin, errRecipe, errLayout); err != nil {
		return err
	}
	sum := sha256.Sum256(fmt.Appendln(nil, origin.SHA256, string(layout), out.plan.Recipe.ImageSize, rounding))
	pair := out.plan.Apply(quantizer, importance, [layouts.PairIDBytes]byte(sum[:]))
	m.Tool, m.Recipe, m.PairID = "blvq "+Version(), recipe, pair.Text.Metadata.String(layouts.PairIDKey)
	m.Source, m.Converter = origin, out.source.converter

	defer runtime.KeepAlive(gguf.NewBallast())
	advance := out.progress.Step("Writing "+out.name(), out.plan.Bytes())
	for i, model := range pair.Models() {
		err := out.Add(pairRoles[i], out.pairNames()[i], func(w io.Writer) error { return model.Write(ctx, progressWriter{w, advance}) })
		if err != nil {
			return err
		}
	}
	return out.addLicense()
}

type progressWriter struct {
	io.Writer
	advance func(int64)
}

func (w progressWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.advance(int64(n))
	return n, err
}

// staged returns the files as they are before publication.
func (out *output) staged() verify.Build { return buildIn(out.Dir(), &out.Manifest) }

func (out *output) addReport(report *verify.Report) error {
	return errors.Join(
		out.Add(manifest.RoleReport, reportJSONFile, func(w io.Writer) error { return WriteJSON(w, report) }),
		out.Add(manifest.RoleReport, reportHTMLFile, func(w io.Writer) error { return render.HTML(w, report.Alone()) }))
}

// publish replaces the folder's build, unless the report says that this one must not ship.
func (out *output) publish(report *verify.Report) (result *Result, err error) {
	result = &Result{Dir: out.dir, Manifest: &out.Manifest, Report: report}
	if report == nil || report.Verdict == verify.Pass {
		return result, out.Commit()
	}
	result.Dir, err = out.Reject()
	return result, err
}
