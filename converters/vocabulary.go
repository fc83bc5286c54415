package converters

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"blvq/internal/tokenizer"
)

// tokenizerJSON is the Hugging Face tokenizers format, as far as llama.cpp can follow it.
type tokenizerJSON struct {
	Added         []addedToken   `json:"added_tokens"`
	Normalizer    *tokenizerStep `json:"normalizer"`
	PreTokenizer  *tokenizerStep `json:"pre_tokenizer"`
	PostProcessor *tokenizerStep `json:"post_processor"`
	Model         struct {
		Type         string          `json:"type"`
		Vocab        json.RawMessage `json:"vocab"`
		Merges       json.RawMessage `json:"merges"`
		ByteFallback bool            `json:"byte_fallback"`
		IgnoreMerges bool            `json:"ignore_merges"`
	} `json:"model"`
}

type addedToken struct {
	ID      int    `json:"id"`
	Content string `json:"content"`
	Special bool   `json:"special"`
}

type tokenizerStep struct {
	Type          string          `json:"type"`
	Normalizers   []tokenizerStep `json:"normalizers"`
	PreTokenizers []tokenizerStep `json:"pretokenizers"`
	Processors    []tokenizerStep `json:"processors"`

	IndividualDigits bool   `json:"individual_digits"`
	AddPrefixSpace   bool   `json:"add_prefix_space"`
	UseRegex         *bool  `json:"use_regex"`
	Behavior         string `json:"behavior"`
	Invert           bool   `json:"invert"`
	Pattern          struct{ Regex string }
	Single           []struct{ SpecialToken *struct{ ID string } }
}

// flatten lists the steps inside any sequences.
func (s *tokenizerStep) flatten() (steps []tokenizerStep) {
	if s == nil {
		return nil
	}
	if s.Type != "Sequence" {
		return []tokenizerStep{*s}
	}
	for _, inner := range slices.Concat(s.Normalizers, s.PreTokenizers, s.Processors) {
		steps = append(steps, inner.flatten()...)
	}
	return steps
}

// readVocabulary gathers the tokenizer for a model with the given number of embedding rows.
func (c *checkpoint) readVocabulary(rows int, hasProcessor bool) (*tokenizer.Vocabulary, error) {
	file, err := c.tokenizerFrom.read()
	if err != nil {
		return nil, err
	}
	v := &tokenizer.Vocabulary{Model: tokenizer.ByteLevelBPE}
	if v.Splitter, err = file.splitter(); err == nil {
		err = errors.Join(file.fillTokens(v, rows), file.fillMerges(v))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", tokenizerFile, err)
	}
	var templateFile string
	if v.ChatTemplate, templateFile, err = c.readChatTemplate(hasProcessor); err != nil {
		return nil, err
	}
	if err = c.fillSpecialTokens(v, file.leadingToken()); errors.Is(err, tokenizer.ErrTemplate) {
		err = fmt.Errorf("%s: %w", templateFile, err)
	}
	return v, err
}

// tokenizerFolders says where tokenizer.json is, and where its settings are. A slow tokenizer saves only the latter.
type tokenizerFolders struct{ vocabulary, settings folder }

func (f tokenizerFolders) read() (*tokenizerJSON, error) {
	if !f.vocabulary.has(tokenizerFile) {
		return nil, errors.New("there is no " + tokenizerFile + ": save the tokenizer beside the model with save_pretrained")
	}
	file := &tokenizerJSON{}
	if err := f.vocabulary.readJSON(tokenizerFile, file); err != nil {
		return nil, err
	}
	return file, file.addConfiguredTokens(f.settings)
}

// addConfiguredTokens adds the tokens that only the tokenizer's settings list, as transformers does when it loads them.
func (f *tokenizerJSON) addConfiguredTokens(dir folder) error {
	var settings struct {
		Added map[int]addedToken `json:"added_tokens_decoder"`
	}
	err := dir.readJSON(tokenizerSettings, &settings)
	for _, token := range f.Added {
		if other, ok := settings.Added[token.ID]; ok && other.Content != token.Content {
			return fmt.Errorf("token %d is %q in %s and %q in %s: rename it in both files", token.ID, token.Content, tokenizerFile, other.Content, tokenizerSettings)
		}
		delete(settings.Added, token.ID)
	}
	for id, token := range settings.Added {
		token.ID = id
		f.Added = append(f.Added, token)
	}
	return err
}

