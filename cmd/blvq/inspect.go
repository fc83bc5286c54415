package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"

	"github.com/spf13/pflag"

	"blvq"
	"blvq/layouts/gguf"
	"blvq/layouts/manifest"
	"blvq/verify"
	"blvq/verify/render"
)

type inspection struct {
	Files    []inspectedFile    `json:"files"`
	Parts    []verify.Part      `json:"parts"`
	Bytes    int64              `json:"bytes"`
	Adapters []manifest.Adapter `json:"adapters,omitempty"`
}

type inspectedFile struct {
	Path     string            `json:"path"`
	Bytes    int64             `json:"bytes"`
	Metadata map[string]any    `json:"metadata"`
	Tensors  []inspectedTensor `json:"tensors"`
}

type inspectedTensor struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Shape []int  `json:"shape"`
	Bytes int64  `json:"bytes"`
}

var inspectCommand = command{
	name: "inspect", arguments: "BUILD", minArgs: 1, maxArgs: 1,
	summary: "Show metadata, tensor types and where the bytes go",
	example: "blvq inspect dist",
	setup: func(flags *pflag.FlagSet) func(context.Context, *console, []string) error {
		mmproj := flags.String("mmproj", "", "the mmproj `FILE` that goes with a GGUF")
		listTensors := flags.Bool("tensors", false, "list every tensor")
		return func(_ context.Context, c *console, args []string) (err error) {
			build, err := blvq.FindBuild(args[0], *mmproj)
			if err != nil {
				return err
			}
			pair, err := gguf.OpenPair(build.Model, build.MMProj)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, pair.Close()) }()
			found, err := inspect(pair, build.Model, build.MMProj)
			if err != nil {
				return err
			}
			found.Adapters = build.Adapters()
			return c.print(found, func(w io.Writer) error {
				found.print(w, pair, *listTensors)
				return nil
			})
		}
	},
}

func inspect(pair *gguf.Pair, paths ...string) (*inspection, error) {
	found := &inspection{}
	for i, model := range pair.Models() {
		info, err := os.Stat(paths[i])
		if err != nil {
			return nil, err
		}
		file := inspectedFile{Path: paths[i], Bytes: info.Size(), Metadata: map[string]any{}}
		for _, kv := range model.Metadata {
			file.Metadata[kv.Key] = shownValue(kv.Value)
		}
		for _, t := range model.Tensors {
			file.Tensors = append(file.Tensors, inspectedTensor{t.Name, t.Type.Name, t.Shape, t.Bytes()})
		}
		found.Files, found.Bytes = append(found.Files, file), found.Bytes+file.Bytes
	}
	found.Parts = verify.Parts(pair, found.Bytes)
	return found, nil
}

// shownValue counts a long list, and spells out what JSON has no number for.
func shownValue(value any) any {
	if list := reflect.ValueOf(value); list.Kind() == reflect.Slice && list.Len() > 8 {
		return fmt.Sprintf("[%d values]", list.Len())
	}
	if _, err := json.Marshal(value); err != nil {
		return fmt.Sprint(value)
	}
	return value
}

func (found *inspection) print(w io.Writer, pair *gguf.Pair, listTensors bool) {
	for i, file := range found.Files {
		fmt.Fprintf(w, "%s: %s\n", render.PrintableName(file.Path), formatSize(file.Bytes))
		for _, kv := range pair.Models()[i].Metadata {
			value := strings.Join(strings.Fields(fmt.Sprint(file.Metadata[kv.Key])), " ")
			if letters := []rune(value); len(letters) > 60 {
				value = string(letters[:57]) + "..."
			}
			fmt.Fprintf(w, "  %s\t%s\n", render.PrintableName(kv.Key), value)
		}
		fmt.Fprintln(w)
		if listTensors {
			for _, t := range file.Tensors {
				fmt.Fprintf(w, "  %s\t%s\t%v\t%d bytes\n", render.PrintableName(t.Name), t.Type, t.Shape, t.Bytes)
			}
			fmt.Fprintln(w)
		}
	}
	for _, a := range found.Adapters {
		fmt.Fprintf(w, "%s\n\n", render.PrintableName(a.Summary()))
	}
	fmt.Fprint(w, "Part\tTensors\tTypes\tShare\tSize\n")
	for _, p := range found.Parts {
		fmt.Fprintf(w, "%s\t%d\t%s\t%s\t%s\n", p.Name, p.Tensors, strings.Join(p.Types, ", "),
			verify.Share.Format(float64(p.Bytes)/float64(found.Bytes)), formatSize(p.Bytes))
	}
	fmt.Fprintf(w, "Total\t\t\t\t%s\n", formatSize(found.Bytes))
}
