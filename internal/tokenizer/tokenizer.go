package tokenizer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"

	"blvq/internal/arch"
)

// A Tokenizer is safe for concurrent use.
type Tokenizer struct {
	*Vocabulary
	ids        map[string]int32
	ranks      map[[2]string]int
	patterns   []*regexp2.Regexp
	wholeWords bool
	added      [256][]int32 // control and user-defined tokens by first byte, longest first
	stops      map[int32]bool
	chat       rendering // without a question
	endOfTurn  int
}

// stopSpellings end generation in llama.cpp whatever the metadata says.
var stopSpellings = []string{
	"<end_of_utterance>", "<|im_end|>", "<|endoftext|>", "<|end_of_text|>", "<|eot_id|>", "<|eom_id|>", "<|end|>",
	"<end_of_turn>", "</s>", "<eos>", "<EOT>", "<|fim_pad|>", "<|repo_name|>", "<reponame>", "<|file_sep|>",
}

// AlwaysStops reports whether llama.cpp ends generation at a token of this spelling, unasked.
func AlwaysStops(spelling string) bool { return slices.Contains(stopSpellings, spelling) }

// New prepares a vocabulary for use.
func New(v *Vocabulary) (*Tokenizer, error) {
	s, ok := splitterNamed(v.Splitter)
	if v.Model != ByteLevelBPE || !ok {
		return nil, fmt.Errorf("tokenizer %q with pre-tokenizer %q is %w", v.Model, v.Splitter, arch.ErrUnsupported)
	}
	if len(v.Types) != len(v.Tokens) {
		return nil, fmt.Errorf("the tokenizer has %d tokens and %d token types", len(v.Tokens), len(v.Types))
	}
	t := &Tokenizer{
		Vocabulary: v, wholeWords: s.wholeWords, stops: map[int32]bool{},
		ids: make(map[string]int32, len(v.Tokens)), ranks: make(map[[2]string]int, len(v.Merges)),
	}
	for _, pattern := range s.patterns {
		t.patterns = append(t.patterns, regexp2.MustCompile(pattern))
	}
	for id, token := range v.Tokens {
		if _, seen := t.ids[token]; seen {
			return nil, fmt.Errorf("the tokenizer lists %q twice", token)
		}
		t.ids[token] = int32(id)
		if token != "" && t.isAdded(int32(id)) {
			t.added[token[0]] = append(t.added[token[0]], int32(id))
		}
	}
	for _, ids := range t.added {
		slices.SortFunc(ids, func(a, b int32) int { return cmp.Compare(len(v.Tokens[b]), len(v.Tokens[a])) })
	}
	for rank, pair := range slices.Backward(v.Merges) {
		left, right, _ := strings.Cut(pair, " ")
		t.ranks[[2]string{left, right}] = rank
	}
	for _, id := range []int{v.EOS, v.EOT, v.EOM} {
		t.stops[int32(id)] = true
	}
	for _, spelling := range stopSpellings {
		if id, ok := t.ids[spelling]; ok {
			t.stops[id] = true
		}
	}
	return t, t.learnTemplate()
}

func (t *Tokenizer) isAdded(id int32) bool {
	return t.Types[id] == Control || t.Types[id] == UserDefined || t.Types[id] == Unknown
}

// spelling returns a token as it is written in the vocabulary, or "" for an id that names none.
func (t *Tokenizer) spelling(id int) string {
	if id < 0 || id >= len(t.Tokens) {
		return ""
	}
	return t.Tokens[id]
}

// Stops reports whether llama.cpp ends generation at this token.
func (t *Tokenizer) Stops(id int32) bool { return t.stops[id] }

// Lookup finds the single token that stands for text.
func (t *Tokenizer) Lookup(text string) (int32, error) {
	for _, spelling := range []string{text, spell(text)} {
		if id, ok := t.ids[spelling]; ok {
			return id, nil
		}
	}
	return 0, fmt.Errorf("the tokenizer has no token for %q", text)
}

// Encode tokenizes text, control tokens included. It adds no BOS.
func (t *Tokenizer) Encode(text string) ([]int32, error) { return t.encode(text, 0, 0) }

// EncodePlain tokenizes a document, in which control tokens are only text. It adds BOS if the model wants one.
func (t *Tokenizer) EncodePlain(text string) ([]int32, error) {
	ids, err := t.encode(text, 0, len(text))
	return t.withBOS(ids), err
}

// encode is Encode, but control tokens that overlap text[plainFrom:plainTo] stay text.
func (t *Tokenizer) encode(text string, plainFrom, plainTo int) ([]int32, error) {
	var ids []int32
	words := func(run string) error {
		return split([]rune(run), t.patterns, func(word string) { ids = t.appendWord(ids, word) })
	}
	start := 0
	for at := 0; at < len(text); at++ {
		for _, id := range t.added[text[at]] {
			end := at + len(t.Tokens[id])
			if !strings.HasPrefix(text[at:], t.Tokens[id]) || t.Types[id] != UserDefined && at < plainTo && end > plainFrom {
				continue
			}
			if err := words(text[start:at]); err != nil {
				return nil, err
			}
			ids, start, at = append(ids, id), end, end-1
			break
		}
	}
	err := words(text[start:])
	return ids, err
}

// AppendText appends a token's bytes, which may be part of a character. Control tokens have none.
func (t *Tokenizer) AppendText(text []byte, id int32) []byte {
	switch t.Types[id] {
	case Normal:
		for _, r := range t.Tokens[id] {
			if b, ok := runeToByte[r]; ok {
				text = append(text, b)
			} else {
				text = utf8.AppendRune(text, r)
			}
		}
	case UserDefined:
		text = append(text, t.Tokens[id]...)
	}
	return text
}

// Decode returns the text of a reply.
func (t *Tokenizer) Decode(ids []int32) string {
	var text []byte
	for _, id := range ids {
		text = t.AppendText(text, id)
	}
	return strings.ToValidUTF8(string(text), "\uFFFD")
}
