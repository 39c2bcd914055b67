package group

import "time"

// ConsumerTimes returns the session timeout and the heartbeat interval of the consumer protocol.
func (c *Coordinator) ConsumerTimes() (sessionTimeout, heartbeatInterval time.Duration) {
	return c.config.SessionTimeout, c.config.HeartbeatInterval
}

// OffsetsPartitions is the partition count with which the offsets topic is created.
func OffsetsPartitions() int32 { return offsetsTopic.Partitions }
