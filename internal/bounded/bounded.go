// Package bounded reads input that is held in memory whole, and refuses what is past a limit.
package bounded

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"
)

// MaxDocument suits a file of text or JSON. The largest in use, the tokenizer.json of some models, have 35 MB.
const MaxDocument = 100_000_000

// ErrTooLarge is wrapped by the error about input that is past its limit.
var ErrTooLarge = errors.New("more than the limit")

// ReadFile is os.ReadFile for at most limit bytes, also of a pipe or a device that never ends.
func ReadFile(path string, limit int64) (_ []byte, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if info, err := file.Stat(); err == nil && info.Size() > limit {
		return nil, tooLarge(path, limit)
	}
	return ReadAll(path, file, limit)
}

// ReadAll is io.ReadAll for at most limit bytes. name is for the message.
func ReadAll(name string, r io.Reader, limit int64) ([]byte, error) {
	// Reading in pieces makes a refusal cost the limit in memory, where io.ReadAll would join them first.
	const pieceBytes = 1 << 20
	var pieces [][]byte
	for total := int64(0); total <= limit; {
		piece, err := io.ReadAll(io.LimitReader(r, pieceBytes))
		if err != nil {
			return nil, err
		}
		if len(piece) == 0 {
			return bytes.Join(pieces, nil), nil
		}
		pieces, total = append(pieces, piece), total+int64(len(piece))
	}
	return nil, tooLarge(name, limit)
}

func tooLarge(name string, limit int64) error {
	return fmt.Errorf("%s holds %w of %s", name, ErrTooLarge, humanize.Bytes(uint64(limit)))
}
