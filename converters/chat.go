package converters

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"blvq/internal/tokenizer"
)

// A tokenName is written either as a string or as an object with a content field.
type tokenName string

func (n *tokenName) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(n))
	}
	return json.Unmarshal(data, &struct{ Content *string }{(*string)(n)})
}

// oneOrMany is written either as a number or as a list.
type oneOrMany[T int | float32] []T

func (values *oneOrMany[T]) UnmarshalJSON(data []byte) error {
	if data[0] != '[' && string(data) != "null" {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]T)(values))
}

// A templateText is written either as a string or as a list of named templates, of which the default counts.
type templateText string

func (t *templateText) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(t))
	}
	var named []struct{ Name, Template string }
	err := json.Unmarshal(data, &named)
	for _, n := range named {
		if n.Name == "default" {
			*t = templateText(n.Template)
		}
	}
	return err
}

// The files that may hold a chat template, in the order in which transformers looks.
var (
	tokenizerTemplateFiles = []string{jinjaTemplateFile, tokenizerSettings, jsonTemplateFile}
	processorTemplateFiles = []string{processorFile, jsonTemplateFile, jinjaTemplateFile, tokenizerSettings}
)

// readChatTemplate takes the template from the first file that has one.
func (c *checkpoint) readChatTemplate(hasProcessor bool) (chosen, chosenFile string, _ error) {
	files := tokenizerTemplateFiles
	if hasProcessor {
		files = processorTemplateFiles
	}
	for _, name := range files {
		template, err := c.templateFrom.templateIn(name)
		switch {
		case err != nil:
			return "", "", err
		case chosen == "":
			chosen, chosenFile = template, name
		case template != "" && strings.TrimSpace(template) != strings.TrimSpace(chosen):
			c.notef("The chat template is taken from %s, as in transformers; %s holds a different one.", chosenFile, name)
		}
	}
	return chosen, chosenFile, nil
}

func (f folder) templateIn(name string) (string, error) {
	if name == jinjaTemplateFile {
		text, err := f.read(name)
		// Python reads text files with universal newlines.
		return strings.ReplaceAll(string(text), "\r\n", "\n"), err
	}
	var file struct {
		Template templateText `json:"chat_template"`
	}
	err := f.readJSON(name, &file)
	return string(file.Template), err
}

type numberedTokens struct {
	BOS oneOrMany[int] `json:"bos_token_id"`
	EOS oneOrMany[int] `json:"eos_token_id"`
}

// fillSpecialTokens sets the ids that start and stop a text, which checkpoints spread over several files that need not
// agree. leading is the token that tokenizer.json puts before every text, if any.
func (c *checkpoint) fillSpecialTokens(v *tokenizer.Vocabulary, leading string) error {
	var named struct {
		BOS    tokenName `json:"bos_token"`
		EOS    tokenName `json:"eos_token"`
		AddBOS bool      `json:"add_bos_token"`
	}
	var config, generation numberedTokens
	err := errors.Join(c.tokenizerFrom.settings.readJSON(specialTokensFile, &named), c.tokenizerFrom.settings.readJSON(tokenizerSettings, &named),
		c.readJSON(configFile, &config), c.generationFrom.readJSON(generationFile, &generation))
	if err != nil {
		return err
	}
	// config.json often keeps its class's default id, which in this vocabulary is ordinary text.
	config.EOS = slices.DeleteFunc(knownIDs(v, config.EOS...), func(id int) bool { return v.Types[id] == tokenizer.Normal })
	stops := knownIDs(v, slices.Concat([]int{slices.Index(v.Tokens, string(named.EOS))}, generation.EOS, config.EOS)...)
	starts := slices.Concat([]int{slices.Index(v.Tokens, cmp.Or(leading, string(named.BOS)))}, generation.BOS, config.BOS, stops)
	v.BOS, v.EOS, v.AddBOS = idAt(knownIDs(v, starts...), 0), idAt(stops, 0), named.AddBOS || leading != ""
	return c.fillStops(v, stops)
}

// fillStops puts the token that ends the template's turn first: whatever the files call EOS, the model was trained to
// end its reply with that one. GGUF has room for two more.
func (c *checkpoint) fillStops(v *tokenizer.Vocabulary, named []int) error {
	t, err := tokenizer.New(v)
	if err != nil {
		return err
	}
	stops := knownIDs(v, append([]int{t.EndOfTurn()}, named...)...)
	if len(stops) == 0 {
		return errors.New("no file names an end-of-text token, so the model would never stop: set eos_token in " + tokenizerSettings)
	}
	if len(named) > 0 && stops[0] != named[0] {
		c.notef("EOS is %s, with which the chat template ends a turn, although the checkpoint names %s.", v.Tokens[stops[0]], v.Tokens[named[0]])
	}
	const room = 3 // EOS, EOT and EOM
	if len(stops) > room {
		stops = append(stops[:1], slices.DeleteFunc(stops[1:], func(id int) bool { return tokenizer.AlwaysStops(v.Tokens[id]) })...)
	}
	for _, id := range stops[min(room, len(stops)):] {
		c.notef("%s will not stop generation: a GGUF has room for %d stop tokens.", v.Tokens[id], room)
	}
	v.EOS, v.EOT, v.EOM = stops[0], idAt(stops, 1), idAt(stops, 2)
	return nil
}

// knownIDs drops repeats, and ids that name no token.
func knownIDs(v *tokenizer.Vocabulary, ids ...int) (kept []int) {
	for _, id := range ids {
		if id >= 0 && id < len(v.Tokens) && !slices.Contains(kept, id) {
			kept = append(kept, id)
		}
	}
	return kept
}

func idAt(ids []int, i int) int {
	if i < len(ids) {
		return ids[i]
	}
	return tokenizer.None
}
