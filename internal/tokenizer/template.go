package tokenizer

import (
	"fmt"

	"github.com/ardanlabs/jinja"
)

// Real templates have under 20 kB, and add a few hundred bytes to a question.
const (
	maxTemplateBytes = 250_000
	maxRenderedBytes = 1_000_000
)

// A rendering is all that one run of a chat template depends on. It lays out a user's turn, and then either a whole
// assistant's turn around answerMarker or its opening.
type rendering struct {
	Template, BOS, EOS string
	// NeedsParts is set for a template that takes a message's content only as a list of typed parts.
	NeedsParts bool
	Question   string
	Answered   bool
}

// runHere can bound neither time nor memory: see IsolateTemplates.
func (r rendering) runHere() (text string, err error) {
	if len(r.Template) > maxTemplateBytes {
		return "", fmt.Errorf("it has %d bytes, and the limit is %d", len(r.Template), maxTemplateBytes)
	}
	// The library panics on some templates, such as one that repeats a text -1 times.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it cannot be evaluated: %v", cause)
		}
	}()
	template, err := jinja.Compile(r.Template)
	if err != nil {
		return "", err
	}
	messages := []any{r.message("user", r.Question)}
	if r.Answered {
		messages = append(messages, r.message("assistant", answerMarker))
	}
	text, err = template.Render(map[string]any{
		"messages": messages, "add_generation_prompt": !r.Answered, "bos_token": r.BOS, "eos_token": r.EOS,
		// A template that prints today's date would give another build every day.
		"strftime_now": jinja.NewCallable("strftime_now", func([]jinja.Value, map[string]jinja.Value) (jinja.Value, error) {
			return jinja.NewString("01 Jan 2026"), nil
		}),
	})
	if len(text) > maxRenderedBytes {
		return "", fmt.Errorf("it writes %d bytes, and the limit is %d", len(text), maxRenderedBytes)
	}
	return text, err
}

func (r rendering) message(role, text string) any {
	if r.NeedsParts {
		return map[string]any{"role": role, "content": []any{map[string]any{"type": "text", "text": text}}}
	}
	return map[string]any{"role": role, "content": text}
}