// splitter recognises the pre-tokenizer by its structure, so that edits to the vocabulary do not matter.
func (f *tokenizerJSON) splitter() (string, error) {
	if cmp.Or(f.Model.Type, "BPE") != "BPE" || f.Model.ByteFallback {
		return "", errors.New("only byte-level BPE is supported, not SentencePiece or WordPiece")
	}
	for _, s := range f.Normalizer.flatten() {
		// Qwen's NFC leaves nearly all text as it is, and llama.cpp runs those models without it.
		if s.Type != "NFC" {
			return "", fmt.Errorf("llama.cpp would not apply its %s normalizer", s.Type)
		}
	}
	var patterns []string
	byteLevel := false
	for _, s := range f.PreTokenizer.flatten() {
		switch {
		case s.Type == "Digits" && s.IndividualDigits:
			patterns = append(patterns, tokenizer.DigitPattern)
		case s.Type == "Split" && s.Behavior == "Isolated" && !s.Invert:
			patterns = append(patterns, s.Pattern.Regex)
		case s.Type == "ByteLevel" && !s.AddPrefixSpace:
			if byteLevel = true; s.UseRegex == nil || *s.UseRegex {
				patterns = append(patterns, tokenizer.GPT2Pattern)
			}
		default:
			return "", fmt.Errorf("its %s pre-tokenizer, with these settings, is not supported", s.Type)
		}
	}
	name := tokenizer.SplitterFor(patterns, f.Model.IgnoreMerges)
	if name == "" || !byteLevel {
		return "", fmt.Errorf("no known llama.cpp pre-tokenizer splits text by the patterns %#q, with ignore_merges %v", patterns, f.Model.IgnoreMerges)
	}
	return name, nil
}

// leadingToken returns the special token that is put before every text, if any.
func (f *tokenizerJSON) leadingToken() string {
	for _, s := range f.PostProcessor.flatten() {
		if len(s.Single) > 0 && s.Single[0].SpecialToken != nil {
			return s.Single[0].SpecialToken.ID
		}
	}
	return ""
}

func (f *tokenizerJSON) fillTokens(v *tokenizer.Vocabulary, rows int) error {
	var ids map[string]int
	if err := json.Unmarshal(f.Model.Vocab, &ids); err != nil {
		return fmt.Errorf("vocab: %w", err)
	}
	v.Tokens, v.Types = make([]string, rows), slices.Repeat([]int32{tokenizer.Unused}, rows)
	rowless := map[string]bool{}
	place := func(id int, token string, kind int32) {
		if id < 0 || id >= rows {
			rowless[token] = true
		} else {
			v.Tokens[id], v.Types[id] = token, kind
		}
	}
	for token, id := range ids {
		place(id, token, tokenizer.Normal)
	}
	for _, added := range f.Added {
		if added.Special || strings.HasPrefix(added.Content, "<|") && strings.HasSuffix(added.Content, "|>") {
			place(added.ID, added.Content, tokenizer.Control)
		} else {
			place(added.ID, added.Content, tokenizer.UserDefined)
		}
	}
	if names := slices.Sorted(maps.Keys(rowless)); len(names) > 0 {
		return fmt.Errorf("%d tokens, such as %q, lie beyond the model's %d embedding rows: call resize_token_embeddings before training, and save the embeddings",
			len(names), names[:min(len(names), 5)], rows)
	}
	for id, kind := range v.Types {
		if kind == tokenizer.Unused {
			v.Tokens[id] = fmt.Sprintf("[PAD%d]", id)
		}
	}
	return nil
}

// fillMerges reads both spellings of a merge: "a b", and ["a", "b"].
func (f *tokenizerJSON) fillMerges(v *tokenizer.Vocabulary) error {
	var merges []any
	if err := json.Unmarshal(f.Model.Merges, &merges); err != nil {
		return fmt.Errorf("merges: %w", err)
	}
	for _, merge := range merges {
		if pair, ok := merge.([]any); ok && len(pair) == 2 {
			merge = fmt.Sprint(pair[0], " ", pair[1])
		}
		text, ok := merge.(string)
		if !ok {
			return fmt.Errorf("merge %v is not a pair", merge)
		}
		v.Merges = append(v.Merges, text)
	}
	return nil
}
