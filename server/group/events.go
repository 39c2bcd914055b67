package group

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/group/rules"
)

// maxLoggedMoves bounds the partitions that the line of a reset names.
const maxLoggedMoves = 12

func (c *Coordinator) logNotice(n rules.Notice) {
	logger := c.config.Events.With("group", n.Group)
	switch n.Kind {
	case rules.Rebalanced:
		logger.Info("group rebalanced", "generation", n.Generation, "members", n.Members, "assignor", n.Assignor)
	case rules.Emptied:
		logger.Info("the last member left its group")
	case rules.SessionEnded:
		logger.Warn("removed a group member that was silent for its session timeout", "member", n.MemberID, "host", n.ClientHost)
	case rules.TooSlow:
		logger.Warn("removed a group member that held up a rebalance; it must poll more often, or have a longer rebalance timeout", "member", n.MemberID, "host", n.ClientHost)
	case rules.Reset:
		var moves []string
		for _, move := range n.Moves[:min(len(n.Moves), maxLoggedMoves)] {
			moves = append(moves, fmt.Sprintf("%s/%d from %d to %d", move.Topic, move.Partition, move.From, move.To))
		}
		logger.Info("group reset", "partitions", len(n.Moves), "offsets", strings.Join(moves, ", "))
	}
}

// refusals are the errors that a member cannot get past by trying again.
var refusals = []errcode.Code{
	errcode.InconsistentGroupProtocol, errcode.InvalidSessionTimeout, errcode.GroupFull, errcode.InvalidRequest,
	errcode.FencedInstance, errcode.UnreleasedInstance, errcode.UnsupportedAssignor, errcode.InvalidRegex,
}

func (c *Coordinator) logRefusal(group, clientID, host string, err error) {
	if err != nil && slices.ContainsFunc(refusals, func(code errcode.Code) bool { return errors.Is(err, code) }) {
		c.config.Events.Warn("refused a group member", "group", group, "client_id", fmt.Sprintf("%.255s", clientID), "host", host, "error", err)
	}
}
