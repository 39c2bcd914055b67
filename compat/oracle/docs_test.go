package oracle

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var update = flag.Bool("update", false, "rewrite the generated tables of docs/kafka.md")

const docPath = "../../docs/kafka.md"

func TestDocs(t *testing.T) {
	before, err := os.ReadFile(docPath)
	require.NoError(t, err)
	doc := replaceSection(t, string(before), "apis", apiTable(startEchoLog(t).versions))
	doc = replaceSection(t, doc, "differences", differenceTable())
	if *update {
		require.NoError(t, os.WriteFile(docPath, []byte(doc), 0o600))
		return
	}
	require.Equal(t, doc, string(before), "docs/kafka.md is out of date: run go test ./oracle -run TestDocs -update")
}

func replaceSection(t *testing.T, doc, name, table string) string {
	t.Helper()
	opening, closing := "<!-- "+name+" -->\n", "<!-- /"+name+" -->\n"
	head, rest, _ := strings.Cut(doc, opening)
	_, tail, found := strings.Cut(rest, closing)
	require.True(t, found, "docs/kafka.md needs the lines %q and %q", opening, closing)
	return head + opening + "\n" + table + "\n" + closing + tail
}

func apiTable(versions map[kmsg.Key]versionRange) string {
	var cells []string
	for _, api := range slices.Sorted(maps.Keys(versions)) {
		served := fmt.Sprint(versions[api].min)
		if versions[api].max > versions[api].min {
			served += fmt.Sprint("-", versions[api].max)
		}
		cells = append(cells, strings.NewReplacer("ID", "Id", "ACL", "Acl", "SASL", "Sasl", "SCRAM", "Scram").Replace(api.Name())+" | "+served)
	}
	if len(cells)%2 == 1 {
		cells = append(cells, "|")
	}
	table := "| API | versions | API | versions |\n|---|---|---|---|\n"
	for row := range len(cells) / 2 {
		table += "| " + cells[row] + " | " + cells[len(cells)/2+row] + " |\n"
	}
	return table
}

func differenceTable() string {
	table := ""
	for _, d := range differences {
		if d.heading != "" {
			table += "\n### " + d.heading + "\n\n| subject | Kafka | here | why |\n|---|---|---|---|\n"
		}
		table += "| " + strings.Join([]string{d.subject, d.kafka, d.here, d.reason}, " | ") + " |\n"
	}
	return strings.TrimPrefix(table, "\n")
}
