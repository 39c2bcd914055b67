package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
)

// Placement is what each broker holds, and what is moving.
type Placement struct {
	// Brokers are by id. One that is down is listed while it holds replicas or is drained.
	Brokers []BrokerLoad
	// Moves are by topic and partition.
	Moves []Move
	// These are of all moves together. TimeLeft is negative until some have been seen to advance.
	BytesLeft, BytesPerSecond int64
	TimeLeft                  time.Duration

	yielding int
	// checkingBytes is the size of the logs that are read before their moves end.
	checkingBytes int64
}

// BrokerLoad is what one broker holds. Sizes are -1 if it does not answer.
type BrokerLoad struct {
	ID   int32  `json:"id"`
	Rack string `json:"rack,omitempty"`
	Live bool   `json:"live"`
	// Drained brokers get no new replicas.
	Drained bool `json:"drained"`
	// Replicas counts partitions. Leaders counts those that it leads, or in a Plan those that prefer it.
	Replicas   int   `json:"replicas"`
	Leaders    int   `json:"leaders"`
	Bytes      int64 `json:"bytes"`
	FreeBytes  int64 `json:"free_bytes"`
	TotalBytes int64 `json:"total_bytes"`
}

// Move takes a partition to other replicas. The first of a list is the preferred leader.
type Move struct {
	TopicPartition
	From, To []int32
	// State is "queued", "copying", "finishing", or says what the move waits for. It is empty in a Plan.
	State string
	// Bytes is all that it copies, summed over the new replicas. Both are -1 if no leader tells.
	Bytes, BytesLeft int64
	// Rate is in bytes per second, or Unpaced, or 0 if no leader tells.
	Rate int64
}

func loadsOf(loads []codec.BrokerLoad) []BrokerLoad {
	brokers := make([]BrokerLoad, len(loads))
	for i, load := range loads {
		brokers[i] = BrokerLoad(load)
	}
	return brokers
}

func movesOf(statuses []codec.MoveStatus) []Move {
	moves := make([]Move, len(statuses))
	for i, s := range statuses {
		moves[i] = Move{
			TopicPartition: TopicPartition{s.Topic, s.Partition}, From: s.From, To: s.To,
			State: s.State, Bytes: s.Bytes, BytesLeft: s.BytesLeft, Rate: s.RateBytes,
		}
	}
	return moves
}

// callForMoves is callAny for a request that the first release does not know.
func callForMoves[Reply, Request any](ctx context.Context, c *Client, kind codec.Type, request Request) (Reply, error) {
	reply, err := callAny[Reply](ctx, c, kind, request)
	if errors.Is(err, errcode.InvalidRequest) {
		err = fmt.Errorf("%w; if a broker runs the first release, which cannot move replicas, upgrade it", err)
	}
	return reply, err
}

// Placement returns what each broker holds, and how far the moves have come.
func (c *Client) Placement(ctx context.Context) (Placement, error) {
	reply, err := callForMoves[codec.LoadsReply](ctx, c, codec.TypeLoads, codec.Empty{})
	placement := Placement{
		Brokers: loadsOf(reply.Brokers), Moves: movesOf(reply.Moves), yielding: reply.Yielding,
		BytesLeft: reply.BytesLeft, BytesPerSecond: reply.BytesPerSecond, TimeLeft: time.Duration(reply.MillisLeft) * time.Millisecond,
	}
	for _, move := range reply.Moves {
		if move.State == codec.MoveFinishing {
			placement.checkingBytes += move.LogBytes
		}
	}
	return placement, err
}

// ErrMoveCancelled is AwaitMoves's error if a partition did not arrive, as its move was cancelled or replaced.
var ErrMoveCancelled = errors.New("a move was cancelled or replaced")

const (
	movesPollInterval = 250 * time.Millisecond
	// yieldPatience outlasts a leader's handover to the preferred replica. One that
	// takes longer has a cause that the move is not to blame for.
	yieldPatience = 8 * time.Second
	// The check of a copy shows no progress, so it is given a second for each so many bytes.
	slowestCheckRate = 8 << 20
)

// AwaitMoves returns once moves are done, and their preferred leaders have had time to take
// the lead. It fails with ErrTimeout if no move advances for the client's Timeout. The moves go on
// even then, and when ctx ends. onProgress, unless nil, is called a few times a second.
func (c *Client) AwaitMoves(ctx context.Context, moves []Move, onProgress func(Placement)) error {
	awaited := make(map[TopicPartition]bool, len(moves))
	for _, move := range moves {
		awaited[move.TopicPartition] = true
	}
	for last := (advance{at: time.Now()}); len(moves) > 0; {
		placement, err := c.Placement(ctx)
		if err != nil {
			return err
		}
		if onProgress != nil {
			onProgress(placement)
		}
		last.note(&placement)
		pending := slices.IndexFunc(placement.Moves, func(move Move) bool { return awaited[move.TopicPartition] })
		switch still := time.Since(last.at); {
		case pending < 0 && (placement.yielding == 0 || still > yieldPatience):
			return c.checkArrived(ctx, moves)
		case pending >= 0 && c.config.Timeout > 0 && still > c.config.Timeout+time.Duration(placement.checkingBytes/slowestCheckRate)*time.Second:
			move := placement.Moves[pending]
			return timedOut(c.config.Timeout, fmt.Errorf("the move of %s/%d is %s", move.Topic, move.Partition, move.State))
		}
		select {
		case <-time.After(movesPollInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// advance is when any move last got further. Others count too, since a move may be queued behind them.
type advance struct {
	at        time.Time
	bytesDone map[TopicPartition]int64
}

func (a *advance) note(placement *Placement) {
	bytesDone := make(map[TopicPartition]int64, len(placement.Moves))
	for _, move := range placement.Moves {
		if bytesDone[move.TopicPartition] = move.Bytes - move.BytesLeft; bytesDone[move.TopicPartition] > a.bytesDone[move.TopicPartition] {
			a.at = time.Now()
		}
	}
	if len(bytesDone) < len(a.bytesDone) {
		a.at = time.Now()
	}
	a.bytesDone = bytesDone
}

// checkArrived has nothing to say of a topic that was deleted meanwhile.
func (c *Client) checkArrived(ctx context.Context, moves []Move) error {
	reply, err := c.metadata(ctx, codec.MetadataRequest{AllTopics: true})
	partitions := make(map[string][]codec.PartitionMetadata, len(reply.Topics))
	for _, topic := range reply.Topics {
		partitions[topic.Name] = topic.Partitions
	}
	for _, move := range moves {
		if all := partitions[move.Topic]; move.Partition >= 0 && int(move.Partition) < len(all) && !move.arrivedAt(all[move.Partition].Replicas) {
			return fmt.Errorf("%w: %s/%d is on brokers %v, and not on %v", ErrMoveCancelled, move.Topic, move.Partition, all[move.Partition].Replicas, move.To)
		}
	}
	return err
}

// arrivedAt allows for the replicas that an internal topic gains by itself, as soon as its move ends.
func (m *Move) arrivedAt(replicas []int32) bool {
	if naming.IsInternal(m.Topic) && len(replicas) > len(m.To) && !slices.Equal(replicas, m.From) {
		replicas = replicas[:len(m.To)]
	}
	return slices.Equal(replicas, m.To)
}
