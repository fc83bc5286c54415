package main

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"blvq/internal/testkit"
)

const bashCompletion = "/usr/share/bash-completion/bash_completion"

// pressTab does what readline does for a Tab at the end of the line $1, and prints the shell's offers.
const pressTab = `
source ` + bashCompletion + `
source <(blvq completion bash)
COMP_LINE=$1 COMP_POINT=${#1}
read -ra COMP_WORDS <<< "$1"
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
[[ $(complete -p blvq) =~ -F\ ([^ ]+) ]] && "${BASH_REMATCH[1]}"
echo "${COMPREPLY[*]}"`

func TestBashCompletes(t *testing.T) {
	if _, err := os.Stat(bashCompletion); err != nil {
		testkit.Missing(t, "bash-completion")
	}
	for line, want := range map[string]string{
		"blvq ver":                          "verify",
		"blvq build model --rec":            "--recipe",
		"blvq pack dist --fr":               "--from",
		"blvq build model --recipe q4_k":    "q4_k_m",
		"blvq compare model --recipe iq4":   "iq4_nl iq4_xs",
		"blvq verify dist --runtime ll":     "llama.cpp",
		"blvq completion z":                 "zsh",
		"blvq build model --recipe ./mine.": "",
	} {
		if offers, log := testkit.Run(t, "bash", "-c", pressTab, "bash", line); strings.TrimSpace(offers) != want {
			t.Errorf("%s: got %q, want %q\n%s", line, offers, want, log)
		}
	}
}

func TestEachShellsScriptCallsBack(t *testing.T) {
	for _, shell := range shells {
		var script bytes.Buffer
		code := run(t.Context(), []string{"completion", shell}, &script, &script)
		if text := script.String(); code != exitDone || !strings.Contains(text, shell+" completion") || !strings.Contains(text, " __complete ") {
			t.Errorf("%s: exit %d\n%s", shell, code, text)
		}
	}
}

func TestWordsAreOfferedOnlyForFlagsThatExist(t *testing.T) {
	for name := range flagWords {
		declares := func(cmd command) bool {
			flags := pflag.NewFlagSet(cmd.name, pflag.ContinueOnError)
			cmd.setup(flags)
			return flags.Lookup(name) != nil
		}
		if !slices.ContainsFunc(commands, declares) {
			t.Errorf("no command has --%s", name)
		}
	}
}
