package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/pflag"

	"blvq"
	"blvq/verify"
	"blvq/verify/render"
)

var packCommand = command{
	name: "pack", arguments: "BUILD", minArgs: 1, maxArgs: 1,
	summary: "Write a build folder, or an update to it, as one file for download",
	example: "blvq pack dist -o model.tar.zst --max-size 400MB",
	setup: func(flags *pflag.FlagSet) func(context.Context, *console, []string) error {
		var o blvq.PackOptions
		flags.StringVarP(&o.Output, "output", "o", "", "write the bundle, a tar.zst, to `FILE`")
		flags.StringVar(&o.From, "from", "", "hold only the tensors that differ from those of the build in `DIR`")
		flags.StringVar(&o.License, "license", "", "ship `FILE` as the model's licence (default: the build's)")
		budgetFile := flags.String("budget", "", "read the limit download_size from a TOML `FILE`")
		maxSize := flags.String("max-size", "", "the `SIZE` that the bundle may take, such as 400MB")
		return func(ctx context.Context, c *console, args []string) (err error) {
			if *budgetFile != "" {
				if o.Budget, err = verify.ReadBudget(*budgetFile); err != nil {
					return err
				}
			}
			if *maxSize != "" {
				o.Budget = cmp.Or(o.Budget, &verify.Budget{})
				if err := errors.Join(checkUnit(*maxSize), o.Budget.SetMaxDownload(*maxSize)); err != nil {
					return err
				}
			}
			o.Build, o.Progress = args[0], c.progress()
			packed, err := blvq.Pack(ctx, o)
			if err != nil {
				return err
			}
			return c.print(packed, func(w io.Writer) error {
				fmt.Fprintf(w, "%s\t%s\n", packed.Path, formatSize(packed.Bytes))
				for _, f := range packed.Files {
					fmt.Fprintf(w, "  %s\t%s\n", render.PrintableName(f.Name), formatSize(f.Bytes))
				}
				if u := packed.Update; u != nil {
					fmt.Fprintf(w, "An update from %s: %d of %d tensors changed.\n", o.From, u.Changed, u.Tensors)
				}
				fmt.Fprintln(w, "SHA-256:", packed.SHA256)
				return nil
			})
		}
	},
}
