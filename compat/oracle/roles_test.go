package oracle

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	// runID begins the name of each topic and group, so that runs can share a Kafka.
	runID = "o" + strings.ToLower(rand.Text()[:5])
	// t0 is the timestamp of records: too old to pass for a broker's clock, too young for retention.
	t0 = time.Now().Add(-time.Hour).UnixMilli()
)

// roles maps the values that differ between the sides to the part that they play in a story.
// A value gets its role from the reply that first hands it out. One with no role is compared
// as it is, so a wrong id shows as another role, or as none.
type roles struct {
	side *side
	// prefix begins the names of one case's topics and groups. Replies are compared without it.
	prefix       string
	began, ended time.Time
	// names has the role of each value, as "kind value".
	names map[string]string
	// step counts the replies compared so far.
	step int
	// taken counts the values that have had each role.
	taken map[string]int
	// topicIDs has the latest id of each name.
	topicIDs map[string][16]byte
}

func newRoles(d *side, prefix string) *roles {
	return &roles{side: d, prefix: prefix, began: time.Now(), names: map[string]string{}, taken: map[string]int{}, topicIDs: map[string][16]byte{}}
}

func (r *roles) name(short string) string { return r.prefix + short }

// cast gives a value a role, unless it has one. Later holders of the same role are numbered.
func (r *roles) cast(kind, value, role string) {
	if r.names[kind+" "+value] != "" {
		return
	}
	if r.taken[role]++; r.taken[role] > 1 {
		role = fmt.Sprint(role, " #", r.taken[role])
	}
	r.names[kind+" "+value] = "<" + role + ">"
}

// castNodes names the nodes of a cluster by their place in a list of replicas.
func (r *roles) castNodes(replicas []int32) {
	for index, node := range replicas {
		r.cast("node", fmt.Sprint(node), fmt.Sprint("replica ", index))
	}
}

// id returns a topic's id, or makes one up for a topic that has never existed.
func (r *roles) id(topic string) [16]byte {
	if id, ok := r.topicIDs[topic]; ok {
		return id
	}
	sum := sha256.Sum256([]byte(topic))
	r.cast("topic", fmt.Sprintf("%x", sum[:16]), "made-up id of "+r.short(topic))
	return [16]byte(sum[:16])
}

func (r *roles) short(text string) string {
	if r.prefix == "" {
		return text
	}
	return strings.ReplaceAll(text, r.prefix, "")
}

func (r *roles) learn(response kmsg.Response) {
	switch response := response.(type) {
	case *kmsg.CreateTopicsResponse:
		for _, topic := range response.Topics {
			r.learnTopic(topic.Topic, topic.TopicID)
		}
	case *kmsg.MetadataResponse:
		for _, topic := range response.Topics {
			if topic.ErrorCode == 0 && topic.Topic != nil {
				r.learnTopic(*topic.Topic, topic.TopicID)
			}
		}
	case *kmsg.InitProducerIDResponse:
		if response.ProducerID >= 0 && response.ErrorCode == 0 {
			r.cast("producer", fmt.Sprint(response.ProducerID), fmt.Sprint("producer from step ", r.step))
		}
	case *kmsg.FetchResponse:
		if response.SessionID != 0 && response.ErrorCode == 0 {
			r.cast("session", fmt.Sprint(response.SessionID), fmt.Sprint("session from step ", r.step))
		}
	case *kmsg.JoinGroupResponse:
		r.learnMember(response.MemberID)
	case *kmsg.ConsumerGroupHeartbeatResponse:
		if response.MemberID != nil {
			r.learnMember(*response.MemberID)
		}
	}
}

func (r *roles) learnTopic(name string, id [16]byte) {
	if id != [16]byte{} {
		r.topicIDs[name] = id
		r.cast("topic", fmt.Sprintf("%x", id), "id of "+r.short(name))
	}
}

// chosenID begins a member id that a story made up.
const chosenID = "chosen-"

func (r *roles) learnMember(id string) {
	if id != "" && !strings.HasPrefix(id, chosenID) {
		r.cast("member", id, fmt.Sprint("member from step ", r.step))
	}
}

// of returns the role of a field's value, or "".
func (r *roles) of(field, value string) string {
	number, _ := strconv.ParseInt(value, 10, 64)
	switch field {
	case "TopicID":
		return r.names["topic "+value]
	case "ProducerID":
		return r.names["producer "+value]
	case "SessionID":
		return r.names["session "+value]
	case "MemberID", "LeaderID", "NodeID", "Leader", "Replicas", "ISR", "OfflineReplicas", "EligibleLeaderReplicas", "LastKnownELR":
		return r.names["member "+value] + r.names["node "+value]
	case "ControllerID": // Kafka names any of its brokers.
		return when(1 <= number && number <= int64(len(r.side.addrs)), "<a node>")
	case "ClusterID":
		return when(value == r.side.clusterID, "<the cluster>")
	case "Port":
		return r.port(value)
	case "Dir":
		return when(strings.HasPrefix(value, "/"), "<an absolute path>")
	case "TotalBytes", "UsableBytes":
		return when(number > 1<<20, "<a disk's worth>")
	case "Timestamp", "FirstTimestamp", "MaxTimestamp", "LogAppendTime", "StartTimestamp", "LastTimestamp":
		return r.clock(number)
	}
	return ""
}

func (r *roles) port(value string) string {
	for index, addr := range r.side.addrs {
		if _, port, _ := net.SplitHostPort(addr); port == value {
			node := fmt.Sprint(index + 1)
			if role := r.names["node "+node]; role != "" {
				node = role
			}
			return "<port of " + node + ">"
		}
	}
	return ""
}

func (r *roles) clock(ms int64) string {
	switch {
	case r.began.UnixMilli() <= ms && ms <= r.ended.UnixMilli():
		return "<now>"
	case t0-60_000 < ms && ms < t0+60_000:
		return fmt.Sprintf("t0%+d", ms-t0)
	}
	return ""
}

func when(condition bool, role string) string {
	if condition {
		return role
	}
	return ""
}
