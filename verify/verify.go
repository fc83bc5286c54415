// Package verify measures written GGUF pairs, whoever made them, and judges them against budgets.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"blvq/internal/arch"
	"blvq/internal/cache"
	"blvq/internal/engine"
	"blvq/layouts/gguf"
	"blvq/layouts/manifest"
	"blvq/plugins/sdk"
	"blvq/progress"
	"blvq/verify/runtimes"
)

// A Build is the files to be judged.
type Build struct {
	Name          string
	Model, MMProj string // paths; MMProj is empty for a text-only model
	// Manifest is nil for a pair that blvq did not make.
	Manifest *manifest.Manifest
}

// A Reference is the float model that builds are measured against.
type Reference struct {
	Name string
	Pair *gguf.Pair
	// Digest identifies the files that the model came from.
	Digest string
	// IsCacheable allows the model's outputs to be cached under Digest.
	IsCacheable bool
}

// Options says how to measure and judge.
type Options struct {
	// Reference may be nil, which leaves only size and integrity.
	Reference *Reference
	// Suite is needed with a reference.
	Suite  *Suite
	Budget *Budget
	// Baseline is the earlier report that the budget's regressions are relative to.
	Baseline *Report
	// Runtime, if set, gives the builds' replies and their cost. The built-in engine still measures fidelity.
	Runtime runtimes.Runtime
	// LlamaCPP is the folder of llama.cpp's programs, or empty for PATH. They measure a reference that the built-in
	// engine cannot run.
	LlamaCPP string
	// Metrics score the replies, besides the built-in ones.
	Metrics  []sdk.Metric
	Progress progress.Reporter
}

// Check finds the mistakes in a budget that show before any build exists.
func (o Options) Check() error {
	budget := cmp.Or(o.Budget, &Budget{})
	return errors.Join(budget.Check(o.Baseline), o.checkPluginMetrics(budget))
}

// A candidate is a build while it is measured.
type candidate struct {
	Build
	report *Report
	pair   *gguf.Pair
	model  *engine.Model // nil if the pair cannot be run
	// mmprojDigest identifies its tensors, once they have been read.
	mmprojDigest string
	// outcomes has one entry for each text and then each prompt of the suite.
	outcomes []*outcome
	exact    map[string]float64
	// fromPlugins defines the metrics that are not built in.
	fromPlugins []definition
}

func (c *candidate) definitions() []definition { return slices.Concat(definitions, c.fromPlugins) }

// Run measures builds on the same samples, sharing the reference's work among them. An error means that there is no
// verdict; a damaged build is a report that fails.
func Run(ctx context.Context, options Options, builds ...Build) (_ *Comparison, err error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	if options.Reference == nil && options.Runtime != nil {
		return nil, fmt.Errorf("runtime %s needs a reference to measure against: give --reference", options.Runtime.Name())
	}
	var candidates []*candidate
	scores := pluginScores{}
	for _, b := range builds {
		c := &candidate{
			Build: b, report: &Report{Version: ReportVersion, Name: b.Name, Runtime: "builtin", Adapters: b.Adapters()},
			exact: map[string]float64{}, fromPlugins: scores.define(options.Metrics),
		}
		candidates = append(candidates, c)
		defer func() {
			if c.pair != nil {
				err = errors.Join(err, c.pair.Close())
			}
		}()
		if err := c.checkIntegrity(); err != nil {
			return nil, err
		}
		if options.Reference == nil {
			c.report.notef("No reference was given, so only size and integrity were checked.")
		}
	}
	if options.Reference != nil {
		if err := measure(ctx, options, candidates); err != nil {
			return nil, err
		}
	}
	if err := scores.gather(ctx, options, candidates); err != nil {
		return nil, err
	}

	budget, comparison := cmp.Or(options.Budget, &Budget{}), &Comparison{Version: ReportVersion, Verdict: Pass}
	for _, c := range candidates {
		c.summarize()
		budget.judge(c, options.Baseline)
		comparison.Reports, comparison.Verdict = append(comparison.Reports, c.report), comparison.Verdict.Worse(c.report.Verdict)
	}
	comparison.compare(candidates)
	return comparison, nil
}

// A session is one reference, and the candidates that are fit to be measured against it.
type session struct {
	Options
	reference  *engine.Model
	candidates []*candidate
	cache      *cache.Cache
	// imageSize is the long side at which the reference sees a picture at full resolution: the largest of the builds'.
	imageSize     int
	showsPictures bool
}

const notMeasured = "Quality was not measured, because an integrity check failed."

func measure(ctx context.Context, options Options, candidates []*candidate) (err error) {
	s := &session{Options: options}
	if s.reference, err = engine.Open(options.Reference.Pair); errors.Is(err, arch.ErrUnsupported) {
		return measureForeign(ctx, options, candidates, err)
	} else if err != nil {
		return fmt.Errorf("reference %s: %w", options.Reference.Name, err)
	}
	s.reference.UseInt16()
	if options.Reference.IsCacheable {
		if s.cache, err = cache.FromEnvironment(); err != nil {
			return err
		}
	}
	for _, c := range candidates {
		c.report.Reference = options.Reference.Name
		if c.report.intact() && c.model == nil {
			return fmt.Errorf("%s cannot be measured: %s", c.Name, c.report.Notes[0])
		}
		if c.report.intact() && c.checkAgainst(options.Reference, s.reference) {
			c.model.RoundLikeLlamaCPP()
			s.candidates = append(s.candidates, c)
		} else {
			c.report.notef(notMeasured)
		}
	}
	if len(s.candidates) == 0 {
		return nil
	}

	texts, prompts, err := s.chooseSamples()
	if err != nil {
		return err
	}
	if err := s.measureTexts(ctx, texts); err != nil {
		return err
	}
	return s.measurePrompts(ctx, prompts)
}

func (s *session) notef(format string, args ...any) {
	for _, c := range s.candidates {
		c.report.notef(format, args...)
	}
}

// remember caches a result. A cache that cannot be written costs time, not the verdict.
func (s *session) remember(key cache.Key, value any) {
	if err := s.cache.Put(key, value); err != nil {
		s.Progress.Notef("The cache is not used: %v", err)
		s.cache = nil
	}
}

func (s *session) any(holds func(*candidate) bool) bool {
	return slices.ContainsFunc(s.candidates, holds)
}
