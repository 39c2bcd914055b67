//go:build !windows

package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const topicDefaultsFlag = "topic-defaults"

// settingsFlag collects KEY=VALUE pairs, repeated or joined by commas.
type settingsFlag struct{ settings *map[string]string }

func (f settingsFlag) Type() string { return "KEY=VALUE,..." }

func (f settingsFlag) String() string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(*f.settings)) {
		pairs = append(pairs, key+"="+(*f.settings)[key])
	}
	return strings.Join(pairs, ",")
}

func (f settingsFlag) Set(text string) error {
	if text == "" {
		return nil
	}
	if *f.settings == nil {
		*f.settings = make(map[string]string)
	}
	var key string
	for piece := range strings.SplitSeq(text, ",") {
		name, value, isPair := strings.Cut(piece, "=")
		switch name = strings.ToLower(strings.TrimSpace(name)); {
		case isPair && (*f.settings)[name] != "":
			return fmt.Errorf("%.64q is set twice", name)
		case isPair && name != "":
			key, (*f.settings)[name] = name, strings.TrimSpace(value)
		case !isPair && key != "": // As in cleanup=compact,delete.
			(*f.settings)[key] += "," + name
		default:
			return errors.New("give KEY=VALUE, such as retention-time=30d")
		}
	}
	return nil
}

// settingsValue returns a config file's mapping, or its list of KEY=VALUE, as the flag takes it.
func settingsValue(node *yaml.Node) (string, error) {
	var settings map[string]string
	if node.Decode(&settings) == nil {
		return settingsFlag{&settings}.String(), nil
	}
	var pairs []string
	if node.Decode(&pairs) != nil {
		return "", errors.New(`give each setting once, on an indented line such as "retention-time: 30d"`)
	}
	return strings.Join(pairs, ","), nil
}
