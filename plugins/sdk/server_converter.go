package sdk

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/edsrzf/mmap-go"

	"blvq/layouts/gguf"
	"blvq/plugins/sdk/protocol"
)

var errUnknownRef = errors.New("no such pair, tensor or rows")

// An openPair is a conversion whose tensors blvq may read.
type openPair struct {
	// Pair has only the resources, since a vocabulary would slow every garbage collection.
	gguf.Pair
	tensors []*gguf.Tensor // of both models
	window  mmap.MMap
	ballast gguf.Ballast
}

func (s *server) Convert(ctx context.Context, request *protocol.ConvertRequest) (*protocol.ConvertReply, error) {
	// The pair outlives this call.
	pair, err := s.plugin.Converter.Convert(context.WithoutCancel(ctx), request.GetDir())
	if err != nil {
		return nil, err
	}
	if pair == nil || pair.Text == nil {
		return nil, errors.New("it returned no language model")
	}
	open := &openPair{Resources: pair.Resources, ballast: gguf.NewBallast()}
	reply := &protocol.ConvertReply{Pair: &protocol.PairRef{Id: s.lastID.Add(1)}, Notes: pair.Notes}
	for _, model := range pair.Models() {
		header, err := headerOf(model)
		if err != nil {
			return nil, errors.Join(err, pair.Close())
		}
		reply.Headers, open.tensors = append(reply.Headers, header), append(open.tensors, model.Tensors...)
	}
	if open.window, err = mapWindow(request.GetWindow()); err != nil {
		return nil, errors.Join(err, pair.Close())
	}
	reply.Ranges = fileRanges(open.tensors)
	s.pairs.Store(reply.GetPair().GetId(), open)
	return reply, nil
}

func headerOf(model *gguf.Model) ([]byte, error) {
	isIncomplete := func(t *gguf.Tensor) bool { return t == nil || t.Type == nil || len(t.Shape) == 0 || t.Data == nil }
	if i := slices.IndexFunc(model.Tensors, isIncomplete); i >= 0 {
		return nil, fmt.Errorf("tensor number %d lacks its type, shape or data", i)
	}
	return model.Header()
}

func mapWindow(path string) (mmap.MMap, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	window, err := mmap.Map(file, mmap.RDWR, 0)
	return window, errors.Join(err, file.Close())
}

func (s *server) find(ref *protocol.TensorRef) (*openPair, *gguf.Tensor, error) {
	stored, _ := s.pairs.Load(ref.GetPair().GetId())
	if pair, ok := stored.(*openPair); ok && int(ref.GetIndex()) < len(pair.tensors) {
		return pair, pair.tensors[ref.GetIndex()], nil
	}
	return nil, nil, errUnknownRef
}

func (s *server) ReadRows(_ context.Context, request *protocol.RowsRequest) (*protocol.Empty, error) {
	pair, t, err := s.find(request.GetTensor())
	if err != nil || request.GetFrom() > request.GetTo() || request.GetTo() > uint64(t.RowCount()) {
		return nil, errUnknownRef
	}
	rows, err := t.Rows(int(request.GetFrom()), int(request.GetTo()))
	copy(pair.window[request.GetOffset():], rows)
	return &protocol.Empty{}, err
}

func (s *server) Release(_ context.Context, ref *protocol.TensorRef) (*protocol.Empty, error) {
	_, t, err := s.find(ref)
	if err == nil {
		t.Data.Release()
	}
	return &protocol.Empty{}, err
}

func (s *server) Close(_ context.Context, ref *protocol.PairRef) (*protocol.Empty, error) {
	stored, ok := s.pairs.LoadAndDelete(ref.GetId())
	if !ok {
		return nil, errUnknownRef
	}
	pair := stored.(*openPair)
	return &protocol.Empty{}, errors.Join(pair.Close(), pair.window.Unmap())
}
