package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"blvq"
	"blvq/layouts/manifest"
	"blvq/verify"
	"blvq/verify/render"
)

var buildCommand = command{
	name: "build", arguments: "MODEL", minArgs: 1, maxArgs: 1,
	summary: "Calibrate, quantize and verify a phone build",
	example: "blvq build " + exampleModel + " --max-size 450MB",
	setup: func(flags *pflag.FlagSet) func(context.Context, *console, []string) error {
		options := buildFlags(flags)
		return func(ctx context.Context, c *console, args []string) error {
			o, err := options(args[0])
			if err != nil {
				return err
			}
			o.Progress = c.progress()
			result, err := blvq.Build(ctx, o)
			if err != nil {
				return err
			}
			if err := printResult(c, result, o.Calibration.Prompt); err != nil || result.Report == nil {
				return err
			}
			return errorFor(result.Report.Verdict)
		}
	},
}

func buildFlags(flags *pflag.FlagSet) func(model string) (blvq.BuildOptions, error) {
	var o blvq.BuildOptions
	flags.StringVarP(&o.Output, "output", "o", blvq.DefaultOutput, "write the build to `DIR`")
	layoutFlags(flags, &o.Layout)
	calibrationFlags(flags, &o.Calibration, "")
	imatrixFlag(flags, &o.Calibration)
	flags.BoolVar(&o.SkipVerify, "no-verify", false, "do not measure quality")
	gate := gateFlags(flags, "eval-")
	modelFlags(flags, &o.Model)
	return func(model string) (_ blvq.BuildOptions, err error) {
		o.Model.Model = model
		o.Gate, err = gate()
		return o, err
	}
}

func printResult(c *console, result *blvq.Result, prompt string) error {
	return c.print(result, func(w io.Writer) error {
		if report := result.Report; report != nil {
			if err := render.Table(w, report.Alone()); err != nil {
				return err
			}
			fmt.Fprintln(w)
			if report.Verdict != verify.Pass {
				fmt.Fprintf(w, "This build replaces nothing. It is in %s.\n", result.Dir)
				return nil
			}
		}
		for _, f := range result.Manifest.Files {
			fmt.Fprintf(w, "%s\t%s\n", render.PrintableName(filepath.Join(result.Dir, f.Name)), formatSize(f.Bytes))
		}
		model, mmproj := result.Manifest.Path(result.Dir, manifest.RoleModel), result.Manifest.Path(result.Dir, manifest.RoleMMProj)
		line := fmt.Sprintf("llama-mtmd-cli -m %s --mmproj %s --image photo.jpg", shellWord(model), shellWord(mmproj))
		if mmproj == "" {
			line = "llama-cli -m " + shellWord(model) + " --single-turn"
		}
		fmt.Fprintf(w, "\nRun it with:\n  %s -p %s --temp 0\n", line, shellWord(prompt))
		return nil
	})
}

func formatSize(bytes int64) string { return verify.Bytes.Format(float64(bytes)) }

var plainWord = regexp.MustCompile(`^[\w./@+:-]+$`)

// shellWord quotes text for a POSIX shell.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
