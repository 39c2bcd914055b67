package broker

import (
	"context"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica"
)

const (
	// maxFetchBytes bounds a reply, but for a first batch that is larger.
	maxFetchBytes = 4 << 20
	maxFetchWait  = 30 * time.Second
	// A reply takes at most this part of the free budget, or else minFetchBytes,
	// so replies shrink before they have to wait.
	fetchesPerFreeBudget = 4
	minFetchBytes        = 64 << 10
	// A fetch that has some bytes but too few looks again this many times at most.
	maxShortReads = 16
)

// fetch is one request being served.
type fetch struct {
	broker  *Broker
	share   ReplyShare
	request codec.FetchRequest
	// session, unless nil, adds partitions to the request as they change.
	session *FetchSession
	// sources and results are by the request's partitions. A source is nil if not here.
	sources []*replica.Partition
	results []codec.Fetched

	batches replica.Batches
	charge  ReplyCharge
	// maxBytes is what the reply has room for.
	maxBytes int
	// final says that waiting cannot improve the reply.
	final bool
}

// Fetch reads committed batches, and waits as the request says for enough of
// them. When ctx ends it returns what there is. Call release once they are sent.
func (b *Broker) Fetch(ctx context.Context, request codec.FetchRequest) (partitions []codec.Fetched, release func()) {
	return b.FetchWithin(ctx, b.NewReplyShare(nil), request, nil)
}

// FetchWithin is Fetch for a connection that may have several replies under way.
func (b *Broker) FetchWithin(ctx context.Context, share ReplyShare, request codec.FetchRequest, reader Reader) (partitions []codec.Fetched, release func()) {
	f := &fetch{
		broker: b, share: share, request: request,
		sources: make([]*replica.Partition, len(request.Partitions)),
		results: make([]codec.Fetched, len(request.Partitions)),
	}
	for i, wanted := range request.Partitions {
		f.results[i] = codec.Fetched{Partition: wanted.Partition, StartOffset: codec.NoOffset, HighWatermark: codec.NoOffset, StableOffset: codec.NoOffset}
		if f.results[i].Err = mayRead(reader, PartitionRef{PartitionID: wanted.Partition}); f.results[i].Err == nil {
			f.sources[i], f.results[i].Err = b.readyPartition(ctx, wanted.Partition)
		}
	}
	return f.serve(ctx)
}

func (f *fetch) serve(ctx context.Context) (partitions []codec.Fetched, release func()) {
	request := &f.request
	request.MaxBytes = min(max(request.MaxBytes, 1), maxFetchBytes)
	request.AnyReplica = request.AnyReplica || request.Rack != "" && request.Rack == f.broker.config.Self.Rack
	request.MinBytes = min(request.MinBytes, request.MaxBytes)
	defer func() {
		if release == nil { // A panic is on its way to the session.
			f.release()
		}
	}()
	f.read(ctx)
	if wait := min(time.Duration(request.MaxWaitMillis)*time.Millisecond, maxFetchWait); wait > 0 && !f.enough() {
		f.poll(ctx, wait)
	}
	afterSending := f.release
	for i, result := range f.results {
		// Of a reply that several partitions share, the next may have other parts.
		if len(result.Batches) > 0 && f.sources[i].CountServed(result.Batches) && len(result.Batches) == len(f.batches.Pieces) {
			afterSending = f.releaseAndReadAhead(i)
		}
	}
	f.share.pace.add(int64(f.batches.Bytes))
	return f.results, afterSending
}

// releaseAndReadAhead waits until the reply is sent, for only then is a core free while the consumer parses.
func (f *fetch) releaseAndReadAhead(i int) (release func()) {
	source, next := f.sources[i], f.readRequest(i, f.maxBytes)
	next.Offset = nextOffset(f.results[i].Batches, next.Offset)
	return func() {
		f.release()
		source.ReadAhead(next)
	}
}

func (f *fetch) readRequest(i, roomBytes int) replica.ReadRequest {
	wanted := &f.request.Partitions[i]
	return replica.ReadRequest{
		LeaderEpoch: wanted.LeaderEpoch, Offset: wanted.Offset, MaxBytes: min(int(wanted.MaxBytes), roomBytes),
		Uncommitted: f.request.Uncommitted, AnyReplica: f.request.AnyReplica, Raw: f.request.Raw,
	}
}

func (f *fetch) enough() bool { return f.final || f.batches.Bytes >= int(f.request.MinBytes) }

// poll holds no memory while it waits.
func (f *fetch) poll(ctx context.Context, wait time.Duration) {
	changed, unwatch := f.watch()
	defer unwatch()
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for !f.enough() && waiting.Err() == nil {
		short := f.batches.Bytes > 0
		f.release()
		if short {
			select {
			case <-time.After(wait / maxShortReads):
			case <-waiting.Done():
			}
		}
		select {
		case <-changed:
			// One sync or one transaction changes many partitions, which should share the reply.
			runtime.Gosched()
		case <-waiting.Done():
		}
		f.read(ctx)
	}
}

