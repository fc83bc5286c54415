package layouts

import (
	"slices"

	"blvq/internal/arch"
	"blvq/layouts/gguf"
)

// dropHead takes the head out of the draft, if the recipe ties it. llama.cpp then uses the token embedding for both.
func (p *Plan) dropHead() {
	text := p.float.Text
	if p.TiesHead = p.Recipe.TieHead && text.Tensor(arch.Head) != nil; p.TiesHead {
		p.withheld = append(p.withheld, text.Tensor(arch.Head))
		text.Tensors = slices.DeleteFunc(text.Tensors, func(t *gguf.Tensor) bool { return t.Name == arch.Head })
		p.notef("One matrix stands in for the token embedding and the head, which adds some error.")
	}
}
