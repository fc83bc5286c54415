package render

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"blvq/verify"
)

const terminalWidth = 100

var trailingSpaces = regexp.MustCompile(`(?m) +$`)

// Table writes a comparison for a terminal. The verdict comes last, where the eye lands.
func Table(w io.Writer, c *verify.Comparison) error {
	v, t := newView(c), &terminal{}
	for _, sentence := range v.Setting {
		t.wrap("", sentence)
	}
	t.metrics(v)
	for _, b := range v.Builds {
		suffix := ""
		if v.IsSeveral() {
			suffix = " of " + b.Name
		}
		t.checks(b, suffix)
		t.budgets(b, suffix)
		t.example(b, suffix)
	}
	if len(v.Notes) > 0 {
		t.heading("Notes")
	}
	for _, note := range v.Notes {
		t.wrap("  - ", note)
	}
	t.verdict(v)
	_, err := w.Write(bytes.TrimLeft(trailingSpaces.ReplaceAll(t.Bytes(), nil), "\n"))
	return err
}

// A terminal collects lines of text. Its heading, wrap and columns make whatever they are given printable.
type terminal struct{ bytes.Buffer }

func (t *terminal) heading(text string) { fmt.Fprintf(t, "\n%s\n", oneLine(text)) }

// wrap writes text after a lead of ours, with later lines indented as far.
func (t *terminal) wrap(lead, text string) {
	t.WriteString(lead)
	column := len(lead)
	for word := range strings.FieldsSeq(Printable(text)) {
		width := utf8.RuneCountInString(word)
		if column > len(lead) && column+width > terminalWidth {
			fmt.Fprintf(t, "\n%*s", len(lead), "")
			column = len(lead)
		}
		t.WriteString(word + " ")
		column += width + 1
	}
	t.WriteString("\n")
}

// columns aligns rows of equal length. A first cell keeps its indent.
func (t *terminal) columns(rows [][]string) {
	table := tabwriter.NewWriter(t, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			indent := ""
			if i == 0 && strings.HasPrefix(cell, "  ") {
				indent = "  "
			}
			fmt.Fprint(table, indent, oneLine(cell), "\t")
		}
		fmt.Fprintln(table)
	}
	_ = table.Flush() // a bytes.Buffer takes every write
}

func (t *terminal) metrics(v *view) {
	if len(v.Groups) == 0 {
		return
	}
	header, layout := []string{"Metric [budget key]", "value"}, inOneLine
	if v.IsSeveral() {
		header, layout = header[:1], inTwoLines
		for _, b := range v.Builds {
			header = append(header, b.Name)
		}
	}
	if v.HasIntervalColumns() {
		header = append(header, "95% interval", "n")
	}
	if v.HasReferenceFigures {
		header = append(header, "reference")
	}
	rows := [][]string{header}
	for _, g := range v.Groups {
		rows = append(rows, append([]string{g.Name}, make([]string, len(header)-1)...))
		for _, row := range g.Rows {
			rows = append(rows, layout(row)...)
		}
	}
	t.WriteString("\n")
	t.columns(rows)
	if v.IsSeveral() && v.HasIntervals {
		t.wrap("", "Under a value are its 95% interval and its number of samples.")
	}
}

func inOneLine(row metricRow) [][]string {
	f, samples := row.Figures[0], ""
	if f.Samples > 0 {
		samples = strconv.Itoa(f.Samples)
	}
	return [][]string{{fmt.Sprintf("  %s [%s]", row.Label, row.Key), f.Value, f.Range(), samples, row.Reference}}
}

// inTwoLines keeps several builds within a terminal's width.
func inTwoLines(row metricRow) [][]string {
	values, details := []string{"  " + row.Label}, []string{"  [" + row.Key + "]"}
	for _, f := range row.Figures {
		values, details = append(values, f.Value), append(details, f.Detail())
	}
	return [][]string{append(values, row.Reference), append(details, "")}
}

func (t *terminal) checks(b build, suffix string) {
	t.heading("Checks" + suffix)
	if passed := b.PassedChecks(); len(passed) > 0 {
		t.wrap("  pass  ", strings.Join(passed, ", "))
	}
	for _, c := range b.Checks {
		if !c.Passed {
			t.wrap("  FAIL  ", c.Name+": "+c.Detail)
		}
	}
}

func (t *terminal) budgets(b build, suffix string) {
	if len(b.Judgements) == 0 {
		return
	}
	t.heading("Budgets" + suffix)
	var rows [][]string
	for _, j := range b.Judgements {
		row := []string{"  pass", j.Metric, rule(j), j.Detail}
		if j.Verdict != verify.Pass {
			// The verdict gives the detail, with room to wrap it.
			row[0], row[3] = "  "+upper(j.Verdict), "see below"
		}
		rows = append(rows, row)
	}
	t.columns(rows)
}

func (t *terminal) example(b build, suffix string) {
	if len(b.Samples) == 0 {
		return
	}
	s := b.Samples[0]
	t.heading("Worst sample" + suffix)
	t.wrap("  sample     ", fmt.Sprintf("%s (%s)", s.Name, assess(s)))
	t.wrap("  question   ", s.Question)
	t.wrap("  reference  ", orEmpty(s.ReferenceReply))
	t.wrap("  build      ", orEmpty(s.Reply))
}

func (t *terminal) verdict(v *view) {
	t.WriteString("\n")
	for _, b := range v.Builds {
		t.wrap(upper(b.Verdict)+"  ", b.Name+": "+b.Tally())
		for _, r := range b.Reasons {
			t.wrap("  "+string(r.Verdict)+": ", r.Text)
		}
	}
	if v.IsSeveral() {
		t.WriteString("\n")
		for _, sentence := range v.Summary {
			t.wrap("- ", sentence)
		}
		t.heading("Verdict: " + upper(v.Verdict))
	}
}
