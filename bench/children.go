package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"blvq"
	"blvq/internal/dataset"
	"blvq/internal/engine"
	"blvq/internal/imaging"
	"blvq/layouts/gguf"
)

// children are the jobs for which the bench runs itself. Even the untimed ones get a process of their own, because
// Linux starts a child's peak memory at its parent's.
var children = map[string]func(ctx context.Context, args []string) error{
	"write-inputs":   func(ctx context.Context, args []string) error { return writeInputs(ctx, args[0], args[1]) },
	"write-bfloat16": func(_ context.Context, args []string) error { return writeBFloat16(args[0], args[1]) },
	"encode-tiles":   func(ctx context.Context, args []string) error { return encodeTiles(ctx, args[0], args[1], args[2]) },
	"build-pair": func(ctx context.Context, args []string) error {
		_, err := blvq.Build(ctx, blvq.BuildOptions{Model: blvq.ModelOptions{Model: args[0]},
			Layout: blvq.LayoutOptions{Recipe: "paper", Method: "nearest"}, SkipVerify: true, Output: args[1]})
		return err
	},
}

func withModel(text, mmproj string, use func(*engine.Model) error) error {
	pair, err := gguf.OpenPair(text, mmproj)
	if err != nil {
		return err
	}
	model, err := engine.Open(pair)
	if err == nil {
		err = use(model)
	}
	return errors.Join(err, pair.Close())
}

// writeInputs writes what both sides read: the F16 pair, the text for KL, and the calibration captions spelt as the
// tokens that blvq makes of them.
func writeInputs(ctx context.Context, checkpoint, dir string) error {
	converted, err := blvq.Convert(ctx, blvq.ConvertOptions{Model: blvq.ModelOptions{Model: checkpoint}, Output: filepath.Join(dir, scratchFolder)})
	if err != nil {
		return err
	}
	build, err := blvq.FindBuild(converted.Dir, "")
	if err != nil {
		return err
	}
	err = withModel(build.Model, "", func(model *engine.Model) error {
		var chat []byte
		count := 0
		for _, caption := range dataset.BuiltinCaptions(dataset.Calibration).Texts {
			tokens, err := model.Tokenizer.Exchange(blvq.DefaultPrompt, caption)
			if err != nil {
				return err
			}
			for _, token := range tokens {
				text := model.Tokenizer.AppendText(nil, token)
				if len(text) == 0 { // a control token
					text = []byte(model.Tokenizer.Tokens[token])
				}
				chat, count = append(chat, text...), count+1
			}
		}
		fmt.Println(count, "caption tokens")
		return os.WriteFile(filepath.Join(dir, chatFile), chat, 0o666)
	})
	text := strings.Join(dataset.BuiltinCaptions(dataset.Evaluation).Texts, "\n")
	return errors.Join(err, os.WriteFile(filepath.Join(dir, textFile), []byte(text), 0o666),
		os.Rename(build.Model, filepath.Join(dir, f16File)), os.Rename(build.MMProj, filepath.Join(dir, mmprojFile)))
}

// encodeTiles times the tower as describe runs it, and reports in llama-mtmd-cli's words, so that one reader serves both.
func encodeTiles(ctx context.Context, text, mmproj, path string) error {
	photo, err := imaging.Open(path)
	if err != nil {
		return err
	}
	return withModel(text, mmproj, func(model *engine.Model) error {
		model.RoundLikeLlamaCPP()
		tiles, start := model.Vision.Tiling().Cut(photo).Images, time.Now()
		_, err := model.Vision.Encode(ctx, nil, tiles)
		fmt.Printf("encoding mtmd batch, n_chunks = %d\nmtmd batch encoding done in %.3f ms\n", len(tiles), 1000*time.Since(start).Seconds())
		return err
	})
}
