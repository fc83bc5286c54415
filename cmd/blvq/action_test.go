package main

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"blvq/internal/testkit"
)

type step struct {
	ID, Run string
	Env     map[string]string
}

// A job plays GitHub's runner for the script steps of action.yml.
type job struct {
	action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct{ Steps []step }
	}
	workspace, path string
}

// A stepResult is a step's exit code, its log, and what it wrote to the runner's files.
type stepResult struct {
	code                       int
	log, path, output, summary string
}

var inputExpression = regexp.MustCompile(`^\$\{\{ inputs\.([\w-]+) \}\}$`)

func (j *job) runStep(t *testing.T, id string, inputs map[string]string) stepResult {
	t.Helper()
	at := slices.IndexFunc(j.action.Runs.Steps, func(s step) bool { return s.ID == id })
	if at < 0 || strings.Contains(j.action.Runs.Steps[at].Run, "${{") {
		t.Fatalf("step %s is missing, or has an expression in its script", id)
	}
	step := j.action.Runs.Steps[at]
	path, output, summary := testkit.WriteFile(t, "path", ""), testkit.WriteFile(t, "output", ""), testkit.WriteFile(t, "summary", "")
	shell := exec.CommandContext(t.Context(), "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step.Run)
	shell.Dir = j.workspace
	shell.Env = append(os.Environ(), "PATH="+j.path, "GITHUB_ACTION_PATH="+testkit.Path(), "RUNNER_TEMP="+t.TempDir(),
		"GITHUB_PATH="+path, "GITHUB_OUTPUT="+output, "GITHUB_STEP_SUMMARY="+summary)
	for variable, expression := range step.Env {
		name := inputExpression.ReplaceAllString(expression, "$1")
		input, declared := j.action.Inputs[name]
		if !declared {
			t.Fatalf("%s is not an input", expression)
		}
		shell.Env = append(shell.Env, variable+"="+cmp.Or(inputs[name], input.Default))
	}
	log, _ := shell.CombinedOutput() // the exit code tells
	read := func(file string) string { return strings.TrimSpace(string(testkit.Must(os.ReadFile(file)))) }
	return stepResult{shell.ProcessState.ExitCode(), string(log), read(path), read(output), read(summary)}
}

func TestTheActionGatesABuild(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		testkit.Missing(t, "bash")
	}
	t.Setenv("BLVQ_CACHE", t.TempDir())
	t.Setenv("HF_HUB_OFFLINE", "1")
	j := &job{workspace: t.TempDir(), path: os.Getenv("PATH")}
	testkit.Check(yaml.Unmarshal(testkit.Must(os.ReadFile(testkit.Path("action.yml"))), &j.action))

	installed := j.runStep(t, "install", nil)
	if _, err := exec.LookPath(filepath.Join(installed.path, "blvq")); installed.code != 0 || err != nil {
		t.Fatalf("install: exit %d, %v\n%s", installed.code, err, installed.log)
	}
	j.path = installed.path + string(os.PathListSeparator) + j.path

	// The first case makes the build that the others judge.
	for _, c := range []struct {
		name, build, size string
		code              int
		verdict, summary  string
	}{
		{"a budget that is met", "", "2MB", exitDone, "pass", `PASS for tiny-smolvlm-q8\_0`},
		{"a budget that is missed", "dist", "1MB", exitMustNotShip, "fail", "at most 1,000,000 bytes"},
		{"a build that is not there", "no such; folder", "2MB", exitNoVerdict, "inconclusive", "before it wrote a report"},
	} {
		got := j.runStep(t, "gate", map[string]string{
			"model": testkit.Tiny(), "build": c.build,
			"budget":       testkit.WriteFile(t, "my budget.toml", "[max]\nsize = '"+c.size+"'"),
			"build-flags":  "--recipe=q8_0\n--method=nearest\n\n--max-captions=24\n",
			"verify-flags": "--samples=5\n--prompt=Describe the scene for a blind person.",
		})
		if got.code != c.code || got.output != "verdict="+c.verdict || !strings.Contains(got.summary, c.summary) {
			t.Errorf("%s: exit %d, output %q\n%s\n%s", c.name, got.code, got.output, got.summary, got.log)
		}
	}
}
