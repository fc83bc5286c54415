package plugins

import (
	"context"
	"errors"
	"fmt"
	"io"

	"blvq/internal/mapped"
	"blvq/layouts/gguf"
	"blvq/plugins/sdk/protocol"
)

// Convert implements sdk.Converter. The pair must be closed before the plugin.
func (p *Plugin) Convert(ctx context.Context, dir string) (*gguf.Pair, error) {
	if !p.Converts {
		return nil, p.blame(fmt.Errorf("it is no converter, but a %s", p.Offers()))
	}
	w, err := newWindow()
	if err != nil {
		return nil, err
	}
	pair := &gguf.Pair{Resources: []io.Closer{w}}
	reply, err := call(ctx, p, p.rpc.Convert, &protocol.ConvertRequest{Dir: dir, Window: w.path})
	if w.unlink(); err == nil {
		err = (&remotePair{p, reply.GetPair(), w, gguf.NewBallast()}).fill(pair, reply)
	}
	if err != nil {
		return nil, errors.Join(p.blame(err), pair.Close())
	}
	return pair, nil
}

// A remotePair is a conversion that is open in a plugin.
type remotePair struct {
	plugin  *Plugin
	ref     *protocol.PairRef
	window  *window
	ballast gguf.Ballast
}

func (r *remotePair) fill(pair *gguf.Pair, reply *protocol.ConvertReply) (err error) {
	pair.Resources, pair.Notes = append(pair.Resources, r), reply.GetNotes()
	if n := len(reply.GetHeaders()); n < 1 || n > 2 {
		return fmt.Errorf("it returned %d models", n)
	}
	var models [2]*gguf.Model
	var tensors []*gguf.Tensor
	for i, header := range reply.GetHeaders() {
		if models[i], _, err = gguf.ParseHeader(header); err != nil {
			return fmt.Errorf("it returned a bad model: %w", err)
		}
		if models[i].Metadata.String("general.architecture") == "" || len(models[i].Tensors) == 0 {
			return errors.New("it returned a model without general.architecture, or without tensors")
		}
		tensors = append(tensors, models[i].Tensors...)
	}
	pair.Text, pair.Vision = models[0], models[1]
	for i, t := range tensors {
		if !t.Type.IsFloat() {
			return fmt.Errorf("it returned tensor %s as %s, and a converter must return F32, F16 or BF16", t.Name, t.Type)
		}
		t.Data = remoteRows{r, &protocol.TensorRef{Pair: r.ref, Index: uint32(i)}, t.RowBytes()}
	}
	return mapRanges(pair, tensors, reply.GetRanges())
}

// mapRanges reads tensors that lie in a file from there, as the built-in converter does.
func mapRanges(pair *gguf.Pair, tensors []*gguf.Tensor, ranges []*protocol.FileRange) (err error) {
	files := map[string]*mapped.File{}
	for _, r := range ranges {
		path := string(r.GetPath())
		if files[path] == nil {
			if files[path], err = mapped.Open(path); err != nil {
				return err
			}
			pair.Resources = append(pair.Resources, files[path])
		}
		file := files[path]
		rest := file.Bytes[min(r.GetOffset(), uint64(len(file.Bytes))):]
		if int(r.GetTensor()) >= len(tensors) || tensors[r.GetTensor()].Bytes() > int64(len(rest)) {
			return fmt.Errorf("it placed tensor number %d outside %s", r.GetTensor(), path)
		}
		t := tensors[r.GetTensor()]
		t.Data = gguf.Stored{Bytes: rest[:t.Bytes()], RowBytes: t.RowBytes(), Evict: file.Evict}
	}
	return nil
}

func (r *remotePair) Close() error {
	p := r.plugin
	if _, err := call(context.Background(), p, p.rpc.Close, r.ref); p.process.alive.Err() == nil {
		return p.blame(err)
	}
	return nil // a dead plugin holds nothing, and any read that it failed has said so
}

// remoteRows is a tensor that the plugin computes as it is read.
type remoteRows struct {
	*remotePair
	tensor   *protocol.TensorRef
	rowBytes int
}

func (r remoteRows) Rows(from, to int) (rows []byte, _ error) {
	p, step := r.plugin, slotBytes/r.rowBytes
	if step == 0 {
		return nil, p.blame(fmt.Errorf("a row of %d bytes is longer than the limit of %d", r.rowBytes, slotBytes))
	}
	offset := <-r.window.free
	defer func() { r.window.free <- offset }()
	if to-from > step { // appending to nil is faster for a single piece, since it clears nothing
		rows = make([]byte, 0, (to-from)*r.rowBytes)
	}
	for ; from < to; from += step {
		n := min(step, to-from)
		request := &protocol.RowsRequest{Tensor: r.tensor, From: uint64(from), To: uint64(from + n), Offset: uint64(offset)}
		if _, err := call(context.Background(), p, p.rpc.ReadRows, request); err != nil {
			return nil, p.blame(err)
		}
		rows = append(rows, r.window.Bytes[offset:][:n*r.rowBytes]...)
	}
	return rows, nil
}

func (r remoteRows) Release() {
	_, _ = call(context.Background(), r.plugin, r.plugin.rpc.Release, r.tensor) // only advice; a dead plugin shows at the next read
}
