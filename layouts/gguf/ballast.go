package gguf

// Ballast is held while a model is streamed. Each span of rows is garbage at once, so a heap of a few
// megabytes would be collected every few spans, which costs more than copying them. Its pages are never touched.
type Ballast []byte

// NewBallast spaces collections some tens of spans apart.
func NewBallast() Ballast { return make(Ballast, 48<<20) }