func (f *fetch) watch() (changed replica.Signal, unwatch func()) {
	if f.session != nil {
		return f.session.changed, func() {}
	}
	changed = make(replica.Signal, 1)
	changed.Changed() // A commit may have come since the first read.
	for _, p := range f.sources {
		p.Watch(changed)
	}
	return changed, func() {
		for _, p := range f.sources {
			p.Unwatch(changed)
		}
	}
}

// read fills the results with what is committed now.
func (f *fetch) read(ctx context.Context) {
	if f.session != nil {
		f.session.addDue(ctx, f)
	}
	if !f.look() || f.request.Withheld {
		return
	}
	var err error
	f.charge, err = f.share.reserve(ctx, func(paceBytes int64) int64 {
		roomBytes := max(minFetchBytes, f.broker.fetchBudget.FreeBytes()/fetchesPerFreeBudget)
		f.maxBytes = int(min(int64(f.request.MaxBytes), roomBytes, paceBytes))
		return int64(f.maxBytes)
	})
	if err != nil {
		f.final = true
		return
	}
	// A random first partition keeps a busy one from starving the others.
	first := rand.IntN(len(f.sources))
	for n := 0; n < len(f.sources) && f.batches.Bytes < f.maxBytes; n++ {
		full := f.readPartition((first + n) % len(f.sources))
		// A client that is gone may have left many fetches of many partitions behind.
		if full || f.batches.Bytes > 0 && ctx.Err() != nil {
			break
		}
	}
	f.final = f.final || f.batches.Bytes >= f.maxBytes
	f.charge.Resize(f.batches.HeldBytes)
}

// look notes each partition's bounds or error, and reports whether any has data.
func (f *fetch) look() (hasData bool) {
	for i, wanted := range f.request.Partitions {
		result := &f.results[i]
		result.Batches, result.Aborted = nil, nil
		if p := f.sources[i]; p != nil {
			var bounds replica.Bounds
			if f.request.AnyReplica {
				bounds, result.Err = p.ReadableOnAny(wanted.LeaderEpoch, wanted.Offset)
			} else {
				bounds, result.Err = p.Readable(wanted.LeaderEpoch, wanted.Offset)
			}
			f.tell(result, bounds)
		}
		if f.request.Rack != "" {
			f.redirect(&f.request.Partitions[i], result)
		}
		f.final = f.final || result.Err != nil || result.ReadFrom != 0
		hasData = hasData || f.hasData(i)
	}
	return hasData
}

func (f *fetch) hasData(i int) bool {
	wanted, result := &f.request.Partitions[i], &f.results[i]
	onlyBounds := wanted.MaxBytes == 0 && f.request.AnyReplica && !f.request.Raw
	return result.Err == nil && result.ReadFrom == 0 && !onlyBounds && wanted.Offset < endOf(result, f.request.Uncommitted)
}

// tell gives a result its bounds. A reader that knows nothing of transactions takes the stable offset for the end.
func (f *fetch) tell(result *codec.Fetched, bounds replica.Bounds) {
	result.StartOffset, result.StableOffset = bounds.StartOffset, bounds.StableOffset
	result.HighWatermark = bounds.End(f.request.Uncommitted || f.request.Raw)
}

// endOf is how far a reader may go.
func endOf(result *codec.Fetched, uncommitted bool) int64 {
	return replica.Bounds{HighWatermark: result.HighWatermark, StableOffset: result.StableOffset}.End(uncommitted)
}

// readPartition reports whether a batch was read in vain, as those of the other
// partitions would then likely be.
func (f *fetch) readPartition(i int) (full bool) {
	wanted, result := &f.request.Partitions[i], &f.results[i]
	if !f.hasData(i) {
		return false
	}
	firstPiece := len(f.batches.Pieces)
	bounds, aborted, err := f.sources[i].Read(f.readRequest(i, f.maxBytes-f.batches.Bytes), &f.batches)
	f.tell(result, bounds)
	result.Aborted, result.Err = aborted, err
	if full = firstPiece > 0 && f.batches.Bytes > f.maxBytes; full {
		f.batches.Keep(firstPiece)
		result.Aborted = nil
	}
	result.Batches = f.batches.Pieces[firstPiece:]
	// If more is committed than was read, the reply is as full as it will get.
	f.final = f.final || err != nil || nextOffset(result.Batches, wanted.Offset) < bounds.End(f.request.Uncommitted)
	return full
}

// nextOffset is where a reader at offset stands after pieces.
func nextOffset(pieces [][]byte, offset int64) int64 {
	if len(pieces) == 0 {
		return offset
	}
	for batch, rest, err := codec.NextBatch(pieces[len(pieces)-1]); err == nil; batch, rest, err = codec.NextBatch(rest) {
		if len(rest) == 0 {
			return batch.NextOffset()
		}
	}
	return offset
}

func (f *fetch) release() {
	f.batches.Release()
	f.charge.Release()
}
