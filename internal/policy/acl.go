package policy

import (
	"cmp"
	"net/netip"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
)

// maxNameBytes is that of the longest name that any resource or client id can have.
const maxNameBytes = 255

// CompareACLs keeps those of one resource together.
func CompareACLs(a, b codec.ACL) int {
	if order := cmp.Or(cmp.Compare(a.Type, b.Type), strings.Compare(a.Name, b.Name), cmp.Compare(a.Pattern, b.Pattern)); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.Principal, b.Principal), strings.Compare(a.Host, b.Host), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Permission, b.Permission))
}

func invalid(format string, args ...any) error {
	return errcode.Errorf(errcode.InvalidRequest, format, args...)
}

// CheckACL refuses a principal or a host that could never match, since such a deny would only seem to protect.
func CheckACL(acl codec.ACL) error {
	user, isUser := strings.CutPrefix(acl.Principal, codec.UserPrefix)
	_, hostErr := parseHost(acl.Host)
	switch {
	case !acl.Type.Known() || !acl.Operation.Known() || !acl.Permission.Known():
		return invalid("an ACL needs one resource type, one operation and one permission, not %s, %s and %s", acl.Type, acl.Operation, acl.Permission)
	case acl.Pattern != codec.PatternLiteral && acl.Pattern != codec.PatternPrefixed:
		return invalid("an ACL's pattern is literal or prefixed, not %s", acl.Pattern)
	case acl.Name == "" || !isText(acl.Name):
		return invalid("%.64q: the name in an ACL has 1 to %d bytes of printable UTF-8", acl.Name, maxNameBytes)
	case acl.Type == codec.ResourceCluster && acl.Name != codec.ClusterName:
		return invalid("%.64q: the cluster's name in an ACL is %s", acl.Name, codec.ClusterName)
	case !isUser:
		return invalid("%.64q: a principal is User:NAME, or User:* for all", acl.Principal)
	case hostErr != nil:
		return invalid("%.64q: a host is an IP address, a range such as 10.0.0.0/8, or * for all", acl.Host)
	case acl.Principal == codec.AnyUser:
		return nil
	}
	return naming.CheckUser(user)
}

func isText(text string) bool {
	return len(text) <= maxNameBytes && utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

// parseHost returns the zero Prefix for every host. Like a caller's address, an IPv4 range is never in IPv6's form.
func parseHost(host string) (netip.Prefix, error) {
	if host == codec.Wildcard {
		return netip.Prefix{}, nil
	}
	if address, err := netip.ParseAddr(host); err == nil && address.Zone() == "" {
		return address.Unmap().Prefix(address.Unmap().BitLen())
	}
	hosts, err := netip.ParsePrefix(host)
	if err == nil && hosts.Addr().Is4In6() {
		return hosts.Addr().Unmap().Prefix(hosts.Bits() - 96)
	}
	return hosts, err
}

// CheckFilter refuses values that have no name.
func CheckFilter(f codec.ACLFilter) error {
	if f.Type != 0 && !f.Type.Known() || f.Pattern != 0 && !f.Pattern.Known() || f.Operation != 0 && !f.Operation.Known() || f.Permission != 0 && !f.Permission.Known() {
		return invalid("the filter has an unknown resource type, pattern, operation or permission")
	}
	return nil
}

// ACLs returns, in order, those that a filter selects.
func (p *Policy) ACLs(filter codec.ACLFilter) []codec.ACL {
	var found []codec.ACL
	for _, acl := range p.orEmpty().contents.ACLs {
		if selects(&filter, &acl) {
			found = append(found, acl)
		}
	}
	return found
}

func selects(f *codec.ACLFilter, acl *codec.ACL) bool {
	if !agrees(f.Type, acl.Type) || !agrees(f.Operation, acl.Operation) || !agrees(f.Permission, acl.Permission) ||
		!agrees(f.Principal, acl.Principal) || !agrees(f.Host, acl.Host) {
		return false
	}
	switch {
	case f.Pattern != codec.PatternMatch:
		return agrees(f.Pattern, acl.Pattern) && agrees(f.Name, acl.Name)
	case acl.Pattern == codec.PatternPrefixed:
		return f.Name == "" || strings.HasPrefix(f.Name, acl.Name)
	}
	return agrees(f.Name, acl.Name) || acl.Name == codec.Wildcard
}

func agrees[Field comparable](wanted, has Field) bool {
	var unset Field
	return wanted == unset || wanted == has
}
