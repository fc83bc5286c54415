package dataset

import (
	"fmt"
	"regexp"
)

// The TOML decoder has no limits. It recurses at each bracket, and keeps the whole path of each key, so its memory
// grows with the number of keys times their depth and length.
const (
	maxTOMLBytes   = 250_000
	maxTOMLNesting = 8 // of brackets, and of the parts of a dotted key
	maxTOMLKey     = 128
)

// tomlToken matches a comment; or a string or a bare word, with the mark that may make it a key; or punctuation.
var tomlToken = regexp.MustCompile(`#.*|("""(?s:\\.|[^\\])*?"{3,5}|'''(?s:.)*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|[\w-]+)[ \t]*([=.\]]?)|[\[\]{}]`)

// ReadTOML is ReadText for a file that is to be decoded as TOML.
func ReadTOML(path string) (string, error) {
	text, err := readText(path, maxTOMLBytes)
	if err != nil {
		return "", err
	}
	brackets, dots := 0, 0
	for _, token := range tomlToken.FindAllStringSubmatch(text, -1) {
		word, mark := token[1], token[2]
		if word == "" {
			mark = token[0]
		}
		if dots++; mark != "." {
			dots = 0
		}
		switch mark {
		case "[", "{":
			brackets++
		case "]", "}":
			brackets--
		}
		if brackets > maxTOMLNesting || dots >= maxTOMLNesting {
			return "", fmt.Errorf("%s nests deeper than the limit of %d levels", path, maxTOMLNesting)
		}
		if mark != "" && len(word) > maxTOMLKey {
			return "", fmt.Errorf("%s has a key that is longer than the limit of %d bytes", path, maxTOMLKey)
		}
	}
	return text, nil
}
