module github.com/echolog/echolog/test/observability

go 1.26.8

require (
	github.com/echolog/echolog v0.0.0
	github.com/grafana/grafana-foundation-sdk/go v0.0.22
	github.com/stretchr/testify v1.12.1
	go.yaml.in/yaml/v3 v3.0.6
)

require (
	golang.org/x/sync v0.25.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
)

replace github.com/echolog/echolog => ../../
