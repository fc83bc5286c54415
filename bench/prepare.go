package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

// A bench is the comparison on one checkpoint.
type bench struct {
	settings
	model, dir, self, cpu string
	// features has each peer's system_info line.
	features []string
	rows     []row
	jobs     map[string]job
	results  results
}

func (b *bench) path(names ...string) string { return filepath.Join(b.dir, filepath.Join(names...)) }

// prepare does all that is not timed: it writes the shared inputs, checks the peers and builds the programs.
func prepare(ctx context.Context, s settings, model string) (b *bench, err error) {
	b = &bench{settings: s, model: model, cpu: cpuName(), rows: s.chosenRows()}
	b.dir = filepath.Join(s.work, fmt.Sprintf("%.24s-%.4x", filepath.Base(model), sha256.Sum256([]byte(model))))
	if b.self, err = os.Executable(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(b.path("logs"), 0o777); err != nil {
		return nil, err
	}
	if b.results, err = readResults(b.path(keptFile)); err != nil {
		return nil, err
	}
	inputs, err := b.ensure(ctx, "inputs", job{args: []string{b.self, "write-inputs", model, b.dir}, kept: true, read: noteOf(tokensLine, "%s")})
	if err != nil {
		return nil, err
	}
	tokens, err := strconv.Atoi(inputs.Note)
	if err != nil {
		return nil, err
	}
	if err := b.checkPeers(ctx); err != nil {
		return nil, err
	}

	builds := map[string]job{}
	if b.blvq == "" {
		b.blvq = filepath.Join(s.work, "blvq")
		builds["build-blvq"] = job{args: []string{"go", "build", "-o", b.blvq, "blvq/cmd/blvq"}}
	}
	if s.times("plugin") {
		builds["build-plugin"] = job{args: []string{"go", "build", "-o", b.path(pluginFile), "blvq/plugins/examples/builtin-converter"}}
	}
	if s.bfloat16 {
		builds["bfloat16-copy"] = job{args: []string{b.self, "write-bfloat16", model, b.path(bfloat16Folder)}, kept: true}
	}
	for name, j := range builds {
		if _, err := b.ensure(ctx, name, j); err != nil {
			return nil, err
		}
	}
	b.jobs = b.allJobs(tokens)
	return b, nil
}

// checkPeers runs each peer on a few tokens, since it prints its features only once it has a model.
func (b *bench) checkPeers(ctx context.Context) error {
	for _, peer := range []struct{ name, dir string }{{llamaCPP, b.peer}, {ikLlamaCPP, b.ik}} {
		if peer.dir == "" {
			continue
		}
		args := b.imatrixArgs(peer.dir, f16File, b.path(scratchFolder, "probe.gguf"), "-c", "32", "--chunks", "1")
		probe, err := b.ensure(ctx, "features-"+peer.name, job{args: args, read: noteOf(systemInfoLine, "%s")})
		if err != nil {
			return err
		}
		if missing := missingFeatures(probe.Note, vectorFeatures()); missing != nil {
			return fmt.Errorf("%s in %s was built without %v, which this CPU has: compile it with -DGGML_NATIVE=ON", peer.name, peer.dir, missing)
		}
		b.features = append(b.features, fmt.Sprintf("%s: `%s`", peer.name, probe.Note))
	}
	return nil
}
