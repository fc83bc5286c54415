package blvq

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"blvq/converters"
	"blvq/converters/hub"
	"blvq/internal/arch"
	"blvq/layouts/gguf"
	"blvq/layouts/manifest"
	"blvq/plugins"
	"blvq/plugins/sdk"
	"blvq/progress"
)

// ModelOptions names a model.
type ModelOptions struct {
	// Model is a checkpoint or an adapter, as a folder or a hub id (org/name[@revision]); or a GGUF file; or a build
	// folder.
	Model string
	// MMProj goes with a GGUF file.
	MMProj string
	// LoRA lists the folders of PEFT adapters, which are merged into a checkpoint in this order.
	LoRA []string
	// Converter reads checkpoints in place of the built-in converter.
	Converter sdk.Converter
	// Plugins, if set, supplies converters, rounding methods and metrics. The caller closes it.
	Plugins *plugins.Set
}

// A source is an open model.
type source struct {
	*gguf.Pair
	name string
	hub  string // org/name@commit, if it came from there
	// files holds all that bears on the model, with its adapters' files last.
	files []string
	// digest identifies those files' content.
	digest func() (string, error)
	// digestOf identifies the content of files from..to-1.
	digestOf func(from, to int) (string, error)
	adapters []adapter
	// license is the path of the model's licence, if it has one. It is no part of the digest.
	license string
	// built is the manifest of a model that is a build itself.
	built *manifest.Manifest
	// converter names the plugin that has read the files, if one has.
	converter string
	// isCacheable is false for the work of another converter, which may make anything of the same files.
	isCacheable bool
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }

// closeInto closes a resource in a deferred call, and adds its error to the function's.
func closeInto(err *error, resource interface{ Close() error }) {
	*err = errors.Join(*err, resource.Close())
}

// open opens the model, downloading it if need be, and says what its adapters change.
func (o ModelOptions) open(ctx context.Context, report progress.Reporter) (*source, error) {
	s, err := o.openWith(ctx, func(ctx context.Context, client *hub.Client, id hub.ID) (place, error) {
		snapshot, err := client.Download(ctx, id, converters.Reads, func(name string, size int64) func(int64) {
			advance, before := report.Step("Downloading "+name, size), int64(0)
			return func(done int64) {
				advance(done - before)
				before = done
			}
		})
		return place{dir: snapshot.Dir, hub: id.Repo + "@" + snapshot.Commit}, err
	})
	if err != nil {
		return nil, err
	}
	if err := s.measureAdapters(ctx, report); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// openShapes opens the model for its metadata and shapes alone, and downloads no weights.
func (o ModelOptions) openShapes(ctx context.Context) (*source, error) {
	return o.openWith(ctx, func(ctx context.Context, client *hub.Client, id hub.ID) (p place, err error) {
		p.dir, p.cleanup, err = client.Peek(ctx, id, converters.Reads)
		return p, err
	})
}

func (o ModelOptions) openWith(ctx context.Context, fetch fetchFunc) (*source, error) {
	s := &source{isCacheable: true}
	digests := sync.OnceValues(func() ([]string, error) { return manifest.HashInPieces(s.files) })
	// A digest of digests does not depend on where the files are.
	s.digestOf = func(from, to int) (string, error) {
		all, err := digests()
		return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(all[from:to], "\n")))), err
	}
	s.digest = func() (string, error) { return s.digestOf(0, len(s.files)) }

	info, err := os.Stat(o.Model)
	if err == nil && (!info.IsDir() || IsBuildFolder(o.Model) && !hasSafetensors(o.Model)) {
		return s, o.openGGUF(s)
	}
	if o.MMProj != "" && err == nil {
		return nil, errors.New("an mmproj goes only with a GGUF file: a checkpoint has its own vision tower")
	}
	l := &locator{fetch: fetch}
	if err := o.convert(ctx, l, s); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	s.Resources = append(s.Resources, l)
	return s, nil
}

// hasSafetensors tells a checkpoint or an adapter that has been built into its own folder from a plain build.
func hasSafetensors(dir string) bool {
	names, _ := fs.Glob(os.DirFS(dir), "*.safetensors") // the pattern is sound
	return len(names) > 0
}

func (o ModelOptions) openGGUF(s *source) error {
	if len(o.LoRA) > 0 {
		return errors.New("adapters are merged into a checkpoint, not a GGUF: give the model's folder or hub id")
	}
	build, err := FindBuild(o.Model, o.MMProj)
	if err != nil {
		return err
	}
	s.name, s.files, s.built = floatSuffix.ReplaceAllString(build.Name, ""), []string{build.Model}, build.Manifest
	if s.built != nil {
		s.license = s.built.Path(filepath.Dir(build.Model), manifest.RoleLicense)
	}
	if build.MMProj != "" {
		s.files = append(s.files, build.MMProj)
	}
	if s.Pair, err = gguf.OpenPair(build.Model, build.MMProj); errors.Is(err, gguf.ErrNotGGUF) {
		err = fmt.Errorf("%w; for a checkpoint, give its folder", err)
	}
	return err
}

var floatSuffix = regexp.MustCompile(`(?i)[-._](b?f16|f32)$`)

func (o ModelOptions) convert(ctx context.Context, l *locator, s *source) error {
	model, err := l.locate(ctx, o.Model)
	if err != nil {
		return err
	}
	base, adapters, err := o.stack(ctx, l, model)
	if err != nil {
		return err
	}
	s.name, s.hub = model.name, base.hub
	if err := s.addFiles(base.dir); err != nil {
		return err
	}
	if s.license, err = findLicense(base.dir, model.dir); err != nil {
		return err
	}
	converter := o.Converter
	if converter == nil && o.Plugins != nil {
		converter = o.Plugins.Converter
	}
	if converter == nil {
		err := s.merge(base, adapters)
		modelType, isUnknown := errors.AsType[converters.UnknownTypeError](err)
		if !isUnknown || o.Plugins == nil {
			return err
		}
		var errPlugin error
		if converter, errPlugin = o.Plugins.ConverterFor(ctx, string(modelType)); errPlugin != nil {
			return errors.Join(err, errPlugin)
		}
	}
	if len(adapters) > 0 {
		return errors.New("adapters cannot be merged into what a plugin converts: merge them with PEFT's merge_and_unload first")
	}
	if p, isPlugin := converter.(*plugins.Plugin); isPlugin {
		s.converter = p.Pin()
	}
	s.isCacheable = false
	s.Pair, err = converter.Convert(ctx, base.dir)
	return err
}

// whyForeign returns the reason why the engine cannot run a sound model, or nil.
func (s *source) whyForeign() error {
	if _, err := arch.ReadPair(s.Pair); errors.Is(err, arch.ErrUnsupported) {
		return err
	}
	return nil
}

func (s *source) addFiles(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if converters.Reads(entry.Name()) {
			s.files = append(s.files, filepath.Join(dir, entry.Name()))
		}
	}
	return err
}
