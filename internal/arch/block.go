package arch

import (
	"slices"

	"blvq/layouts/gguf"
)

// A Mixer is what lies between a block's readers and its writer.
type Mixer int

// The mixers, with their readers.
const (
	Attention   Mixer = iota // queries, keys, values
	GatedSiLU                // gate, up
	GELU                     // up
	Identity                 // none
	JoinPatches              // none
)

// A Block is half a layer: a norm, the matrices that read its output, and one that adds to the residual stream.
// A model's last block is its exit: the head or the connector, which has no readers and writes the model's output.
type Block struct {
	Layer   int
	Norm    string
	Readers []string
	Mixer   Mixer
	Writer  string
}

// IsExit reports whether the block writes the model's output.
func (b Block) IsExit() bool { return len(b.Readers) == 0 }

// Matrices lists the readers and then the writer.
func (b Block) Matrices() []string { return append(slices.Clone(b.Readers), b.Writer) }

// TextBlocks lists the blocks of a text model in the order in which they run.
func TextBlocks(t Text, m *gguf.Model) (blocks []Block) {
	for i := range t.Layers {
		name := func(part string) string { return TextTensor(i, part) }
		blocks = append(blocks,
			Block{i, name(AttentionNorm), []string{name(Query), name(Key), name(Value)}, Attention, name(AttentionOutput)},
			Block{i, name(FFNNorm), []string{name(Gate), name(Up)}, GatedSiLU, name(Down)})
	}
	return append(blocks, Block{t.Layers, OutputNorm, nil, Identity, HeadOf(m).Name})
}

// VisionBlocks lists a tower's blocks in the order in which they run.
func VisionBlocks(v Vision) (blocks []Block) {
	for i := range v.Layers {
		name := func(part string) string { return VisionTensor(i, part) }
		blocks = append(blocks,
			Block{i, name(VisionAttentionNorm), []string{name(Query), name(Key), name(Value)}, Attention, name(VisionAttentionOutput)},
			Block{i, name(VisionFFNNorm), []string{name(Up)}, GELU, name(Down)})
	}
	return append(blocks, Block{v.Layers, PostNorm, nil, JoinPatches, Connector})
}
