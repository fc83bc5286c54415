package quantizers

import (
	"encoding/binary"
	"unsafe"

	"blvq/internal/kernels"
	"blvq/quantizers/blocks"
)

const maxGroups = 16

// A blockFitter fits one block in each of 16 rows at once.
type blockFitter struct {
	codes [blocks.MaxBlockLen]kernels.Codes
	// top holds the block's half-float scale and offset.
	top kernels.Fit
	// groupScales and groupOffsets are the integer factors of a block with several groups.
	groupScales, groupOffsets [maxGroups]kernels.Codes

	idealScales, idealOffsets [maxGroups]kernels.Lanes
	groupWeights              [maxGroups]float32
	trial                     kernels.Fit
	blocks                    [lanes]blocks.Block
}

// fit chooses the scales and codes of a block, with every weight rounded on its own.
func (f *blockFitter) fit(q *blocks.Quantization, x []kernels.Lanes, weights []float32) {
	f.fitScales(q, x, weights)
	for g := range len(x) / q.GroupLen {
		from, to := g*q.GroupLen, (g+1)*q.GroupLen
		round := func(fit *kernels.Fit) { q.Grid.Round(f.codes[from:], fit, x[from:to], weights[from:]) }
		if q.GroupGrid == nil {
			round(&f.top)
		} else {
			f.settleGroup(q, g, round)
		}
	}
}

// fitScales sets everything but the codes, as it will be stored.
func (f *blockFitter) fitScales(q *blocks.Quantization, x []kernels.Lanes, weights []float32) {
	if q.GroupGrid == nil {
		searchGroup(q, x, weights, &f.top)
		if roundToHalf(&f.top.Scale); q.HasOffset {
			roundToHalf(&f.top.Offset)
		}
		return
	}

	groups := len(x) / q.GroupLen
	for g := range groups {
		groupWeights := weights[g*q.GroupLen:][:q.GroupLen]
		searchGroup(q, x[g*q.GroupLen:][:q.GroupLen], groupWeights, &f.trial)
		f.idealScales[g], f.idealOffsets[g], f.groupWeights[g] = f.trial.Scale, f.trial.Offset, kernels.Sum(groupWeights)
	}
	f.top.Scale = f.quantizeFactors(q.GroupGrid, f.groupScales[:], f.idealScales[:groups])
	f.top.Offset = kernels.Lanes{}
	if q.HasOffset {
		f.top.Offset = f.quantizeFactors(q.GroupGrid, f.groupOffsets[:], f.idealOffsets[:groups])
	}
}

func searchGroup(q *blocks.Quantization, x []kernels.Lanes, weights []float32, best *kernels.Fit) {
	if q.HasOffset {
		searchScaleAndOffset(q.Grid, x, weights, q.GroupGrid != nil, best)
	} else {
		searchScale(q.Grid, x, weights, best)
	}
}

func roundToHalf(x *kernels.Lanes) {
	for lane, value := range x {
		x[lane] = min(max(value, -blocks.MaxF16), blocks.MaxF16)
	}
	kernels.RoundToF16(x[:])
}

// quantizeFactors stores the groups' scales, or their offsets, as integers times one half float, which it returns.
// That is the same problem as storing a group of weights.
func (f *blockFitter) quantizeFactors(grid *kernels.Grid, factors []kernels.Codes, ideal []kernels.Lanes) kernels.Lanes {
	searchScale(grid, ideal, f.groupWeights[:], &f.trial)
	roundToHalf(&f.trial.Scale)
	grid.Round(factors, &f.trial, ideal, f.groupWeights[:])
	return f.trial.Scale
}

// pack writes the blocks of the first rows lanes, rowBytes apart. order has the column that each position was fitted for.
func (f *blockFitter) pack(dst []byte, rowBytes, rows int, t *blocks.Type, order []int) {
	f.spreadCodes(order)
	q := t.Quantization
	for lane := range min(rows, lanes) {
		b := &f.blocks[lane]
		b.Scale, b.Offset = f.top.Scale[lane], f.top.Offset[lane]
		if q.GroupGrid != nil {
			for g := range t.BlockLen / q.GroupLen {
				at := order[g*q.GroupLen] % t.BlockLen / q.GroupLen
				b.GroupScales[at], b.GroupOffsets[at] = int8(f.groupScales[g][lane]), int8(f.groupOffsets[g][lane])
			}
		}
		q.Pack(dst[lane*rowBytes:], b)
	}
}

// spreadCodes gives each lane's block its codes. It moves four columns of two lanes at a time, in one 64-bit word.
func (f *blockFitter) spreadCodes(order []int) {
	var positions [blocks.MaxBlockLen]byte
	for i, column := range order {
		positions[byte(column&(len(order)-1))] = byte(i)
	}
	pairsOf := func(column int) *[lanes / 2]uint64 {
		return (*[lanes / 2]uint64)(unsafe.Pointer(&f.codes[positions[byte(column)]]))
	}
	const lowBytes = 0xff<<32 | 0xff
	for column := 0; column < len(order); column += 4 {
		a, b, c, d := pairsOf(column), pairsOf(column+1), pairsOf(column+2), pairsOf(column+3)
		at := column & (blocks.MaxBlockLen - 4)
		for pair := range lanes / 2 {
			word := a[pair]&lowBytes | b[pair]&lowBytes<<8 | c[pair]&lowBytes<<16 | d[pair]&lowBytes<<24
			binary.LittleEndian.PutUint32(f.blocks[2*pair].Codes[at:at+4], uint32(word))
			binary.LittleEndian.PutUint32(f.blocks[2*pair+1].Codes[at:at+4], uint32(word>>32))
		}
	}
}
