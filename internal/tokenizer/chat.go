package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// MediaMarker stands for the image in a question. As in llama.cpp, the template sees it as ordinary text.
const MediaMarker = "<__media__>"

// answerMarker holds a reply's place while the template is rendered, so that users' text never passes through it.
const answerMarker = "<__answer__>"

// ErrTemplate is wrapped by the error of a chat template that cannot be run.
var ErrTemplate = errors.New("chat template")

// learnTemplate finds the form in which the template takes messages, and the token with which it ends a turn.
func (t *Tokenizer) learnTemplate() (err error) {
	t.chat = rendering{Template: t.ChatTemplate, BOS: t.spelling(t.BOS), EOS: t.spelling(t.EOS)}
	for _, t.chat.NeedsParts = range []bool{false, true} {
		var text string
		if text, err = t.render(MediaMarker, true); errors.Is(err, errExhausted) {
			break
		}
		if strings.Contains(text, MediaMarker) && strings.Contains(text, answerMarker) {
			t.endOfTurn, err = t.findEndOfTurn()
			return err
		}
	}
	return cmp.Or(err, errors.New("the chat template does not render a user's turn and an assistant's"))
}

func (t *Tokenizer) render(question string, answered bool) (string, error) {
	r := t.chat
	r.Question, r.Answered = question, answered
	switch {
	case r.Template == "" && answered:
		return question + "\n" + answerMarker, nil
	case r.Template == "":
		return question + "\n", nil
	}
	text, err := runTemplate(r)
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrTemplate, err)
	}
	return text, nil
}

func (t *Tokenizer) withBOS(ids []int32) []int32 {
	if !t.AddBOS || t.spelling(t.BOS) == "" || len(ids) > 0 && ids[0] == int32(t.BOS) {
		return ids
	}
	return slices.Insert(ids, 0, int32(t.BOS))
}

// Prompt returns the tokens from which a model answers a question. If image is not nil, those ids take the place of
// the question's MediaMarker, or else go first.
func (t *Tokenizer) Prompt(question string, image []int32) ([]int32, error) {
	if image != nil && !strings.Contains(question, MediaMarker) {
		question = MediaMarker + question
	}
	text, err := t.render(question, false)
	if err != nil {
		return nil, err
	}
	before, after, _ := strings.Cut(text, MediaMarker)
	opening, err := t.Encode(before)
	if err != nil {
		return nil, err
	}
	closing, err := t.Encode(after)
	return t.withBOS(slices.Concat(opening, image, closing)), err
}

// Exchange returns the tokens of a question and its answer, up to the token that ends the turn.
func (t *Tokenizer) Exchange(question, answer string) ([]int32, error) {
	before, after, err := t.aroundAnswer(question)
	if err != nil {
		return nil, err
	}
	if end := t.spelling(t.endOfTurn); end != "" {
		after = strings.SplitAfterN(after, end, 2)[0]
	}
	ids, err := t.encode(before+answer+after, len(before), len(before)+len(answer))
	return t.withBOS(ids), err
}

func (t *Tokenizer) aroundAnswer(question string) (before, after string, err error) {
	text, err := t.render(strings.ReplaceAll(question, MediaMarker, ""), true)
	at := strings.LastIndex(text, answerMarker)
	if err != nil || at < 0 {
		return "", "", errors.Join(errors.New("the chat template does not render an assistant's turn"), err)
	}
	return text[:at], text[at+len(answerMarker):], nil
}

// EndOfTurn returns the added token with which the template closes an assistant's turn, or None.
func (t *Tokenizer) EndOfTurn() int { return t.endOfTurn }

func (t *Tokenizer) findEndOfTurn() (int, error) {
	_, after, err := t.aroundAnswer("?")
	if err != nil {
		return None, err
	}
	ids, err := t.Encode(after)
	if i := slices.IndexFunc(ids, t.isAdded); i >= 0 {
		return int(ids[i]), err
	}
	return None, err
}
