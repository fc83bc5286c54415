package main

import (
	"path/filepath"
	"slices"
	"strconv"

	"blvq"
)

// What a checkpoint's work folder holds. The F16 GGUFs lie outside a build folder, so that the text model comes alone.
const (
	f16File        = "f16.gguf"
	mmprojFile     = "mmproj.gguf"
	chatFile       = "chat.txt"
	textFile       = "text.txt"
	keptFile       = "peer.json"
	pluginFile     = "builtin-converter"
	bfloat16Folder = "bfloat16"
	cachesFolder   = "caches"
	scratchFolder  = "scratch" // emptied after each job
)

const (
	chunkTokens = 512
	klChunks    = "8"
	replyTokens = "60"
)

// peerTypes has llama-quantize's arguments for the same tensor types as each of blvq's recipes.
var peerTypes = map[string]struct {
	name  string
	flags []string
}{
	"iq4_nl": {name: "IQ4_NL"},
	"q4_k_m": {name: "Q4_K_M"},
	"q4_0":   {name: "Q4_0"},
	"paper":  {"IQ4_NL", []string{"--tensor-type", `attn_[qkv]\.=q5_1`, "--output-tensor-type", "q8_0"}},
}

// allJobs defines every command. captionTokens is the length of the calibration text.
func (b *bench) allJobs(captionTokens int) map[string]job {
	f16, mmproj, out := b.path(f16File), b.path(mmprojFile), b.path(scratchFolder, "out")
	matrix, paper, logits := b.path("imatrix.gguf"), b.path("paper.gguf"), b.path("base.kld")
	threads, chunk := strconv.Itoa(b.threads), strconv.Itoa(chunkTokens)
	ours := func(args ...string) []string {
		return slices.Concat([]string{b.blvq}, args, []string{"--threads", threads, "--plain"})
	}
	build := func(model, recipe, method string, more ...string) []string {
		return append(ours("build", model, "--recipe", recipe, "--method", method, "--no-verify", "-o", out), more...)
	}
	perplexity := func(model string, more ...string) []string {
		return append([]string{filepath.Join(b.peer, "llama-perplexity"), "-t", threads, "-m", model, "-f", b.path(textFile),
			"-c", chunk, "--chunks", klChunks, "--kl-divergence-base", logits}, more...)
	}
	quantize := func(dir, output, typeName string, flags ...string) []string {
		return slices.Concat([]string{filepath.Join(dir, "llama-quantize")}, flags, []string{f16, output, typeName, threads})
	}
	afterMatrix, afterPaper := []string{"peer-imatrix"}, []string{"peer-quantize-paper"}
	// ik_llama.cpp has no --parse-special. It spells the template's markers out, so it is held to llama.cpp's token count.
	ikLimit := []string{"-c", chunk, "--chunks", strconv.Itoa(captionTokens / chunkTokens)}
	ikMatrix := b.path("ik-imatrix.dat")

	jobs := map[string]job{
		"imatrix": {args: ours("imatrix", f16, "-o", out), read: tokensIn(out)},
		"kl": {args: ours("verify", paper, "--reference", f16, "--text", b.path(textFile), "--samples", klChunks, "--max-tokens", "1", "--json"),
			needs: afterPaper, read: chunksOf(textsField)},
		"tile": {args: []string{b.self, "encode-tiles", f16, mmproj, b.photo}, read: readTiles},
		"describe": {args: ours("describe", paper, "--mmproj", mmproj, "--image", b.photo, "--max-tokens", replyTokens, "--json"),
			needs: afterPaper, read: noteOf(tokensField, "%s tokens generated")},
		"plan":            {args: ours("plan", b.model)},
		"inspect":         {args: ours("inspect", f16, "--mmproj", mmproj)},
		"help":            {args: []string{b.blvq, "--help"}},
		"default":         {args: ours("build", b.model, "--no-verify", "-o", out)},
		"second-nearest":  {args: build(b.model, "iq4_nl", "nearest"), warmFrom: "pair", read: readSteps},
		"second-feedback": {args: build(b.model, "iq4_nl", "feedback"), warmFrom: "default", read: readSteps},
		"plugin":          {args: build(b.model, "paper", "nearest", "--plugin", b.path(pluginFile))},
		"api":             {args: []string{b.self, "build-pair", b.model, out}},

		"peer-imatrix": {args: b.imatrixArgs(b.peer, f16File, matrix, "-c", chunk, "--parse-special"), kept: true, read: chunksOf(chunksLine)},
		"peer-kl-base": {args: perplexity(f16), kept: true, read: chunksOf(chunksLine)},
		"peer-kl":      {args: perplexity(paper, "--kl-divergence"), needs: []string{"peer-kl-base", "peer-quantize-paper"}, kept: true},
		// It counts tokens only at this verbosity.
		"peer-describe": {args: []string{filepath.Join(b.peer, "llama-mtmd-cli"), "-t", threads, "-m", paper, "--mmproj", mmproj, "--image", b.photo,
			"-p", blvq.DefaultPrompt, "-n", replyTokens, "--temp", "0", "-c", "2048", "-lv", "4", "--perf"},
			needs: afterPaper, kept: true, read: readPeerReply},

		"ik-imatrix":    {args: b.imatrixArgs(b.ik, f16File, out, ikLimit...), kept: true, read: chunksOf(chunksLine)},
		"ik-q8":         {args: quantize(b.ik, b.path("ik-q8.gguf"), "Q8_0"), kept: true},
		"ik-imatrix-q8": {args: b.imatrixArgs(b.ik, "ik-q8.gguf", ikMatrix, ikLimit...), needs: []string{"ik-q8"}, kept: true, read: chunksOf(chunksLine)},
		// Left alone, it picks types of its own, which llama.cpp cannot run.
		"ik-quantize": {args: quantize(b.ik, out, "IQ4_NL", "--imatrix", ikMatrix, "--custom-q", `attn_[qkv]\.=q5_1,^output\.weight=q8_0,weight=iq4_nl`),
			needs: []string{"ik-imatrix-q8"}, kept: true, read: sizeOf(out)},
	}
	for recipe, types := range peerTypes {
		product := out
		if recipe == "paper" {
			product = paper
		}
		jobs["quantize-"+recipe] = job{args: build(f16, recipe, "nearest", "--imatrix", matrix), needs: afterMatrix, read: sizeOf(out)}
		jobs["peer-quantize-"+recipe] = job{args: quantize(b.peer, product, types.name, append([]string{"--imatrix", matrix}, types.flags...)...),
			needs: afterMatrix, kept: true, read: sizeOf(product)}
	}
	for suffix, model := range map[string]string{"": b.model, bfloat16Suffix: b.path(bfloat16Folder)} {
		convert := []string{b.python, filepath.Join(b.peerSource, "convert_hf_to_gguf.py"), model, "--outtype", "f16", "--outfile", out + ".gguf"}
		jobs["convert"+suffix] = job{args: ours("convert", model, "-o", out)}
		jobs["pair"+suffix] = job{args: build(model, "paper", "nearest"), read: sizeOf(out)}
		jobs["peer-convert"+suffix] = job{args: convert, kept: true}
		jobs["peer-convert-mmproj"+suffix] = job{args: slices.Concat(convert, []string{"--mmproj"}), kept: true}
	}
	return jobs
}

func (b *bench) imatrixArgs(programs, modelFile, output string, more ...string) []string {
	return append([]string{filepath.Join(programs, "llama-imatrix"), "-t", strconv.Itoa(b.threads), "-m", b.path(modelFile),
		"-f", b.path(chatFile), "--no-ppl", "-o", output}, more...)
}
