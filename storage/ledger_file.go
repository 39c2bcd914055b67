package storage

import (
	"github.com/echolog/echolog/codec"
)

// maxUnstoredLedgers bounds the ledgers that a log keeps in memory since they cannot go to a file.
const maxUnstoredLedgers = 8

// ledgerKey names the batches that a ledger sums up. A segment that is cut and written again keeps its number.
type ledgerKey struct {
	number, sizeBytes, endOffset int64
	stamps                       uint64
}

func (s *segment) ledgerKey() ledgerKey {
	return ledgerKey{s.number, s.sizeBytes, s.endOffset, s.stamps}
}

func (g *ledger) encode(key ledgerKey) []byte {
	return finishSeal(g.append(appendFields(beginSeal(nil, kindLedger, 1), key.number, key.sizeBytes, key.endOffset, int64(key.stamps))))
}

func parseLedgerFile(data []byte) (ledgerKey, *ledger, error) {
	in := unseal(data, kindLedger)
	key := ledgerKey{in.next(), in.next(), in.next(), uint64(in.next())}
	g := parseLedger(in)
	return key, g, in.finish()
}

// storeLedger does not sync: the file is a cache, which a read rebuilds from its segment.
func (l *Log) storeLedger(s *segment, g *ledger) (stored bool) {
	return writeCached(l.fs, l.pathOf(s.ledgerName()), g.encode(s.ledgerKey()), 0) == nil
}

// loadLedger returns the ledger of a segment that does not grow.
func (l *Log) loadLedger(s *segment, history Epochs, historyEnd int64) (*ledger, error) {
	l.mu.Lock()
	g, damaged := l.unstoredLedgers[s.ledgerKey()], l.surveys[s.number] != nil
	l.mu.Unlock()
	if g != nil && (g.holes == nil || damaged) {
		return g, nil
	}
	data, _, err := readSealed(l.fs, l.pathOf(s.ledgerName()))
	if err == nil {
		var key ledgerKey
		if key, g, err = parseLedgerFile(data); err == nil && key == s.ledgerKey() {
			return g, nil
		}
	}
	if isNewer(err) || IsPassing(err) {
		return nil, err
	}
	if g, err = l.scanLedger(s, history, historyEnd); err == nil {
		l.keepLedger(s, g)
	}
	return g, err
}

func (l *Log) scanLedger(s *segment, history Epochs, historyEnd int64) (*ledger, error) {
	m, g := l.currentManifest(), newLedger()
	sv, err := l.visitSound(s, history, historyEnd, func(_ int64, b codec.Batch) error {
		g.with(b, s.baseOffset)
		return nil
	})
	if err == nil && len(sv.holes) > 0 {
		g.holes = sv.holes
		l.remember(m, sv)
	}
	return g, err
}

// keepLedger spares the next read a scan.
func (l *Log) keepLedger(s *segment, g *ledger) {
	if g.holes == nil && l.Failure() == nil && l.rewriting.TryRLock() {
		defer l.rewriting.RUnlock()
		stored := l.storeLedger(s, g)
		if !l.currentManifest().has(s) {
			stored = l.remove(s.ledgerName()) == nil
		}
		if stored {
			return
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unstoredLedgers == nil || len(l.unstoredLedgers) == maxUnstoredLedgers {
		l.unstoredLedgers = map[ledgerKey]*ledger{}
	}
	l.unstoredLedgers[s.ledgerKey()] = g
}
