package testkit

import (
	"runtime/metrics"
	"testing"
)

// WantProportionate fails a test if parse allocates more than factor bytes for each byte of its input, beyond a fixed
// allowance. It counts the whole process, so nothing may run beside it.
func WantProportionate(t testing.TB, inputBytes, factor int, parse func()) {
	t.Helper()
	const allowance = 4 << 20 // the runtime counts small objects late, a span at a time
	allocated := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	before := allocated()
	parse()
	if used := allocated() - before; used > uint64(allowance+factor*inputBytes) {
		t.Fatalf("%d bytes of input took %d bytes of memory", inputBytes, used)
	}
}
