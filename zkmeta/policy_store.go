package zkmeta

import (
	"errors"
	"maps"
	"slices"

	"github.com/echolog/echolog/internal/policy"
	"github.com/echolog/echolog/zkmeta/tree"
)

// Any broker may write the policy. Each write depends on the version of the head that
// it was made from, so of two at once only one succeeds, and the other starts over.
// The controller has no part in it, and so no checkpoint waits while a large policy is encoded.

// storedPolicy is what the store held at one moment. It is immutable.
type storedPolicy struct {
	exists  bool
	version int32
	head    tree.PolicyHead
	pages   map[string]tree.PolicyPage
	policy  *policy.Policy
}

// readPolicy reads only the pages that last, which may be nil, does not have.
func readPolicy(s Session, last *storedPolicy) (*storedPolicy, error) {
	if last == nil {
		last = &storedPolicy{}
	}
	for {
		head, node, err := read[tree.PolicyHead](s, tree.PolicyPath)
		if errors.Is(err, ErrNoNode) {
			return &storedPolicy{}, nil
		} else if err != nil {
			return nil, err
		}
		stored := &storedPolicy{exists: true, version: node.Version, head: head, pages: last.pages, policy: last.policy}
		if last.exists && head.Revision == last.head.Revision && slices.Equal(head.Pages, last.head.Pages) && slices.Equal(head.Secret, last.head.Secret) {
			return stored, nil
		}
		if err = stored.readPages(s, last.pages); !errors.Is(err, tree.ErrUnreadable) {
			return stored, err
		}
		// A page may be gone because a later head has replaced it.
		if again, getErr := s.Get(tree.PolicyPath); getErr != nil {
			return nil, getErr
		} else if again.Version == node.Version {
			return nil, err
		}
	}
}

func (p *storedPolicy) readPages(s Session, known map[string]tree.PolicyPage) error {
	p.pages = make(map[string]tree.PolicyPage, len(p.head.Pages))
	var missing []string
	for _, path := range p.head.Pages {
		if page, found := known[path]; found {
			p.pages[path] = page
		} else {
			missing = append(missing, path)
		}
	}
	entries, err := getAll(s, missing)
	if err != nil {
		return err
	}
	for i, path := range missing {
		if p.pages[path], err = tree.DecodePolicyPage(path, entries[i].Data); err != nil {
			return err
		}
	}
	contents := policy.Contents{Revision: p.head.Revision, Secret: p.head.Secret}
	for _, page := range p.pages {
		contents.Users = append(contents.Users, page.Users...)
		contents.ACLs = append(contents.ACLs, page.ACLs...)
		contents.Quotas = append(contents.Quotas, page.Quotas...)
	}
	p.policy = policy.New(contents)
	return nil
}

func createPolicyOps(head tree.PolicyHead) []tree.Op {
	return []tree.Op{{Kind: tree.Create, Path: tree.PolicyPath, Data: tree.Encode(head)}, {Kind: tree.Create, Path: tree.PolicyPagesDir}}
}

// replace stores next in the place of p. It fails with tree.ErrConflict if the store no longer holds p.
func (p *storedPolicy) replace(s Session, next *policy.Policy, awaited, heard []int32) error {
	pages, err := tree.PolicyPages(next.Contents())
	if err != nil {
		return err
	}
	present := map[string]bool{}
	if p.exists {
		paths, err := list(s, tree.PolicyPagesDir)
		if err != nil {
			return err
		}
		for _, path := range paths {
			present[path] = true
		}
	} else if err := s.Commit(createPolicyOps(tree.PolicyHead{})); err != nil {
		return err
	}
	kept := make(map[string]string, len(p.head.Pages))
	for _, path := range p.head.Pages {
		_, digest := tree.SplitPolicyPagePath(path)
		kept[digest] = path
	}

	head := tree.PolicyHead{Revision: next.Revision(), Secret: next.Secret(), Writes: p.head.Writes + 1, Awaited: awaited, Heard: heard}
	var ops []tree.Op
	sizeBytes := 0
	for _, data := range pages {
		path := kept[tree.PolicyPageDigest(data)]
		if path == "" {
			path = tree.PolicyPagePath(head.Writes, data)
		}
		if head.Pages = append(head.Pages, path); present[path] {
			delete(present, path)
			continue
		}
		if sizeBytes += len(data); sizeBytes > tree.MaxPolicyPageBytes {
			if err := s.Commit(append(ops, tree.Op{Kind: tree.CheckVersion, Path: tree.PolicyPath, Version: p.version})); err != nil {
				return err
			}
			ops, sizeBytes = nil, len(data)
		}
		ops = append(ops, tree.Op{Kind: tree.Create, Path: path, Data: data})
	}
	ops = append(ops, tree.Op{Kind: tree.SetIfVersion, Path: tree.PolicyPath, Version: p.version, Data: tree.Encode(head)})
	return s.Commit(appendRemovals(ops, present))
}

// maxRemovals keeps a write small. The next one removes what is left.
const maxRemovals = 512

// appendRemovals is for the pages that the new head does not name. Those of another
// broker's write in progress may go too, since that write fails if this one succeeds.
func appendRemovals(ops []tree.Op, unused map[string]bool) []tree.Op {
	for _, path := range slices.Sorted(maps.Keys(unused))[:min(len(unused), maxRemovals)] {
		ops = append(ops, tree.Op{Kind: tree.Delete, Path: path})
	}
	return ops
}
