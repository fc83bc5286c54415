package render

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Printable makes a user's or a model's text safe for a terminal. Control characters, marks that reorder text and
// bytes that are not UTF-8 are shown as Go escapes. Newlines and tabs are kept.
func Printable(text string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		piece := text[:size]
		if isInvalid := r == utf8.RuneError && size == 1; isInvalid || isControl(r) {
			piece = strings.Trim(strconv.QuoteToASCII(piece), `"`)
		}
		out.WriteString(piece)
		text = text[size:]
	}
	return out.String()
}

func isControl(r rune) bool {
	return r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp, unicode.Noncharacter_Code_Point)
}

var breaks = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// PrintableName is Printable for a name, in which a newline or a tab could pass for another row or cell.
func PrintableName(name string) string { return breaks.Replace(Printable(name)) }

// PrintableJSON is Printable for encoded JSON, whose value stays the same. encoding/json escapes only some controls.
func PrintableJSON(encoded string) string {
	var out strings.Builder
	for _, r := range encoded {
		if !isControl(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// oneLine is Printable for a place where a newline or a tab would end a row or a cell.
func oneLine(text string) string {
	return strings.Join(strings.Fields(Printable(text)), " ")
}
