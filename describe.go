package blvq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"blvq/internal/dataset"
	"blvq/internal/engine"
	"blvq/internal/imaging"
	"blvq/progress"
)

// DefaultMaxTokens is the longest description, unless another length is given.
const DefaultMaxTokens = 256

// DescribeOptions is the input of Describe.
type DescribeOptions struct {
	// Model may also be a quantized build.
	Model ModelOptions
	// Images are the paths of photos and videos. A text-only model takes none.
	Images    []string
	Prompt    string
	MaxTokens int
	// OnText, if set, is given the description piece by piece, in whole characters.
	OnText   func(text string)
	Progress progress.Reporter
}

// A Description is a model's answer.
type Description struct {
	Text         string `json:"text"`
	PromptTokens int    `json:"prompt_tokens"`
	Tokens       int    `json:"tokens"`
	// Finished is false if the answer was cut off at MaxTokens.
	Finished bool `json:"finished"`
}

// Describe captions photos and videos, all in one prompt, as llama.cpp would at temperature 0.
func Describe(ctx context.Context, o DescribeOptions) (_ *Description, err error) {
	if o.MaxTokens < 0 {
		return nil, errors.New("the number of tokens must be positive")
	}
	frames, err := dataset.Shot{Paths: o.Images}.Load(ctx)
	if err != nil {
		return nil, err
	}
	s, err := o.Model.open(ctx, o.Progress)
	if err != nil {
		return nil, err
	}
	defer closeInto(&err, s)
	model, err := engine.Open(s.Pair)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.Model.Model, err)
	}
	model.RoundLikeLlamaCPP()

	var tiles []imaging.Tiles
	var tick func()
	switch {
	case frames != nil && model.Vision == nil:
		return nil, errors.New("the model has no vision tower; for a GGUF, give its mmproj with --mmproj")
	case frames == nil && model.Vision != nil:
		return nil, errors.New("give the photo or video to describe with --image")
	case frames != nil:
		passes := 0
		for _, frame := range frames {
			cut := model.Vision.Tiling().Cut(frame)
			tiles, passes = append(tiles, cut), passes+len(cut.Images)
		}
		tick = o.Progress.Count("Encoding tiles", passes)
	}
	prompt, err := model.Ask(ctx, cmp.Or(o.Prompt, DefaultPrompt), tiles, tick)
	if err != nil {
		return nil, err
	}

	var pending []byte // a token can end inside a character
	emit := func(_ int, token int32) {
		pending = model.Tokenizer.AppendText(pending, token)
		n := 0
		for n < len(pending) && utf8.FullRune(pending[n:]) {
			_, size := utf8.DecodeRune(pending[n:])
			n += size
		}
		if o.OnText != nil && n > 0 {
			o.OnText(string(pending[:n]))
		}
		pending = pending[n:]
	}
	replies, err := model.Generate(ctx, []engine.Sequence{prompt}, cmp.Or(o.MaxTokens, DefaultMaxTokens), emit)
	if err != nil {
		return nil, err
	}
	reply := replies[0]
	return &Description{strings.TrimSpace(model.Tokenizer.Decode(reply.Tokens)), len(prompt.Tokens), len(reply.Tokens), reply.Stopped}, nil
}
