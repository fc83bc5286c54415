package blvq

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"blvq/layouts/bundle"
	"blvq/layouts/manifest"
	"blvq/progress"
)

// UnpackOptions is the input of Unpack. Bundle and Output are required.
type UnpackOptions struct {
	// Bundle is a file from Pack, and Output the folder for its build.
	Bundle, Output string
	// From is the folder of the build that an update is for. The default is Output. A whole bundle needs none.
	From     string
	Progress progress.Reporter
}

// Unpack makes a bundle's build the one in a folder. The folder changes only once every digest has been checked.
func Unpack(ctx context.Context, o UnpackOptions) (_ *Result, err error) {
	if o.Output == "" {
		return nil, errors.New("name the folder to unpack into with -o")
	}
	r, err := bundle.Open(o.Bundle)
	if err != nil {
		return nil, refuseIfDamaged(err)
	}
	defer closeInto(&err, r)
	stage, err := manifest.NewStage(o.Output, r.Manifest.Names(), []string{o.Bundle})
	if err != nil {
		return nil, err
	}
	defer closeInto(&err, stage)
	if err := stage.CheckSpace(r.Bytes()); err != nil {
		return nil, err
	}
	if err := o.extract(ctx, r, stage); err != nil {
		return nil, err
	}
	stage.Manifest = *r.Manifest
	if err := stage.Commit(); err != nil {
		return nil, err
	}
	return &Result{Dir: o.Output, Manifest: r.Manifest}, nil
}

// extract has closed the earlier build when it returns, because Windows cannot replace a mapped file.
func (o UnpackOptions) extract(ctx context.Context, r *bundle.Reader, stage *manifest.Stage) (err error) {
	var base *bundle.Build
	if r.IsUpdate() {
		if base, err = bundle.Load(cmp.Or(o.From, o.Output), manifest.File.IsWeights); err != nil {
			return fmt.Errorf("%s is an update, and needs the earlier build intact, in --from or the output folder: %w", o.Bundle, err)
		}
		defer closeInto(&err, base)
		if base.Manifest.PairID == r.Manifest.PairID {
			o.Progress.Notef("%s already holds the pair that this update gives.", cmp.Or(o.From, o.Output))
		}
	}
	if err := r.Extract(ctx, base, stage.Add, o.Progress); err != nil {
		return refuseIfDamaged(fmt.Errorf("%s: %w", o.Bundle, err))
	}
	return nil
}
