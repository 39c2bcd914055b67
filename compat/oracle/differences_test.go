package oracle

// differences is the one list of what EchoLog does otherwise than Kafka.
var differences = []difference{
	{
		subject: "Error messages", kafka: "its own words", here: "its own words, with the same code", reason: "they name EchoLog's settings and remedies",
		signs: []*sign{shows(".*", ".*", "(.*/)?ErrorMessage", `".+"`, `".+"`)},
	},
	{
		subject: "Messages beside a code", kafka: "", here: "", reason: "",
		signs: []*sign{shows("Produce|CreatePartitions|DescribeConfigs", ".*", "(.*/)?ErrorMessage", `null|""`, `".+"`),
			shows("FindCoordinator|DescribeConfigs", ".*", "(.*/)?ErrorMessage", `"NONE"|""`, `null`)},
	},
	{
		subject: "APIs and features", kafka: "all of its own", here: "those [above](#apis)", reason: "",
		signs: []*sign{shows("ApiVersions", ".*", "ApiKeys/.*|(Supported|Finalized)Features.*", `.*`, `.*`)},
	},
}
