package codec

// BrokerCondition is what only a broker itself knows of how it stands.
type BrokerCondition struct {
	Version string `json:"version"`
	Commit  string `json:"commit"`
	// OutOfTouch says that its lease has lapsed, so that it leads nothing and its view may be old.
	OutOfTouch bool `json:"out_of_touch,omitempty"`

	// DiskTotalBytes is 0 if the disk did not say.
	DiskFreeBytes  int64 `json:"disk_free_bytes"`
	DiskTotalBytes int64 `json:"disk_total_bytes"`
	// DiskHang and JournalFailure are errors that last.
	DiskHang       string `json:"disk_hang,omitempty"`
	JournalFailure string `json:"journal_failure,omitempty"`
	// Faulty logs are gone, or cannot be opened or written. Fault is the cause for the first.
	Faulty []PartitionID `json:"faulty,omitempty"`
	Fault  string        `json:"fault,omitempty"`
	// Short logs have just refused a write for want of space, descriptors or memory.
	Short []PartitionID `json:"short,omitempty"`
	// Differing are the partitions that it leads, of which a follower has other committed records.
	Differing []PartitionID `json:"differing,omitempty"`

	// HolesFound, OrphansAborted and RefusedConnections count from its start.
	HolesFound         int64 `json:"holes_found,omitempty"`
	OrphansAborted     int64 `json:"orphans_aborted,omitempty"`
	RefusedConnections int64 `json:"refused_connections,omitempty"`
	Connections        int64 `json:"connections"`
	MaxConnections     int64 `json:"max_connections"`

	// CertificateLeftSeconds is until the first of its certificates and CAs expires, and nil if it has none.
	CertificateLeftSeconds *int64 `json:"certificate_left_s,omitempty"`
	// CertificateRefused says that TLS files have changed, and cannot be loaded.
	CertificateRefused bool `json:"certificate_refused,omitempty"`

	// OldestTransactionMillis is the age of the oldest that it coordinates, or that is open in a partition which it leads.
	OldestTransactionMillis int64 `json:"oldest_transaction_ms,omitempty"`
	MaxTransactionMillis    int64 `json:"max_transaction_ms"`
	// GroupRoomPercent is how full the fullest partition of the offsets topic is that it coordinates.
	GroupRoomPercent int64 `json:"group_room_percent,omitempty"`
}
