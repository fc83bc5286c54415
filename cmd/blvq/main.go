// Command blvq turns a Hugging Face vision-language model into a phone build, and proves that it meets its budgets.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/pflag"

	"blvq"
	"blvq/internal/tokenizer"
	"blvq/verify"
	"blvq/verify/render"
)

// Exit codes.
const (
	exitDone        = 0
	exitMustNotShip = 1
	exitNoVerdict   = 2
)

// A command declares its flags in setup, and returns the function that runs it on its arguments.
type command struct {
	name, arguments, summary, example string
	minArgs, maxArgs                  int
	setup                             func(*pflag.FlagSet) func(ctx context.Context, c *console, args []string) error
}

var commands = []command{
	buildCommand, verifyCommand, compareCommand, describeCommand, planCommand, inspectCommand, convertCommand, imatrixCommand,
	packCommand, unpackCommand, pluginsCommand, cacheCommand, completionCommand,
}

// A verdictError ends a command whose results have been printed.
type verdictError verify.Verdict

func (v verdictError) Error() string { return string(v) }

func errorFor(verdict verify.Verdict) error {
	if verdict == verify.Pass {
		return nil
	}
	return verdictError(verdict)
}

func main() {
	tokenizer.IsolateTemplates()
	// The heap is a few large buffers without pointers, so collecting often costs little and saves much.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	if len(args) == 2 && args[0] == "help" {
		args = []string{args[1], "--help"}
	}
	switch {
	case len(args) == 0:
		printOverview(stderr)
		return exitNoVerdict
	case slices.Contains([]string{"help", "-h", "--help"}, args[0]):
		printOverview(stdout)
		return exitDone
	case args[0] == "--version":
		fmt.Fprintln(stdout, "blvq", blvq.Version())
		return exitDone
	}
	err := fmt.Errorf("unknown command %q; blvq --help lists them", args[0])
	if i := slices.IndexFunc(commands, func(c command) bool { return c.name == args[0] }); i >= 0 {
		err = commands[i].run(ctx, args[1:], stdout, stderr)
	} else if isCompletionRequest(args) {
		err = complete(args, stdout, stderr)
	}

	switch verdict, isVerdict := errors.AsType[verdictError](err); {
	case err == nil:
		return exitDone
	case isVerdict && verify.Verdict(verdict) == verify.Fail:
		return exitMustNotShip
	case isVerdict: // which the report has told
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "blvq: interrupted; the same command goes on from what the cache has kept")
	default:
		fmt.Fprintln(stderr, "blvq:", render.Printable(err.Error()))
	}
	if errors.Is(err, blvq.ErrMustNotShip) {
		return exitMustNotShip
	}
	return exitNoVerdict
}

// switches drops pflag's reminder that a switch can take a value, and keeps the columns.
var switches = strings.NewReplacer("[=true|false]", strings.Repeat(" ", len("[=true|false]")))

// declare adds the command's own flags, and then those that every command has.
func (cmd command) declare(flags *pflag.FlagSet, c *console) (execute func(context.Context, *console, []string) error, threads *int) {
	flags.SortFlags = false
	execute = cmd.setup(flags)
	threads = flags.Int("threads", 0, "use `N` threads (default: every CPU that the process may use)")
	flags.BoolVar(&c.json, "json", false, "print the result as JSON")
	flags.BoolVarP(&c.quiet, "quiet", "q", false, "print no progress")
	flags.BoolVar(&c.plain, "plain", false, "print progress as plain lines, for screen readers")
	return execute, threads
}

func (cmd command) run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := pflag.NewFlagSet(cmd.name, pflag.ContinueOnError)
	c := &console{stdout: stdout, stderr: stderr}
	execute, threads := cmd.declare(flags, c)
	help := flags.BoolP("help", "h", false, "print this help")

	usage := fmt.Sprintf("blvq %s %s [flags]", cmd.name, cmd.arguments)
	switch err := flags.Parse(args); {
	case err != nil:
		return fmt.Errorf("%w; see blvq %s --help", err, cmd.name)
	case *help:
		_, err := fmt.Fprintf(stdout, "%s.\n\nUsage:\n  %s\n\nExample:\n  %s\n\nFlags:\n%s", cmd.summary, usage, cmd.example, switches.Replace(flags.FlagUsagesWrapped(120)))
		return err
	case flags.NArg() < cmd.minArgs || flags.NArg() > cmd.maxArgs:
		return fmt.Errorf("usage: %s\nexample: %s", usage, cmd.example)
	case *threads < 0:
		return errors.New("--threads must be positive")
	case *threads > 0:
		runtime.GOMAXPROCS(*threads)
	}
	// An unset shell variable must not quietly turn a budget or a reference off.
	var blank []string
	flags.Visit(func(f *pflag.Flag) {
		if f.Value.String() == "" && f.Value.Type() != "func" {
			blank = append(blank, "--"+f.Name)
		}
	})
	if blank != nil {
		return fmt.Errorf("%s is empty", strings.Join(blank, ", "))
	}
	defer c.endBar()
	run := func() error { return execute(ctx, c, flags.Args()) }
	if plugin := flags.Lookup("plugin"); plugin != nil {
		return plugin.Value.(*pluginValue).around(ctx, run)
	}
	return run()
}

func printOverview(w io.Writer) {
	fmt.Fprint(w, "blvq turns a vision-language model into a phone build for llama.cpp, and checks its size and quality.\n\nCommands:\n")
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, cmd := range commands {
		fmt.Fprintf(table, "  %s %s\t%s\n", cmd.name, cmd.arguments, cmd.summary)
	}
	fmt.Fprint(table, `
MODEL is a checkpoint folder, a hub id (org/name[@revision]) or a float GGUF.
BUILD is an output folder, or any GGUF with --mmproj.
Exit 0: done, budgets met. 1: the build must not ship. 2: no verdict.
blvq COMMAND --help gives a command's flags and an example, and blvq --version the version.
`)
	_ = table.Flush() // there is nowhere left to report to
}
