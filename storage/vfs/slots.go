package vfs

// maxSpareSlots bounds the slots that stand in for those of stalled calls, each of which holds a thread.
const maxSpareSlots = 1024

// Slots bounds how many calls to the disk are made at once. It gets a spare slot for
// each stalled call, since that may hold one for ever.
type Slots struct {
	taken chan struct{}
	// spare is how many of the last maxSpareSlots are in service.
	spare int
}

// NewSlots returns count slots, all free.
func NewSlots(count int) *Slots {
	s := &Slots{taken: make(chan struct{}, count+maxSpareSlots)}
	for range maxSpareSlots {
		s.Enter()
	}
	return s
}

// Enter waits for a slot.
func (s *Slots) Enter() { s.taken <- struct{}{} }

// Leave gives a slot back.
func (s *Slots) Leave() { <-s.taken }

// SetSpare says how many calls have stalled. It is for one goroutine, and does not block.
func (s *Slots) SetSpare(count int) {
	for ; s.spare < min(count, maxSpareSlots); s.spare++ {
		s.Leave()
	}
	for ; s.spare > count; s.spare-- {
		select {
		case s.taken <- struct{}{}:
		default:
			return // All are taken, so the next call tries again.
		}
	}
}
