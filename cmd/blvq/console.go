package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"blvq"
	"blvq/progress"
	"blvq/verify/render"
)

// outputVersion is the version of what --json prints.
const outputVersion = 1

// A console sends results to stdout and progress to stderr.
type console struct {
	stdout, stderr     io.Writer
	json, quiet, plain bool

	// bars and bar are set while a bar is on the terminal.
	bars *mpb.Progress
	bar  *mpb.Bar
}

// print writes a command's result: value as JSON, or else what text writes, with tab-separated cells aligned.
func (c *console) print(value any, text func(w io.Writer) error) error {
	c.endBar()
	var raw bytes.Buffer
	if c.json {
		err := blvq.WriteJSON(&raw, struct {
			Version int `json:"blvq_output"`
			Result  any `json:"result"`
		}{outputVersion, value})
		if err == nil {
			_, err = io.WriteString(c.stdout, render.PrintableJSON(raw.String()))
		}
		return err
	}
	if err := text(&raw); err != nil {
		return err
	}
	table := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, render.Printable(raw.String()))
	return table.Flush()
}

func (c *console) progress() progress.Reporter {
	if c.quiet {
		return progress.Reporter{}
	}
	r := progress.Reporter{OnStep: c.plainStep, OnNote: func(text string) {
		w := c.stderr
		if c.bars != nil {
			w = c.bars
		}
		fmt.Fprintln(w, render.Printable(text))
	}}
	if file, ok := c.stderr.(*os.File); ok && term.IsTerminal(int(file.Fd())) && !c.plain && os.Getenv("TERM") != "dumb" {
		r.OnStep = c.barStep
	}
	return r
}

func (c *console) plainStep(name string, total int64) func(int64) {
	const interval = 20 * time.Second
	name, last := render.PrintableName(name), time.Now()
	fmt.Fprintln(c.stderr, name)
	return func(done int64) {
		if done < total && time.Since(last) > interval {
			last = time.Now()
			fmt.Fprintf(c.stderr, "%s: %d%%\n", name, 100*done/total)
		}
	}
}

func (c *console) barStep(name string, total int64) func(int64) {
	c.endBar()
	c.bars = mpb.New(mpb.WithOutput(c.stderr), mpb.WithWidth(30))
	bar := c.bars.AddBar(total,
		mpb.PrependDecorators(decor.Name(render.PrintableName(name), decor.WC{W: 34, C: decor.DindentRight | decor.DextraSpace})),
		mpb.AppendDecorators(decor.Percentage(decor.WC{W: 6}), decor.Elapsed(decor.ET_STYLE_GO, decor.WC{W: 7}),
			decor.OnComplete(decor.Meta(decor.AverageETA(decor.ET_STYLE_GO), func(left string) string { return ", " + left + " left" }), "")))
	c.bar = bar
	return func(done int64) {
		if bar.SetCurrent(done); done >= total && c.bar == bar {
			c.endBar()
		}
	}
}

func (c *console) endBar() {
	if c.bars != nil {
		c.bar.Abort(false) // does nothing to a bar that is complete
		c.bars.Wait()
		c.bars, c.bar = nil, nil
	}
}
