package main

import (
	"bytes"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nlpodyssey/safetensors"

	"blvq/internal/testkit"
)

func TestMissingFeatures(t *testing.T) {
	for line, want := range map[string][]string{
		"system_info: n_threads = 1 | CPU : AVX = 1 | AVX2 = 1 | F16C = 1 | FMA = 1 |": nil,
		"system_info: n_threads = 1 | CPU : SSE3 = 1 | LLAMAFILE = 1 |":                {"AVX2", "FMA"},
		"system_info: n_threads = 1 / 2 | AVX2 = 1 | FMA = 0 | ARM_FMA = 1 |":          {"FMA"},
	} {
		if got := missingFeatures(line, []string{"AVX2", "FMA"}); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", line, got, want)
		}
	}
}

func measured(megabytes float64, seconds ...float64) *result {
	r := &result{fresh: true}
	for _, s := range seconds {
		r.Samples = append(r.Samples, sample{Seconds: s, PeakBytes: megabytes * 1e6})
	}
	return r
}

func TestRowsAreComposedOfMedians(t *testing.T) {
	all := results{"ours": measured(100, 90, 1, 2), "a": measured(150, 1, 5), "b": measured(50, 2), "slow": measured(900, 6),
		"stale": {Samples: []sample{{Seconds: 1}}}, "kept": {Samples: []sample{{Seconds: 1}}, reused: true}}
	for want, r := range map[string]row{
		"p: 5.000 s, 150 MB | 2.50x | 2.5x: met |":      {routes: []route{{"a", "b"}}, minRatio: 2.5},
		"p: 5.000 s, 150 MB | 1.50x | 2x: **missed** |": {routes: []route{{"a", "b"}}, minRatio: 2, compares: memory},
		"p: 5.000 s, 150 MB (by a + b) | 2.50x |  |":    {routes: []route{{"slow"}, {"a", "b"}}},
		"p: 1.000 s, 0 MB † | 0.50x |  |":               {routes: []route{{"kept"}}},
		"p: not measured |  |  |":                       {routes: []route{{"a"}, {"stale"}}, minRatio: 2},
		" |  | under 0.3 s: **missed** |":               {maxSeconds: 0.3},
	} {
		r.title, r.ours, r.against = "t", "ours", "p"
		if got, want := r.markdown(all), "| t | 2.000 s, 100 MB | "+want+"\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEveryStepRunsAlone(t *testing.T) {
	jobs := new(bench).allJobs(0)
	for _, step := range stepNames() {
		order := withNeeds(jobs, timedJobs(settings{steps: []string{step}, ik: "ik", bfloat16: true}.chosenRows()))
		for i, name := range order {
			j, isDefined := jobs[name]
			if !isDefined || slices.Contains(order[:i], name) || j.warmFrom != "" && !slices.Contains(order[:i], j.warmFrom) {
				t.Errorf("step %s: %s is unknown, repeated or too early in %v", step, name, order)
			}
		}
	}
}

func TestOnlyThePeersSameCommandIsReused(t *testing.T) {
	b := &bench{reusePeer: true, threads: 2, dir: t.TempDir(), cpu: "Zen"}
	peer, ours := measured(1, 7), measured(1, 1)
	peer.kept, peer.Command, ours.Command = true, "Zen, 2 threads: ./absent", "Zen, 2 threads: ./absent"
	path := filepath.Join(b.dir, keptFile)
	testkit.Check(results{"peer": peer, "ours": ours}.write(path))
	b.results = testkit.Must(readResults(path))

	j := job{args: []string{"./absent"}}
	if s, err := b.ensure(t.Context(), "peer", j); err != nil || s.Seconds != 7 {
		t.Errorf("got %v, %v; want the kept sample", s, err)
	}
	_, err := b.ensure(t.Context(), "ours", j)
	testkit.WantError(t, err, "absent")
	b.threads = 1
	_, err = b.ensure(t.Context(), "peer", j)
	testkit.WantError(t, err, "absent")
}

func TestReaders(t *testing.T) {
	const reply = `0.00.107.946 I encoding mtmd batch, n_chunks = 1 (done = 1, total = 11)
0.00.113.286 I mtmd batch encoding done in 2000 ms
0.00.114.517 I encoding mtmd batch, n_chunks = 2 (done = 3, total = 11)
0.00.115.495 I mtmd batch encoding done in 2500 ms
0.00.124.611 I llama_perf_context_print: prompt eval time =      28.39 ms /   103 tokens
0.00.124.612 I llama_perf_context_print:        eval time =       0.82 ms /     5 runs`
	for _, c := range []struct {
		read   reader
		output string
		want   sample
	}{
		{readPeerReply, reply, sample{TileSeconds: 1.5, Note: "3 tiles, 5 tokens decoded"}},
		{chunksOf(chunksLine), "compute_imatrix: computing over 78 chunks, n_ctx=512", sample{Note: "39936 tokens"}},
		{noteOf(tokensField, "%s"), `{"prompt_tokens": 900, "tokens": 60}`, sample{Note: "60"}},
		{readSteps, "The survey comes from the cache.\nRounding\nRounding: 50%\nWriting x\n", sample{Note: "Rounding; Writing x"}},
	} {
		var got sample
		if err := c.read(c.output, &got); err != nil || got != c.want {
			t.Errorf("got %#v, %v; want %#v", got, err, c.want)
		}
	}
	testkit.WantError(t, readPeerReply("another version's log", &sample{}), "has no number")
}

func TestRoundTensors(t *testing.T) {
	oneAndMinusTwo := testkit.Must(safetensors.NewTensorView(safetensors.F32, []uint64{2}, []byte{0, 0, 0x80, 0x3f, 0, 0, 0, 0xc0}))
	file := testkit.Must(safetensors.Serialize(map[string]safetensors.TensorView{"w": oneAndMinusTwo}, nil))
	got, _ := testkit.Must(safetensors.Deserialize(testkit.Must(roundTensors(file)))).Tensor("w")
	if got.DType() != safetensors.BF16 || !bytes.Equal(got.Data(), []byte{0x80, 0x3f, 0, 0xc0}) {
		t.Errorf("got %v %x", got.DType(), got.Data())
	}
}
