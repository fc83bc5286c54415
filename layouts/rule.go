package layouts

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"blvq/internal/arch"
	"blvq/quantizers/blocks"
)

// A Rule gives some matrices a type.
type Rule struct {
	// Match is a regular expression for a whole tensor name. It may leave out ".weight", and a text layer's "blk.N.".
	Match string `toml:"match" json:"match"`
	Type  string `toml:"type" json:"type"`
	// Layers, if set, limits the rule to the text layers that llama-quantize favours: "boosted" or "first-eighth".
	Layers string `toml:"layers,omitempty" json:"layers,omitempty"`
	// MinHeadsPerKVHead, if set, limits the rule to models in which that many heads share their keys and values.
	MinHeadsPerKVHead int `toml:"min_heads_per_kv_head,omitzero" json:"min_heads_per_kv_head,omitempty"`

	isBuiltin bool
}

// layerSets says whether layer i of n is in a set. i is -1 for a tensor outside the text layers.
var layerSets = map[string]func(i, n int) bool{
	"":             func(int, int) bool { return true },
	"first-eighth": func(i, n int) bool { return i >= 0 && i < n/8 },
	"boosted":      func(i, n int) bool { return i >= 0 && (i < n/8 || i >= 7*n/8 || (i-n/8)%3 == 2) },
}

type compiledRule struct {
	Rule
	pattern *regexp.Regexp
	typ     *blocks.Type
	matched bool
}

func (r Rule) compile() (*compiledRule, error) {
	pattern, err := regexp.Compile("^(?:" + r.Match + ")$")
	if err != nil {
		return nil, fmt.Errorf("pattern %q is not a regular expression (write .* for any text): %w", r.Match, err)
	}
	if layerSets[r.Layers] == nil {
		return nil, fmt.Errorf("layers is %q, not boosted or first-eighth", r.Layers)
	}
	typ, err := blocks.Parse(r.Type)
	return &compiledRule{Rule: r, pattern: pattern, typ: typ}, err
}

// layerNumber splits a tensor's name into the tower's prefix, the layer and the part.
var layerNumber = regexp.MustCompile(`^(v\.)?blk\.(\d+)\.(.*)`)

// applies tries the rule on a tensor that goes by the given names.
func (r *compiledRule) applies(text arch.Text, names ...string) bool {
	layer := -1
	if parts := layerNumber.FindStringSubmatch(names[0]); parts != nil && parts[1] == "" {
		layer, _ = strconv.Atoi(parts[2]) // digits, of a checked layer count
		names = append(names, parts[3])
	}
	for _, name := range names {
		if r.pattern.MatchString(name) || r.pattern.MatchString(strings.TrimSuffix(name, ".weight")) {
			r.matched = true
			return layerSets[r.Layers](layer, text.Layers) && text.Heads/text.KVHeads >= r.MinHeadsPerKVHead
		}
	}
	return false
}
