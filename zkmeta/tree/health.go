package tree

import (
	"fmt"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
)

// HealthDir has the brokers' Health nodes. Each write to one also sets the
// directory, so that one watch covers them all. The first broker that needs it creates it.
const HealthDir = "/health"

// HealthPath returns the path of a registration's Health.
func HealthPath(member codec.Member) string {
	return fmt.Sprintf("%s/%d-%d", HealthDir, member.ID, member.Epoch)
}

// Health is an ephemeral node in which a broker says what it has trouble with.
//
// The node also fences evictions. Its path names one registration, and it goes
// with that registration, so a write that deletes both cannot hit a later one.
// A broker of the first release has no such node, and is never evicted.
type Health struct {
	// Unreachable are the brokers that have not answered this one for half a session timeout.
	Unreachable []codec.Member `json:"unreachable,omitempty"`
	DiskHung    bool           `json:"disk_hung,omitempty"`
	// Witnesses are the brokers that saw this one's process end. They write
	// this field, and a broker that is alive after all empties it.
	Witnesses []int32 `json:"witnesses,omitempty"`
}

// The first release never looks in HealthDir, so it may be written at its level.
var healthFormat = feature.NewFormat("health record", feature.Level1)

func (Health) format() feature.Format { return healthFormat }
