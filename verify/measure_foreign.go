package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"blvq/internal/dataset"
	"blvq/internal/kernels"
	"blvq/internal/parallel"
	"blvq/internal/temporary"
	"blvq/layouts/gguf"
	"blvq/verify/runtimes"
)

// foreignChunkLen is llama-perplexity's usual chunk.
const foreignChunkLen = 512

// measureForeign measures fidelity on text through llama.cpp, for a reference that the engine cannot run, and why not.
func measureForeign(ctx context.Context, options Options, candidates []*candidate, why error) (err error) {
	program, err := runtimes.FindPerplexity(options.LlamaCPP)
	if err != nil {
		return fmt.Errorf("reference %s: %w by the built-in engine, and %w", options.Reference.Name, why, err)
	}
	dir, remove, err := temporary.Dir()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, remove()) }()
	job, err := stageForeign(ctx, options, dir)
	if err != nil {
		return err
	}
	tick := options.Progress.Count("Scoring held-out text with llama.cpp", 1+len(candidates))
	reference, err := program.Predict(ctx, job)
	if err != nil {
		return fmt.Errorf("reference %s: %w", options.Reference.Name, err)
	}
	defer func() { err = errors.Join(err, reference.Close()) }()
	tick()

	for _, c := range candidates {
		c.report.Reference = options.Reference.Name
		job.Model, job.Output = c.Model, filepath.Join(dir, "build.logits")
		if !c.report.intact() {
			c.report.notef(notMeasured)
		} else if err := c.measureForeign(ctx, program, job, reference); err != nil {
			return fmt.Errorf("%s: %w", c.Name, err)
		}
		tick()
	}
	return nil
}

// stageForeign writes the reference and the text into dir, since llama.cpp reads only files.
func stageForeign(ctx context.Context, options Options, dir string) (runtimes.TextJob, error) {
	model, suite := options.Reference.Pair.Text, options.Suite
	job := runtimes.TextJob{
		Model: filepath.Join(dir, "reference.gguf"), Text: filepath.Join(dir, "text.txt"), Output: filepath.Join(dir, "reference.logits"),
		Chunks: suite.Samples,
	}
	contextKey := model.Metadata.String("general.architecture") + ".context_length"
	if err := model.Metadata.Load(gguf.Field{Key: contextKey, Pointer: &job.ChunkLen}); err != nil {
		return job, err
	}
	job.ChunkLen = min(job.ChunkLen, foreignChunkLen)
	text := cmp.Or(strings.ReplaceAll(suite.text, "\r\n", "\n"), strings.Join(suite.captions.Texts, "\n"))
	file, err := os.Create(job.Model)
	if err != nil {
		return job, err
	}
	return job, errors.Join(model.Write(ctx, file), file.Close(), os.WriteFile(job.Text, []byte(text), 0o600))
}

func (c *candidate) measureForeign(ctx context.Context, program runtimes.Perplexity, job runtimes.TextJob, reference *runtimes.Predictions) error {
	build, err := program.Predict(ctx, job)
	if err != nil {
		return err
	}
	var mismatch error
	if build.Vocabulary != reference.Vocabulary || !slices.EqualFunc(build.Chunks, reference.Chunks, slices.Equal) {
		mismatch = errors.New("llama.cpp cuts the text into other tokens than for the reference")
	}
	if !c.report.check("tokens", "llama.cpp loads the model, and cuts the text into the reference's tokens.", mismatch) {
		c.report.notef(notMeasured)
		return build.Close()
	}

	c.outcomes = make([]*outcome, len(reference.Chunks))
	parallel.For(len(c.outcomes), func(chunk int) {
		o := &outcome{sample: &sample{kind: heldOutText}}
		expected, got, scratch := make([]float32, reference.Vocabulary), make([]float32, reference.Vocabulary), &kernels.Buffer{}
		for i, token := range reference.Predicted(chunk) {
			reference.LogProbabilities(expected, chunk, i)
			build.LogProbabilities(got, chunk, i)
			o.scores = append(o.scores, scoreLogits(expected, got, token, scratch))
		}
		c.outcomes[chunk] = o
	})
	c.report.Runtime, c.report.Data = "llama.cpp", &Data{
		Digest: dataset.Digest(fmt.Append(nil, reference.Chunks)), Texts: len(c.outcomes),
		Summary: fmt.Sprintf("Measured by llama-perplexity on %d held-out texts of %d tokens. Replies and pictures were not measured.", len(c.outcomes), job.ChunkLen),
	}
	return build.Close()
}
