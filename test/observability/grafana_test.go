package observability

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/cog/plugins"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/units"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

const (
	root           = "../../"
	dashboardFile  = root + "deploy/grafana/dashboards/echolog.json"
	prometheusFile = root + "deploy/prometheus/prometheus.yml"
	alertsFile     = root + "deploy/prometheus/alerts.yml"
)

func TestMain(m *testing.M) {
	plugins.RegisterDefaultPlugins()
	m.Run()
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

type classicDashboard = dashboard.Dashboard //nolint:staticcheck // The file is in the classic format, which every Grafana provisions.

// misfits lists the unknown, missing and mistyped fields of a dashboard. The SDK's strict
// decoder returns an empty list for none, leaves the panels unset, and is lenient inside fieldConfig.
func misfits(source []byte) string {
	var parts struct {
		Panels []struct{ FieldConfig json.RawMessage }
	}
	errs := []error{json.Unmarshal(source, &parts), new(classicDashboard).UnmarshalJSONStrict(source)}
	for _, panel := range parts.Panels {
		errs = append(errs, new(dashboard.FieldConfigSource).UnmarshalJSONStrict(panel.FieldConfig))
	}
	if err := errors.Join(errs...); err != nil {
		return strings.TrimSpace(err.Error())
	}
	return ""
}

func loadDashboard(t *testing.T) (board classicDashboard, panels []*dashboard.Panel) {
	t.Helper()
	require.NoError(t, json.Unmarshal(readFile(t, dashboardFile), &board))
	require.NoError(t, board.Validate())
	for _, item := range board.Panels {
		if item.Panel != nil {
			panels = append(panels, item.Panel)
		}
	}
	require.NotEmpty(t, panels)
	return board, panels
}

func queriesOf(t *testing.T, panel *dashboard.Panel) (queries []*prometheus.Dataquery) {
	t.Helper()
	require.NotEmpty(t, panel.Targets, *panel.Title)
	for _, target := range panel.Targets {
		require.IsType(t, new(prometheus.Dataquery), target, *panel.Title)
		queries = append(queries, target.(*prometheus.Dataquery))
	}
	return queries
}

func TestDashboardFitsGrafanasTypes(t *testing.T) {
	require.Empty(t, misfits(readFile(t, dashboardFile)))
	board, panels := loadDashboard(t)
	var rows []string
	for _, item := range board.Panels {
		if item.RowPanel != nil {
			rows = append(rows, *item.RowPanel.Title)
		}
	}
	require.Equal(t, []string{"Throughput", "Latency", "Replication health", "Consumer lag", "Resources", "Transactions", "Moves"}, rows)

	knownUnits := []string{
		units.Short, units.PercentUnit, units.BytesIEC, units.BytesPerSecondIEC, units.Seconds, units.CountsPerSecond, units.RequestsPerSecond,
	}
	ids, cells := make(map[uint32]bool), make(map[[2]uint32]bool)
	for _, panel := range panels {
		require.Contains(t, []string{"timeseries", "stat"}, panel.Type)
		require.Contains(t, knownUnits, *panel.FieldConfig.Defaults.Unit, *panel.Title)
		require.NotEmpty(t, *panel.Description, *panel.Title)
		for _, query := range queriesOf(t, panel) {
			require.NotEmpty(t, *query.LegendFormat, *panel.Title)
		}
		require.False(t, ids[*panel.Id], "%s repeats an id", *panel.Title)
		ids[*panel.Id] = true
		at := panel.GridPos
		for i := range at.W * at.H {
			cell := [2]uint32{at.X + i%at.W, at.Y + i/at.W}
			require.False(t, cells[cell] || cell[0] >= 24, "%s overlaps a panel or the edge", *panel.Title)
			cells[cell] = true
		}
	}
}

func TestTheCheckOfTypesNoticesMisspellings(t *testing.T) {
	for _, field := range []string{"graphTooltip", "gridPos", "displayMode", "fillOpacity", "legendFormat", "includeAll", "reduceOptions", "noValue"} {
		misspelt := bytes.Replace(readFile(t, dashboardFile), []byte(`"`+field+`"`), []byte(`"`+field+`z"`), 1)
		require.Contains(t, misfits(misspelt), field+"z")
	}
}

// The fields of these two are among those in https://grafana.com/docs/grafana/latest/administration/provisioning/.
type (
	dataSourceFile struct {
		APIVersion  int `yaml:"apiVersion"`
		Datasources []struct {
			Name, UID, Type, Access, URL string
			Editable                     bool
			IsDefault                    bool `yaml:"isDefault"`
			JSONData                     struct {
				TimeInterval string `yaml:"timeInterval"`
			} `yaml:"jsonData"`
		}
	}
	providerFile struct {
		APIVersion int `yaml:"apiVersion"`
		Providers  []struct {
			Name, Type     string
			AllowUIUpdates bool `yaml:"allowUiUpdates"`
			Options        struct{ Path string }
		}
	}
)

func decodeYAML[T any](t *testing.T, path string, strict bool) (value T) {
	t.Helper()
	decoder := yaml.NewDecoder(bytes.NewReader(readFile(t, path)))
	decoder.KnownFields(strict)
	require.NoError(t, decoder.Decode(&value))
	return value
}

func TestProvisioningAgreesWithComposeAndTheDashboard(t *testing.T) {
	sources := decodeYAML[dataSourceFile](t, root+"deploy/grafana/provisioning/datasources/prometheus.yml", true)
	providers := decodeYAML[providerFile](t, root+"deploy/grafana/provisioning/dashboards/echolog.yml", true)
	require.Equal(t, []int{1, 1}, []int{sources.APIVersion, providers.APIVersion})
	require.Len(t, sources.Datasources, 1)
	require.Len(t, providers.Providers, 1)
	source, dashboards := sources.Datasources[0], providers.Providers[0].Options.Path

	services := decodeYAML[struct{ Services map[string]yaml.Node }](t, root+"docker-compose.yml", false).Services
	require.Contains(t, services, "prometheus")
	require.Equal(t, "http://prometheus:9090", source.URL)
	var grafana struct {
		Environment map[string]string
		Volumes     []string
	}
	node := services["grafana"]
	require.NoError(t, node.Decode(&grafana))
	for _, folder := range []string{"grafana/provisioning/dashboards", "grafana/provisioning/datasources"} {
		require.Contains(t, grafana.Volumes, "./deploy/"+folder+":/etc/"+folder+":ro")
	}
	require.Contains(t, grafana.Volumes, "./deploy/grafana/dashboards:"+dashboards+":ro")
	require.Equal(t, filepath.Join(dashboards, filepath.Base(dashboardFile)), grafana.Environment["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])

	global := decodeYAML[struct{ Global map[string]string }](t, prometheusFile, false).Global
	require.Equal(t, global["scrape_interval"], source.JSONData.TimeInterval)

	board, panels := loadDashboard(t)
	require.Equal(t, source.UID, *board.Templating.List[0].Datasource.Uid)
	for _, panel := range panels {
		require.Equal(t, []string{source.Type, source.UID}, []string{*panel.Datasource.Type, *panel.Datasource.Uid}, *panel.Title)
	}
}
