package codec

// TypeDescribeGroups is on the client port. The number is part of the protocol.
const TypeDescribeGroups Type = 85

// DescribeGroupsRequest asks a broker for a page of the groups that it coordinates, in order of name.
type DescribeGroupsRequest struct {
	// After is the Next of the page before.
	After string `json:"after,omitempty"`
}

// DescribeGroupsReply has a Next unless it is the last page.
type DescribeGroupsReply struct {
	Groups []GroupWithOffsets `json:"groups"`
	Next   string             `json:"next,omitempty"`
}

// GroupWithOffsets is a group, its members without their metadata, and its committed offsets without theirs.
type GroupWithOffsets struct {
	GroupDescription
	Offsets []GroupOffset `json:"offsets,omitempty"`
}
