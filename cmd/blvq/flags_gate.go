package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"blvq"
	"blvq/verify"
	"blvq/verify/runtimes"
)

var runtimeNames = []string{"builtin", "llama.cpp", "adb"}

// checkUnit refuses a size that would be a few bytes, and was surely meant as megabytes.
func checkUnit(size string) error {
	if n, err := strconv.ParseFloat(size, 64); err == nil && n < 10_000 {
		return fmt.Errorf("--max-size %s needs a unit, such as %[1]sMB", size)
	}
	return nil
}

// gateFlags declares what to measure on and judge by, and returns the function that reads the result. prefix
// starts the names of the flags that calibration has too.
func gateFlags(flags *pflag.FlagSet, prefix string) func() (blvq.GateOptions, error) {
	var o blvq.GateOptions
	budgetFile := flags.String("budget", "", "read budgets from a TOML `FILE`")
	maxSize := flags.String("max-size", "", "the `SIZE` that both GGUFs may take together, such as 450MB or 430MiB")
	maxKL := flags.String("max-kl", "", "the highest mean `KL` on text and on pictures")
	limits := []struct {
		values *[]string
		set    func(*verify.Budget, string, string) error
	}{
		{flags.StringArray("max", nil, "`METRIC=VALUE` is an upper limit (repeats)"), (*verify.Budget).SetMax},
		{flags.StringArray("min", nil, "`METRIC=VALUE` is a lower limit (repeats)"), (*verify.Budget).SetMin},
		{flags.StringArray("max-regression", nil, "`METRIC=MARGIN` limits worsening from the baseline, as in text_kl=10% (repeats)"), (*verify.Budget).SetMaxRegression},
	}
	flags.StringVar(&o.Baseline, "baseline", "", "the earlier report.json `FILE` that regressions are measured from")
	requirePhotos := flags.Bool("require-photos", false, "reach no verdict without photos")
	flags.StringVar(&o.Suite.Images, prefix+"images", "", "measure on the photos and videos in `DIR` (default: drawn scenes)")
	flags.StringVar(&o.Suite.Captions, prefix+"captions", "", "measure on the captions in `FILE`, and on the pictures that it names (default: 100 built in)")
	flags.StringVar(&o.Suite.CaptionColumn, prefix+"caption-column", "", "the `NAME` of the column or key that holds those captions")
	flags.StringVar(&o.Suite.Labels, "labels", "", "a JSON `FILE` of the words in each photo, and of questions with answers")
	flags.StringVar(&o.Suite.Text, "text", "", "measure text KL on any text `FILE`, cut as llama-perplexity does")
	flags.IntVar(&o.Suite.Samples, "samples", verify.DefaultSamples, "measure on up to `N` pictures, and five times as many captions; a verdict takes at least 5")
	flags.BoolVar(&o.Suite.FullResolution, "full-resolution", false, "tile every picture as shipped, not only the first two")
	flags.IntVar(&o.Suite.MaxTokens, "max-tokens", verify.DefaultMaxTokens, "cut replies off after `N` tokens")
	runtime := flags.String("runtime", "builtin", "take replies and timings from `NAME`: "+strings.Join(runtimeNames, ", "))
	programs := flags.String("llama-cpp", "", "the `DIR` of llama.cpp's programs, for those runtimes (default: $BLVQ_LLAMA_CPP, then PATH)")

	return func() (_ blvq.GateOptions, err error) {
		o.Budget = &verify.Budget{}
		if *budgetFile != "" {
			if o.Budget, err = verify.ReadBudget(*budgetFile); err != nil {
				return o, err
			}
		}
		o.Budget.RequirePhotos = o.Budget.RequirePhotos || *requirePhotos
		if *maxSize != "" {
			err = errors.Join(checkUnit(*maxSize), o.Budget.SetMax("size", *maxSize))
		}
		if *maxKL != "" {
			err = errors.Join(err, o.Budget.SetMaxKL(*maxKL))
		}
		for _, limit := range limits {
			for _, pair := range *limit.values {
				metric, value, _ := strings.Cut(pair, "=")
				err = errors.Join(err, limit.set(o.Budget, metric, value))
			}
		}
		if err != nil {
			return o, err
		}
		if *programs == "" {
			*programs = os.Getenv("BLVQ_LLAMA_CPP")
		}
		o.LlamaCPP = *programs
		threads, err := flags.GetInt("threads")
		switch *runtime {
		case "builtin":
		case "llama.cpp":
			o.Runtime, err = runtimes.NewLlamaCPP(*programs, threads)
		case "adb":
			o.Runtime, err = runtimes.NewADB(*programs, threads)
		default:
			err = fmt.Errorf("unknown runtime %q: choose from %s", *runtime, strings.Join(runtimeNames, ", "))
		}
		return o, err
	}
}
