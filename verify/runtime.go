package verify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"blvq/internal/arch"
	"blvq/internal/atomicfile"
	"blvq/internal/engine"
	"blvq/internal/imaging"
	"blvq/internal/kernels"
	"blvq/internal/temporary"
	"blvq/verify/runtimes"
)

// askRuntime has the user's llama.cpp answer the prompts. Cost is taken only from those at the shipped tiling.
func (s *session) askRuntime(ctx context.Context, c *candidate, outcomes []*outcome) (err error) {
	if s.Runtime == nil {
		return nil
	}
	var shipped, reduced []*outcome
	for _, o := range outcomes {
		if o.frames == nil || o.fullResolution {
			shipped = append(shipped, o)
		} else if !s.Runtime.TimingOnly() {
			reduced = append(reduced, o)
		}
	}
	tick := s.Progress.Count(fmt.Sprintf("Running %s in %s", c.Name, s.Runtime.Name()), len(shipped)+len(reduced))
	result, err := s.runJob(ctx, c, c.MMProj, shipped, tick)
	if err != nil {
		return err
	}
	c.report.Runtime = fmt.Sprintf("%s (%s)", s.Runtime.Name(), result.Version)
	c.exact["load_time"] = result.Load.Seconds()
	if result.PeakBytes > 0 {
		c.exact["peak_memory"] = float64(result.PeakBytes)
	}
	if len(reduced) == 0 {
		return nil
	}

	// llama.cpp takes the image size from the mmproj alone, so fewer tiles need a copy of it.
	dir, remove, err := temporary.Dir()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, remove()) }()
	mmproj, path := c.pair.Vision.Clone(), filepath.Join(dir, "mmproj.gguf")
	mmproj.Metadata.Set(arch.ImageSizeKey, c.model.Vision.TileSize)
	if err := atomicfile.Write(path, func(w io.Writer) error { return mmproj.Write(ctx, w) }); err != nil {
		return err
	}
	_, err = s.runJob(ctx, c, path, reduced, tick)
	return err
}

func (s *session) runJob(ctx context.Context, c *candidate, mmproj string, outcomes []*outcome, tick func()) (*runtimes.Result, error) {
	job := runtimes.Job{Model: c.Model, MMProj: mmproj, MaxTokens: s.Suite.MaxTokens, Done: tick}
	for _, o := range outcomes {
		request, prompt, err := c.request(ctx, o.sample)
		if err != nil {
			return nil, err
		}
		job.Requests, job.Context = append(job.Requests, request), max(job.Context, len(prompt)+job.MaxTokens)
	}
	result, err := s.Runtime.Run(ctx, job)
	if err != nil {
		return nil, fmt.Errorf("runtime %s: %w", s.Runtime.Name(), err)
	}
	for i, o := range outcomes {
		o.fromRuntime = &result.Replies[i]
	}
	return result, nil
}

// request sends pictures as PNG, upright, so that the runtime sees the same pixels as the built-in engine.
func (c *candidate) request(ctx context.Context, p *sample) (request runtimes.Request, prompt []int32, err error) {
	request.Question = p.question
	if p.frames == nil {
		prompt, err = c.model.Tokenizer.Prompt(p.question, nil)
		return request, prompt, err
	}
	frames, err := p.frames(ctx)
	if err != nil {
		return request, nil, err
	}
	grids := make([]imaging.Tiles, len(frames))
	request.PNGs = make([][]byte, len(frames))
	for i, frame := range frames {
		if request.PNGs[i], err = frame.PNG(); err != nil {
			return request, nil, err
		}
		grids[i].Cols, grids[i].Rows = p.tiling(c.model, c.model.Vision.LongestEdge).Grid(frame.Width, frame.Height)
	}
	prompt, err = c.model.Prompt(p.question, grids...)
	return request, prompt, err
}

// followRuntime takes the runtime's replies as the build's, and checks the built-in engine against them token by token.
func (c *candidate) followRuntime(ctx context.Context, prompts []engine.Sequence, outcomes []*outcome) error {
	text, replies := c.model.Text, make([][]int32, len(outcomes))
	for i, o := range outcomes {
		replies[i], o.reply, o.stopped = o.fromRuntime.Tokens, o.fromRuntime.Text, o.fromRuntime.Stopped
	}
	p, err := follow(ctx, text, prompts, replies)
	if err != nil {
		return err
	}
	var buffer kernels.Buffer
	for i, o := range outcomes {
		if len(replies[i]) == 0 {
			continue
		}
		logits := buffer.Take(len(replies[i]) * text.Vocabulary)
		if err := text.Logits(logits, p.hidden[0]); err != nil {
			return err
		}
		p.hidden = p.hidden[1:]
		for position, token := range replies[i] {
			o.runtimeScores = append(o.runtimeScores, tokenScore{agrees: engine.Likeliest(logits[position*text.Vocabulary:][:text.Vocabulary]) == token})
		}
	}
	return nil
}
