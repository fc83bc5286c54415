package layouts

import (
	"fmt"
	"regexp"
	"slices"

	"blvq/internal/arch"
	"blvq/layouts/gguf"
	"blvq/quantizers/blocks"
)

// overflowSafe replaces the types for which llama.cpp holds a matrix's inputs, or their sums, as half floats. No
// replacement is larger.
var overflowSafe = map[*blocks.Type]*blocks.Type{blocks.F16: blocks.BF16, blocks.Q4_1: blocks.Q4_0, blocks.Q5_1: blocks.Q5_0}

// AvoidOverflow returns a plan for the same source in which no hot matrix has a type that its inputs could overflow.
func (p *Plan) AvoidOverflow(source *gguf.Pair, hot []string) (*Plan, error) {
	recipe := p.Recipe
	var notes []string
	for _, name := range hot {
		if name == arch.Head && p.TiesHead {
			name = arch.TokenEmbedding
		}
		if safe := overflowSafe[p.TypeOf(name)]; safe != nil {
			recipe.Rules = slices.Concat([]Rule{{Match: regexp.QuoteMeta(name), Type: safe.Name}}, recipe.Rules)
			notes = append(notes, fmt.Sprintf("%s is stored as %s: its inputs come near the limit of half floats, and would overflow with %s.", name, safe, p.TypeOf(name)))
		}
	}
	if notes == nil {
		return p, nil
	}
	safer, err := NewPlan(source, recipe)
	if err == nil {
		safer.Notes = append(safer.Notes, notes...)
	}
	return safer, err
}
