package testkit

import (
	"bytes"
	"encoding/gob"
	"fmt"
)

// A Shelf is a cache in memory.
type Shelf map[string][]byte

// Get implements calibrate.Shelf.
func (s Shelf) Get(value any, key ...any) bool {
	return gob.NewDecoder(bytes.NewReader(s[fmt.Sprintln(key...)])).Decode(value) == nil
}

// Put implements calibrate.Shelf.
func (s Shelf) Put(value any, key ...any) {
	var data bytes.Buffer
	Check(gob.NewEncoder(&data).Encode(value))
	s[fmt.Sprintln(key...)] = data.Bytes()
}
