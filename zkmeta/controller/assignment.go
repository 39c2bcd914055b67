package controller

import (
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// MaxReplicas is the most that a partition can be given.
const MaxReplicas = maxReplicas

// checkAssignment is for the replicas that a client names for new partitions. It takes none at all too.
func (c *Controller) checkAssignment(assignment [][]int32, partitions, replicas int32) error {
	if assignment != nil && len(assignment) != int(partitions) {
		return errcode.Errorf(errcode.InvalidAssignment, "there are %d new partitions and %d lists of replicas: give one for each", partitions, len(assignment))
	}
	for _, ids := range assignment {
		if len(ids) != int(replicas) || len(ids) == 0 || len(ids) > maxReplicas {
			return errcode.Errorf(errcode.InvalidAssignment, "a new partition is given %d replicas: give each of the topic's the same number, from 1 to %d", len(ids), maxReplicas)
		}
		for i, id := range ids {
			if slices.Contains(ids[:i], id) {
				return errcode.Errorf(errcode.InvalidAssignment, "a new partition is given broker %d twice: name each broker once", id)
			}
			if err := c.checkOpen(id); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkOpen refuses a broker that cannot take a new replica.
func (c *Controller) checkOpen(id int32) error {
	switch {
	case c.liveMember(id) == codec.NoMember:
		return errcode.Errorf(errcode.InvalidAssignment, `broker %d is unknown or down: "echolog cluster status" lists those that run`, id)
	case c.directives().Bars(id):
		return errcode.Errorf(errcode.InvalidAssignment, `broker %d is drained: choose another, or first run "echolog cluster drain %d --undo"`, id, id)
	}
	return nil
}
