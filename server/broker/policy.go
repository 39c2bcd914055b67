package broker

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/internal/policy"
	"github.com/echolog/echolog/zkmeta"
)

const (
	policyTimeout = 20 * time.Second
	// policyCopyTimeout bounds how long a slow disk holds up the answer to a change that is already made.
	policyCopyTimeout = 2 * time.Second
)

// policyCopies are this broker's copy of the users, ACLs and quotas. It never goes back to a lower revision.
type policyCopies struct {
	latest, saved atomic.Pointer[zkmeta.PolicyCopy]
}

// policyFile is the copy as the data directory has it.
type policyFile struct {
	policy.Contents
	Brokers []int32 `json:"brokers"`
}

// ChangePolicy changes users, ACLs or quotas. It returns once this broker's view and disk have the change.
func (b *Broker) ChangePolicy(ctx context.Context, change codec.PolicyChange) (codec.PolicyOutcome, error) {
	return b.changePolicy(ctx, change, b.node.Load().ChangePolicy)
}

// SeedPolicy is ChangePolicy for what the broker adds by itself. A copy on a disk that comes back outranks that.
func (b *Broker) SeedPolicy(ctx context.Context, change codec.PolicyChange) (codec.PolicyOutcome, error) {
	return b.changePolicy(ctx, change, b.node.Load().SeedPolicy)
}

func (b *Broker) changePolicy(ctx context.Context, change codec.PolicyChange, write func(context.Context, codec.PolicyChange) (codec.PolicyOutcome, error)) (codec.PolicyOutcome, error) {
	ctx, cancel := context.WithTimeout(ctx, policyTimeout)
	defer cancel()
	if b.View().FeatureLevel < feature.Level2 {
		_ = b.SyncView(ctx) // The level may just have been raised through another broker.
	}
	if err := b.View().FeatureLevel.Require(feature.Level2, "storing users, ACLs and quotas"); err != nil {
		return codec.PolicyOutcome{}, err
	}
	outcome, err := write(ctx, change)
	if err == nil {
		_ = b.SyncView(ctx) // The change is made, whether or not it shows yet.
		b.awaitPolicyCopy(ctx)
	}
	return outcome, err
}

func (b *Broker) awaitPolicyCopy(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, policyCopyTimeout)
	defer cancel()
	for revision := b.View().Policy.Revision(); b.policy.saved.Load().Policy.Revision() < revision && ctx.Err() == nil; {
		time.Sleep(time.Millisecond)
	}
}

// loadPolicyCopy goes on without a damaged copy, which the store's policy will replace.
func (b *Broker) loadPolicyCopy() error {
	var (
		file   policyFile
		loaded zkmeta.PolicyCopy
	)
	data, err := b.config.Dir.ReadPolicy()
	if data != nil {
		if err = json.Unmarshal(data, &file); err == nil {
			err = file.Check()
		}
	}
	switch {
	case errors.Is(err, feature.ErrNewer):
		return err
	case err != nil:
		b.config.Logger.Warn("the data directory's copy of users, ACLs and quotas cannot be read, so a rebuild must take another broker's", "error", err)
	case data != nil:
		loaded = zkmeta.PolicyCopy{Policy: policy.New(file.Contents), Brokers: file.Brokers}
	}
	b.policy.latest.Store(&loaded)
	b.policy.saved.Store(&loaded)
	return nil
}

func (b *Broker) policyCopy() zkmeta.PolicyCopy { return *b.policy.latest.Load() }

// notePolicy is for applyView. A policy that is being rebuilt has revision 0, and so replaces no copy.
func (b *Broker) notePolicy(view *zkmeta.View) {
	last := b.policyCopy()
	if view.Policy.Revision() < max(last.Policy.Revision(), 1) {
		return
	}
	if members := view.Members(); view.Policy != last.Policy || !slices.Equal(members, last.Brokers) {
		b.policy.latest.Store(&zkmeta.PolicyCopy{Policy: view.Policy, Brokers: members})
	}
}

// keepPolicyCopy has a goroutine to itself, so that a slow disk cannot hold up the view.
func (b *Broker) keepPolicyCopy(ctx context.Context) {
	for {
		stopping, replaced := ctx.Err() != nil, b.ViewChanged()
		var retry <-chan time.Time
		if err := b.savePolicyCopy(); err != nil {
			b.config.Logger.Warn("saving the copy of users, ACLs and quotas failed, and will be tried again", "error", err)
			retry = time.After(maintenanceInterval)
		}
		if stopping {
			return
		}
		select {
		case <-replaced:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

func (b *Broker) savePolicyCopy() error {
	latest := b.policy.latest.Load()
	if latest == b.policy.saved.Load() {
		return nil
	}
	if err := b.config.Dir.RaiseFeatureLevel(feature.Level2); err != nil {
		return err
	}
	if err := b.config.Dir.WritePolicy(codec.AppendJSON(nil, policyFile{latest.Policy.Contents(), latest.Brokers})); err != nil {
		return err
	}
	b.policy.saved.Store(latest)
	return nil
}
