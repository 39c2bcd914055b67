//go:build !windows

package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

const (
	configFlag    = "config"
	zooKeeperFlag = "zookeeper"
)

// completeFlags sets each flag that was not given from its variable, or else
// from the config file. All three pass through the flag's own parser.
func completeFlags(flags *pflag.FlagSet, getenv func(string) string) error {
	var problems []error
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := variableOf(flag)
		// Space around a value is a file of variables with CRLF line ends.
		value := strings.TrimSpace(getenv(variable))
		if flag.Changed || value == "" || !isSetting(flag) {
			return
		}
		if err := setFlag(flag, value); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", variable, err))
		}
	})
	path := flags.Lookup(configFlag).Value.String()
	if len(problems) > 0 || path == "" {
		return errors.Join(problems...)
	}
	content, err := readConfig(path)
	if err == nil {
		err = applyConfig(flags, content)
	}
	if err != nil {
		return fmt.Errorf("config file %s: %w", path, err)
	}
	return nil
}

func setFlag(flag *pflag.Flag, value string) error {
	if flag.Value.Type() == "bool" {
		// YAML's parser also knows yes, no, on and off.
		var on bool
		if yaml.Unmarshal([]byte(strings.ToLower(value)), &on) == nil && value != "" {
			value = strconv.FormatBool(on)
		}
	}
	if _, isList := flag.Value.(pflag.SliceValue); isList || flag.Name == zooKeeperFlag {
		items := strings.Split(value, ",")
		for i := range items {
			items[i] = strings.TrimSpace(items[i])
		}
		value = strings.Join(items, ",")
	}
	err := flag.Value.Set(value)
	if err != nil && flag.Value.Type() == "bool" {
		err = errors.New("give true or false")
	}
	if err != nil {
		return fmt.Errorf("%.64q: %w", value, err)
	}
	flag.Changed = true
	return nil
}

func applyConfig(flags *pflag.FlagSet, content []byte) error {
	entries, err := configEntries(content)
	if err != nil {
		return err
	}
	lines := map[string]int{}
	for i := 0; i < len(entries); i += 2 {
		key, value := entries[i], entries[i+1]
		name := strings.ReplaceAll(strings.ToLower(key.Value), "_", "-")
		flag := flags.Lookup(name)
		if flag == nil || name == configFlag || !isSetting(flag) {
			return fmt.Errorf("line %d: unknown key %.64q; the keys are named as the flags of serve", key.Line, key.Value)
		}
		if earlier, repeated := lines[name]; repeated {
			return fmt.Errorf("line %d: %s is already set on line %d", key.Line, name, earlier)
		}
		lines[name] = key.Line
		if flag.Changed {
			continue
		}
		text, err := configValue(flag, value)
		if err == nil {
			err = setFlag(flag, text)
		}
		if err != nil {
			return fmt.Errorf("line %d: %s: %w", key.Line, name, err)
		}
	}
	return nil
}

// configEntries returns the file's keys and values, in turn.
func configEntries(content []byte) ([]*yaml.Node, error) {
	var entries []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			return nil, fmt.Errorf("%w\nit must be plain YAML: look for tabs, non-breaking spaces, or ``` left from a pasted page", err)
		}
		for _, top := range document.Content {
			if top.Kind != yaml.MappingNode && top.ShortTag() != "!!null" {
				return nil, fmt.Errorf(`line %d: expected lines of the form "key: value"`, top.Line)
			}
			entries = append(entries, top.Content...)
		}
	}
}

// configValue returns a value as its flag takes it on the command line.
func configValue(flag *pflag.Flag, node *yaml.Node) (string, error) {
	if node.ShortTag() == "!!null" {
		return "", errors.New("the value is missing; give one, or remove the key")
	}
	var text string
	if node.Decode(&text) == nil {
		return text, nil
	}
	if flag.Name == topicDefaultsFlag {
		return settingsValue(node)
	}
	if _, isList := flag.Value.(pflag.SliceValue); !isList && flag.Name != zooKeeperFlag {
		return "", errors.New("give one value, not a list or a mapping")
	}
	var items []string
	if node.Decode(&items) != nil {
		return "", errors.New(`give one value or a list of them; an IPv6 address needs quotes, as in "[::1]:9092"`)
	}
	return strings.Join(items, ","), nil
}
