package drill

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
)

// container is the part of docker inspect's output that the drill reads.
type container struct {
	Image string
	State struct {
		Paused   bool
		ExitCode int
		Health   struct{ Status string }
	}
	NetworkSettings struct {
		Networks map[string]struct {
			IPAMConfig struct{ IPv4Address string }
		}
	}
}

func inspect(ctx context.Context, name string) (found container, err error) {
	output, err := docker(ctx, "container", "inspect", "--format", "{{json .}}", name)
	if err == nil {
		err = json.Unmarshal(output, &found)
	}
	return found, err
}

func kill(ctx context.Context, containers ...string) error {
	_, err := docker(ctx, append([]string{"kill"}, containers...)...)
	return err
}

// wipe empties the data volume of a stopped broker, from another container of its image.
func wipe(ctx context.Context, id int32) error {
	found, err := inspect(ctx, brokerContainer(id))
	if err != nil {
		return err
	}
	_, err = docker(ctx, "run", "--rm", "--network", "none", "--no-healthcheck", "--volumes-from", brokerContainer(id),
		"--entrypoint", "find", found.Image, containerDataDir, "-mindepth", "1", "-maxdepth", "1", "-exec", "rm", "-r", "{}", "+")
	return err
}

func docker(ctx context.Context, args ...string) ([]byte, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("docker %s: %w: %s", strings.Join(args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return output, nil
}
