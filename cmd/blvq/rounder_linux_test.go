package main

import (
	"context"
	"os"
	"sync/atomic"
	"syscall"

	"blvq/internal/testkit"
	"blvq/plugins/sdk"
	"blvq/plugins/sdk/protocol"
	"blvq/quantizers"
	"blvq/quantizers/blocks"
)

// The test binary is also the plugin "rounder", which is killed halfway through a build if mortalVariable is set.
const mortalVariable = "BLVQ_TEST_MORTAL"

func init() {
	if os.Getenv(protocol.Handshake.MagicCookieKey) != "" {
		sdk.Serve(sdk.Plugin{Summary: "for tests", Quantizer: &rounder{}})
		os.Exit(0)
	}
}

type rounder struct{ calls atomic.Int32 }

func (*rounder) Types() []*blocks.Type {
	return []*blocks.Type{blocks.Q8_0, blocks.Q5_0, blocks.IQ4_NL}
}

func (r *rounder) Quantize(_ context.Context, t *blocks.Type, weights, importance []float32) ([]byte, error) {
	if r.calls.Add(1) == 5 && os.Getenv(mortalVariable) != "" {
		testkit.Check(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}
	stored := make([]byte, t.Bytes(len(weights)))
	return stored, quantizers.Nearest{}.Quantize(stored, t, weights, &quantizers.Inputs{Importance: importance})
}
