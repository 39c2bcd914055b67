package replica

// Watcher hears of each commit, each marker and each change of role. Changed is called with
// the partition's mutex held, and must not block.
type Watcher interface{ Changed() }

// Signal is a Watcher that keeps a token in a channel with room for one.
type Signal chan struct{}

// Changed leaves a token, unless there is one.
func (s Signal) Changed() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Watch adds a reader that waits for news.
func (p *Partition) Watch(watcher Watcher) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.watchers == nil {
		p.watchers = make(map[Watcher]struct{})
	}
	p.watchers[watcher] = struct{}{}
}

// Unwatch undoes Watch.
func (p *Partition) Unwatch(watcher Watcher) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.watchers, watcher)
}

func (p *Partition) notifyWatchers() {
	for watcher := range p.watchers {
		watcher.Changed()
	}
}

func (p *Partition) hasReaders() bool { return len(p.watchers) > 0 || !p.lastReadAt.IsZero() }
