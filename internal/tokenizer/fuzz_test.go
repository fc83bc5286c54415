package tokenizer

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"blvq/internal/testkit"
	"blvq/layouts/gguf"
)

const chatML = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}" +
	"{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"

// smallVocabulary has merges and added tokens, but lacks most bytes.
func smallVocabulary(splitter, template string) *Vocabulary {
	return &Vocabulary{
		Model: ByteLevelBPE, Splitter: splitter, ChatTemplate: template, BOS: 0, EOS: 1, EOT: None, EOM: None,
		Tokens: []string{"<|im_start|>", "<|im_end|>", "<row>", "a", "b", "aa", "ab", "aab", "Ġa", "12"},
		Types:  []int32{Control, Control, UserDefined, Normal, Normal, Normal, Normal, Normal, Normal, Normal},
		Merges: []string{"a b", "a a", "a ab", "Ġ a", "1 2"},
	}
}

// completeTokenizers can spell any text. There is one for each splitter.
func completeTokenizers() (tokenizers []*Tokenizer) {
	for _, name := range slices.Sorted(maps.Keys(splitters)) {
		v := smallVocabulary(name, chatML)
		for _, r := range byteToRune {
			if !slices.Contains(v.Tokens, string(r)) {
				v.Tokens, v.Types = append(v.Tokens, string(r)), append(v.Types, Normal)
			}
		}
		tokenizers = append(tokenizers, testkit.Must(New(v)))
	}
	return tokenizers
}

// FuzzTokenizer loads a vocabulary from a GGUF's header, and gives a text to it and to sound ones. The template is one
// of a few: a library parses it, and only a process of its own can bound what it does.
func FuzzTokenizer(f *testing.F) {
	templates := []string{
		"", chatML, "{{ bos_token }}{% for m in messages %}{{ m.content[0].text }}{{ eos_token }}{% endfor %}",
		// This ends only some turns with a token, which made Exchange slice out of range.
		"{% for m in messages %}{{ m.content }}{% endfor %}{% if messages[0].content == '?' %}<|im_end|>{% endif %}",
	}
	texts := []string{"aab aa 1234", "It's <row><|im_end|>\r\n\n  x", "नमस्ते 👩‍🦯\xff\x00", MediaMarker + answerMarker}
	for i, name := range slices.Sorted(maps.Keys(splitters)) {
		m := &gguf.Model{}
		smallVocabulary(name, "").Store(&m.Metadata)
		f.Add(testkit.Must(m.Header()), uint8(i), texts[i%len(texts)])
	}
	complete := completeTokenizers()

	f.Fuzz(func(t *testing.T, header []byte, choice uint8, text string) {
		wantRoundTrip(t, complete[int(choice)%len(complete)], text)
		m, _, err := gguf.ParseHeader(header)
		if err != nil {
			return
		}
		m.Metadata.Set("tokenizer.chat_template", templates[int(choice)%len(templates)])
		testkit.WantProportionate(t, len(header)+len(text), 5000, func() {
			if v, err := ReadVocabulary(m.Metadata); err == nil {
				if loaded, err := New(v); err == nil {
					wantKnownIDs(t, loaded, text)
				}
			}
		})
	})
}

func wantRoundTrip(t *testing.T, tokenizer *Tokenizer, text string) {
	ids := testkit.Must(tokenizer.EncodePlain(text))
	if slices.ContainsFunc(ids, func(id int32) bool { return tokenizer.Types[id] == Control }) {
		t.Errorf("%q gave a control token: %v", text, ids)
	}
	// Each byte that is not UTF-8 becomes U+FFFD.
	if got, want := tokenizer.Decode(ids), strings.Map(func(r rune) rune { return r }, text); got != want {
		t.Errorf("%q came back as %q", want, got)
	}
}

func wantKnownIDs(t *testing.T, tokenizer *Tokenizer, text string) {
	// A template may refuse a question, and then there are no ids.
	prompt, _ := tokenizer.Prompt(text, nil)
	exchange, _ := tokenizer.Exchange(text, text)
	ids := slices.Concat(prompt, exchange, testkit.Must(tokenizer.Encode(text)))
	if slices.ContainsFunc(ids, func(id int32) bool { return id < 0 || int(id) >= len(tokenizer.Tokens) }) {
		t.Fatalf("%v are not all among the %d tokens", ids, len(tokenizer.Tokens))
	}
	if decoded := tokenizer.Decode(ids); !utf8.ValidString(decoded) {
		t.Errorf("%q is not UTF-8", decoded)
	}
}
