package tree

// Version 2 of a page of states has this after each state. A page has that
// version only once one of its partitions has moved, or is queued to.
//
//	placement: generation | count chosen | count | former ... | phase, or -1 | move
//	former:    broker id | leader epoch
//	move:      count | from id ... | count | to id ... | rate | holders
const (
	versionWithMoves = 2
	notMoving        = -1
)

func hasMoved(s PartitionState) bool {
	return s.Move != nil || s.Generation != 0 || s.CountChosen || len(s.Former) > 0
}

func appendBrokers(page []byte, brokers []int32) []byte {
	page = appendNumbers(page, int64(len(brokers)))
	for _, id := range brokers {
		page = appendNumbers(page, int64(id))
	}
	return page
}

func appendPlacement(page []byte, s *PartitionState) []byte {
	var chosen int64
	if s.CountChosen {
		chosen = 1
	}
	page = appendNumbers(page, s.Generation, chosen, int64(len(s.Former)))
	for _, former := range s.Former {
		page = appendNumbers(page, int64(former.ID), int64(former.LeaderEpoch))
	}
	if s.Move == nil {
		return appendNumbers(page, notMoving)
	}
	page = appendBrokers(appendBrokers(appendNumbers(page, int64(s.Move.Phase)), s.Move.From), s.Move.To)
	return appendNumbers(page, s.Move.RateBytes, int64(s.Move.Holders))
}

func (r *pageReader) brokers() []int32 { return readList(r, r.Len(), (*pageReader).Varint32) }

func (r *pageReader) former() FormerReplica {
	return FormerReplica{ID: r.Varint32(), LeaderEpoch: r.Varint32()}
}

func (r *pageReader) placement(s *PartitionState) {
	s.Generation, s.CountChosen = r.Varint(), r.Varint() != 0
	s.Former = readList(r, r.Len(), (*pageReader).former)
	if phase := r.Varint32(); phase != notMoving {
		s.Move = &Move{Phase: MovePhase(phase), From: r.brokers(), To: r.brokers(), RateBytes: r.Varint(), Holders: r.Varint32()}
		r.Require(phase >= int32(Queued) && phase <= int32(HandingOver) && len(s.Move.From) > 0 && len(s.Move.To) > 0)
	}
}
