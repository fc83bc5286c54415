package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"blvq/layouts"
	"blvq/quantizers"
)

var completionScripts = map[string]func(*cobra.Command, io.Writer) error{
	"bash":       func(root *cobra.Command, w io.Writer) error { return root.GenBashCompletionV2(w, true) },
	"zsh":        (*cobra.Command).GenZshCompletion,
	"fish":       func(root *cobra.Command, w io.Writer) error { return root.GenFishCompletion(w, true) },
	"powershell": (*cobra.Command).GenPowerShellCompletionWithDesc,
}

var shells = slices.Sorted(maps.Keys(completionScripts))

var completionCommand = command{
	name: "completion", arguments: "SHELL", minArgs: 1, maxArgs: 1,
	summary: "Print a shell's completion script: " + strings.Join(shells, ", "),
	example: "blvq completion bash > ~/.local/share/bash-completion/completions/blvq",
	setup: func(*pflag.FlagSet) func(context.Context, *console, []string) error {
		return func(_ context.Context, c *console, args []string) error {
			write, ok := completionScripts[args[0]]
			if !ok {
				return fmt.Errorf("unknown shell %q: choose from %s", args[0], strings.Join(shells, ", "))
			}
			return write(&cobra.Command{Use: "blvq"}, c.stdout)
		}
	},
}

// The words that a flag's value, or a command's first argument, can be. Anything else completes as a file's name.
var (
	flagWords = map[string][]string{
		"recipe":  layouts.RecipeNames(),
		"method":  {quantizers.MethodFeedback, quantizers.MethodNearest},
		"runtime": runtimeNames,
		"type":    {"f16", "bf16", "f32"},
	}
	argumentWords = map[string][]string{"completion": shells, "cache": {"clear"}, "plugins": {"check"}}
)

// isCompletionRequest reports whether a completion script is calling back.
func isCompletionRequest(args []string) bool { return args[0] == cobra.ShellCompRequestCmd }

// complete answers a completion script. It shows cobra the commands' own flags, so the two cannot drift apart.
func complete(args []string, stdout, stderr io.Writer) error {
	root := &cobra.Command{Use: "blvq"}
	root.Flags().Bool("version", false, "print the version")
	for _, cmd := range commands {
		twin := &cobra.Command{
			Use: cmd.name, Short: cmd.summary,
			Run: func(*cobra.Command, []string) {}, // cobra offers only commands that can run
			ValidArgsFunction: func(_ *cobra.Command, earlier []string, typed string) ([]string, cobra.ShellCompDirective) {
				if len(earlier) > 0 {
					return nil, cobra.ShellCompDirectiveDefault
				}
				return wordsOrFiles(argumentWords[cmd.name], typed)
			},
		}
		cmd.declare(twin.Flags(), &console{})
		for name, words := range flagWords {
			if twin.Flag(name) == nil {
				continue
			}
			err := twin.RegisterFlagCompletionFunc(name, func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
				return wordsOrFiles(words, typed)
			})
			if err != nil {
				return err
			}
		}
		// The backquotes that name a value in --help would show in the shell's menu.
		twin.Flags().VisitAll(func(f *pflag.Flag) { _, f.Usage = pflag.UnquoteUsage(f) })
		root.AddCommand(twin)
	}
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	return root.Execute()
}

// wordsOrFiles leaves it to the shell's file names when no word fits, since a recipe or a method may be a file.
func wordsOrFiles(words []string, typed string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(slices.Clone(words), func(word string) bool { return !strings.HasPrefix(word, typed) }), cobra.ShellCompDirectiveDefault
}
