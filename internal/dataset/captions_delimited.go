package dataset

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// undivided never occurs in text, so it reads a table of one column, in which a spreadsheet need not quote commas.
const undivided = '\x1f'

var delimiters = []rune{undivided, ',', ';', '\t', '|'}

// maxColumns is that of a spreadsheet.
const maxColumns = 1 << 14

// maxTitleLines is how far down a header is looked for.
const maxTitleLines = 20

// A header is a line that may name a table's columns.
type header struct {
	line      int // from 1
	rest      string
	delimiter rune
	names     []string
	// width counts the names that are not blank.
	width int
}

// plainName matches a cell that is more like a column's name than like a sentence, a number or a path.
var plainName = regexp.MustCompile(`^\s*(\pL[\pL\pM\d_-]*( [\pL\pM\d_-]+)?)?\s*$`)

func (h header) hasOnlyPlainNames() bool {
	return h.width > 1 && !slices.ContainsFunc(h.names, func(name string) bool { return !plainName.MatchString(name) })
}

// possibleHeaders splits each of the first lines by each delimiter.
func possibleHeaders(text string) (headers []header) {
	for number := 1; number <= maxTitleLines && text != ""; {
		line, rest, _ := strings.Cut(text, "\n")
		for _, delimiter := range delimiters {
			names, _ := newCSVReader(line, delimiter, true).Read() // a blank line has none
			if width := countFilled(names); width > 0 {
				headers = append(headers, header{number, rest, delimiter, names, width})
			}
		}
		number, text = number+1, rest
	}
	return headers
}

// findHeader takes the widest line that names the captions' column. A title can be "Captions" too, so a lone name
// gives way to a later one, and to plain names on the next line. If none is found, it returns the likeliest line.
func findHeader(text, asked string) (_ header, found bool) {
	var best, likeliest header
	previousLine, line := 0, 0
	for _, h := range possibleHeaders(text) {
		if h.line != line {
			previousLine, line = line, h.line
		}
		if likeliest.width == 0 || h.line == likeliest.line && h.width > likeliest.width || h.hasOnlyPlainNames() && !likeliest.hasOnlyPlainNames() {
			likeliest = h
		}
		if slices.ContainsFunc(h.names, func(name string) bool { return holdsCaptions(name, asked) }) {
			if best.width == 0 || h.line == best.line && h.width > best.width || best.width == 1 && h.line > best.line {
				best = h
			}
		} else if best.width == 1 && best.line == previousLine && h.hasOnlyPlainNames() {
			best = header{}
		}
	}
	if best.width == 0 {
		return likeliest, false
	}
	return best, true
}

// namedRow matches a line that opens with a picture's name and then a delimiter, or has a tab inside.
var namedRow = regexp.MustCompile(`(?i)^(\S+\.(jpe?g|png|webp|mp4)(#\d+)?\s*[,;|]|.*\S *\t\s*\S)`)

// isDelimited recognises a table under another extension, as Excel's "Unicode Text" and Flickr8k's captions.txt are.
func isDelimited(text string) bool {
	if h, found := findHeader(text, ""); found && (h.hasOnlyPlainNames() || h.line == 1 && h.width == 1) {
		return true
	}
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) != "" && !namedRow.MatchString(line) {
			return false
		}
	}
	return true
}

func parseDelimited(text, asked string) (*table, error) {
	h, found := findHeader(text, asked)
	if !found && h.hasOnlyPlainNames() {
		return nil, noCaptionColumn(h.names, asked)
	} else if !found {
		return nil, fmt.Errorf("%w; if line %d is not a header, add one, or save bare captions as .txt", noCaptionColumn(h.names, asked), max(1, h.line))
	}
	if len(h.names) > maxColumns {
		return nil, fmt.Errorf("it has %d columns, and the limit is %d", len(h.names), maxColumns)
	}
	t, keys := &table{}, make([]string, len(h.names))
	for i, name := range h.names {
		if keys[i] = columnKey(name); keys[i] != "" && !slices.Contains(keys[:i], keys[i]) {
			t.columns = append(t.columns, strings.TrimSpace(name))
		}
	}
	reader := newCSVReader(h.rest, h.delimiter, true)
	for {
		start := reader.InputOffset()
		fields, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return t, nil
		} else if err != nil {
			return nil, err
		}
		line, _ := reader.FieldPos(0)
		r := row{fmt.Sprintf("line %d", h.line+line), map[string]any{}}
		switch {
		case hasOpenQuote(h.rest[start:reader.InputOffset()], h.delimiter):
			return nil, fmt.Errorf(`%s has a cell that opens with a quote and does not end with one: put the whole cell in quotes, and write " inside it as ""`, r.place)
		case countFilled(fields[min(len(fields), len(keys)):]) > 0:
			return nil, fmt.Errorf("%s has %d cells, and the header has %d: put a cell that holds %q in quotes", r.place, len(fields), len(keys), h.delimiter)
		case slices.Equal(fields, h.names): // files that were joined end to end
			continue
		}
		for i, field := range fields[:min(len(fields), len(keys))] {
			cell, ok := decodeCell(field)
			if !ok && holdsCaptions(h.names[i], asked) {
				return nil, fmt.Errorf("%s: %q holds a list that is not JSON: save the table as JSON Lines", r.place, h.names[i])
			}
			r.set(keys[i], cell)
		}
		t.rows = append(t.rows, r)
	}
}

func newCSVReader(text string, delimiter rune, lazyQuotes bool) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes, reader.TrimLeadingSpace = delimiter, -1, lazyQuotes, delimiter != '\t'
	return reader
}

// hasOpenQuote tells a quote that would swallow the rows below it from the harmless one in: A sign says "EXIT".
func hasOpenQuote(record string, delimiter rune) bool {
	if !strings.Contains(record, `"`) {
		return false
	}
	_, err := newCSVReader(record, delimiter, false).Read()
	return errors.Is(err, csv.ErrQuote) || err != nil && strings.Contains(strings.TrimSpace(record), "\n")
}

var listCell = regexp.MustCompile(`(?s)^\s*\[\s*(["'{].*)?\]\s*$`)

// decodeCell reads a list that was saved into a cell. Python spells one as JSON does, but for its single quotes.
func decodeCell(field string) (cell any, ok bool) {
	if !listCell.MatchString(field) {
		return field, true
	}
	if !strings.Contains(field, `"`) {
		field = strings.ReplaceAll(field, "'", `"`)
	}
	err := json.Unmarshal([]byte(field), &cell)
	return cell, err == nil
}

func countFilled(cells []string) (n int) {
	for _, cell := range cells {
		if strings.TrimSpace(cell) != "" {
			n++
		}
	}
	return n
}
