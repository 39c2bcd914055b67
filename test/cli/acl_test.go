package cli_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

func TestTheRolesOfACLAreJustWhatProduceAndConsumeNeed(t *testing.T) {
	t.Parallel()
	s := shell{t: t}
	secret := []string{"--password-file", s.file("password", "one for all of them\n")}
	s.broker = harness.NewBroker(t, harness.BrokerOptions{Flags: []string{"--require-auth", "--admin-password-file", secret[1]}})
	for _, user := range []string{"shop", "billing"} {
		s.feed("one for all of them\n", "user create "+user+" --password-stdin --user admin", secret...)
	}
	s.ok("topic create orders --user admin", secret...)
	s.ok("topic create salaries --user admin", secret...)
	s.refused(1, "echolog acl allow", "a\n", "produce orders --user shop", secret...)

	added := s.run("", "acl allow --user shop --producer --topic orders --transactional-id shop-1", secret...)
	require.Equal(t, "added: allow shop write on topic orders\nadded: allow shop write on transactional-id shop-1\n", added.Stderr)
	s.ok("acl allow --user billing --consumer --topic ord --group bill --prefix", secret...)
	s.feed("a\n", "produce orders --user shop", secret...)
	s.feed("b\n", "produce orders --user shop --transaction --transactional-id shop-1", secret...)
	require.Equal(t, "a\nb\n", s.ok("consume orders --group billing --count 2 --user billing", secret...))
	require.NotContains(t, s.ok("topic list --user billing", secret...), "salaries")
	s.refused(1, `lacks the operation read on topic "orders"`, "", "consume orders --user shop", secret...)
	s.refused(1, `group "other"`, "", "consume orders --group other --user billing", secret...)
	s.refused(1, "may write to no topic", "c\n", "produce orders --user billing", secret...)
	s.refused(1, "lacks the operation alter on the cluster", "", "acl allow --as shop --user shop --operation all --cluster", secret...)

	s.ok("acl deny --user * --operation write --topic * --host 127.0.0.0/8", secret...)
	s.refused(1, "not authorized", "c\n", "produce orders --user shop", secret...)
	require.Equal(t, `USER     PERMISSION  OPERATION  RESOURCE  NAME  PATTERN   HOST
billing  allow       read       topic     ord   prefixed  *
*        deny        write      topic     *     literal   127.0.0.0/8
`, s.ok("acl list --user billing --topic orders", secret...))

	s.refused(1, "needs --prefix", "", "acl remove --user billing --topic ord", secret...)
	s.ok("acl remove --user billing --consumer --topic ord --group bill --prefix", secret...)
	s.ok("acl remove --user shop --topic orders", secret...)
	s.ok("acl remove --permission deny", secret...)
	require.JSONEq(t, `[{"user": "shop", "permission": "allow", "operation": "write", "resource": "transactional-id", "name": "shop-1", "pattern": "literal", "host": "*"}]`,
		s.ok("acl list --json", secret...))
	s.ok("acl remove --all", secret...)
	require.JSONEq(t, "[]", s.ok("acl list --json", secret...))
}
