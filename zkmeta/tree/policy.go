package tree

import (
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/internal/policy"
)

// The users, ACLs and quotas are in pages, which never change. A change writes
// new pages, and then takes effect at once, when the PolicyHead names them.
const (
	PolicyPath     = "/policy"
	PolicyPagesDir = "/policy-pages"

	// policyBuckets spreads the entries, so that a small change writes a small page.
	policyBuckets = 64
	// MaxPolicyPageBytes keeps a page under half of ZooKeeper's limit.
	MaxPolicyPageBytes = 400 << 10
)

var (
	policyHeadFormat = feature.NewFormat("policy head", feature.Level2)
	policyPageFormat = feature.NewFormat("page of the policy", feature.Level2)
)

func (PolicyHead) format() feature.Format { return policyHeadFormat }
func (PolicyPage) format() feature.Format { return policyPageFormat }

// PolicyHead is at PolicyPath. A cluster has none until its first user, ACL or quota.
type PolicyHead struct {
	// Revision and Secret are as in policy.Contents.
	Revision int64  `json:"revision"`
	Secret   []byte `json:"secret,omitempty"`
	// Writes counts those of the head, some of which keep the revision.
	Writes int64 `json:"writes"`
	// Pages are paths.
	Pages []string `json:"pages,omitempty"`
	// Awaited are the brokers whose disks may have a later revision. Until all of them
	// have moved to Heard, the policy does not count.
	Awaited []int32 `json:"awaited,omitempty"`
	Heard   []int32 `json:"heard,omitempty"`
}

// PolicyPage has some of the entries, and neither revision nor secret.
type PolicyPage policy.Contents

// PolicyPages returns the data of the pages that hold a policy.
func PolicyPages(contents policy.Contents) (pages [][]byte, err error) {
	var buckets [policyBuckets]PolicyPage
	bucket := func(key string) *PolicyPage { return &buckets[crc32.ChecksumIEEE([]byte(key))%policyBuckets] }
	for _, user := range contents.Users {
		page := bucket(user.Name)
		page.Users = append(page.Users, user)
	}
	for _, acl := range contents.ACLs {
		page := bucket(acl.Name + acl.Principal + acl.Host)
		page.ACLs = append(page.ACLs, acl)
	}
	for _, quota := range contents.Quotas {
		page := bucket(quota.User.Name + quota.ClientID.Name)
		page.Quotas = append(page.Quotas, quota)
	}
	for _, page := range buckets {
		if len(page.Users)+len(page.ACLs)+len(page.Quotas) == 0 {
			continue
		}
		data := Encode(page)
		if len(data) > MaxPolicyPageBytes {
			return nil, errcode.Errorf(errcode.InvalidRequest, "a page of users, ACLs and quotas would pass its limit of %d KiB; remove some, or use shorter names", MaxPolicyPageBytes>>10)
		}
		pages = append(pages, data)
	}
	return pages, nil
}

// PolicyPagePath names a page by its digest, and by the count of Writes of the head that is to bring it in.
func PolicyPagePath(writes int64, data []byte) string {
	return fmt.Sprintf("%s/%d-%s", PolicyPagesDir, writes, PolicyPageDigest(data))
}

// PolicyPageDigest tells pages apart.
func PolicyPageDigest(data []byte) string {
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:16])
}

// SplitPolicyPagePath undoes PolicyPagePath. It returns 0 writes for any other path.
func SplitPolicyPagePath(path string) (writes int64, digest string) {
	count, digest, _ := strings.Cut(strings.TrimPrefix(path, PolicyPagesDir+"/"), "-")
	writes, _ = strconv.ParseInt(count, 10, 64)
	return writes, digest
}

// DecodePolicyPage reads a page that the head names, whose data is nil if it is missing.
func DecodePolicyPage(path string, data []byte) (PolicyPage, error) {
	page, err := Decode[PolicyPage](path, data)
	if err != nil {
		return page, err
	}
	if _, digest := SplitPolicyPagePath(path); digest != PolicyPageDigest(data) {
		return page, unreadable(path, fmt.Errorf("its data does not have the digest %.32q", digest))
	}
	if err := policy.Contents(page).Check(); err != nil {
		return page, unreadable(path, err)
	}
	return page, nil
}
